"""The tasks of a batch's records, and the records that failed."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.store.transaction import Tx, chunks, marks, page
from guida_cli.store.work import tasks

_COLUMNS = "channel, name, script, process_id, correlation_id, started_at, status"


class BatchFailure(Struct, frozen=True, rename="camel"):
    number: int
    """Its place in the list, from 1."""
    task_id: int
    error: str
    record: str
    """As JSON, before mapping. Secrets are masked, and a long one is cut."""


def reserve_task_ids(tx: Tx, count: int) -> list[int]:
    """Ids that no other task will get, so that a record need not wait for the disk before it starts."""
    rows = ",".join(["('batch', '', '', '', NULL, 0, 'reserved')"] * count)
    ids = sorted(tx.column(f"INSERT INTO tasks ({_COLUMNS}) VALUES {rows} RETURNING id"))
    tasks.delete(tx, ids)
    return ids


def start_tasks(tx: Tx, start: tasks.Start, ids: Sequence[int]) -> None:
    shared = (start.channel, start.name, start.script, start.process_id, start.correlation_id, tx.now)
    for some in chunks(ids):
        tx.run(
            f"""WITH reserved (id) AS (VALUES {marks(some).replace("?", "(?)")})
                INSERT INTO tasks (id, {_COLUMNS}) SELECT id, {marks(shared)}, 'running' FROM reserved""",
            *(*some, *shared),
        )


def add_failures(tx: Tx, run_id: int, failures: Sequence[BatchFailure]) -> None:
    tx.run_many(
        "INSERT INTO batch_failures (run_id, number, task_id, error, record) VALUES (?, ?, ?, ?, ?)",
        [(run_id, one.number, one.task_id, one.error, one.record) for one in failures],
    )


def failures(tx: Tx, run_id: int, limit: int | None, offset: int = 0) -> list[BatchFailure]:
    rows = tx.rows(
        f"""SELECT number, task_id, error, record FROM batch_failures
            WHERE run_id = ? ORDER BY number {page(limit, offset)}""",
        run_id,
    )
    return [BatchFailure(*row) for row in rows]
