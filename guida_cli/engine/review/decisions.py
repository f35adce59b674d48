"""A reviewer's steps in the store: deciding an item, handing it back, and undoing. Each is one transaction."""

from collections.abc import Sequence

from msgspec import Raw, Struct, structs

from guida_cli.config.reviews import Handover
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.errors import GuidaError
from guida_cli.rules import envelopes, verdicts
from guida_cli.rules.text import message
from guida_cli.rules.verdicts import ItemTransition
from guida_cli.store import (
    checkouts,
    enqueue,
    items,
    ledger,
    ledger_events,
    review_undo,
    reviews,
    states,
    tasks,
)
from guida_cli.store.checkouts import AttemptWrites, Checkout, Claimant, Verdict
from guida_cli.store.ledger import LedgerItem
from guida_cli.store.review_undo import Footprint
from guida_cli.store.reviews import Choice
from guida_cli.store.transaction import Tx, indexable

LATER_SECONDS = 300


class Refused(GuidaError):
    """A step that would do harm. Nothing has changed."""


class Move(Struct, frozen=True):
    copy: Footprint
    twin: Footprint | None
    """The finished item that gave up its key to the copy."""


class Receipt(Struct, frozen=True):
    """How things stood before a decision, and how it left them."""

    id: int
    choice: Choice
    item: items.Item
    ledger_item: LedgerItem | None
    left: Footprint
    ledger_mark: object
    move: Move | None


def outcome_of(checkout: Checkout, choice: Choice, now: float) -> Outcome:
    """For a choice that runs no script."""
    transition = {
        "abort": verdicts.rejected(message(choice.words)),
        "later": verdicts.deferred(LATER_SECONDS),
    }.get(choice.effect, verdicts.COMMITTED)
    ended = _ended(checkout, transition)
    return structs.replace(
        ended, task=structs.replace(ended.task, log=[(checkout.token, 0, now, choice.words)])
    )


def decide(
    tx: Tx,
    checkout: Checkout,
    choice: Choice,
    outcome: Outcome,
    handover: Handover | None,
    undo_window: float,
) -> Receipt | None:
    """Lands the verdict with its record. None if the lease was lost."""
    tx.alone()
    item = items.from_row(checkout.row, Raw)
    ledger_item = ledger.get(tx, item.ledger_item_id) if item.ledger_item_id else None
    if outcomes.land(tx, [outcome]) != [True]:
        return None
    id = reviews.record(tx, item, ledger_item.item_key if ledger_item else item.key, checkout.token, choice)
    move = _move(tx, checkout, ledger_item, handover, undo_window) if handover else None
    # A script may have cleared its own queue.
    left = review_undo.footprint(tx, item.id) or Footprint(item.id, "done", None, None)
    return Receipt(
        id, choice, item, ledger_item, left, review_undo.ledger_mark(tx, item.ledger_item_id), move
    )


def undo(tx: Tx, receipt: Receipt, claimant: Claimant) -> Checkout | None:
    """Checks the item out again, unless a hold has come to cover it."""
    tx.alone()
    if why := _objection(tx, receipt):
        raise Refused(f'"{receipt.choice.label}" on item {receipt.item.id} cannot be undone: {why}')
    if move := receipt.move:
        states.delete(tx, [move.copy.id], states.WAITING)
        if move.twin:
            review_undo.restore_key(tx, move.twin)
    if receipt.ledger_item:
        review_undo.restore_ledger_item(tx, receipt.ledger_item)
        ledger_events.record(tx, [receipt.ledger_item.id], "review_undone", receipt.choice.words)
    reviews.mark_undone(tx, receipt.id)
    now = review_undo.footprint(tx, receipt.item.id)
    assert now
    review_undo.restore_item(tx, receipt.item, now.state)
    return _take_again(tx, receipt.item.id, claimant)


def hand_back(tx: Tx, held: Sequence[Checkout]) -> None:
    """Undecided items go back to their places, with no attempt lost."""
    outcomes.land(tx, [_ended(checkout, verdicts.released(checkout.crashes)) for checkout in held])


def cancel(tx: Tx, checkout: Checkout) -> None:
    """As for any task that is cancelled, the item becomes a dead letter."""
    ended = _ended(checkout, verdicts.rejected("the task was cancelled"))
    outcomes.land(tx, [structs.replace(ended, task=structs.replace(ended.task, status="cancelled"))])


def keep_after_failure(tx: Tx, checkout: Checkout, failed: Outcome, claimant: Claimant) -> Checkout | None:
    """A script that gave no verdict decided nothing. Its task is recorded, and the reviewer keeps the item."""
    others = [verdict for verdict in failed.landing.verdicts if verdict.checkout.id != checkout.id]
    landing = AttemptWrites([Verdict(checkout, verdicts.released(checkout.crashes)), *others])
    [accepted] = outcomes.land(tx, [structs.replace(failed, landing=landing)])
    return _take_again(tx, checkout.id, claimant) if accepted else None


def _ended(checkout: Checkout, transition: ItemTransition) -> Outcome:
    status: tasks.Status = (
        "succeeded" if transition.state == "done" else "deferred" if transition.refund else "failed"
    )
    return Outcome(
        tasks.End(checkout.token, status, transition.error),
        AttemptWrites([Verdict(checkout, transition)]),
        transition=transition,
    )


def _take_again(tx: Tx, id: int, claimant: Claimant) -> Checkout | None:
    now = review_undo.footprint(tx, id)
    return checkouts.lend(tx, [id], claimant)[0] if now and now.state == "ready" else None


def _move(
    tx: Tx, checkout: Checkout, ledger_item: LedgerItem | None, handover: Handover, undo_window: float
) -> Move:
    item, queue = items.from_row(checkout.row, Raw), str(handover.move)
    key = item.key
    if ledger_item and key:
        key = envelopes.queue_key(ledger_item.workflow_name, queue, ledger_item.item_key)
    twin = review_undo.holder_of(tx, queue, indexable(key)) if key else None
    entry = states.Entry(
        checkout.data, key or "", item.group_key or "", item.ledger_item_id or "", checkout.run_id or ""
    )
    if not enqueue.add(tx, queue, [entry], enqueue.Options(item.priority, undo_window, again=handover.again)):
        assert twin
        finished = twin.state in ("done", "dead")
        raise Refused(
            f'nothing was moved: "{queue}" has this key already, on item {twin.id}, which is {twin.state}. '
            + ('An action with "again": true would move it' if finished else "Choose another action")
        )
    if ledger_item:
        ledger.set_state(tx, ledger_item.id, None, stage=queue)
    return Move(review_undo.newest(tx, queue), twin)


def _objection(tx: Tx, receipt: Receipt) -> str | None:
    if receipt.choice.effect == "script":
        return f"it ran {receipt.choice.target}, and guida cannot take back what a script did"
    if not receipt.left.is_like(review_undo.footprint(tx, receipt.item.id)):
        return "the item has been retried, taken, removed or enqueued again since"
    if (move := receipt.move) and not move.copy.is_like(review_undo.footprint(tx, move.copy.id)):
        return f'it has been taken from the queue "{receipt.choice.target}" since'
    if receipt.ledger_mark != review_undo.ledger_mark(tx, receipt.item.ledger_item_id):
        return "its ledger item or its run has moved on since"
    return None
