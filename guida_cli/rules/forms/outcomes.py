"""The columns that an outcome sheet adds to a file's own, and taking them off again."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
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


def split(row: Any, returned: Collection[str], *, is_mending: bool) -> tuple[Any, str | None]:
    """A row without the columns that were added to it, and its status. That is None if it is from no outcome sheet.

    `returned` are the fields that scripts have returned. Other columns after the added ones are the user's.
    """
    if not isinstance(row, dict):
        return row, None
    names = list(row)
    if not (added := _added_among(names, is_mending)):
        return row, None
    before = names[: max(map(names.index, added)) + 1]
    status = str(row[added[0]] or "").strip().lower()
    if len(added) < len(COLUMNS) and status not in ("", *STATUSES):
        return row, None
    # A returned field has underscores before its name if an earlier column has that name.
    is_in_place = before[-len(added) :] == added
    taken = before if is_in_place else added
    dropped = {name.casefold() for name in (*added, *free_names(returned, taken))}
    return {name: _unguarded(cell) for name, cell in row.items() if name.casefold() not in dropped}, status


def _added_among(names: list[str], is_mending: bool) -> list[str]:
    """The added columns, with the status first. Someone who mends a sheet may have moved them, or deleted one."""
    wanted, bare = [_bare(name) for name in COLUMNS], [_bare(name) for name in names]
    for start in reversed(range(len(names))):
        if bare[start : start + len(wanted)] == wanted:
            return names[start : start + len(wanted)]
    found = [names[bare.index(name)] for name in wanted if bare.count(name) == 1]
    return found if is_mending and len(found) >= len(wanted) - 1 and bare.count("status") == 1 else []


@lru_cache(maxsize=1024)
def _bare(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


def with_types_of(earlier: Any, row: Any) -> Any:
    """Gives unchanged cells their earlier types, since a sheet returns text, and columns their earlier spelling."""
    if not (isinstance(earlier, dict) and isinstance(row, dict)):
        return earlier if isinstance(row, dict) and list(row) == ["data"] else row
    spelled = {_bare(name): name for name in earlier if name not in row}
    row = {name if name in earlier else spelled.get(_bare(name), name): cell for name, cell in row.items()}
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
