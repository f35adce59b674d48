"""`g.workflow.items`: ledger items, their history, and hand-offs between stages."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, structs

from guida_cli.config.names import check_name, check_queue_name
from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.masking import excerpt
from guida_cli.operations.ledger.ledger import require_run
from guida_cli.operations.work import enqueueing
from guida_cli.rules.envelopes import ledger_id
from guida_cli.rules.text import key_text
from guida_cli.scripting.api.arguments import Count, Key, seconds
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.journal import WORK
from guida_cli.scripting.traits import Does, does
from guida_cli.store.ledger import ledger, ledger_events
from guida_cli.store.ledger.ledger import LedgerItem, State
from guida_cli.store.ledger.ledger_events import Artifact, Event
from guida_cli.store.overlay import ledger as overlaid
from guida_cli.store.overlay.queues import with_entry
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.transaction import Tx
from guida_cli.store.work import enqueue, items

T = TypeVar("T")
S = TypeVar("S", bound=Struct)


class ItemFields(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """A ledger item, as `upsert` takes it."""

    workflow_name: str | None = None
    item_key: Key | None = None
    run_id: str | None = None
    stage: str | None = None
    state: State | None = None
    priority: int | None = None
    max_attempts: Annotated[int, Meta(ge=1)] | None = None
    metadata: Any = None


class QueueOptions(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """As for `g.queue.enqueue`. The key is made from the ledger item and its stage."""

    priority: int | None = None
    max_retries: int | None = None
    group: Key | None = None
    again: bool = False
    delay: float = 0


class HandOff(Struct, frozen=True):
    """The ledger item, and whether it was queued. It is not if it has been to that stage before."""

    item: LedgerItem
    added: bool


class LedgerItems:
    """Ledger items, which are unique by workflow and key."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def upsert(
        self,
        *,
        workflow_name: str,
        item_key: Key,
        run_id: str | None = None,
        stage: str | None = None,
        state: State | None = None,
        priority: int | None = None,
        max_attempts: int | None = None,
        metadata: Any = None,
    ) -> LedgerItem:
        """Makes an item, pending by default, or changes the fields given."""
        given = ItemFields(workflow_name, item_key, run_id, stage, state, priority, max_attempts, metadata)
        fields, key = _checked(given)
        id = ledger_id(fields.workflow, key)

        def upsert(view: StoreView) -> LedgerItem:
            tx = overlaid.with_item_in_every_run(view, id, run_id)
            _check_run(tx, fields)
            ledger.upsert(tx, fields, key)
            ledger_events.record(tx, [id], "upserted", state)
            return _require(tx, id)

        return self._context.journal.change((*WORK, id), upsert)

    @does(Does.WRITE)
    def enqueue(
        self,
        *,
        queue_name: str,
        payload: Any = None,
        item: ItemFields | None = None,
        queue: QueueOptions | None = None,
    ) -> HandOff:
        """Upserts a ledger item and queues it in an envelope. That is how an item moves on to a stage.

        In a per-item script, the workflow, run and key default to the current item's. The stage defaults
        to the queue's name. From then on, the new queue item's verdicts move the ledger item.
        """
        given = _struct(item, ItemFields, "item")
        how = _struct(queue, QueueOptions, "queue")
        fields, key = _checked(self._with_defaults(given, check_queue_name(queue_name)))
        if not fields.run_id:
            raise UsageError("an envelope needs item.runId; g.workflow.runs.start gives one")
        group = "" if how.group is None else key_text(how.group, "group")
        entry = enqueueing.enveloped(jsontext.payload(payload), fields, key, group)
        retries = how.max_retries
        if retries is None and fields.max_attempts:
            retries = fields.max_attempts - 1
        priority = (fields.priority or 0) if how.priority is None else how.priority
        options = enqueueing.options(priority, seconds(how.delay), retries, how.again)

        def hand_off(view: StoreView) -> HandOff:
            tx = with_entry(view, queue_name, entry)
            _check_run(tx, fields)
            added = enqueue.add(tx, queue_name, [entry], structs.replace(options, workflow=fields))
            return HandOff(_require(tx, entry.ledger_id), bool(added))

        return self._context.journal.change((*WORK, entry.ledger_id), hand_off, new_work=True)

    @does(Does.READ)
    def get(self, workflow_name: str, item_key: Key) -> LedgerItem | None:
        """An item, or null."""
        return self.get_by_id(ledger_id(check_name(workflow_name, "workflow"), key_text(item_key)))

    @does(Does.READ)
    def get_by_id(self, id: str) -> LedgerItem | None:
        """An item, or null."""
        return self._context.journal.read(
            (*WORK, id), lambda view: ledger.get(overlaid.with_item(view, id), id)
        )

    @does(Does.READ)
    def query(
        self,
        *,
        workflow_name: str | None = None,
        run_id: str | None = None,
        stage: str | None = None,
        state: State | None = None,
        skip: Count = 0,
        take: Count | None = None,
    ) -> list[LedgerItem]:
        """The items that meet every condition given, the oldest first."""
        wanted = ledger.LedgerFilter(workflow_name, run_id, stage, state)
        return self._context.journal.read(WORK, lambda view: overlaid.query(view, wanted, take, skip))

    @does(Does.WRITE)
    def set_state(self, id: str, *, stage: str | None = None, state: State | None = None) -> LedgerItem:
        """Sets the stage, the state or both. A state other than running is not moved by the verdict."""
        checked = convert(state, State | None, "state")  # type: ignore[arg-type,var-annotated]
        return self._set(id, checked, stage=stage and check_name(stage, "stage"))

    @does(Does.WRITE)
    def complete(self, id: str) -> LedgerItem:
        """Sets the state to completed."""
        return self._set(id, "completed")

    @does(Does.WRITE)
    def fail(self, id: str, error: str | None = None) -> LedgerItem:
        """Sets the state to failed."""
        return self._set(id, "failed", error)

    @does(Does.WRITE)
    def release(self, id: str) -> LedgerItem:
        """Sets the state back to pending."""
        return self._set(id, "pending")

    @does(Does.WRITE)
    def retry(self, id: str, error: str | None = None) -> LedgerItem:
        """Sets the state to retry_ready. If its queue item is a dead letter, that is retried too."""
        error = error and self._context.clean(error)

        def retry(tx: Tx, item: LedgerItem) -> LedgerItem:
            linked = [item.queue_item_id] if item.queue_item_id else []
            if linked and items.find(tx, items.Selection(ids=linked, fate="unknown"), ["dead"]):
                raise UsageError(
                    f"item {linked[0]} may have had its effect, and must be resolved before a retry"
                )
            ledger.set_state(tx, id, "retry_ready", note=error)
            enqueue.revive(tx, linked)
            return _require(tx, id)

        return self._change(id, retry, overlaid.with_queue_item)

    @does(Does.WRITE)
    def dead_letter(self, id: str, reason: str | None = None) -> LedgerItem:
        """Sets the state to dead."""
        return self._set(id, "dead", reason)

    @does(Does.WRITE)
    def append_event(
        self,
        id: str,
        *,
        event_type: str,
        message: str | None = None,
        data: Any = None,
        idempotency_key: Key | None = None,
    ) -> bool:
        """Adds to an item's history. False if it has an event with that idempotency key already."""
        event = (
            check_name(event_type, "event type"),
            message and self._context.clean(message),
            None if data is None else jsontext.payload(data),
            None if idempotency_key is None else key_text(idempotency_key),
        )
        return self._change(
            id,
            lambda tx, _: bool(ledger_events.record(tx, [id], *event)),
            lambda view, id: overlaid.with_event(view, id, event[-1]),
        )

    @does(Does.READ)
    def get_events(self, id: str) -> list[Event]:
        """An item's history, the oldest first."""
        return self._context.journal.read(
            (*WORK, id), lambda view: ledger_events.events(overlaid.with_events(view, id), id)
        )

    @does(Does.WRITE)
    def attach_artifact(self, id: str, *, kind: str, ref: str, metadata: Any = None) -> bool:
        """Notes something that the item produced, such as a file. False if it has that one already."""
        artifact = (
            key_text(kind, "kind"),
            key_text(ref, "ref"),
            None if metadata is None else jsontext.payload(metadata),
        )
        return self._change(
            id, lambda tx, _: ledger_events.attach(tx, id, *artifact), overlaid.with_artifacts
        )

    @does(Does.READ)
    def get_artifacts(self, id: str) -> list[Artifact]:
        """An item's artifacts."""
        return self._context.journal.read(
            (*WORK, id), lambda view: ledger_events.artifacts(overlaid.with_artifacts(view, id), id)
        )

    def _set(
        self, id: str, state: State | None, note: str | None = None, stage: str | None = None
    ) -> LedgerItem:
        note = note and self._context.clean(str(note))

        checkout = self._context.item and self._context.item.checkout

        def set_state(tx: Tx, latest: LedgerItem) -> LedgerItem:
            # The item that this script is run for speaks for its own run, even if a later one has begun.
            if checkout and checkout.run_id != latest.run_id:
                for earlier in ledger.in_earlier_runs(tx, id):
                    if earlier.queue_item_id == checkout.id != latest.queue_item_id:
                        ledger.set_state(tx, id, state, stage, note, earlier.run_id)
                        return next(
                            one for one in ledger.in_earlier_runs(tx, id) if one.run_id == earlier.run_id
                        )
            ledger.set_state(tx, id, state, stage, note)
            return _require(tx, id)

        return self._change(id, set_state, overlaid.with_item_in_every_run)

    def _change(
        self,
        id: str,
        change: Callable[[Tx, LedgerItem], T],
        with_rows: Callable[[StoreView, str], Tx] = overlaid.with_item,
    ) -> T:
        def write(view: StoreView) -> T:
            tx = with_rows(view, id)
            return change(tx, _require(tx, id))

        # A change to an item that exists only through a hand-off must go if the hand-off does.
        is_new = self._context.store.read(lambda tx: ledger.get(tx, id)) is None
        return self._context.journal.change((*WORK, id), write, new_work=is_new)

    def _with_defaults(self, given: ItemFields, queue: str) -> ItemFields:
        current = self._context.item and jsontext.loads(self._context.item.checkout.data)
        if not isinstance(current, dict) or given.workflow_name not in (None, current.get("workflowName")):
            current = {}
        return structs.replace(
            given,
            workflow_name=given.workflow_name or current.get("workflowName"),
            run_id=given.run_id or current.get("runId"),
            item_key=current.get("itemKey") if given.item_key is None else given.item_key,
            stage=given.stage or queue,
        )


def _struct(given: Any, model: type[S], name: str) -> S:
    """Python scripts pass a dict, whose keys may be in either spelling."""
    if isinstance(given, model):
        return given
    spellings = {field.name: field.encode_name for field in structs.fields(model)}
    return convert({spellings.get(key, key): value for key, value in dict(given or {}).items()}, model, name)


def _checked(given: ItemFields) -> tuple[ledger.Fields, str]:
    if given.workflow_name is None or given.item_key is None:
        raise UsageError("a ledger item needs a workflowName and an itemKey")
    convert(given.state, State | None, "state")  # type: ignore[arg-type]
    enqueueing.options(given.priority or 0, 0, given.max_attempts, False)
    fields = ledger.Fields(
        workflow=check_name(given.workflow_name, "workflow"),
        run_id=given.run_id,
        stage=given.stage and check_name(given.stage, "stage"),
        state=given.state,
        priority=given.priority,
        max_attempts=given.max_attempts,
        metadata=None if given.metadata is None else jsontext.payload(given.metadata),
    )
    return fields, key_text(given.item_key)


def _check_run(tx: Tx, fields: ledger.Fields) -> None:
    if fields.run_id:
        require_run(tx, fields.run_id)


def _require(tx: Tx, id: str) -> LedgerItem:
    if (item := ledger.get(tx, id)) is None:
        raise UsageError(f"the ledger has no item {excerpt(id)}")
    return item
