"""Plain data into typed models, with errors that name the key and the nearest valid spelling."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from guida_cli.config.durations import Duration, parse_duration
from guida_cli.errors import UsageError

T = TypeVar("T")

_PLACE = re.compile(r"(.*?)(?: - at `\$(.*)`)?", re.DOTALL)
_STEP = re.compile(r"\.(\w+)|\[[^\]]*\]")
_WORDS = {"`int`": "a whole number", "`float`": "a number", "`str`": "text", "`bool`": "true or false"}
_WORDS |= {"`object`": "an object", "`array`": "a list", "`null`": "null"}


def convert(data: Any, model: type[T], source: str, path: str = "", *, strict: bool = True) -> T:
    """Converts data to a model. For errors, `source` names its file or call, and `path` its place there."""
    try:
        return msgspec.convert(data, model, dec_hook=_decode, strict=strict)
    except msgspec.ValidationError as error:
        problem, place = _PLACE.fullmatch(str(error)).groups("")  # type: ignore[union-attr]
        problem = _reword(problem, _types_at(model, place))
        where = f"{path}{place}".lstrip(".")
        raise UsageError(f"{source}: {where}: {problem}" if where else f"{source}: {problem}") from None
    except UnicodeError:
        raise UsageError(f"{source}: a key or value is not valid Unicode text") from None


def json_schema(model: type) -> dict[str, Any]:
    schema = msgspec.json.schema(model, schema_hook=lambda _: {"type": ["number", "string"], "minimum": 0})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: its nearest spelling, else the choices."""
    spellings = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(name[:100].lower(), spellings, n=1):
        return f'; did you mean "{spellings[nearest[0]]}"?'
    return f"; choose from {', '.join(list(spellings.values())[:20])}" if spellings else ""


def _decode(kind: type, value: Any) -> Any:
    if kind is Duration:
        return parse_duration(value)
    raise NotImplementedError


def _reword(problem: str, types: list[inspect.Type]) -> str:
    if found := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        keys = (f.encode_name for t in types if isinstance(t, inspect.StructType) for f in t.fields)
        return f'unknown key "{found[1]}"{suggest(found[1], keys)}'
    if found := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
        values = (str(v) for t in types if isinstance(t, inspect.LiteralType) for v in t.values)
        return f'unknown value "{found[1]}"{suggest(found[1], values)}'
    if found := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f'the key "{found[1]}" is missing'
    if problem.startswith("Expected"):
        problem = re.sub(r"`[^`]* \| [^`]*`", lambda union: union[0].replace(" | ", "` or `"), problem)
        return re.sub(r"`\w+`", lambda name: _WORDS.get(name[0], name[0]), f"e{problem[1:]}")
    return problem


def _types_at(model: type, place: str) -> list[inspect.Type]:
    types = _alternatives(inspect.type_info(model))
    for key in _STEP.findall(place):
        types = [inner for t in types for child in _children(t, key) for inner in _alternatives(child)]
    return types


def _children(kind: inspect.Type, key: str) -> list[inspect.Type]:
    if isinstance(kind, inspect.StructType):
        return [field.type for field in kind.fields if field.encode_name == key]
    if isinstance(kind, inspect.DictType):
        return [kind.value_type]
    return [kind.item_type] if isinstance(kind, inspect.CollectionType) else []


def _alternatives(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [inner for member in kind.types for inner in _alternatives(member)]
    return [kind]
