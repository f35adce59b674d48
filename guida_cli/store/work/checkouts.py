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
from guida_cli.store.transaction import Row, Tx, chunks, id_list
from guida_cli.store.work import items, lanes, lists, open_hosts, queues, sent_keys, states, tasks
from guida_cli.store.work.items import ItemRow
from guida_cli.store.work.lists import RecordList
from guida_cli.store.writes import InPass, Write

UNSEEN = "perhaps something, before it was cut off"
"""Stands for what a dispatch child has sent, whose requests are not noted one by one."""

_PASS = "(SELECT pass_id FROM queues WHERE name = items.queue)"
_COLUMNS = f"{items.COLUMNS}, token, crashes, run_id, host, {_PASS}, number, origin"


class Claimant(Struct, frozen=True):
    process_id: str
    channel: tasks.Channel
    script: str
    order: lanes.DequeueOrder = lanes.DequeueOrder()
    task_id: int | None = None
    """Set if a running task takes the items for itself. Otherwise each item gets a task of its own."""
    is_wary: bool = False
    """Its items count as having sent something from their checkout on."""


class Checkout(ItemRow, gc=False):
    """An item in flight."""

    token: int = 0
    """The id of the task that holds the item. Only a verdict with the latest token counts."""
    crashes: int = 0
    run_id: str | None = None
    host: str = ""
    pass_id: int | None = None
    number: int | None = None
    """A record's place in its list."""
    origin: str | None = None
    """For a record that is redone, the list that first had it."""

    @property
    def is_retried(self) -> bool:
        """Whether it has failed before."""
        return self.attempts > 1 or bool(self.fate or self.origin)


class ItemUpdate(Struct, gc=False):
    """The verdict on an item. Every attempt ends with one, so this is where an item becomes unknown."""

    checkout: Checkout
    transition: ItemTransition
    sent: str | None = None
    """What the attempt has sent that is not safe to repeat."""
    had_effect: bool = False
    """Whether the attempt may have had an effect, even one that it is safe to try again."""
    value: str | None = None
    """What its script returned, as JSON."""

    def __post_init__(self) -> None:
        if self.sent:
            self.transition = transitions.after_effect(self.transition, self.sent)
            self.had_effect = True


class AttemptWrites(Struct, frozen=True):
    """One attempt's item updates and writes. All of them are committed, or none if any lease was lost."""

    updates: Sequence[ItemUpdate]
    writes: Sequence[Write] = ()
    visit: PageVisit | None = None


def take(
    tx: Tx, queue: str, wanted: int, claimant: Claimant, hosts: open_hosts.HostRoom | None = None
) -> list[Checkout]:
    if queues.is_of_a_list(queue):
        ids = _next_records(tx, of := lists.of_queue(tx, queue), wanted)
        return mark_running(tx, ids, claimant, of) if ids else []
    chosen = lanes.wake_and_choose(tx, queue, wanted, claimant.order)
    if hosts and any(one.host for one in chosen):
        chosen = open_hosts.choose(tx, queue, chosen, wanted, claimant.order, hosts)
    if chosen and claimant.task_id is None and claimant.channel != "review":
        chosen = _isolate_suspects(tx, queue, chosen, claimant.process_id)
    if not chosen:
        return []
    taken = mark_running(tx, [one.id for one in chosen], claimant)
    lanes.served(tx, queue, [one.group for one in chosen], claimant.order)
    return taken


def mark_running(
    tx: Tx, ids: Sequence[int], claimant: Claimant, of: RecordList | None = None
) -> list[Checkout]:
    """Marks these items as running. They must be ready, and locked against other writers."""
    if claimant.task_id is None:
        name, correlation_id = (of.name, of.id) if of else ("", None)
        tasks.start_for_items(
            tx, ids, tasks.Start(claimant.channel, name, claimant.script, claimant.process_id, correlation_id)
        )
    moved = states.start(
        tx,
        ids,
        Checkout,
        _COLUMNS,
        "attempts = attempts + 1, last_attempt_at = ?, process_id = ?, sent = ?, token = COALESCE(?, "
        "(SELECT MAX(t.id) FROM tasks t WHERE t.status = 'running' AND t.item_id = items.id))",
        tx.now,
        claimant.process_id,
        UNSEEN if claimant.is_wary else None,
        claimant.task_id,
    )
    ledger.follow(tx, _ledger_links(moved), "checked_out")
    taken = {one.id: one for one in moved}
    for one in taken.values():
        checked(one.data, "item", one.id)
    return [taken[id] for id in ids]


def mark_sent(tx: Tx, effects: Sequence[tuple[Sequence[Checkout], str]]) -> list[bool]:
    """A bulk write: notes what is about to be sent for items. Returns, for each, whether it still holds them."""
    sql = f"UPDATE items SET sent = ? WHERE id = ? AND token = ? AND {states.STATE} = 'running'"
    marked = [
        [tx.ask(f"{sql} RETURNING id", what, one.id, one.token) for one in held] for held, what in effects
    ]
    return [all(rows() for rows in of_one) for of_one in marked]


def give_back(tx: Tx, unused: Sequence[Checkout]) -> None:
    """Undoes checkouts whose scripts never started."""
    save_attempts(tx, [AttemptWrites([ItemUpdate(one, transitions.released(one.crashes))]) for one in unused])
    for chunk in chunks(unused):
        tasks.delete(tx, [one.token for one in chunk])


def save_attempts(tx: Tx, attempts: Sequence[AttemptWrites]) -> list[bool]:
    """Applies each attempt's item updates and writes. Returns, for each, whether it still held its leases."""
    held = [update.checkout for attempt in attempts for update in attempt.updates]
    lost, pass_ids = _lost(tx, held), _passes(tx, held)
    accepted = [not any((v.checkout.id, v.checkout.token) in lost for v in one.updates) for one in attempts]
    updates: list[ItemUpdate] = []
    writes: list[Write] = []
    in_passes: list[InPass] = []
    for attempt in compress(attempts, accepted):
        if pass_ids and attempt.updates and (own := attempt.updates[0].checkout).queue in pass_ids:
            in_passes.append(InPass(pass_ids[own.queue], own.queue, own.key, attempt.writes, attempt.visit))
        else:
            writes += attempt.writes
        updates += attempt.updates
    # The item finishes first, so that a script can enqueue its own key again. The ledger follows last,
    # so that it sees whether the script has set the state or handed the item on.
    moved = _settle_all(tx, updates)
    attempt_writes.apply(tx, writes + attempt_writes.of_passes(tx, in_passes))
    for transition, some in moved:
        ledger.follow(tx, _ledger_links(some), _event(transition), transition.error)
    return accepted


def recover(tx: Tx, cause: str) -> int:
    """Settles the items in flight whose task has ended without a verdict on them. Returns how many."""
    tx.alone()
    rows = tx.rows(
        f"SELECT (SELECT channel FROM tasks WHERE tasks.id = items.token), {_COLUMNS} FROM items "
        "WHERE state = 'running' AND token NOT IN (SELECT id FROM tasks WHERE status = 'running')"
    )
    save_attempts(tx, [AttemptWrites([_abandoned(Checkout(*row), channel, cause)]) for channel, *row in rows])
    return len(rows)


def _ledger_links(held: Sequence[Checkout]) -> list[ledger.Link]:
    return [(one.ledger_id, one.id, one.run_id or "") for one in held if one.ledger_id]


def _lost(tx: Tx, held: Sequence[Checkout]) -> set[Row]:
    """Returns the id and token of each checkout whose item has been taken back."""
    mine = [(one.id, one.token) for one in held]
    sql = f"SELECT id, token FROM items WHERE id {tx.in_ids} AND {states.STATE} = 'running'"
    return set(mine).difference(tx.presume(mine, sql, id_list([one.id for one in held]))) if held else set()


def _passes(tx: Tx, held: Sequence[Checkout]) -> dict[str, int]:
    """Returns the pass that each of these items' queues is in, if any."""
    sql = "SELECT pass_id FROM queues WHERE name = ?"
    at_checkout = {one.queue: one.pass_id for one in held}
    return {
        queue: pass_id
        for queue, earlier in at_checkout.items()
        for (pass_id,) in tx.presume([(earlier,)], sql, queue)
        if pass_id
    }


def _next_records(tx: Tx, of: RecordList, wanted: int) -> list[int]:
    """A list's next records, after those that it leaves out."""
    while next_up := [one.id for one in lanes.wake_and_choose(tx, of.queue, wanted, lanes.DequeueOrder())]:
        cleared, left_out = sent_keys.clear_to_run(tx, of, next_up)
        if cleared or not left_out:
            return cleared
    return []


def _abandoned(checkout: Checkout, channel: tasks.Channel | None, cause: str) -> ItemUpdate:
    """Returns the verdict on an item whose task died. One that was only under review is not blamed."""
    crashes = checkout.crashes
    transition = transitions.released(crashes) if channel == "review" else transitions.crashed(cause, crashes)
    return ItemUpdate(checkout, transition, checkout.sent)


def _isolate_suspects(
    tx: Tx, queue: str, chosen: list[lanes.Candidate], process_id: str
) -> list[lanes.Candidate]:
    """Limits a checkout, so that an item that was in flight for several crashes runs alone in its pool.

    It also runs beside no other such item in its process.
    """
    mine = "FROM items WHERE state = 'running' AND process_id = ?"
    suspects = tx.presume([], f"SELECT queue {mine} AND crashes >= {SUSPECT_AFTER_CRASHES}", process_id)
    if (queue,) in suspects:
        return []
    first = next((index for index, one in enumerate(chosen) if one.crashes >= SUSPECT_AFTER_CRASHES), None)
    if first != 0:
        return chosen[:first]
    return [] if suspects or tx.value(f"SELECT 1 {mine} AND queue = ?", process_id, queue) else chosen[:1]


def _settle_all(tx: Tx, updates: Sequence[ItemUpdate]) -> list[tuple[ItemTransition, list[Checkout]]]:
    alike: dict[tuple[ItemTransition, bool], list[Checkout]] = {}
    for update in updates:
        alike.setdefault((update.transition, update.had_effect), []).append(update.checkout)
    for (transition, had_effect), held in alike.items():
        _settle(tx, held, transition, had_effect=had_effect)
    for chunk in chunks([(one.checkout.id, one.value) for one in updates if one.value]):
        table, values = tx.table(chunk)
        tx.send(f"UPDATE items SET value = column2 FROM {table} AS returned WHERE id = column1", *values)
    moved = [(transition, held) for (transition, _), held in alike.items()]
    sent_keys.remember(
        tx, [one.id for to, held in moved if to.state == "done" for one in held if one.number and one.key]
    )
    pool_alerts.note_dead_letters(
        tx, [one.id for to, held in moved if to.fate for one in held if not one.number]
    )
    return moved


def _settle(tx: Tx, held: Sequence[Checkout], transition: ItemTransition, *, had_effect: bool) -> None:
    changes = "attempts = attempts - ?, crashes = ?, last_error = COALESCE(?, last_error), sent = ?"
    changes += ", had_effect = TRUE" * had_effect
    values = (int(transition.refund), transition.crashes, transition.error, transition.sent)
    if transition.state != "waiting":
        changes += ", finished_at = ?, hold_reason = NULL"
        return states.finish(tx, held, transition.state, transition.fate, changes, *values, tx.now)
    ids = [one.id for one in held]
    tx.send(f"UPDATE items SET due_at = ? WHERE id {tx.in_ids}", tx.now + transition.delay, id_list(ids))
    states.move(tx, ids, "running", "waiting", changes, *values)
    return None


def _event(transition: ItemTransition) -> ledger.QueueEvent:
    if transition.state == "waiting":
        return "aborted" if transition.is_retry else "released"
    return "committed" if transition.state == "done" else "dead_lettered"
