"""Tasks: the record of each execution, with its log and the page that it failed on."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.rules.times import iso
from guida_cli.store.transaction import Row, Tx, chunks, conditions, id_list, marks, page

Channel = Literal["worker", "scheduler", "batch", "dispatch", "manual", "review"]
Status = Literal["running", "succeeded", "deferred", "failed", "timeout", "cancelled", "interrupted"]
LogLine = tuple[int, int, float, str]
"""The task's id, the line's number, its time and its text."""

_COLUMNS = """id, channel, name, script, status, item_id, COALESCE(correlation_id, 'task-' || id),
    started_at, finished_at, error, warning, EXISTS (SELECT 1 FROM snapshots WHERE task_id = tasks.id)"""
_START = "INSERT INTO tasks (channel, script, process_id, started_at, status, name, item_id, correlation_id)"


class Task(Struct, frozen=True, rename="camel"):
    id: int
    channel: Channel
    name: str
    script: str
    status: Status
    item_id: int | None
    correlation_id: str
    started_at: str
    finished_at: str | None
    seconds: float
    error: str | None
    warning: str | None
    has_snapshot: bool


class LogEntry(Struct, frozen=True):
    at: str
    text: str


class FailedPage(Struct, frozen=True):
    url: str
    html: str
    screenshot: bytes | None
    steps: str | None = None
    """The calls that were made on it, as JSON."""


class Start(Struct, frozen=True):
    channel: Channel
    name: str
    script: str
    process_id: str
    correlation_id: str | None = None


class End(Struct, frozen=True):
    id: int
    status: Status
    error: str | None = None
    warning: str | None = None
    log: Sequence[LogLine] = ()
    page: FailedPage | None = None


class TaskFilter(Struct, frozen=True):
    channel: Channel | None = None
    name: str | None = None
    status: Status | None = None
    item_id: int | None = None
    correlation_id: str | None = None
    within: float | None = None
    """Started no more than this many seconds ago."""


def start(tx: Tx, starts: Sequence[Start]) -> list[int]:
    return [
        tx.value(
            f"{_START} VALUES (?, ?, ?, ?, 'running', ?, NULL, ?) RETURNING id",
            one.channel,
            one.script,
            one.process_id,
            tx.now,
            one.name,
            one.correlation_id,
        )
        for one in starts
    ]


def start_for_items(tx: Tx, ids: Sequence[int], start: Start) -> None:
    """The name defaults to the item's queue, and the correlation id to its workflow run or one of its own."""
    tx.send(
        f"{_START} SELECT ?, ?, ?, ?, 'running', COALESCE(NULLIF(?, ''), queue), id, "
        f"COALESCE(?, run_id, 'item-' || id) FROM items WHERE id {tx.in_ids}",
        start.channel,
        start.script,
        start.process_id,
        tx.now,
        start.name,
        start.correlation_id,
        id_list(ids),
    )


def end(tx: Tx, ends: Sequence[End]) -> None:
    alike: dict[tuple[Status, str | None, str | None], list[int]] = {}
    for one in ends:
        alike.setdefault((one.status, one.error, one.warning), []).append(one.id)
        if one.log:
            append_log(tx, one.log)
        if one.page:
            tx.run(
                "INSERT INTO snapshots (task_id, url, html, screenshot, steps) "
                "SELECT id, ?, ?, ?, ? FROM tasks WHERE id = ?",
                one.page.url,
                zlib.compress(one.page.html.encode()),
                one.page.screenshot,
                one.page.steps,
                one.id,
            )
    for outcome, ids in alike.items():
        tx.send(
            f"UPDATE tasks SET status = ?, error = ?, warning = ?, finished_at = ? WHERE id {tx.in_ids}",
            *outcome,
            tx.now,
            id_list(ids),
        )


def append_log(tx: Tx, lines: Iterable[LogLine]) -> None:
    """A line that is there already is skipped, so a running task's log can be saved early."""
    tx.run_many(
        "INSERT INTO task_logs (task_id, number, at, text) SELECT id, ?, ?, ? FROM tasks WHERE id = ? "
        "ON CONFLICT DO NOTHING",
        [(*line[1:], line[0]) for line in lines],
    )


def get(tx: Tx, id: int) -> Task | None:
    row = tx.row(f"SELECT {_COLUMNS} FROM tasks WHERE id = ?", id)
    return _task(tx, row) if row else None


def latest(tx: Tx, wanted: TaskFilter, limit: int | None, offset: int = 0) -> list[Task]:
    where, values = conditions(
        {
            "channel = ?": wanted.channel,
            "name = ?": wanted.name,
            "status = ?": wanted.status,
            "item_id = ?": wanted.item_id,
            "COALESCE(correlation_id, 'task-' || id) = ?": wanted.correlation_id,
            "started_at >= ?": None if wanted.within is None else tx.now - wanted.within,
        }
    )
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM tasks WHERE {where} ORDER BY id DESC {page(limit, offset)}", *values
    )
    return [_task(tx, row) for row in rows]


def failures_of(tx: Tx, item_id: int) -> list[Task]:
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM tasks WHERE error IS NOT NULL AND item_id = ? ORDER BY id", item_id
    )
    return [_task(tx, row) for row in rows]


def log(tx: Tx, id: int) -> list[LogEntry]:
    rows = tx.rows("SELECT at, text FROM task_logs WHERE task_id = ? ORDER BY number", id)
    return [LogEntry(iso(at), text) for at, text in rows]


def failed_page(tx: Tx, id: int) -> FailedPage | None:
    for url, html, screenshot, steps in tx.rows(
        "SELECT url, html, screenshot, steps FROM snapshots WHERE task_id = ?", id
    ):
        return FailedPage(url, zlib.decompress(html).decode(), screenshot, steps)
    return None


def with_snapshots(tx: Tx) -> list[int]:
    return tx.column("SELECT task_id FROM snapshots")


def delete_snapshots(tx: Tx, item_ids: Sequence[int]) -> None:
    """Deletes the pages that these items failed on."""
    for chunk in chunks(item_ids):
        tx.run(
            "DELETE FROM snapshots WHERE task_id IN "
            f"(SELECT id FROM tasks WHERE error IS NOT NULL AND item_id IN ({marks(chunk)}))",
            *chunk,
        )


def request_cancel(tx: Tx, id: int) -> bool:
    return bool(tx.run("UPDATE tasks SET cancel_requested = TRUE WHERE id = ? AND status = 'running'", id))


def to_cancel(tx: Tx, process_id: str) -> list[int]:
    return tx.column(
        "SELECT id FROM tasks WHERE status = 'running' AND cancel_requested AND process_id = ?", process_id
    )


def interrupt_orphans(tx: Tx, cause: str) -> None:
    """Ends the running tasks of processes that are gone."""
    tx.run(
        "UPDATE tasks SET status = 'interrupted', error = ?, finished_at = ? "
        "WHERE status = 'running' AND process_id NOT IN (SELECT id FROM processes)",
        cause,
        tx.now,
    )


def expired(tx: Tx, age: float, *, failures_too: bool) -> list[int]:
    """The history of a queue's item that is dead or unfinished never expires, nor that of any unknown record."""
    cutoff = tx.now - age
    # Ids rise with time, so the search can stop at the first recent task.
    first_recent = tx.value("SELECT id FROM tasks WHERE started_at > ? ORDER BY id LIMIT 1", cutoff)
    return tx.column(
        """SELECT id FROM tasks WHERE id < ? AND finished_at <= ? AND (status IN ('succeeded', 'deferred')
           OR ? AND NOT EXISTS (SELECT 1 FROM items WHERE id = tasks.item_id
               AND state NOT IN ('done', 'superseded') AND (number IS NULL OR fate = 'unknown')))""",
        first_recent or 2**62,
        cutoff,
        failures_too,
    )


def delete(tx: Tx, ids: Sequence[int]) -> int:
    return tx.run(f"DELETE FROM tasks WHERE id {tx.in_ids}", id_list(ids))


def _task(tx: Tx, row: Row) -> Task:
    id, channel, name, script, status, item_id, correlation, started, finished, error, warning, has_page = row
    seconds = round((finished or tx.now) - started, 3)
    times = (iso(started), iso(finished), seconds)
    return Task(
        id, channel, name, script, status, item_id, correlation, *times, error, warning, bool(has_page)
    )
