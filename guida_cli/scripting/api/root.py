"""`g` itself."""

import asyncio
import os
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import ref

from guida_cli import masking
from guida_cli.config import env_file
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.pages.chromium.tab import in_browser
from guida_cli.scripting.api.arguments import seconds
from guida_cli.scripting.api.dispatch import Dispatch
from guida_cli.scripting.api.dom import Dom
from guida_cli.scripting.api.files import Files
from guida_cli.scripting.api.http import Http
from guida_cli.scripting.api.nav import Nav
from guida_cli.scripting.api.queue import Queue
from guida_cli.scripting.api.server import Server
from guida_cli.scripting.api.store import Store
from guida_cli.scripting.api.worker import Worker
from guida_cli.scripting.api.workers import Workers
from guida_cli.scripting.api.workflow import Workflow
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.traits import Does, does

if TYPE_CHECKING:
    from playwright.async_api import Page


class _OnFirstUse:
    """Makes a namespace when it is first used. Making them all would be a twentieth of a trivial item's time."""

    def __init__(self, kind: Callable[[ExecutionContext], object]) -> None:
        self._kind = kind

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, g: "G | None", _: type) -> object:
        if g is None:
            return self
        namespace = self._kind(g._context)
        setattr(g, self._name, namespace)
        g._context.handles.append(ref(namespace))
        if isinstance(namespace, Workflow):
            g._context.handles += ref(namespace.runs), ref(namespace.items)
        return namespace


_on_first_use: Callable[..., Any] = _OnFirstUse


class G:
    """Everything that guida gives a script."""

    worker: Worker
    queue: Queue
    store: Store
    workers: Workers = _on_first_use(Workers)
    nav: Nav = _on_first_use(Nav)
    dom: Dom = _on_first_use(Dom)
    http: Http = _on_first_use(Http)
    workspace: Files = _on_first_use(Files)
    workflow: Workflow = _on_first_use(Workflow)
    dispatch: Dispatch = _on_first_use(Dispatch)
    server: Server = _on_first_use(Server)

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context
        self.worker = Worker(context)
        self.queue = Queue(context)
        self.store = Store(context)
        context.handles += ref(self), ref(self.queue), ref(self.store)
        if context.intercept:
            context.intercept(self, context)

    @property
    def input(self) -> Any:
        """What the script was started with. For a per-item script, that is the item's data."""
        item = self._context.item
        return loads(item.checkout.data) if item else self._context.input

    @property
    def idempotency_key(self) -> str:
        """A UUID that is the same for every attempt, retry and redo of one item or record, and for no other.

        Send it in the header that the server has for this, often `Idempotency-Key`.
        """
        return self._context.idempotency_key()

    @does(Does.NOTHING)
    def log(self, *values: Any) -> None:
        """Writes a line to the task's log, and to standard error."""
        self._context.check_open()
        self._context.log(" ".join(map(_as_text, values)))

    @does(Does.NOTHING)
    async def sleep(self, ms: float) -> None:
        """Waits that many milliseconds."""
        self._context.check_open()
        await asyncio.sleep(seconds(ms))

    @does(Does.NOTHING)
    def secret(self, name: str) -> str:
        """A variable of the environment or of `.env`, which from then on is masked in logs, errors and snapshots.

        Throws if it is not set. Uncaught, that stops the pool and costs the item no attempt.
        """
        if not (value := os.environ.get(name)):
            raise SetupError(env_file.not_set(name))
        masking.add(value)
        return value

    @does(Does.NOTHING)
    def totp(self, secret: str) -> str:
        """The code that an authenticator app shows now, for a key in base 32 or an `otpauth://` address."""
        import pyotp

        masking.add(secret)
        try:
            is_address = secret.startswith("otpauth://")
            # The site has chosen the key, so a warning that it is short is of no use.
            with warnings.catch_warnings(action="ignore"):
                generator = (
                    pyotp.parse_uri(secret) if is_address else pyotp.TOTP(re.sub(r"[\s-]", "", secret))
                )
            if isinstance(generator, pyotp.TOTP) and generator.secret:
                return generator.now()
        except ValueError:
            pass
        raise SetupError(
            "g.totp takes the key that a site shows beside its QR code, made of the letters A to Z and the digits "
            "2 to 7, or an otpauth://totp address"
        )

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER | Does.NEED_PYTHON)
    async def page(self) -> "Page":
        """The tab's Playwright page. Only in Python scripts with `async def main`."""
        return await in_browser(self._context.tab(), "g.page").page()


def _as_text(value: Any) -> str:
    if isinstance(value, str | BaseException):
        return str(value)
    try:
        return dumps(value)
    except (TypeError, RecursionError):
        return repr(value)
