"""A reviewer's steps in the store: deciding an item, handing it back, and undoing. Each is one transaction."""

from collections.abc import Sequence

from msgspec import Raw, Struct, structs

from guida_cli.config.reviews import Forward
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.errors import GuidaError
from guida_cli.rules import envelopes
from guida_cli.rules.text import message
from guida_cli.rules.work import transitions
from guida_cli.rules.work.transitions import ItemTransition
from guida_cli.store.ledger import ledger, ledger_events
from guida_cli.store.ledger.ledger import LedgerItem
from guida_cli.store.reviews import review_undo, reviews
from guida_cli.store.reviews.review_undo import ItemVersion
from guida_cli.store.reviews.reviews import ReviewChoice
from guida_cli.store.transaction import Tx, indexable
from guida_cli.store.work import checkouts, enqueue, items, states, tasks
from guida_cli.store.work.checkouts import AttemptWrites, Checkout, Claimant, ItemUpdate

LATER_SECONDS = 300


class Refused(GuidaError):
    """A step that would do harm. Nothing has changed."""


class Move(Struct, frozen=True):
    copy: ItemVersion
    twin: ItemVersion | None
    """The finished item that gave up its key to the copy."""


class UndoRecord(Struct, frozen=True):
    """How things stood before a decision, and how it left them."""

    id: int
    choice: ReviewChoice
    item: items.Item
    ledger_item: LedgerItem | None
    left: ItemVersion
    ledger_mark: object
    move: Move | None
    of_earlier_run: bool
    """Whether a later run had already taken the ledger item."""


def outcome_of(checkout: Checkout, choice: ReviewChoice, now: float) -> Outcome:
    """The outcome of a choice that runs no script."""
    transition = {
        "abort": transitions.failed(message(choice.words)),
        "later": transitions.deferred(LATER_SECONDS),
    }.get(choice.effect, transitions.COMMITTED)
    ended = _ended(checkout, transition)
    return structs.replace(
        ended, task=structs.replace(ended.task, log=[(checkout.token, 0, now, choice.words)])
    )


def decide(
    tx: Tx,
    checkout: Checkout,
    choice: ReviewChoice,
    outcome: Outcome,
    forward: Forward | None,
    undo_window: float,
) -> UndoRecord | None:
    """Saves the verdict and the record of the decision. Returns None if the lease was lost."""
    tx.alone()
    item = items.from_row(checkout, Raw)
    ledger_item = ledger.get(tx, item.ledger_item_id) if item.ledger_item_id else None
    earlier = ledger.in_earlier_runs(tx, ledger_item.id) if ledger_item else []
    of_earlier_run = any(one.run_id == checkout.run_id for one in earlier)
    if outcomes.save(tx, [outcome]) != [True]:
        return None
    id = reviews.record(tx, item, ledger_item.item_key if ledger_item else item.key, checkout.token, choice)
    move = _move(tx, checkout, ledger_item, forward, undo_window) if forward else None
    # A script may have cleared its own queue.
    left = review_undo.item_version(tx, item.id) or ItemVersion(item.id, "done", None, None)
    mark = review_undo.ledger_mark(tx, item.ledger_item_id)
    return UndoRecord(id, choice, item, ledger_item, left, mark, move, of_earlier_run)


def undo(tx: Tx, undo_record: UndoRecord, claimant: Claimant) -> Checkout | None:
    """Reverses a decision, and checks the item out again unless a hold now covers it."""
    tx.alone()
    if why := _why_not_undone(tx, undo_record):
        raise Refused(f'"{undo_record.choice.label}" on item {undo_record.item.id} cannot be undone: {why}')
    if move := undo_record.move:
        states.delete(tx, [move.copy.id], states.WAITING)
        if move.twin:
            review_undo.restore_key(tx, move.twin)
    if undo_record.ledger_item:
        review_undo.restore_ledger_item(tx, undo_record.ledger_item)
        ledger_events.record(tx, [undo_record.ledger_item.id], "review_undone", undo_record.choice.words)
    reviews.mark_undone(tx, undo_record.id)
    now = review_undo.item_version(tx, undo_record.item.id)
    assert now
    review_undo.restore_item(tx, undo_record.item, now.state)
    return _take_again(tx, undo_record.item.id, claimant)


def release(tx: Tx, held: Sequence[Checkout]) -> None:
    """Puts undecided items back in their queue, with no attempt lost."""
    outcomes.save(tx, [_ended(checkout, transitions.released(checkout.crashes)) for checkout in held])


def cancel(tx: Tx, checkout: Checkout) -> None:
    """As for any task that is cancelled, the item becomes a dead letter."""
    ended = _ended(checkout, transitions.failed("the task was cancelled"))
    outcomes.save(tx, [structs.replace(ended, task=structs.replace(ended.task, status="cancelled"))])


def keep_after_failure(tx: Tx, checkout: Checkout, failed: Outcome, claimant: Claimant) -> Checkout | None:
    """Records the task of a script that gave no verdict, and checks the item out to the reviewer again.

    If the script may have had an effect, the item is unknown instead, as it would be in a pool.
    """
    own, *others = failed.writes.updates
    if not own.sent:
        own = structs.replace(own, transition=transitions.released(checkout.crashes))
    writes = AttemptWrites([own, *others])
    [accepted] = outcomes.save(tx, [structs.replace(failed, writes=writes)])
    return _take_again(tx, checkout.id, claimant) if accepted else None


def _ended(checkout: Checkout, transition: ItemTransition) -> Outcome:
    status = outcomes.task_status(transition)
    return Outcome(
        tasks.End(checkout.token, status, transition.error),
        AttemptWrites([ItemUpdate(checkout, transition)]),
        transition=transition,
    )


def _take_again(tx: Tx, id: int, claimant: Claimant) -> Checkout | None:
    now = review_undo.item_version(tx, id)
    return checkouts.mark_running(tx, [id], claimant)[0] if now and now.state == "ready" else None


def _move(
    tx: Tx, checkout: Checkout, ledger_item: LedgerItem | None, forward: Forward, undo_window: float
) -> Move:
    item, queue = items.from_row(checkout, Raw), str(forward.move)
    key = item.key
    if ledger_item and key:
        key = envelopes.queue_key(ledger_item.workflow_name, queue, ledger_item.item_key)
    twin = review_undo.holder_of(tx, queue, indexable(key)) if key else None
    entry = states.NewItem(
        checkout.data, key or "", item.group_key or "", item.ledger_item_id or "", checkout.run_id or ""
    )
    if not enqueue.add(tx, queue, [entry], enqueue.Options(item.priority, undo_window, again=forward.again)):
        assert twin
        finished = twin.state in ("done", "dead")
        raise Refused(
            f'nothing was moved: "{queue}" has this key already, on item {twin.id}, which is {twin.state}. '
            + ('An action with "again": true would move it' if finished else "Choose another action")
        )
    if ledger_item:
        ledger.set_state(tx, ledger_item.id, None, stage=queue)
    return Move(review_undo.newest(tx, queue), twin)


def _why_not_undone(tx: Tx, undo_record: UndoRecord) -> str | None:
    if undo_record.choice.effect == "script":
        return f"it ran {undo_record.choice.target}, and guida cannot take back what a script did"
    if not undo_record.left.is_like(review_undo.item_version(tx, undo_record.item.id)):
        return "the item has been retried, taken, removed or enqueued again since"
    if (move := undo_record.move) and not move.copy.is_like(review_undo.item_version(tx, move.copy.id)):
        return f'it has been taken from the queue "{undo_record.choice.target}" since'
    mark = review_undo.ledger_mark(tx, undo_record.item.ledger_item_id)
    if undo_record.of_earlier_run or undo_record.ledger_mark != mark:
        return "its ledger item or its run has moved on since"
    return None
