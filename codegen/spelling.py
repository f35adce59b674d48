"""Types and signatures, as TypeScript and Python spell them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import NoReturn

from msgspec import inspect as types

from codegen.surface import accepted
from guida_cli.config.durations import Duration
from guida_cli.scripting.catalog import Call
from guida_cli.scripting.traits import camel

_FUNCTION = "((argument: any) => unknown)"
# JavaScript's side of `g` turns an error or a function into its text.
_ALSO_TAKEN = {
    "error": "Error",
    "reason": "Error",
    "dom.evaluate.source": _FUNCTION,
    "dom.wait_for_function.source": _FUNCTION,
}

METHOD_RESULTS = {"json": "any", "bytes": "Uint8Array"}


@dataclass(frozen=True)
class Language:
    plain: dict[type, str]
    sequence: str
    mapping: str
    literal: Callable[[list[str]], str]

    def spell(self, kind: types.Type) -> str:
        return " | ".join(self.choices(kind))

    def choices(self, kind: types.Type) -> list[str]:
        match kind:
            case types.Metadata(extra_json_schema={"title": "pattern"}):
                return [self.plain[types.StrType], self.plain[re.Pattern]]
            case types.Metadata():
                return self.choices(kind.type)
            case types.UnionType():
                return list(dict.fromkeys(choice for one in kind.types for choice in self.choices(one)))
            case types.LiteralType():
                return [self.literal([json.dumps(value) for value in kind.values])]
            case types.CollectionType():
                return [self.sequence.format(self.spell(kind.item_type))]
            case types.DictType():
                return [self.mapping.format(self.spell(kind.value_type))]
            case types.StructType():
                return [kind.cls.__name__]
            case types.CustomType():
                return [self.plain[kind.cls]]
        return [self.plain[type(kind)]]


_PLAIN = {
    types.AnyType: ("any", "Any"),
    types.NoneType: ("null", "None"),
    types.BoolType: ("boolean", "bool"),
    types.IntType: ("number", "int"),
    types.FloatType: ("number", "float"),
    types.StrType: ("string", "str"),
    re.Pattern: ("RegExp", "re.Pattern[str]"),
    Duration: ("number | string", "float | str"),
}
TYPESCRIPT = Language(
    {kind: both[0] for kind, both in _PLAIN.items()}, "Array<{}>", "Record<string, {}>", " | ".join
)
PYTHON = Language(
    {kind: both[1] for kind, both in _PLAIN.items()},
    "list[{}]",
    "dict[str, {}]",
    lambda values: f"Literal[{', '.join(values)}]",
)


def python_parameters(call: Call) -> list[str]:
    def spelled(one: Parameter) -> str:
        star = "*" if one.kind is one.VAR_POSITIONAL else ""
        default = "" if one.default is one.empty else f" = {one.default!r}".replace("'", '"')
        return f"{star}{one.name}: {PYTHON.spell(types.type_info(one.annotation))}{default}"

    first = [spelled(one) for one in call.parameters if one not in call.options]
    return [*first, "*", *map(spelled, call.options)] if call.options else first


def python_result(call: Call) -> str:
    if call.returns is NoReturn:
        return "NoReturn"
    return str(call.returns) if not call.in_javascript else PYTHON.spell(types.type_info(call.returns))


def typescript_result(call: Call) -> str:
    if call.returns is NoReturn:
        return "never"
    result = "void" if call.returns is None else TYPESCRIPT.spell(types.type_info(call.returns))
    return f"Promise<{result}>" if call.is_async else result


@dataclass(frozen=True)
class Form:
    """One way to write a call in JavaScript."""

    positional: list[str]
    options: list[str]
    needs_options: bool = False

    def spell(self) -> str:
        if not self.options:
            return ", ".join(self.positional)
        options = "".join(f"  {option};\n" for option in self.options)
        return ", ".join([*self.positional, f"options{'' if self.needs_options else '?'}: {{\n{options}}}"])


def typescript_forms(call: Call) -> Iterator[Form]:
    """Lists the ways to call it from JavaScript. As in `Call`, options may replace an optional argument."""
    if rest := [one for one in call.parameters if one.kind is one.VAR_POSITIONAL]:
        yield Form([f"...{_member(call, rest[0])}[]"], [])
        return
    options = _members(call, call.options)
    needs_options = any(one.default is one.empty for one in call.options)
    yield Form(_members(call, call.positional), options, needs_options)
    for index, one in enumerate(call.positional):
        if options and one.default is not one.empty and not isinstance(accepted(call, one), types.AnyType):
            before = [member.replace("?:", ":", 1) for member in _members(call, call.positional[:index])]
            yield Form(before, _members(call, call.positional[index:]) + options, True)


def _members(call: Call, parameters: Sequence[Parameter]) -> list[str]:
    return [_member(call, one) for one in parameters]


def _member(call: Call, one: Parameter) -> str:
    choices = TYPESCRIPT.choices(accepted(call, one))
    if {"string", "number"} <= set(choices):
        choices.insert(choices.index("number") + 1, "bigint")
    if also := _ALSO_TAKEN.get(one.name) or _ALSO_TAKEN.get(f"{call.path}.{one.name}"):
        choices.insert(1, also)
    return f"{camel(one.name)}{'' if one.default is one.empty else '?'}: {' | '.join(choices)}"
