"""The work of a checkout and of a status, counted in SQLite's own steps, which no busy machine disturbs."""

import pytest

from guida_cli.operations.work import workers
from guida_cli.rules.work.transitions import COMMITTED
from guida_cli.store.work import checkouts, enqueue, holds, lanes, states
from guida_cli.store.work.checkouts import AttemptWrites, Claimant, ItemUpdate
from guida_cli.store.work.states import NewItem

MANY = 5000


def add(tx, number, group="", **options):
    entries = [NewItem("1", "", group.format(n)) for n in range(number)]
    enqueue.add(tx, "q", entries, enqueue.Options(**options))


def done(tx):
    add(tx, MANY, priority=9)
    ids = tx.column("SELECT id FROM items WHERE priority = 9")
    states.move(tx, ids, "ready", "running")
    states.move(tx, ids, "running", "done")


def held(tx):
    add(tx, MANY, "back", priority=9)
    holds.set_on_group(tx, "q", "back", "not yet")


def cooling(tx):
    add(tx, MANY, "back", priority=9)
    lanes.cool(tx, "q", "back", 3600)


CROWDS = {
    "ready": lambda tx: add(tx, MANY),
    "ready, each in its own group": lambda tx: add(tx, MANY, "host {}"),
    "delayed": lambda tx: add(tx, MANY, priority=9, delay=3600),
    "done": done,
    "held": held,
    "cooling": cooling,
}


def steps_of_a_round(project):
    db, steps = project.workspace.db, []
    workers.status(project.workspace)
    for connection in (db._writer, *db._readers._idle):
        connection.set_progress_handler(lambda: steps.append(1), 1)
    for order in (lanes.DequeueOrder(), lanes.DequeueOrder(round_robin=True)):
        with db.write() as tx:
            [item] = checkouts.take(tx, "q", 1, Claimant("me", "worker", "a.py", order))
            assert checkouts.save_attempts(tx, [AttemptWrites([ItemUpdate(item, COMMITTED)])]) == [True]
    workers.status(project.workspace)
    for connection in (db._writer, *db._readers._idle):
        connection.set_progress_handler(None, 1)
    return len(steps)


@pytest.mark.parametrize("crowd", CROWDS)
def test_checkout_and_status_do_no_more_work_in_a_crowded_queue(project, crowd):
    project.pool("a.py", "")
    project.workspace.db.transact(lambda tx: add(tx, 10))
    small = steps_of_a_round(project)
    project.workspace.db.transact(CROWDS[crowd])
    assert steps_of_a_round(project) < small * 1.5 < MANY
