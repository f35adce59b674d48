"""The story of one key, across queues, the ledger, results, batches and dispatches. Every step uses an index."""

import shlex
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Raw, Struct

from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.envelopes import queue_key
from guida_cli.rules.text import key_text
from guida_cli.rules.times import iso
from guida_cli.store.ledger import ledger, ledger_events
from guida_cli.store.ledger.ledger import LedgerItem
from guida_cli.store.results import results
from guida_cli.store.transaction import Tx
from guida_cli.store.work import item_edits, items, lists, queues, sent_keys, tasks
from guida_cli.store.work.items import Item

NOT_FOUND = (
    "Nothing has this key. An item has one if it was enqueued with --key. A batch's or a dispatcher's records "
    'have one if its table names a "key", and are kept for the retention in queues.json.'
)


class StoryEvent(Struct, frozen=True, rename="camel", omit_defaults=True):
    at: str
    place: Literal["queue", "ledger", "result", "batch", "dispatch"]
    name: str
    """The queue's, workflow's, collection's, task's or dispatcher's."""
    state: str
    ref: str | None = None
    """Such as "item 12", or "run-3, record 7"."""
    error: str | None = None
    value: Any = None
    """An item's or a result's data, or what a record's script returned."""
    task_id: int | None = None
    command: str | None = None
    """What to type, if it needs a person."""


class Story(Struct, frozen=True):
    key: str
    events: list[StoryEvent]
    """Oldest first."""


def of(workspace: Workspace, key: str) -> Story:
    key = key_text(key)
    dispatches.tidy(workspace)
    with workspace.db.read() as tx:
        in_ledger = ledger.with_key(tx, key)
        ids = items.ids_with_key(tx, key) | {id for one in in_ledger for id in _stages_of(tx, one)}
        events = [event for item in items.get(tx, sorted(ids), Raw) for event in _of_item(tx, item)]
        events += [*_in_the_ledger(tx, in_ledger), *_of_results(tx, key), *_of_records(tx, key)]
    return Story(key, sorted(events, key=lambda event: event.at))


def _of_item(tx: Tx, item: Item) -> Iterator[StoryEvent]:
    queue, ref, edits = item.queue, f"item {item.id}", item_edits.of_item(tx, item.id)
    versions = [*(edit.before for edit in edits), item.data]
    yield StoryEvent(item.enqueued_at, "queue", queue, "enqueued", ref, value=versions[0])
    for task in tasks.failures_of(tx, item.id):
        yield StoryEvent(
            task.finished_at or task.started_at, "queue", queue, task.status, ref, task.error, task_id=task.id
        )
    for edit, data in zip(edits, versions[1:], strict=True):
        yield StoryEvent(edit.at, "queue", queue, "edited", ref, value=data)
    at = items.finished_at(tx, item.id) or max(
        item.last_attempt_at or "", item.enqueued_at, *(e.at for e in edits)
    )
    named = f"{shlex.quote(queue)} {item.id}"
    command = (
        f"guida dead-letter resolve {named} --as succeeded|failed"
        if item.sent
        else f"guida dead-letter retry {named}"
    )
    state = item.fate if item.state == "dead" and item.fate in ("rejected", "unknown") else item.state
    yield StoryEvent(
        at, "queue", queue, state, ref, item.hold_reason, command=command if item.state == "dead" else None
    )


def _stages_of(tx: Tx, one: LedgerItem) -> Iterator[int]:
    """Its queue items, whose keys hold its own."""
    yield from filter(None, (then.queue_item_id for then in [*ledger.in_earlier_runs(tx, one.id), one]))
    for queue in queues.names(tx):
        yield from items.ids_with_key(tx, queue_key(one.workflow_name, queue, one.item_key), [queue])


def _in_the_ledger(tx: Tx, found: list[LedgerItem]) -> Iterator[StoryEvent]:
    for one in found:
        name = one.workflow_name
        for event in ledger_events.events(tx, one.id):
            yield StoryEvent(
                event.created_at, "ledger", name, event.event_type, event.message, value=event.data
            )
        for then in [*ledger.in_earlier_runs(tx, one.id), one]:
            error = None if then.state == "completed" else then.last_error
            yield StoryEvent(then.updated_at, "ledger", name, then.state, then.run_id, error)


def _of_results(tx: Tx, key: str) -> Iterator[StoryEvent]:
    for collection in results.collection_names(tx):
        if one := results.get(tx, collection, key, Raw):
            is_changed = one.updated_at != one.created_at
            yield StoryEvent(
                one.created_at, "result", collection, "stored", value=None if is_changed else one.data
            )
            if is_changed:
                yield StoryEvent(one.updated_at, "result", collection, "changed", value=one.data)
            if one.gone_at:
                yield StoryEvent(one.gone_at, "result", collection, "gone")


def _of_records(tx: Tx, key: str) -> Iterator[StoryEvent]:
    found = lists.with_key(tx, key)
    for one in found:
        error = one.error
        if one.is_resolved:
            error = f"resolved by hand, after: {error}" if error else "resolved by hand"
        yield StoryEvent(
            iso(one.at),
            one.kind,
            one.name,
            one.status,
            f"{one.list_id}, record {one.number}",
            error,
            one.value and Raw(one.value),
            # A child that succeeds leaves no task.
            one.task_id if one.task_id and tasks.get(tx, one.task_id) else None,
            _command_for(one),
        )
    # The memory of a key outlives its records.
    for sent in sent_keys.of_key(tx, key):
        if not any(one.list_id == sent.list_id for one in found):
            kind, _, name = sent.sender.partition(" ")
            yield StoryEvent(
                iso(sent.succeeded_at),
                "batch" if kind == "batch" else "dispatch",
                name,
                "succeeded",
                sent.list_id,
            )


def _command_for(record: lists.StoredRecord) -> str | None:
    id, number = record.list_id, record.number
    if record.state == "superseded":
        return None
    if record.kind == "batch":
        resolve = f"guida batch resolve {shlex.quote(record.name)} {number} --run {id.removeprefix('run-')}"
        return f"{resolve} --as succeeded|failed" if record.status == "unknown" else None
    return {
        "waiting": f"guida dispatch status {id}",
        "failed": f"guida dispatch redo {id}",
        "unknown": f"guida dispatch resolve {id} {number} --as succeeded|failed",
    }.get(record.status)
