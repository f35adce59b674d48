"""Setting fields of an item's data, as a person types them."""

import json
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from msgspec import DecodeError, Raw
from msgspec import json as raw_json

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.masking import excerpt

_DIGITS_AS_TEXT = re.compile(r"[\s\d.,+-]*\d[\s\d.,+-]*")


class Typed(str):
    """A value as it was typed. What it stands for depends on the one that it replaces."""

    __slots__ = ()


def parsed(assignments: Iterable[str]) -> dict[str, Typed]:
    changes = {}
    for text in assignments:
        path, equals, value = text.partition("=")
        if not (path.strip() and equals):
            raise UsageError(f"write {excerpt(text)} as FIELD=VALUE, such as amount=12.50")
        changes[path.strip()] = Typed(value)
    return changes


def applied(data: str, changes: Mapping[str, Any], *, is_enveloped: bool) -> str:
    """Returns the new JSON text, in which other fields stay just as they were spelled. `.` is the whole."""
    for path, value in changes.items():
        data = _set(data, f"payload.{path}".removesuffix("..") if is_enveloped else path, value)
    jsontext.check_limits(data)
    return data


def _set(text: str | None, path: str, value: Any) -> str:
    if path == ".":
        return _spelled(value, text) if isinstance(value, Typed) else jsontext.payload(value)
    try:
        members: Any = raw_json.decode(text or "{}", type=dict[str, Raw] | list[Raw])
    except DecodeError:
        raise UsageError(
            f'{text:.60} has no field "{path}"; a dot for the field replaces all of the data'
        ) from None
    name, _, rest = (path, "", "") if isinstance(members, dict) and path in members else path.partition(".")
    if isinstance(members, list):
        if not (name.isdecimal() and len(name) < 10 and int(name) < len(members)):
            raise UsageError(f'a list of {len(members):,} has no member "{name}"; the first is 0')
        members[int(name)] = Raw(_set(bytes(members[int(name)]).decode(), rest or ".", value))
    else:
        old = bytes(members[name]).decode() if (name := _known(name, members)) in members else None
        if not rest and isinstance(value, Typed) and _DIGITS_AS_TEXT.fullmatch(value) and _is_row(members):
            value = str(value)
        members[name] = Raw(_set(old, rest or ".", value))
    return jsontext.dumps(members)


def _is_row(members: Mapping[str, Raw]) -> bool:
    """A table's cells are all text, and its script expects that of a mended one too."""
    return len(members) > 1 and all(bytes(one).startswith(b'"') for one in members.values())


def _known(name: str, members: Mapping[str, Raw]) -> str:
    """Letter case does not count. A new field is added, unless it looks like a slip for one that is there."""
    alike = [one for one in members if one.casefold() == name.casefold()]
    if name in members or len(alike) == 1:
        return name if name in members else alike[0]
    if near := get_close_matches(name[:100], members, 1, 0.8):
        raise UsageError(f'there is no field "{name}"; did you mean "{near[0]}"?')
    return name


def _spelled(typed: str, old: str | None) -> str:
    """JSON if it is that, and otherwise text. In place of digits that were text, as a postcode is, digits stay so."""
    was = json.loads(old) if old and old.startswith('"') else None
    try:
        json.loads(typed, parse_constant=jsontext.refuse_constant)
        is_json = not (was and _DIGITS_AS_TEXT.fullmatch(was) and _DIGITS_AS_TEXT.fullmatch(typed))
    except (ValueError, RecursionError):
        is_json = False
    return (
        jsontext.one_line(typed.strip()) if is_json and typed.isprintable() else jsontext.payload(str(typed))
    )
