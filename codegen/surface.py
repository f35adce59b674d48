"""What `g` is made of: its namespaces, their calls and values, and the records that pass through them."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

from msgspec import inspect as types

from guida_cli.config.queues import PoolConfig
from guida_cli.network.response import Response
from guida_cli.scripting import catalog
from guida_cli.scripting.catalog import Call

# Scripts write these pools as plain objects, which the call checks against the model of queues.json.
_CHECKED_LATER = {("workers.start", "workers"): list[PoolConfig | str] | None}


@dataclass(frozen=True)
class Namespace:
    path: str
    """With a final dot, unless it is `g` itself."""
    kind: type

    @property
    def calls(self) -> list[Call]:
        return catalog.calls_of(self.path, self.kind)

    @property
    def shared_calls(self) -> list[Call]:
        """The calls that both languages have."""
        return [call for call in self.calls if call.in_javascript]

    @property
    def values(self) -> dict[str, Any]:
        """Each property's getter."""
        members = vars(self.kind).items()
        return {
            name: member.fget for name, member in members if isinstance(member, property) and name[0] != "_"
        }

    @property
    def inner(self) -> dict[str, "Namespace"]:
        kinds = inspect.get_annotations(self.kind)
        return {name: Namespace(f"{self.path}{name}.", kind) for name, kind in kinds.items()}


def namespaces() -> list[Namespace]:
    return [Namespace(path, kind) for path, kind in catalog.namespaces()]


def doc(thing: Any) -> str:
    """Returns a thing's own docstring, ignoring an inherited one."""
    return inspect.cleandoc(thing.__doc__ or "")


def accepted(call: Call, parameter: inspect.Parameter) -> types.Type:
    return types.type_info(_CHECKED_LATER.get((call.path, parameter.name), parameter.annotation))


def records() -> list[types.StructType]:
    found: dict[str, types.StructType] = {}
    for call in catalog.javascript_calls().values():
        returned = types.type_info(None if call.returns is NoReturn else call.returns)
        for kind in (*(accepted(call, one) for one in call.parameters), returned):
            for record in records_in(kind):
                if found.setdefault(record.cls.__name__, record).cls is not record.cls:
                    raise ValueError(f"g has two records named {record.cls.__name__}; rename one")
    return [found[name] for name in sorted(found)]


def records_in(kind: types.Type) -> Iterator[types.StructType]:
    match kind:
        case types.StructType():
            yield kind
            inside = [field.type for field in kind.fields]
        case types.UnionType():
            inside = list(kind.types)
        case types.Metadata():
            inside = [kind.type]
        case types.CollectionType():
            inside = [kind.item_type]
        case types.DictType():
            inside = [kind.value_type]
        case _:
            inside = []
    for one in inside:
        yield from records_in(one)


def methods(record: types.StructType) -> dict[str, str]:
    """The docstring of each method that scripts of both languages can call."""
    return (
        {one.__name__: doc(one) for one in (Response.json, Response.bytes)} if record.cls is Response else {}
    )


def may_be_left_out(record: types.StructType, field: types.Field) -> bool:
    """Whether a field is optional. It can be in records that scripts write, and rarely in those that they read."""
    return not field.required and (record.forbid_unknown_fields or record.cls.__struct_config__.omit_defaults)


def field_doc(record: types.StructType, field: types.Field) -> str:
    if isinstance(field.type, types.Metadata) and "description" in (
        schema := field.type.extra_json_schema or {}
    ):
        return str(schema["description"])
    [definition] = ast.parse(inspect.getsource(record.cls)).body
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))) if name == field.name:
                return inspect.cleandoc(text)
    return ""
