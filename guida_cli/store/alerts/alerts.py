"""Alerts. One is stored with the event that caused it, and is open until a recovery follows."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.config.notify import Event
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.rules.text import message
from guida_cli.rules.times import iso
from guida_cli.store.schedules import run_tree
from guida_cli.store.transaction import Row, Tx, marks, page

Source = Literal["task", "pool", "dispatcher", "config", "notifier"]

ALERTS_KEPT = 10_000

_COLUMNS = "id, raised_at, kind, source, name, run_id, text, events, advice, is_open"
_UNCLAIMED = "NOT logged AND (process_id IS NULL OR process_id NOT IN (SELECT id FROM processes))"


class Alert(Struct, frozen=True, rename="camel"):
    id: int
    raised_at: str | None
    kind: Event
    source: Source
    name: str
    """The task's, the pool's queue, the dispatcher's, or that of what is declared wrongly."""
    run_id: int | None
    text: str
    events: list[Event]
    """Its kind, and whatever else it tells of."""
    advice: list[str]
    """What to do next. Each has a command in backquotes."""
    open: bool
    """No recovery has followed."""


def add(
    tx: Tx,
    events: Sequence[Event],
    source: Source,
    name: str,
    text: str,
    advice: Iterable[str] = (),
    *,
    run_id: int | None = None,
    process_id: str | None = None,
    logged: bool = False,
    mark: int | None = None,
) -> Alert:
    """Raises an alert of the first event's kind.

    With a `process_id`, that process is to log it, and others do so only if it dies.
    """
    [row] = tx.rows(
        f"""INSERT INTO alerts (raised_at, kind, events, source, name, run_id, text, advice, process_id, logged,
                is_open, mark) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING {_COLUMNS}""",
        tx.now,
        events[0],
        " ".join(dict.fromkeys(events)),
        source,
        name,
        run_id,
        message(text),
        dumps([*dict.fromkeys(advice)]),
        process_id,
        logged,
        events[0] not in ("recovery", "success"),
        mark,
    )
    tx.run("DELETE FROM alerts WHERE id <= ?", row[0] - ALERTS_KEPT)
    return _alert(row)


def open_ones(tx: Tx, source: Source) -> list[Alert]:
    return [
        _alert(row) for row in tx.rows(f"SELECT {_COLUMNS} FROM alerts WHERE is_open AND source = ?", source)
    ]


def is_told(tx: Tx, source: Source, name: str, text: str) -> bool:
    """Whether an open alert says just this."""
    sql = "SELECT 1 FROM alerts WHERE is_open AND source = ? AND name = ? AND text = ? LIMIT 1"
    return bool(tx.value(sql, source, name, message(text)))


def recover(tx: Tx, source: Source, name: str, text: str, which: str = "TRUE") -> None:
    """Closes the open alerts that meet a condition. If there were any, a recovery says so.

    Nothing has recovered while one of its records is unknown.
    """
    is_open = tx.value("SELECT 1 FROM alerts WHERE is_open AND source = ? AND name = ? LIMIT 1", source, name)
    if not is_open or run_tree.unresolved(tx)[source, name]:
        return
    closed = tx.column(
        f"UPDATE alerts SET is_open = FALSE WHERE is_open AND source = ? AND name = ? AND {which} RETURNING id",
        source,
        name,
    )
    if closed:
        others = f" and {len(closed) - 1:,} earlier" if len(closed) > 1 else ""
        add(tx, ["recovery"], source, name, f"{text}, after alert {max(closed)}{others}", logged=True)


def get(tx: Tx, id: int) -> Alert:
    [row] = tx.rows(f"SELECT {_COLUMNS} FROM alerts WHERE id = ?", id)
    return _alert(row)


def any_unclaimed(tx: Tx) -> bool:
    return bool(tx.value(f"SELECT 1 FROM alerts WHERE {_UNCLAIMED} LIMIT 1"))


def claim(tx: Tx, process_id: str, task: str | None = None) -> list[Alert]:
    """Takes the alerts that nobody is about to log: all, or those of one task."""
    only, values = ("", ()) if task is None else (" AND source = 'task' AND name = ?", (task,))
    rows = tx.rows(
        f"UPDATE alerts SET process_id = ? WHERE {_UNCLAIMED}{only} RETURNING {_COLUMNS}", process_id, *values
    )
    return [_alert(row) for row in sorted(rows)]


def mark_logged(tx: Tx, ids: Sequence[int]) -> list[int]:
    """A bulk write."""
    tx.run(f"UPDATE alerts SET logged = TRUE WHERE id IN ({marks(ids)})", *ids)
    return list(ids)


def latest(tx: Tx, limit: int | None, offset: int = 0) -> list[Alert]:
    return [
        _alert(row)
        for row in tx.rows(f"SELECT {_COLUMNS} FROM alerts ORDER BY id DESC {page(limit, offset)}")
    ]


def _alert(row: Row) -> Alert:
    id, raised_at, kind, source, name, run_id, text, events, advice, is_open = row
    return Alert(
        id, iso(raised_at), kind, source, name, run_id, text, events.split(), loads(advice), bool(is_open)
    )
