"""The queues and lists that scheduled runs answer for, and how each stands, as read from its items.

While a run answers for one, it raises no alert of its own: the run's tells of it, so that a bad night is one message.
"""

from collections import Counter
from typing import Literal

from msgspec import structs

from guida_cli.rules.schedules.run_status import LeftOut, Part
from guida_cli.rules.work.causes import commonest
from guida_cli.store.transaction import Tx
from guida_cli.store.work import lists, queues

Kind = Literal["queue", "dispatch"]

_ERRORS_READ = 1000
_KEYS_NAMED = 5


def add(tx: Tx, run_id: int, kind: Kind, name: str) -> None:
    tx.run(
        "INSERT INTO run_parts (run_id, kind, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        run_id,
        kind,
        name,
    )


def names(tx: Tx, run_id: int, kind: Kind) -> list[str]:
    return tx.column("SELECT name FROM run_parts WHERE run_id = ? AND kind = ? ORDER BY name", run_id, kind)


def is_answered_for(tx: Tx, kind: Kind, name: str) -> bool:
    return bool(
        tx.value(
            """SELECT 1 FROM schedule_runs r JOIN run_parts p ON p.run_id = r.id
               WHERE r.status IN ('running', 'queued') AND p.kind = ? AND p.name = ? LIMIT 1""",
            kind,
            name,
        )
    )


def with_dead_letters(tx: Tx, part: Part, queue: str, where: str = "TRUE", *parameters: object) -> Part:
    """Fills in the counts and the cause of those of a queue's dead letters that meet a condition."""
    dead = f"FROM items WHERE state = 'dead' AND queue = ? AND {where}"
    fates = Counter[str](dict(tx.rows(f"SELECT fate, COUNT(*) {dead} GROUP BY fate", queue, *parameters)))
    errors = tx.column(f"SELECT COALESCE(last_error, '') {dead} LIMIT {_ERRORS_READ}", queue, *parameters)
    return structs.replace(
        part,
        failed=fates["failed"],
        rejected=fates["rejected"],
        unknown=fates["unknown"],
        cause=commonest(errors),
    )


def of_list(tx: Tx, id: str) -> Part | None:
    """A batch's or a dispatch's. Records that have been redone count where they are now."""
    found, counts = lists.get(tx, id), lists.counts(tx, id)
    if not (found and counts):
        return None
    part = Part(
        found.kind, id, counts.succeeded, left=counts.left + counts.running, left_out=left_out(tx, id)
    )
    if found.kind == "batch":
        part = structs.replace(part, name=found.name, run_id=int(id.removeprefix("run-")))
    else:
        [(state, reason)] = tx.rows("SELECT state, reason FROM dispatches WHERE id = ?", id)
        part = structs.replace(
            part,
            left=0 if state == "discarded" else part.left,
            error=reason if state == "failed" else None,
            halt=reason if state == "stopped" else None,
        )
    return with_dead_letters(tx, part, found.queue)


def left_out(tx: Tx, id: str) -> LeftOut:
    found, counts = lists.get(tx, id), lists.counts(tx, id)
    if not (found and counts and counts.skipped):
        return LeftOut()
    with_fate = "FROM items WHERE queue = ? AND number IS NOT NULL AND state = 'done' AND fate = ?"
    blocked = tx.value(f"SELECT COUNT(*) {with_fate}", found.queue, "blocked")
    differing = tx.column(
        f"SELECT record_key {with_fate} ORDER BY number LIMIT {_KEYS_NAMED}", found.queue, "differs"
    )
    return LeftOut(counts.skipped - blocked, blocked, differing, found.terms.once is not None)


def unresolved(tx: Tx) -> Counter[tuple[str, str]]:
    """Counts the unknown records of each pool and dispatcher, and of each task that has had to do with them.

    It goes by what alerts call their source, and by name.
    """
    found = Counter[tuple[str, str]]()
    by_sender = Counter[tuple[str, str]]()
    for queue, number in tx.rows(
        "SELECT queue, COUNT(*) FROM items WHERE state = 'dead' AND fate = 'unknown' GROUP BY queue"
    ):
        owner = lists.of_queue(tx, queue) if queues.is_of_a_list(queue) else None
        by_sender[(owner.kind, owner.name) if owner else ("queue", queue)] += number
    for (kind, name), number in by_sender.items():
        concerned = {("task", task) for task in _tasks_with(tx, kind, name)}
        concerned.add(({"queue": "pool", "dispatch": "dispatcher", "batch": "task"}[kind], name))
        found.update(dict.fromkeys(concerned, number))
    return found


def _tasks_with(tx: Tx, kind: str, name: str) -> list[str]:
    """The tasks whose runs have answered for that queue, dispatcher or batch, and those that had them as steps."""
    runs = {
        "queue": "SELECT run_id FROM run_parts WHERE kind = 'queue' AND name = ?",
        "dispatch": "SELECT run_id FROM run_parts p JOIN dispatches d ON d.id = p.name "
        "WHERE p.kind = 'dispatch' AND d.dispatcher = ?",
        "batch": "SELECT id FROM schedule_runs WHERE name = ?",
    }[kind]
    return tx.column(
        f"""WITH RECURSIVE above (name, parent_id) AS (
                SELECT name, parent_id FROM schedule_runs WHERE id IN ({runs})
                UNION SELECT r.name, r.parent_id FROM schedule_runs r JOIN above a ON r.id = a.parent_id
            ) SELECT DISTINCT name FROM above""",
        name,
    )
