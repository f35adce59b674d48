"""Passes. Within one, a queue takes each key once, whatever earlier passes did with it."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx
from guida_cli.store.work import enqueue, queues, states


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
    is_guarded: bool
    """It is a crawl's, and earlier passes have left records to protect."""
    is_withheld: bool
    """Its findings are not in the records: it has not ended, or it is suspect."""
    is_accepted: bool
    """Someone has vouched for it."""
    is_saved: bool
    """It follows queues.json. If options of one command decide its bounds, what lies outside them is not gone."""
    extractor: int
    """The version of how guida writes Markdown."""


_COLUMNS = ", ".join(Pass.__struct_fields__)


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
    is_guarded = _has_crawled_records(tx, names[0])
    id = tx.value(
        "INSERT INTO passes (queue, number, rules, started_at, is_guarded, is_withheld, extractor) "
        "SELECT ?, COALESCE(MAX(number), 0) + 1, ?, ?, ?, ?, COALESCE(MAX(extractor), 1) FROM passes WHERE queue = ? "
        "RETURNING id",
        names[0],
        rules,
        tx.now,
        is_guarded,
        is_guarded,
        names[0],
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


def describe(tx: Tx, id: int, extractor: int, subject: str | None, *, is_saved: bool) -> None:
    """For a crawl's pass that has just begun."""
    sql = "UPDATE passes SET extractor = ?, subject = ?, is_saved = ? WHERE id = ?"
    tx.run(sql, extractor, subject, is_saved, id)


def take_over(tx: Tx, current: Pass, rules: str) -> None:
    """For a pass of format 2, which wrote its records directly. From here on they wait, if there are earlier ones."""
    is_guarded = current.number > 1
    sql = "UPDATE passes SET rules = ?, is_guarded = ?, is_withheld = ? WHERE id = ?"
    tx.run(sql, rules, is_guarded, is_guarded, current.id)


def queue_of_subject(tx: Tx, subject: str) -> str | None:
    queue: str | None = tx.value(
        "SELECT queue FROM passes WHERE subject = ? ORDER BY id DESC LIMIT 1", subject
    )
    return queue


def has_subject(tx: Tx, queue: str) -> bool:
    return bool(tx.value("SELECT 1 FROM passes WHERE queue = ? AND subject IS NOT NULL LIMIT 1", queue))


def accept(tx: Tx, id: int) -> None:
    """The pass then ends anew."""
    tx.run("UPDATE passes SET is_accepted = TRUE, finished_at = NULL WHERE id = ?", id)


def release(tx: Tx, id: int) -> None:
    tx.run("UPDATE passes SET is_withheld = FALSE WHERE id = ?", id)


def fail_done(tx: Tx, queue: str, errors: dict[str, str]) -> list[int]:
    """Makes dead letters of the done items with those keys, and returns their ids."""
    rows = tx.rows_among(
        "SELECT id, key FROM items WHERE queue = ? AND state = 'done' AND key", [*errors], queue
    )
    for id, key in rows:
        states.move(
            tx, [id], "done", "dead", "fate = 'failed', last_error = ?, finished_at = ?", errors[key], tx.now
        )
    return [id for id, _ in rows]


def dead_with_keys(tx: Tx, queue: str, keys: Sequence[str]) -> list[int]:
    rows = tx.rows_among("SELECT id FROM items WHERE queue = ? AND state = 'dead' AND key", keys, queue)
    return [id for (id,) in rows]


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
        id,
        id,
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
    """It never ends before it began, though the clock may have been set back."""
    ended = "CASE WHEN started_at > ? THEN started_at ELSE ? END"
    tx.run(f"UPDATE passes SET finished_at = {ended}, report = ? WHERE id = ?", tx.now, tx.now, report, id)


def _has_crawled_records(tx: Tx, queue: str) -> bool:
    crawled = "SELECT id FROM passes WHERE queue = ? AND rules <> ''"
    return bool(
        tx.value(f"SELECT 1 FROM results WHERE pass_id IN ({crawled}) AND gone_at IS NULL LIMIT 1", queue)
    )


def _delete_done(tx: Tx, queue: str) -> None:
    after = ""
    while rows := tx.rows(
        f"SELECT key, id FROM items WHERE queue = ? AND key > ? ORDER BY key LIMIT {ROWS_PER_STATEMENT}",
        queue,
        after,
    ):
        after = rows[-1][0]
        enqueue.remove(tx, [id for _, id in rows], ["done"])
