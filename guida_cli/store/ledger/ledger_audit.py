"""Where the ledger and the queues disagree."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal

from msgspec import Struct, structs

from guida_cli.store.ledger import ledger
from guida_cli.store.transaction import Tx, conditions
from guida_cli.store.work import enqueue

Repair = Literal["mark completed", "mark dead", "mark pending", "queue again", "remove from queue"]

_UNFINISHED = "l.state IN ('pending', 'running', 'retry_ready')"
_WAITING = "i.state IN ('ready', 'delayed', 'held')"
_MARKS: dict[Repair, ledger.State] = {
    "mark completed": "completed",
    "mark dead": "dead",
    "mark pending": "pending",
}


class _Check(Struct, frozen=True):
    when: str
    problem: str
    repair: Repair | None = None


# The first that applies names the problem. Where two repairs could each be right, there is none.
_CHECKS = (
    _Check(f"{_UNFINISHED} AND i.id IS NULL", "unfinished in the ledger, but in no queue"),
    _Check(f"{_UNFINISHED} AND i.state = 'dead'", "unfinished in the ledger, but a dead letter", "mark dead"),
    _Check(
        "l.state = 'running' AND i.state = 'done'", "running in the ledger, but committed", "mark completed"
    ),
    _Check("l.state = 'retry_ready' AND i.state = 'done'", "due a retry, but committed", "queue again"),
    _Check(
        "l.state = 'pending' AND i.state = 'done'", "pending in the ledger, but committed and not handed on"
    ),
    _Check(
        f"l.state = 'running' AND {_WAITING}",
        "running in the ledger, but waiting in its queue",
        "mark pending",
    ),
    _Check(f"l.state = 'dead' AND {_WAITING}", "dead in the ledger, but waiting in its queue"),
    _Check(
        f"l.state IN ('skipped', 'cancelled') AND {_WAITING}",
        "called off in the ledger, but waiting in its queue",
        "remove from queue",
    ),
    _Check(f"l.state = 'completed' AND {_WAITING}", "completed in the ledger, but waiting in its queue"),
    _Check("l.state = 'completed' AND i.state = 'dead'", "completed in the ledger, but a dead letter"),
    _Check(f"{_UNFINISHED} AND r.status IS NOT NULL", "unfinished, but its run was ended"),
)

# Format 1 let a retry run a dead letter that had given its key to a later item.
_REPLACED = (
    """i.key IS NULL AND i.id < l.queue_item_id AND (i.run_id <> l.run_id OR i.queue = latest.queue)"""
)
# For queue items other than the one that their ledger item follows. That one is `latest`.
_OTHER_CHECKS = (
    _Check(
        f"{_REPLACED} AND {_WAITING}", "waiting, though its key has been enqueued again", "remove from queue"
    ),
    _Check(
        f"{_REPLACED} AND i.state IN ('running', 'done') AND i.last_attempt_at > latest.enqueued_at",
        "worked after its key had been enqueued again, so perhaps twice",
    ),
    _Check(
        "l.state = 'completed' AND i.state = 'dead'",
        "completed in the ledger, but a dead letter at another stage",
    ),
    _Check(
        f"l.state = 'completed' AND i.run_id = l.run_id AND {_WAITING}",
        "completed in the ledger, but waiting at another stage",
    ),
)


class Difference(Struct, rename="camel"):
    item_id: str
    workflow_name: str | None
    item_key: str | None
    run_id: str | None
    ledger_state: str | None
    queue: str | None
    queue_item_id: int | None
    queue_state: str | None
    problem: str
    repair: Repair | None
    fixed: bool = False


def differences(
    tx: Tx, workflow: str | None = None, run_id: str | None = None, item_id: str | None = None
) -> Iterator[Difference]:
    where, values = conditions({"l.workflow = ?": workflow, "l.run_id = ?": run_id, "l.id = ?": item_id})
    followed = "LEFT JOIN items i ON i.id = l.queue_item_id LEFT JOIN ledger_runs r ON r.id = l.run_id"
    yield from _failing(tx, _CHECKS, f"ledger_items l {followed} WHERE {where}", values)
    # An earlier run's account is closed once the item is finished there.
    for found in _failing(
        tx, _CHECKS, f"ledger_archive l {followed} WHERE {_UNFINISHED} AND {where}", values
    ):
        yield structs.replace(found, repair=None)
    if item_id is None:
        yield from _of_other_queue_items(tx, workflow, run_id, None)
        yield from _strays(tx, workflow, run_id)


def repair(tx: Tx, difference: Difference) -> bool:
    """Repairs a difference, unless the item has changed since it was found."""
    if not difference.repair:
        return False
    assert difference.queue_item_id is not None
    others = _of_other_queue_items(tx, None, None, difference.queue_item_id)
    if difference not in chain(differences(tx, item_id=difference.item_id), others):
        return False
    if difference.repair == "queue again":
        enqueue.revive(tx, [difference.queue_item_id], "done")
    elif difference.repair == "remove from queue":
        enqueue.remove(tx, [difference.queue_item_id], ("ready", "delayed", "held"))
    else:
        ledger.set_state(tx, difference.item_id, _MARKS[difference.repair], note="set by reconcile")
    return True


def _failing(tx: Tx, checks: Sequence[_Check], source: str, values: Sequence[Any]) -> Iterator[Difference]:
    which = f"CASE {' '.join(f'WHEN {check.when} THEN {index}' for index, check in enumerate(checks))} END"
    for *found, index in tx.rows(
        f"""SELECT l.id, l.workflow, l.item_key, l.run_id, l.state, i.queue, i.id, i.state, {which}
            FROM {source} AND {which} IS NOT NULL ORDER BY l.position, i.id""",
        *values,
    ):
        found += [checks[index].problem, checks[index].repair]
        yield Difference(*found)


def _of_other_queue_items(
    tx: Tx, workflow: str | None, run_id: str | None, queue_item_id: int | None
) -> Iterator[Difference]:
    where, values = conditions(
        {"l.workflow = ?": workflow, "? IN (l.run_id, i.run_id)": run_id, "i.id = ?": queue_item_id}
    )
    # CROSS JOIN has SQLite read the queue items once, since they have no index by ledger item.
    # Without `i.id > 0`, PostgreSQL has no index to read them by, and then compares every pair of rows.
    source = f"""items i CROSS JOIN ledger_items l LEFT JOIN items latest ON latest.id = l.queue_item_id
        WHERE i.id > 0 AND (i.state <> 'done' OR i.key IS NULL)
        AND l.id = i.ledger_id AND i.id <> l.queue_item_id AND {where}"""
    return _failing(tx, _OTHER_CHECKS, source, values)


def _strays(tx: Tx, workflow: str | None, run_id: str | None) -> Iterator[Difference]:
    where, values = conditions(
        {"i.run_id = ?": run_id, "i.run_id IN (SELECT id FROM ledger_runs WHERE workflow = ?)": workflow}
    )
    for id, run, queue, queue_item_id, state in tx.rows(
        f"""SELECT ledger_id, run_id, queue, id, state FROM items i WHERE {where} AND ledger_id IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM ledger_items l WHERE l.id = i.ledger_id) ORDER BY id""",
        *values,
    ):
        problem = "its envelope names an item that the ledger does not have"
        yield Difference(id, None, None, run, None, queue, queue_item_id, state, problem, None)
