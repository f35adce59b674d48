"""How a list or a queue stands, as read from its items. Runs, dispatches and alerts all count from here."""

from collections import Counter

from msgspec import structs

from guida_cli.rules.schedules.run_status import Part, SkippedRecords
from guida_cli.rules.work.causes import commonest
from guida_cli.store.transaction import Tx
from guida_cli.store.work import lists

_ERRORS_READ = 1000
_KEYS_NAMED = 5


def of_list(tx: Tx, id: str) -> Part | None:
    """A batch's or a dispatch's account. Records that have been redone count where they are now."""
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
            dispatcher=found.name,
            left=0 if state == "discarded" else part.left,
            error=reason if state == "failed" else None,
            halt=reason if state == "stopped" else None,
        )
    return with_dead_letters(tx, part, found.queue)


def left_out(tx: Tx, id: str) -> SkippedRecords:
    found, counts = lists.get(tx, id), lists.counts(tx, id)
    if not (found and counts and counts.skipped):
        return SkippedRecords()
    blocked = lists.count_blocked(tx, id)
    differing = tx.column(
        "SELECT record_key FROM items WHERE queue = ? AND number IS NOT NULL AND state = 'done' AND fate = 'differs' "
        f"ORDER BY number LIMIT {_KEYS_NAMED}",
        found.queue,
    )
    return SkippedRecords(counts.skipped - blocked, blocked, differing, found.terms.once is not None)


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


def dead_since(tx: Tx, queue: str, since: float) -> int:
    found: int = tx.value(
        "SELECT COUNT(*) FROM items WHERE state = 'dead' AND queue = ? AND finished_at > ?", queue, since
    )
    return found
