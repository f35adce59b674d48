"""Where the ledger and the queues disagree."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from guida_cli.store import enqueue, ledger
from guida_cli.store.transaction import Tx, conditions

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
_WHICH = f"CASE {' '.join(f'WHEN {check.when} THEN {index}' for index, check in enumerate(_CHECKS))} END"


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
    for *found, which in tx.rows(
        f"""SELECT l.id, l.workflow, l.item_key, l.run_id, l.state, i.queue, i.id, i.state, {_WHICH}
            FROM ledger_items l LEFT JOIN items i ON i.id = l.queue_item_id
            LEFT JOIN ledger_runs r ON r.id = l.run_id
            WHERE {where} AND {_WHICH} IS NOT NULL ORDER BY l.position""",
        *values,
    ):
        found += [_CHECKS[which].problem, _CHECKS[which].repair]
        yield Difference(*found)
    if workflow is None and item_id is None:
        yield from _strays(tx, run_id)


def repair(tx: Tx, difference: Difference) -> bool:
    """Repairs a difference, unless the item has changed since it was found."""
    if not difference.repair or list(differences(tx, item_id=difference.item_id)) != [difference]:
        return False
    assert difference.queue_item_id is not None
    if difference.repair == "queue again":
        enqueue.revive(tx, [difference.queue_item_id], "done")
    elif difference.repair == "remove from queue":
        enqueue.remove(tx, [difference.queue_item_id], ("ready", "delayed", "held"))
    else:
        ledger.set_state(tx, difference.item_id, _MARKS[difference.repair], note="set by reconcile")
    return True


def _strays(tx: Tx, run_id: str | None) -> Iterator[Difference]:
    where, values = conditions({"i.run_id = ?": run_id})
    for id, run, queue, queue_item_id, state in tx.rows(
        f"""SELECT ledger_id, run_id, queue, id, state FROM items i WHERE {where} AND ledger_id IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM ledger_items l WHERE l.id = i.ledger_id) ORDER BY id""",
        *values,
    ):
        problem = "its envelope names an item that the ledger does not have"
        yield Difference(id, None, None, run, None, queue, queue_item_id, state, problem, None)
