"""The alerts of pools that no scheduled run answers for, and their recoveries."""

from collections.abc import Sequence

from msgspec import structs

from guida_cli.config.notify import Event
from guida_cli.rules import advice
from guida_cli.rules.schedules.run_status import Part, trouble_of
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.schedules import run_tree
from guida_cli.store.transaction import Tx, chunks, marks
from guida_cli.store.work import accounts, pools, queues

_QUIET_SECONDS, _BUSY_SECONDS, _REPEAT_SECONDS = 3, 300, 3600
"""How long dead letters are gathered: in a queue at rest, in a busy one, and after an alert that is still open."""
_DEAD = "kind = 'dead-letters'"
_WORKS_AGAIN = "mark < (SELECT committed FROM queues WHERE queues.name = alerts.name AND NOT paused)"


def note_dead_letters(tx: Tx, ids: Sequence[int]) -> None:
    """Notes that an alert is owed. `settle` raises it, for all that have died by then.

    A reviewer knows what they have rejected, and a scheduled run tells of the items that its script took.
    """
    unknown = "NOT EXISTS (SELECT 1 FROM tasks t WHERE t.id = token AND channel IN ('review', 'scheduler'))"
    names = {
        queue
        for chunk in chunks(ids)
        for queue in tx.column(f"SELECT queue FROM items WHERE id IN ({marks(chunk)}) AND {unknown}", *chunk)
    }
    for queue in sorted(names):
        if not (run_tree.is_answered_for(tx, "queue", queue) or queues.snapshot(tx, queue, 0).hold_reason):
            tx.run(
                "INSERT INTO new_dead_letters (queue, since) VALUES (?, ?) ON CONFLICT DO NOTHING",
                queue,
                tx.now,
            )


def hold(tx: Tx, queue: str, reason: str, signed_in_at: float | None) -> None:
    """Puts a pool on hold. Its alert tells of the dead letters on the way there too."""
    if queues.hold(tx, queue, reason, signed_in_at) and not run_tree.is_answered_for(tx, "queue", queue):
        _add(tx, structs.replace(_take_dead_letters(tx, queue), halt=reason))


def note_stop(tx: Tx, queue: str, error: str, process_id: str | None) -> Alert | None:
    """A pool that cron starts each minute fails alike each time, so that is told once."""
    text, part = f"the pool has stopped: {error}", Part("queue", queue, 0, 0, 0, error)
    if run_tree.is_answered_for(tx, "queue", queue) or alerts.is_told(tx, "pool", queue, text):
        return None
    events: list[Event] = ["failure", "stopped"]
    return alerts.add(
        tx,
        events,
        "pool",
        queue,
        text,
        advice.to_mend(part),
        process_id=process_id,
        logged=not process_id,
        mark=_commits(tx, queue),
    )


def note_pass(tx: Tx, queue: str, texts: list[str], process_id: str) -> list[Alert]:
    """For a pass that has ended, with what it has to warn of."""
    if not texts:
        alerts.recover(tx, "pool", queue, "a pass has ended well", f"mark IS NULL AND NOT {_DEAD}")
    if (
        not texts
        or run_tree.is_answered_for(tx, "queue", queue)
        or alerts.is_told(tx, "pool", queue, "; ".join(texts))
    ):
        return []
    steps = advice.to_mend(Part("queue", queue, 0, 0, 0, alerts=texts))
    return [alerts.add(tx, ["failure"], "pool", queue, "; ".join(texts), steps, process_id=process_id)]


def is_unsettled(tx: Tx) -> bool:
    return bool(_gathered(tx) or _working_again(tx) or _rid_of_dead_letters(tx))


def settle(tx: Tx) -> None:
    """Raises the alerts and recoveries that follow from how the queues stand now."""
    for queue in _gathered(tx):
        if (part := _take_dead_letters(tx, queue)).unsuccessful:
            _add(tx, part)
    for queue in _working_again(tx):
        alerts.recover(tx, "pool", queue, "the pool is finishing items again", _WORKS_AGAIN)
    for queue in _rid_of_dead_letters(tx):
        alerts.recover(tx, "pool", queue, "it has no dead letter left", _DEAD)


def _gathered(tx: Tx) -> list[str]:
    ready = []
    for queue, since in tx.rows("SELECT queue, since FROM new_dead_letters"):
        told = tx.value(
            f"SELECT MAX(raised_at) FROM alerts WHERE is_open AND source = 'pool' AND name = ? AND {_DEAD}",
            queue,
        )
        wait = _QUIET_SECONDS if queues.snapshot(tx, queue, 1).at_rest else _BUSY_SECONDS
        if tx.now >= max(since + wait, (told or 0) + _REPEAT_SECONDS) or not pools.is_worked(tx, queue):
            ready.append(queue)
    return ready


def _working_again(tx: Tx) -> list[str]:
    told = tx.column(f"SELECT DISTINCT name FROM alerts WHERE is_open AND source = 'pool' AND {_WORKS_AGAIN}")
    return [queue for queue in told if not queues.snapshot(tx, queue, 0).counts.unknown]


def _rid_of_dead_letters(tx: Tx) -> list[str]:
    told = tx.column(f"SELECT DISTINCT name FROM alerts WHERE is_open AND source = 'pool' AND {_DEAD}")
    return [queue for queue in told if (now := queues.snapshot(tx, queue, 1)).at_rest and not now.counts.dead]


def _take_dead_letters(tx: Tx, queue: str) -> Part:
    since = tx.value("DELETE FROM new_dead_letters WHERE queue = ? RETURNING since", queue) or tx.now
    return accounts.with_dead_letters(tx, Part("queue", queue), queue, "finished_at >= ?", since)


def _add(tx: Tx, part: Part) -> None:
    alerts.add(
        tx,
        advice.events_of(part),
        "pool",
        part.name,
        str(trouble_of(part)),
        advice.to_mend(part),
        logged=True,
        mark=_commits(tx, part.name) if part.halt else None,
    )


def _commits(tx: Tx, queue: str) -> int:
    tx.counters.save()
    return tx.value("SELECT committed FROM queues WHERE name = ?", queue) or 0
