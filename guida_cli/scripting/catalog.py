"""`g` as a list of calls, read from its classes. JavaScript's `g` is made from this."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, get_args, get_origin

import msgspec

from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.scripting.api.arguments import Pattern
from guida_cli.scripting.api.root import G
from guida_cli.scripting.traits import Does, camel

_COMMON_FIELDS = {"json", "form", "query"}
"""Options whose names records often have too."""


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

    def __call__(self, g: G, arguments: list[Any], ends_with_record: bool = False) -> Any:
        """Calls with JavaScript's arguments: positional ones, then perhaps an object of options.

        `ends_with_record` says that the last is an object that guida gave the script, such as a stored record.
        """
        if self._takes_any_number:
            return self._method_of(g)(*arguments)
        has_options = self._ends_with_options(g, arguments, ends_with_record)
        if len(arguments) <= len(self._names) and not has_options:
            try:
                values = msgspec.convert(arguments, self._row, strict=False)
            except (msgspec.ValidationError, UnicodeError):
                pass  # The slower path below gives the better error message.
            else:
                return self._method_of(g)(*msgspec.structs.astuple(values))
        named = dict(arguments.pop()) if has_options else {}
        if len(arguments) > len(self._names):
            raise UsageError(f"g.{self.name} takes ({self._usage()}), but got {len(arguments)} arguments")
        for name, value in zip(self._names, arguments, strict=False):
            if name in named and value is not None:
                raise UsageError(f'g.{self.name} got "{name}" twice: as an argument, and among the options')
            named.setdefault(name, value)
        checked = convert(named, self._model, f"g.{self.name}", strict=False)
        return self._method_of(g)(**msgspec.structs.asdict(checked))

    def _ends_with_options(self, g: G, arguments: list[Any], ends_with_record: bool) -> bool:
        if not (arguments and isinstance(arguments[-1], dict)):
            return False
        if len(arguments) > len(self.positional):
            return bool(self.options)
        in_its_place = self.positional[len(arguments) - 1]
        if in_its_place.default is in_its_place.empty or in_its_place.annotation in (Any, Pattern):
            return False
        if not any(get_origin(kind) is dict for kind in get_args(in_its_place.annotation)):
            return True
        return self._is_options(g, arguments[-1], len(arguments) - 1, ends_with_record)

    def _is_options(self, g: G, value: dict[str, Any], index: int, is_record: bool) -> bool:
        """Tells options from a record where either may stand. Raises UsageError if the value could be both."""
        own, *others = (camel(p.name) for p in self.parameters[index:])
        if not (clashes := [key for key in value if key == own or key in others]):
            return False
        if set(clashes) <= _COMMON_FIELDS and not _reads_as_a_body(value, clashes):
            return False
        is_record = is_record or value == g.input  # Or a copy of it.
        only_options = len(clashes) == len(value)
        if is_record and not only_options:
            return False
        # Text needs no options around it, so {body: "Hello"} is as likely to be a record.
        is_lone_field = clashes == [own] and not isinstance(value[own], dict | list)
        if only_options and not (is_record or is_lone_field):
            return True
        start = ", ".join(self._names[:index])
        strays = "".join(
            f', and "{key:.80}" is no option' for key in [k for k in value if k not in clashes][:1]
        )
        raise UsageError(
            f'g.{self.name} cannot tell a record from options: the object has the key "{clashes[0]}"{strays}. '
            f"To send all of it, write ({start}, record, {{}}). For options, write ({start}, {own}, options)"
        )

    @cached_property
    def _row(self) -> type[msgspec.Struct]:
        return msgspec.defstruct("Row", map(_field, self.positional), array_like=True)

    @cached_property
    def _model(self) -> type[msgspec.Struct]:
        fields = map(_field, self.parameters)
        return msgspec.defstruct(
            "Arguments", fields, kw_only=True, rename="camel", forbid_unknown_fields=True
        )

    def _usage(self) -> str:
        options = ", ".join(camel(p.name) for p in self.options)
        return ", ".join([*self._names, *([f"{{{options}}}"] if options else [])])


def _field(p: inspect.Parameter) -> tuple[str, Any] | tuple[str, Any, Any]:
    return (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)


def _reads_as_a_body(value: dict[str, Any], clashes: list[str]) -> bool:
    """Whether an object is nothing but `json` or `form`, perhaps with `query`."""
    is_nested = all(isinstance(inner, dict | list) for inner in value.values())
    return len(clashes) == len(value) and is_nested and clashes != ["query"]


def namespaces(kind: type = G, path: str = "") -> Iterator[tuple[str, type]]:
    """`g` and each namespace under it, with its path and a final dot."""
    yield path, kind
    for name, inner in inspect.get_annotations(kind).items():
        yield from namespaces(inner, f"{path}{name}.")


def calls_of(path: str, kind: type) -> list[Call]:
    members = [member for part in kind.__mro__[:-1] for member in vars(part).items()]
    return [Call(path + name, f) for name, f in members if inspect.isfunction(f) and not name.startswith("_")]


@cache
def calls() -> dict[str, Call]:
    """Every call, by its path in Python, such as `queue.wait_for_item`."""
    return {call.path: call for path, kind in namespaces() for call in calls_of(path, kind)}


@cache
def javascript_calls() -> dict[str, Call]:
    """The calls that JavaScript has, by their names there."""
    return {call.name: call for call in calls().values() if call.in_javascript}
