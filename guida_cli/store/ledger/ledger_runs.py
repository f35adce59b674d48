"""Workflow runs, each with the count of its items by state."""

import secrets
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.store.ledger.ledger import IN_EVERY_RUN, UNFINISHED
from guida_cli.store.transaction import Row, Tx, conditions, page
from guida_cli.store.work import enqueue, items
from guida_cli.store.work.states import WAITING

Status = Literal["running", "completed", "failed", "cancelled"]
CountItems = Callable[[Tx, str], dict[str, int]]

_COLUMNS = "id, workflow, status, source, metadata, error, hold_reason, started_at, finished_at"


class Run(Struct, frozen=True, rename="camel"):
    id: str
    workflow_name: str
    status: Status
    source: str | None
    metadata: Any
    error: str | None
    held: bool
    hold_reason: str | None
    started_at: str
    finished_at: str | None
    total: int
    counts: dict[str, int]

    @property
    def unfinished(self) -> int:
        return sum(self.counts.get(state, 0) for state in UNFINISHED)


def new_id() -> str:
    return f"run_{secrets.token_hex(6)}"


def start(tx: Tx, id: str, workflow: str, source: str | None, metadata: str | None = None) -> None:
    tx.run(
        "INSERT INTO ledger_runs (id, workflow, source, metadata, started_at) VALUES (?, ?, ?, ?, ?)",
        id,
        workflow,
        source,
        metadata,
        tx.now,
    )


def finish(tx: Tx, id: str, status: Status, error: str | None = None) -> None:
    tx.run(
        "UPDATE ledger_runs SET status = ?, error = ?, finished_at = ? WHERE id = ?",
        status,
        error,
        tx.now,
        id,
    )


def cancel(tx: Tx, id: str) -> None:
    tx.alone()
    enqueue.remove(tx, items.find(tx, items.Selection(run_id=id), WAITING), WAITING)
    finish(tx, id, "cancelled")


def discard(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM ledger_runs WHERE id = ?", id)


def workflow_of(tx: Tx, id: str) -> str | None:
    workflow: str | None = tx.value("SELECT workflow FROM ledger_runs WHERE id = ?", id)
    return workflow


def count_items(tx: Tx, id: str) -> dict[str, int]:
    counts = Counter[str]()
    for table in ("ledger_items", "ledger_archive"):
        counts.update(
            dict(tx.rows(f"SELECT state, COUNT(*) FROM {table} WHERE run_id = ? GROUP BY state", id))
        )
    return dict(sorted(counts.items()))


def get(tx: Tx, id: str, count: CountItems = count_items) -> Run | None:
    row = tx.row(f"SELECT {_COLUMNS} FROM ledger_runs WHERE id = ?", id)
    return _run(tx, row, count) if row else None


def latest(
    tx: Tx, workflow: str | None, status: Status | None, limit: int | None, count: CountItems = count_items
) -> list[Run]:
    where, values = conditions({"workflow = ?": workflow})
    found: list[Run] = []
    newest = f"ORDER BY started_at DESC {page(None if status else limit)}"
    for row in tx.rows(f"SELECT {_COLUMNS} FROM ledger_runs WHERE {where} {newest}", *values):
        if len(found) == limit:
            break
        if status in (None, (run := _run(tx, row, count)).status):
            found.append(run)
    return found


def touching(tx: Tx, queue: str) -> list[str]:
    """The run of a queue's newest item, and the runs with an unfinished item that was last sent there."""
    if not tx.value("SELECT 1 FROM ledger_runs LIMIT 1"):
        return []
    return tx.column(
        """SELECT id FROM ledger_runs r
           WHERE id = (SELECT run_id FROM items WHERE queue = ? ORDER BY id DESC LIMIT 1) OR EXISTS (
               SELECT 1 FROM ledger_items l JOIN items i ON i.id = l.queue_item_id
               WHERE l.run_id = r.id AND l.state IN ('pending', 'running', 'retry_ready') AND i.queue = ?)""",
        queue,
        queue,
    )


def _run(tx: Tx, row: Row, count: CountItems) -> Run:
    id, workflow, status, source, metadata, error, hold_reason, started, finished = row
    counts = count(tx, id)
    status = status or _implied_status(counts)
    if status != "running" and finished is None:
        finished = tx.value(f"SELECT MAX(updated_at) FROM {IN_EVERY_RUN} AS l WHERE run_id = ?", id)
    return Run(
        id=id,
        workflow_name=workflow,
        status=status,
        source=source,
        metadata=metadata and loads(metadata),
        error=error,
        held=hold_reason is not None,
        hold_reason=hold_reason,
        started_at=iso(started),
        finished_at=iso(finished),
        total=sum(counts.values()),
        counts=counts,
    )


def _implied_status(counts: dict[str, int]) -> Status:
    """Derives a run's status from its items, until a script finishes it. So retrying a dead letter reopens it."""
    if not counts or any(state in counts for state in UNFINISHED):
        return "running"
    if "dead" in counts or "failed" in counts:
        return "failed"
    return "cancelled" if set(counts) == {"cancelled"} else "completed"
