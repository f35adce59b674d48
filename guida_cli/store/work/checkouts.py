"""Checks items out to workers, and commits the results of their attempts."""

from collections.abc import Sequence
from itertools import compress

from msgspec import Struct

from guida_cli.rules.work import transitions
from guida_cli.rules.work.transitions import SUSPECT_AFTER_CRASHES, ItemTransition
from guida_cli.store import writes as attempt_writes
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.crawls.pages import PageVisit
from guida_cli.store.ledger import ledger
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import Row, Tx, chunks, marks
from guida_cli.store.work import items, lanes, open_hosts, states, tasks
from guida_cli.store.writes import InPass, Write

_PASS = "(SELECT pass_id FROM queues WHERE name = items.queue)"
_COLUMNS = f"{items.COLUMNS}, {_PASS}, host, token, crashes, run_id"


class Claimant(Struct, frozen=True):
    process_id: str
    channel: tasks.Channel
    script: str
    order: lanes.DequeueOrder = lanes.DequeueOrder()
    task_id: int | None = None
    """Set if a running task takes the items for itself. Otherwise each item gets a task of its own."""


class Checkout(Struct, frozen=True):
    id: int
    token: int
    """The id of the task that holds the item. Only a verdict with the latest token counts."""
    queue: str
    data: str
    attempts: int
    max_retries: int | None
    crashes: int
    run_id: str | None
    host: str
    pass_id: int | None
    row: Row

    @property
    def key(self) -> str | None:
        key: str | None = self.row[3]
        return key

    @property
    def identity(self) -> str:
        """The time sets it apart from an item with the same id in another store, or in a restored one."""
        enqueued_at = self.row[9]
        return f"item {self.queue} {self.id} {enqueued_at!r}"


class ItemUpdate(Struct, frozen=True):
    checkout: Checkout
    transition: ItemTransition


class AttemptWrites(Struct, frozen=True):
    """One attempt's item updates and writes. All of them are committed, or none if any lease was lost."""

    updates: Sequence[ItemUpdate]
    writes: Sequence[Write] = ()
    visit: PageVisit | None = None


def take(
    tx: Tx, queue: str, wanted: int, claimant: Claimant, hosts: open_hosts.HostRoom | None = None
) -> list[Checkout]:
    lanes.wake(tx, queue)
    chosen = lanes.next_up(tx, queue, wanted, claimant.order)
    if hosts and any(row[4] for row in chosen):
        chosen = open_hosts.choose(tx, queue, chosen, wanted, claimant.order, hosts)
    if chosen and claimant.task_id is None and claimant.channel != "review":
        chosen = _isolate_suspects(tx, queue, chosen, claimant.process_id)
    if not chosen:
        return []
    taken = mark_running(tx, [row[0] for row in chosen], claimant)
    lanes.served(tx, queue, [row[3] for row in chosen], claimant.order)
    return taken


def mark_running(tx: Tx, ids: Sequence[int], claimant: Claimant) -> list[Checkout]:
    """Marks these items as running. They must be ready, and locked against other writers."""
    if claimant.task_id is None:
        tasks.start_for_items(tx, ids, claimant.channel, claimant.script, claimant.process_id)
    moved = states.move(
        tx,
        *(ids, "ready", "running"),
        "attempts = attempts + 1, last_attempt_at = ?, process_id = ?, token = COALESCE(?, "
        "(SELECT MAX(t.id) FROM tasks t WHERE t.status = 'running' AND t.item_id = items.id))",
        *(tx.now, claimant.process_id, claimant.task_id),
        more=_COLUMNS,
    )
    ledger.follow(tx, ledger.links(moved), "checked_out")
    taken = {row[3]: _checkout(row[6:]) for row in moved}
    for id in ids:
        checked(taken[id].data, "item", id)
    return [taken[id] for id in ids]


def save_attempts(tx: Tx, attempts: Sequence[AttemptWrites]) -> list[bool]:
    """Applies each attempt's item updates and writes. Returns, for each, whether it still held its leases."""
    ids = [update.checkout.id for attempt in attempts for update in attempt.updates]
    running = [
        row
        for chunk in chunks(ids)
        for row in tx.rows(
            f"SELECT id, token, {_PASS} FROM items WHERE id IN ({marks(chunk)}) AND state = 'running'",
            *chunk,
        )
    ]
    tokens, pass_ids = {row[0]: row[1] for row in running}, {row[0]: row[2] for row in running if row[2]}
    accepted = [all(tokens.get(v.checkout.id) == v.checkout.token for v in one.updates) for one in attempts]
    by_transition: dict[ItemTransition, list[int]] = {}
    writes: list[Write] = []
    in_passes: list[InPass] = []
    for attempt in compress(attempts, accepted):
        if pass_ids and attempt.updates and (own := attempt.updates[0].checkout).id in pass_ids:
            in_passes.append(InPass(pass_ids[own.id], own.queue, own.key, attempt.writes, attempt.visit))
        else:
            writes += attempt.writes
        for update in attempt.updates:
            by_transition.setdefault(update.transition, []).append(update.checkout.id)
    # The item finishes first, so that a script can enqueue its own key again. The ledger follows last,
    # so that it sees whether the script has set the state or handed the item on.
    moved = {transition: _settle(tx, ids, transition) for transition, ids in by_transition.items()}
    pool_alerts.note_dead_letters(tx, [row[3] for to in moved if to.state == "dead" for row in moved[to]])
    attempt_writes.apply(tx, writes + attempt_writes.of_passes(tx, in_passes))
    for transition, rows in moved.items():
        ledger.follow(tx, ledger.links(rows), _event(transition), transition.error)
    return accepted


def recover(tx: Tx, cause: str) -> int:
    """Requeues the items in flight whose task has ended without a verdict on them."""
    tx.alone()
    rows = tx.rows(
        f"SELECT {_COLUMNS}, (SELECT channel FROM tasks WHERE tasks.id = items.token) FROM items "
        "WHERE state = 'running' AND token NOT IN (SELECT id FROM tasks WHERE status = 'running')"
    )
    save_attempts(tx, [AttemptWrites([_abandoned(_checkout(row[:-1]), row[-1], cause)]) for row in rows])
    return len(rows)


def _abandoned(checkout: Checkout, channel: tasks.Channel | None, cause: str) -> ItemUpdate:
    """Returns the verdict on an item whose task died. One that was only under review is not blamed."""
    crashes = checkout.crashes
    return ItemUpdate(
        checkout,
        transitions.released(crashes) if channel == "review" else transitions.crashed(cause, crashes),
    )


def _checkout(row: Row) -> Checkout:
    pass_id, host, token, crashes, run_id = row[-5:]
    return Checkout(row[0], token, row[1], row[4], row[7], row[8], crashes, run_id, host, pass_id, row)


def _isolate_suspects(tx: Tx, queue: str, chosen: list[Row], process_id: str) -> list[Row]:
    """Limits a checkout, so that an item that was in flight for several crashes runs alone in its pool.

    It also runs beside no other such item in its process.
    """
    mine = "FROM items WHERE state = 'running' AND process_id = ?"
    suspects = tx.column(f"SELECT queue {mine} AND crashes >= ?", process_id, SUSPECT_AFTER_CRASHES)
    if queue in suspects:
        return []
    first = next((index for index, row in enumerate(chosen) if row[2] >= SUSPECT_AFTER_CRASHES), None)
    if first != 0:
        return chosen[:first]
    return [] if suspects or tx.value(f"SELECT 1 {mine} AND queue = ?", process_id, queue) else chosen[:1]


def _settle(tx: Tx, ids: Sequence[int], transition: ItemTransition) -> list[Row]:
    changes = "attempts = attempts - ?, crashes = ?, last_error = COALESCE(?, last_error)"
    values = (int(transition.refund), transition.crashes, transition.error)
    if transition.state != "waiting":
        changes += ", finished_at = ?, hold_reason = NULL"
        return states.move(tx, ids, "running", transition.state, changes, *values, tx.now)
    tx.run(f"UPDATE items SET due_at = ? WHERE id IN ({marks(ids)})", tx.now + transition.delay, *ids)
    return states.move(tx, ids, "running", "waiting", changes, *values)


def _event(transition: ItemTransition) -> ledger.QueueEvent:
    if transition.state == "waiting":
        return "aborted" if transition.is_retry else "released"
    return "committed" if transition.state == "done" else "dead_lettered"
