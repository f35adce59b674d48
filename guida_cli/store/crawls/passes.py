"""Passes. Within one, a queue takes each key once, whatever earlier passes did with it."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx
from guida_cli.store.work import enqueue, queues

_COLUMNS = "id, queue, number, rules, started_at, finished_at, admitted, is_cut, rechecks, report"


class Pass(Struct, frozen=True):
    id: int
    queue: str
    """The one that it began in. Others may take part."""
    number: int
    rules: str
    started_at: float
    finished_at: float | None
    admitted: int
    is_cut: bool
    """Someone has removed an item that was not done."""
    rechecks: bool
    """It has begun to open the pages that no link led to."""
    report: str | None


def current(tx: Tx, queue: str) -> Pass | None:
    id = tx.value("SELECT pass_id FROM queues WHERE name = ?", queue)
    return get(tx, id) if id else None


def get(tx: Tx, id: int) -> Pass:
    [row] = tx.rows(f"SELECT {_COLUMNS} FROM passes WHERE id = ?", id)
    return Pass(*row)


def ended_between(tx: Tx, queue: str, start: float, end: float) -> list[Pass]:
    sql = f"SELECT {_COLUMNS} FROM passes WHERE queue = ? AND finished_at BETWEEN ? AND ? ORDER BY id"
    return [Pass(*row) for row in tx.rows(sql, queue, start, end)]


def begin(tx: Tx, names: Sequence[str], rules: str = "") -> Pass:
    """Starts a pass over these queues: their done items go, and their dead letters no longer hold a key."""
    tx.alone()
    tx.take_long()
    id = tx.value(
        "INSERT INTO passes (queue, number, rules, started_at) "
        "SELECT ?, COALESCE(MAX(number), 0) + 1, ?, ? FROM passes WHERE queue = ? RETURNING id",
        *(names[0], rules, tx.now, names[0]),
    )
    for queue in names:
        queues.declare(tx, queue)
        # A crawl's pages in flight would bring only the links that were new to the old pass.
        if (old := current(tx, queue)) and old.admitted and queues.snapshot(tx, queue, 0).counts.in_flight:
            raise UsageError(
                f"another process is at work on pass {old.number} of {queue}, and this would begin a new one. "
                f"Let it finish, or `guida workers stop {shlex.quote(queue)}`"
            )
        # A pass that goes on in other queues has lost this one.
        tx.run(
            "UPDATE passes SET is_cut = TRUE WHERE id = (SELECT pass_id FROM queues WHERE name = ?)", queue
        )
        tx.run("UPDATE queues SET pass_id = ? WHERE name = ?", id, queue)
        tx.run("UPDATE items SET is_outdated = TRUE WHERE state = 'dead' AND queue = ?", queue)
        _delete_done(tx, queue)
    return get(tx, id)


def reopen(tx: Tx, id: int) -> Pass:
    """For a pass whose work is being saved. If it had ended, as before a dead letter's retry, it must end anew."""
    tx.counters.lock()
    if (found := get(tx, id)).finished_at:
        tx.run("UPDATE passes SET finished_at = NULL WHERE id = ?", id)
    return found


def queues_of(tx: Tx, id: int) -> list[str]:
    return tx.column("SELECT name FROM queues WHERE pass_id = ? ORDER BY name", id)


def has_work(tx: Tx, id: int) -> bool:
    counts = (queues.snapshot(tx, queue, 0).counts for queue in queues_of(tx, id))
    return any(one.pending or one.in_flight for one in counts)


def dead_letters(tx: Tx, id: int) -> tuple[int, int]:
    """How many the pass has made, and how many of those were not simply a page that is missing."""
    [(dead, failed)] = tx.rows(
        """SELECT COUNT(*), COUNT(*) - COUNT(p.key) FROM items i
           LEFT JOIN pages p ON p.queue = i.queue AND p.key = i.key AND p.pass_id = ? AND p.state = 'missing'
           WHERE i.state = 'dead' AND NOT i.is_outdated AND i.queue IN (SELECT name FROM queues WHERE pass_id = ?)""",
        *(id, id),
    )
    return dead, failed


def done(tx: Tx, id: int) -> int:
    return sum(queues.snapshot(tx, queue, 0).counts.done for queue in queues_of(tx, id))


def outdated(tx: Tx, queue: str) -> list[int]:
    """The dead letters of earlier passes whose keys have not come up again."""
    return tx.column("SELECT id FROM items WHERE state = 'dead' AND is_outdated AND queue = ?", queue)


def first_error(tx: Tx, queue: str) -> str | None:
    error: str | None = tx.value(
        "SELECT last_error FROM items WHERE state = 'dead' AND queue = ? AND NOT is_outdated ORDER BY id LIMIT 1",
        queue,
    )
    return error


def start_rechecks(tx: Tx, id: int) -> None:
    tx.run("UPDATE passes SET rechecks = TRUE WHERE id = ?", id)


def finish(tx: Tx, id: int, report: str) -> None:
    tx.run("UPDATE passes SET finished_at = ?, report = ? WHERE id = ?", tx.now, report, id)


def _delete_done(tx: Tx, queue: str) -> None:
    after = ""
    while rows := tx.rows(
        f"SELECT key, id FROM items WHERE queue = ? AND key > ? ORDER BY key LIMIT {ROWS_PER_STATEMENT}",
        queue,
        after,
    ):
        after = rows[-1][0]
        enqueue.remove(tx, [id for _, id in rows], ["done"])
