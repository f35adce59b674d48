"""`g.worker`: the item that a per-item script is run for."""

from typing import Any

from msgspec import Struct, structs

from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.rules.envelopes import missing_fields
from guida_cli.scripting.api.workflow_items import LedgerItems
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does
from guida_cli.store.ledger.ledger import LedgerItem
from guida_cli.store.work import items


class Context(Struct, frozen=True, rename="camel"):
    item: items.Item
    tab_id: str
    queue_name: str


class Envelope(Struct, frozen=True, rename="camel"):
    workflow_name: str
    run_id: str
    item_id: str
    item_key: str
    payload: Any


class CurrentLedgerItem:
    """The ledger item of the current queue item, which still needs its own commit, abort or defer."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.NOTHING)
    def get_context(self) -> Envelope:
        """The item's envelope. Throws if it has none."""
        data = loads(_current(self._context).checkout.data)
        if missing := missing_fields(data):
            raise UsageError(f"this item has no workflow envelope: it lacks {', '.join(missing)}")
        return Envelope(
            data["workflowName"], data["runId"], data["itemId"], data["itemKey"], data.get("payload")
        )

    @does(Does.READ)
    def get_item(self) -> LedgerItem | None:
        """The ledger item."""
        return LedgerItems(self._context).get_by_id(self._id())

    @does(Does.WRITE)
    def claim(self) -> LedgerItem:
        """Sets it to running, as its checkout did, so that the verdict moves it."""
        return LedgerItems(self._context).set_state(self._id(), state="running")

    @does(Does.WRITE)
    def complete(self) -> LedgerItem:
        """Sets it to completed."""
        return LedgerItems(self._context).complete(self._id())

    @does(Does.WRITE)
    def fail(self, error: str | None = None) -> LedgerItem:
        """Sets it to failed."""
        return LedgerItems(self._context).fail(self._id(), error)

    @does(Does.WRITE)
    def release(self) -> LedgerItem:
        """Sets it back to pending."""
        return LedgerItems(self._context).release(self._id())

    @does(Does.WRITE)
    def retry(self, error: str | None = None) -> LedgerItem:
        """Sets it to retry_ready."""
        return LedgerItems(self._context).retry(self._id(), error)

    @does(Does.WRITE)
    def dead_letter(self, reason: str | None = None) -> LedgerItem:
        """Sets it to dead."""
        return LedgerItems(self._context).dead_letter(self._id(), reason)

    def _id(self) -> str:
        return self.get_context().item_id


class Worker:
    """The item that this script is run for."""

    workflow: CurrentLedgerItem

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context
        self.workflow = CurrentLedgerItem(context)

    @does(Does.NOTHING)
    def get_context(self) -> Context:
        """The item, the worker's tab and the queue. The item's `attempts` includes this one."""
        claimed = _current(self._context)
        item = items.from_row(claimed.checkout, default_retries=claimed.max_retries)
        if claimed.checkout.number:
            item = structs.replace(item, queue=claimed.pool.queue)
        return Context(item, self._context.tab().id, item.queue)

    @does(Does.GIVE_VERDICT | Does.WRITE)
    def hold_pool(self, reason: str) -> None:
        """In place of a verdict, when no item can work, as when the sign-in has expired. A batch or a dispatch stops.

        The item goes back with no attempt lost, none of its writes land, and the queue is paused with that
        reason. `guida workers resume` ends the hold, and so does starting the pool after a new `guida login`.
        """
        _current(self._context)
        self._disclaim_last_step()
        self._context.hold_pool(reason)

    @does(Does.GIVE_VERDICT)
    def sign_in_again(self) -> None:
        """In place of a verdict, when the site shows that the sign-in has expired.

        The script named in `browser.login` runs again, once for all workers. The item goes back with no attempt lost,
        and none of its writes land. A batch's or a dispatch's record runs again too.
        One that may have had an effect is unknown, though a queue's item is trusted about its very last request.
        """
        self._disclaim_last_step()
        self._context.sign_in_again()

    def _disclaim_last_step(self) -> None:
        """A form that is posted without a sign-in leads to the sign-in page, and only the script can tell."""
        if self._context.item and not self._context.item.transition:
            self._context.effects.disclaim_last_step()


def _current(context: ExecutionContext) -> ClaimedItem:
    if (item := context.own_item()) is None:
        raise UsageError(
            "this script is not run for a queue item; `guida workers run-one QUEUE` runs it for one"
        )
    return item
