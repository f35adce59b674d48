"""Trims tool results to fit a model's context. A result names what was left out, and how to read it."""

import re
from collections.abc import Sequence
from typing import Any, Generic, Self, TypeVar

from mcp import types
from msgspec import Raw, Struct, structs

from guida_cli.formats import jsontext

T = TypeVar("T")

MAX_CHARACTERS = 40_000
EXTRA_PROPERTIES = {
    "cut": {"type": "array", "items": {"type": "string"}, "description": "What was too long to show whole."},
    "exactJson": {"type": "string", "description": "The answer as text, if a number in it may get rounded."},
}

_ROOM_FOR_ENTRIES = MAX_CHARACTERS - 100
_EXCERPT = MAX_CHARACTERS // 2 - 100
"""The characters in one excerpt. Escaping its quotes can double that."""
_CHARACTERS_FOR_AN_ENTRY = 100
_CUTS_NAMED = 10
_PAST_A_DOUBLE = re.compile(r"[:,\[]\s*-?(?:\d{16}|[\d.]+[eE][+-]?\d{3})")


class Page(Struct, Generic[T], frozen=True, rename="camel"):
    """`nextOffset` is null on the last page."""

    items: list[T]
    next_offset: int | None

    @classmethod
    def of(cls, found: Sequence[T], limit: int, offset: int) -> Self:
        """Builds a page of as many entries as fit, and at least one, so that paging always advances."""
        items: list[T] = []
        room = _ROOM_FOR_ENTRIES
        for entry in found[:limit]:
            room -= len(_text(entry)) + 1
            if items and room < 0:
                break
            items.append(entry)
        return cls(items, offset + len(items) if len(items) < len(found) else None)


class Excerpt(Struct, frozen=True, rename="camel"):
    """A stretch of JSON text. `nextOffset` is null on the last."""

    text: str
    length: int
    next_offset: int | None

    @classmethod
    def of(cls, data: Raw, offset: int) -> Self:
        text, end = jsontext.dumps(data), offset + _EXCERPT
        return cls(text[offset:end], len(text), end if end < len(text) else None)


def success(answer: Struct) -> types.CallToolResult:
    text = _fitted(answer)
    structured = jsontext.loads(text)
    # Most clients parse structured content in JavaScript, which rounds integers past 2^53.
    if _PAST_A_DOUBLE.search(text):
        structured["exactJson"] = text
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured)


def failure(message: str) -> types.CallToolResult:
    text = message[:MAX_CHARACTERS].encode(errors="backslashreplace").decode()
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)


def _fitted(answer: Struct) -> str:
    text, longest = _text(answer), MAX_CHARACTERS
    while len(text) > MAX_CHARACTERS and (longest := longest // 2):
        trimmer = _Trimmer(longest)
        text = _text({**trimmer.trim(answer, ""), "cut": trimmer.cuts[:_CUTS_NAMED]})
    return text


def _text(value: Any) -> str:
    # The SDK cannot send half a surrogate pair.
    return jsontext.spell_out_surrogates(jsontext.dumps(value))


class _Trimmer:
    """Shortens a result within its schema: text stays text, a list stays a list, and users' data may be anything."""

    def __init__(self, longest: int) -> None:
        self.cuts: list[str] = []
        self._longest = longest
        self._most = max(longest // _CHARACTERS_FOR_AN_ENTRY, 1)

    def trim(self, value: Any, path: str) -> Any:
        if isinstance(value, Struct):
            names = zip(value.__struct_encode_fields__, structs.astuple(value), strict=True)
            return {name: self.trim(field, f"{path}.{name}".lstrip(".")) for name, field in names}
        if isinstance(value, list):
            if len(value) > self._most:
                self.cuts.append(f"{path}: the first {self._most} of {len(value)} entries")
            return [self.trim(entry, f"{path}[{index}]") for index, entry in enumerate(value[: self._most])]
        text = value if isinstance(value, str) else jsontext.dumps(value)
        if len(text) <= self._longest:
            return value
        self.cuts.append(f"{path}: the first {self._longest} of {len(text)} characters, as text")
        return text[: self._longest]
