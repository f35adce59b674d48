"""Alerts. One is stored with the event that caused it, and waits until some process has logged it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.rules.text import message
from guida_cli.rules.times import iso
from guida_cli.store.transaction import Row, Tx, marks, page

Kind = Literal["failure", "timeout", "success", "stopped", "missed"]
Source = Literal["task", "pool"]

ALERTS_KEPT = 10_000

_COLUMNS = "id, raised_at, kind, source, name, run_id, text"
_UNCLAIMED = "NOT logged AND (process_id IS NULL OR process_id NOT IN (SELECT id FROM processes))"


class Alert(Struct, frozen=True, rename="camel"):
    id: int
    raised_at: str | None
    kind: Kind
    source: Source
    name: str
    """The task's, or the pool's queue."""
    run_id: int | None
    text: str


def add(
    tx: Tx,
    kind: Kind,
    source: Source,
    name: str,
    text: str,
    *,
    run_id: int | None = None,
    process_id: str | None = None,
) -> Alert:
    """Raises an alert. With a `process_id`, that process is to log it, and others do so only if it dies."""
    [row] = tx.rows(
        "INSERT INTO alerts (raised_at, kind, source, name, run_id, text, process_id) "
        f"VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING {_COLUMNS}",
        *(tx.now, kind, source, name, run_id, message(text), process_id),
    )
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
    """A bulk write. It also deletes the oldest alerts that have been logged."""
    tx.run(f"UPDATE alerts SET logged = TRUE WHERE id IN ({marks(ids)})", *ids)
    tx.run("DELETE FROM alerts WHERE logged AND id <= ?", max(ids) - ALERTS_KEPT)
    return list(ids)


def latest(tx: Tx, limit: int | None, offset: int = 0) -> list[Alert]:
    return [
        _alert(row)
        for row in tx.rows(f"SELECT {_COLUMNS} FROM alerts ORDER BY id DESC {page(limit, offset)}")
    ]


def _alert(row: Row) -> Alert:
    return Alert(row[0], iso(row[1]), *row[2:])
