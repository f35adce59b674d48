"""`g` as a list of calls, read from its classes. JavaScript's `g` is made from this."""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, get_args, get_origin

import msgspec

from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.scripting.api.root import G
from guida_cli.scripting.traits import Does


class Call:
    def __init__(self, path: str, function: Callable[..., Any]) -> None:
        self.path = path
        self.name = camel(path)
        self.function = function
        self.traits: Does = vars(function)["traits"]
        self.in_javascript = Does.NEED_PYTHON not in self.traits
        self.is_async = inspect.iscoroutinefunction(function)
        signature = inspect.signature(function)
        self.returns = signature.return_annotation
        self.parameters = list(signature.parameters.values())[1:]
        self.positional = [p for p in self.parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.options = [p for p in self.parameters if p.kind is p.KEYWORD_ONLY]
        self._takes_any_number = any(p.kind is p.VAR_POSITIONAL for p in self.parameters)
        self._method_of = attrgetter(path)
        self._names = [camel(p.name) for p in self.positional]

    def __call__(self, g: G, arguments: list[Any]) -> Any:
        """Calls with JavaScript's arguments: positional ones, then perhaps an object of options."""
        if self._takes_any_number:
            return self._method_of(g)(*arguments)
        if len(arguments) == len(self._names) and not self._ends_with_options(arguments):
            try:
                values = msgspec.convert(arguments, self._row, strict=False)
            except (msgspec.ValidationError, UnicodeError):
                pass  # The slower path below gives the better error message.
            else:
                return self._method_of(g)(*msgspec.structs.astuple(values))
        named = dict(arguments.pop()) if self._ends_with_options(arguments) else {}
        if len(arguments) > len(self._names):
            raise UsageError(f"g.{self.name} takes ({self._usage()}), but got {len(arguments)} arguments")
        named.update(zip(self._names, arguments, strict=False))
        checked = convert(named, self._model, f"g.{self.name}", strict=False)
        return self._method_of(g)(**msgspec.structs.asdict(checked))

    def _ends_with_options(self, arguments: list[Any]) -> bool:
        if not (arguments and isinstance(arguments[-1], dict)):
            return False
        if len(arguments) > len(self.positional):
            return bool(self.options)
        in_its_place = self.positional[len(arguments) - 1]
        if in_its_place.default is in_its_place.empty or in_its_place.annotation is Any:
            return False
        if not any(get_origin(kind) is dict for kind in get_args(in_its_place.annotation)):
            return True
        # The value may be an object too. One that mixes options with other keys is refused, not guessed at.
        return any(camel(p.name) in arguments[-1] for p in self.parameters[len(arguments) - 1 :])

    @cached_property
    def _row(self) -> type[msgspec.Struct]:
        return msgspec.defstruct("Row", [(p.name, p.annotation) for p in self.positional], array_like=True)

    @cached_property
    def _model(self) -> type[msgspec.Struct]:
        fields = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in self.parameters
        ]
        return msgspec.defstruct(
            "Arguments", fields, kw_only=True, rename="camel", forbid_unknown_fields=True
        )

    def _usage(self) -> str:
        options = ", ".join(camel(p.name) for p in self.options)
        return ", ".join([*self._names, *([f"{{{options}}}"] if options else [])])


def namespaces(kind: type = G, path: str = "") -> Iterator[tuple[str, type]]:
    """`g` and each namespace under it, with its path and a final dot."""
    yield path, kind
    for name, inner in inspect.get_annotations(kind).items():
        yield from namespaces(inner, f"{path}{name}.")


def calls_of(path: str, kind: type) -> list[Call]:
    members = vars(kind).items()
    return [Call(path + name, f) for name, f in members if inspect.isfunction(f) and not name.startswith("_")]


@cache
def calls() -> dict[str, Call]:
    """Every call, by its path in Python, such as `queue.wait_for_item`."""
    return {call.path: call for path, kind in namespaces() for call in calls_of(path, kind)}


@cache
def javascript_calls() -> dict[str, Call]:
    """The calls that JavaScript has, by their names there."""
    return {call.name: call for call in calls().values() if call.in_javascript}


def camel(name: str) -> str:
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)
