"""The columns that an outcome sheet adds to a file's own, and taking them off again."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, get_args

from guida_cli.formats.jsontext import dumps
from guida_cli.rules.work.transitions import Fate

Status = Literal["done", "rejected", "failed", "unknown", "waiting", "skipped"]

STATUSES: tuple[Status, ...] = get_args(Status)
COLUMNS = ("status", "message", "attempts", "finishedAt")
_GUARDED = re.compile(r"'(?:[\t\r]|[\s\0]*[=+\-@])")
"""How an exported CSV keeps a text from being taken for a formula."""


def status_of(state: str, fate: Fate | None) -> Status:
    """Of an item. A finished one has a fate only if it was left out of its list, or is a dead letter."""
    if state == "done":
        return "skipped" if fate in ("skipped", "differs", "blocked") else "done"
    if state not in ("dead", "superseded"):
        return "waiting"
    return "rejected" if fate == "rejected" else "unknown" if fate == "unknown" else "failed"


def free_names(names: Iterable[str], taken: Collection[str]) -> list[str]:
    """Puts underscores before each name that another column has."""
    found: list[str] = []
    for name in names:
        while name in taken or name in found:
            name = f"_{name}"
        found.append(name)
    return found


def fields_of(value: Any, name: str) -> dict[str, Any]:
    """An object's fields are columns. Anything else is one column, by this name."""
    return value if isinstance(value, dict) else {} if value is None else {name: value}


def split(row: Any, returned: Collection[str]) -> tuple[Any, str | None]:
    """A row without the columns that were added to it, and its status. That is None if it is from no outcome sheet.

    `returned` are the fields that scripts have returned. Other columns after the added ones are the user's.
    """
    if not isinstance(row, dict):
        return row, None
    names = list(row)
    bare = [name.lstrip("_") for name in names]
    starts = [place for place, name in enumerate(bare) if name == "status"]
    start = next((place for place in reversed(starts) if tuple(bare[place : place + 4]) == COLUMNS), None)
    if start is None:
        return row, None
    added = {*names[start : start + 4], *free_names(returned, names[: start + 4])}
    own = {name: _unguarded(cell) for name, cell in row.items() if name not in added}
    return own, str(row[names[start]] or "").strip().lower()


def with_types_of(earlier: Any, row: Any) -> Any:
    """A sheet gives every cell back as text. Those that were not changed get their earlier values."""
    if not (isinstance(earlier, dict) and isinstance(row, dict)):
        return earlier if isinstance(row, dict) and list(row) == ["data"] else row
    kept = {name: cell for name, cell in row.items() if name in earlier or cell not in (None, "")}
    return {
        name: earlier[name] if name in earlier and _is_shown_as(earlier[name], cell) else cell
        for name, cell in kept.items()
    }


def _is_shown_as(value: Any, cell: Any) -> bool:
    if isinstance(value, str):
        return cell in (value, _unguarded(value))
    if isinstance(value, bool):
        return str(cell).lower() == dumps(value)
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return cell in (None, "") if value is None else cell in (dumps(value), dumps(whole))


def _unguarded(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and _GUARDED.match(cell) else cell
