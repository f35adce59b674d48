"""What each call of `g` does. Effects, dry runs and JavaScript's bindings go by these, and not by the calls' names."""

import re
from collections.abc import Awaitable, Callable
from enum import Flag, auto
from functools import partial, wraps
from inspect import iscoroutinefunction, unwrap
from typing import Any, TypeVar, cast

from guida_cli.scripting.page_calls import as_step

F = TypeVar("F", bound=Callable[..., Any])


class Does(Flag):
    NOTHING = 0
    """Nothing outside the execution: it logs, waits or tells the script about itself."""
    READ = auto()
    """Reads the store or a file."""
    READ_PAGE = auto()
    """Opens or reads a page."""
    WRITE = auto()
    """Writes to the store, when the execution's policy says."""
    WRITE_AT_ONCE = auto()
    """Writes to the store at once, whatever the verdict."""
    WRITE_FILE = auto()
    TAKE_ITEM = auto()
    GIVE_VERDICT = auto()
    SEND_REQUEST = auto()
    """Sends an HTTP request, whose method says whether it has an effect."""
    HAVE_EFFECT = auto()
    """Acts on a page. From when the call begins, what the page sends counts as an effect."""
    SET_FIELD = auto()
    """The action only sets a field. A dry run lets the page go on reading, as a list of suggestions must."""
    TAKE_SERVER = auto()
    """Takes a server's instance, which counts as an effect from when it is given."""
    WAIT_FOR_PAGE = auto()
    NEED_BROWSER = auto()
    NEED_PYTHON = auto()


def does(traits: Does) -> Callable[[F], F]:
    """Declares what a call does. Every public method of `g` needs it."""

    def declare(method: F) -> F:
        declared = _watching_the_page(method) if Does.HAVE_EFFECT in traits else method
        if traits & (Does.READ_PAGE | Does.WAIT_FOR_PAGE | Does.NEED_BROWSER):
            declared = _as_step(declared)
        if traits & (Does.WRITE_AT_ONCE | Does.TAKE_ITEM | Does.WRITE_FILE):
            declared = _lasting(
                declared, "a file" if Does.WRITE_FILE in traits else "a change to a queue or a pool"
            )
        vars(declared)["traits"] = traits
        return cast(F, declared)

    return declare


def camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


def _as_step(method: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    owner = {"G": "g", "Nav": "g.nav"}.get(method.__qualname__.partition(".")[0], "g.dom")
    name = f"{owner}.{camel(method.__name__)}"
    defaults = unwrap(method).__kwdefaults__ or {}

    @wraps(method)
    async def call(namespace: Any, *values: Any, **options: Any) -> Any:
        given = {option: value for option, value in options.items() if value != defaults.get(option)}
        arguments = (*values, given) if given else values
        return await as_step(
            namespace._context, name, arguments, partial(method, namespace, *values, **options)
        )

    return call


def _lasting(method: Callable[..., Any], what: str) -> Callable[..., Any]:
    @wraps(method)
    def call(namespace: Any, *values: Any, **options: Any) -> Any:
        namespace._context.tab().before_lasting(what)
        return method(namespace, *values, **options)

    @wraps(method)
    async def awaited(*values: Any, **options: Any) -> Any:
        return await call(*values, **options)

    return awaited if iscoroutinefunction(method) else call


def _watching_the_page(method: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    name = "g.page" if method.__name__ == "page" else f"g.dom.{camel(method.__name__)}"

    @wraps(method)
    async def call(namespace: Any, *values: Any, **options: Any) -> Any:
        context = namespace._context
        await context.begin_effect(name, in_a_frame=bool(options.get("frame")))
        result = await method(namespace, *values, **options)
        await context.tab().after_action()
        return result

    return call
