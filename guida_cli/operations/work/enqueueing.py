"""Turning records into queue items, all of them or none."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from msgspec import Struct, structs

from guida_cli.config.names import check_name, check_queue_name
from guida_cli.config.queues import MAX_RETRIES
from guida_cli.errors import UsageError
from guida_cli.formats.record import Record
from guida_cli.operations.work import forgetting
from guida_cli.operations.work.screening import KeyedRow, Screen
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import envelopes
from guida_cli.rules.fields import field, group_of
from guida_cli.rules.text import key_text, record_key
from guida_cli.store import room
from guida_cli.store.crawls import passes
from guida_cli.store.ledger import ledger, ledger_runs
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx
from guida_cli.store.work import enqueue, imports
from guida_cli.store.work.states import NewItem

_CHUNK_ROWS = 5 * ROWS_PER_STATEMENT
_CHUNK_CHARACTERS = 4 * 1024 * 1024
_MAX_PRIORITY = 2**53
_NEVER = forgetting.unless(False, "use `guida enqueue --yes`")


class Plan(Struct, frozen=True):
    """How records become items."""

    options: enqueue.Options = enqueue.Options()
    key_field: str | None = None
    group: str | None = None
    group_by: str | None = None
    workflow: str | None = None
    stage: str | None = None
    source: str | None = None
    new_pass: tuple[str, ...] = ()
    """The queues in which to begin a pass, led by the one that the records go to."""
    mend: bool = False
    """A record whose key is that of a rejected or failed dead letter takes its place."""


class Enqueued(Struct, frozen=True, rename="camel", omit_defaults=True):
    added: int
    skipped: int
    run_id: str | None = None
    mended: int = 0
    left: dict[str, int] = {}
    """When mending, how many of the skipped have each status."""
    differing: list[str] = []
    """The first of the skipped keys that the queue has with other data."""


def options(priority: int, delay: float, max_retries: int | None, again: bool) -> enqueue.Options:
    if not abs(priority) <= _MAX_PRIORITY:
        raise UsageError(f"a priority is between -2^53 and 2^53, not {priority}")
    if max_retries is not None and not 0 <= max_retries <= MAX_RETRIES:
        raise UsageError(f"the retries of an item are between 0 and {MAX_RETRIES:,}, not {max_retries}")
    return enqueue.Options(priority, delay, max_retries, again)


def entry(text: str, value: Any, key: object, group: object) -> NewItem:
    """Builds an entry for a queue. If the user made an envelope by hand, it is linked to its ledger item."""
    made = NewItem(
        text, "" if key is None else record_key(key), "" if group is None else key_text(group, "group")
    )
    if type(value) is dict and "itemId" in value and not envelopes.missing_fields(value):
        made.ledger_id, made.run_id = key_text(value["itemId"], "itemId"), key_text(value["runId"], "runId")
    return made


def enveloped(payload: str, fields: ledger.Fields, item_key: str, group: str) -> NewItem:
    """Builds an entry in a workflow envelope. `fields` must have a run and a stage."""
    assert fields.run_id and fields.stage
    id = envelopes.ledger_id(fields.workflow, item_key)
    data = envelopes.wrap(fields.workflow, fields.run_id, id, item_key, payload)
    key = envelopes.queue_key(fields.workflow, fields.stage, item_key)
    return NewItem(data, key, group, id, fields.run_id, item_key)


def enqueue_records(
    workspace: Workspace,
    queue: str,
    records: Iterable[Record],
    plan: Plan,
    where: Callable[[Record], str],
    on_saving: Callable[[int, int], None] = lambda saved, total: None,
    confirm: forgetting.Confirm = _NEVER,
) -> Enqueued:
    """Enqueues records, all or none.

    `where` names a record's place for an error. `on_saving` is called once the import cannot be lost.
    `confirm` is asked before the keys of items that had effects are freed.
    """
    plan = _checked(check_queue_name(queue), plan)
    frees_keys = plan.options.again or bool(plan.new_pass)
    screen = Screen(workspace, queue, where, key_field=plan.key_field, frees_keys=frees_keys, mends=plan.mend)
    chunks = screen.passed(_in_chunks(map(screen.without_outcome, records), plan, where))
    chunks = forgetting.checked_import(
        workspace, queue, chunks, plan.new_pass, confirm, again=plan.options.again
    )
    first, second = next(chunks, []), next(chunks, None)

    def add(tx: Tx) -> Enqueued:
        _start_run(tx, plan)
        return _report(tx, plan, len(first), enqueue.add(tx, queue, first, plan.options))

    if second is None:
        done = workspace.db.transact(add, alone=True)
    else:
        done = _import(workspace, queue, chain([first, second], chunks), plan, on_saving)
    mended = screen.finish()
    skipped = done.skipped + screen.withheld
    return Enqueued(done.added, skipped, done.run_id, mended, dict(screen.left), screen.differing)


def finish_imports(workspace: Workspace, queue: str | None = None) -> None:
    """Unpacks what accepted imports have left, for commands that must see every item."""
    while unpack_a_chunk(workspace, queue=queue):
        pass


def unpack_a_chunk(workspace: Workspace, idle_for: float = 0.0, queue: str | None = None) -> bool:
    with workspace.db.read() as tx:
        unfinished = imports.unfinished(tx, idle_for, queue)
    if unfinished:
        workspace.db.transact(lambda tx: imports.unpack_chunk(tx, unfinished[0]), alone=True)
    return bool(unfinished)


def _checked(queue: str, plan: Plan) -> Plan:
    plan = structs.replace(plan, new_pass=tuple(map(check_queue_name, dict.fromkeys(plan.new_pass))))
    if plan.group is not None and plan.group_by is not None:
        raise UsageError("give --group or --group-by, not both")
    if plan.mend and plan.key_field is None:
        raise UsageError("--mend needs --key FIELD, by which it finds each row's item")
    if plan.mend and (plan.options.again or plan.new_pass):
        raise UsageError("--mend leaves finished rows alone, so give no --again or --new-pass with it")
    if plan.workflow is None:
        if plan.stage is not None:
            raise UsageError("--stage needs --workflow")
        return plan
    if plan.key_field is None:
        raise UsageError("--workflow needs --key FIELD, since the ledger knows each record by its key")
    workflow, stage = check_name(plan.workflow, "workflow"), check_name(plan.stage or queue, "stage")
    fields = ledger.Fields(workflow, ledger_runs.new_id(), stage, priority=plan.options.priority)
    return structs.replace(plan, options=structs.replace(plan.options, workflow=fields))


def _in_chunks(
    records: Iterable[tuple[Record, str | None]], plan: Plan, where: Callable[[Record], str]
) -> Iterator[list[KeyedRow]]:
    chunk: list[KeyedRow] = []
    size = 0
    for record, status in records:
        try:
            chunk.append(KeyedRow(record, _entry_for(record, plan), status))
        except UsageError as error:
            raise UsageError(f"{where(record)}: {error}") from None
        size += len(record.text)
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _entry_for(record: Record, plan: Plan) -> NewItem:
    key = None if plan.key_field is None else field(record.value, plan.key_field)
    if plan.key_field is not None and (key is None or not str(key).strip()):
        raise UsageError(f'the key field "{plan.key_field}" is empty')
    group = plan.group if plan.group_by is None else group_of(record.value, plan.group_by)
    made = entry(record.text, record.value, key, None if group == "" else group)
    workflow = plan.options.workflow
    return enveloped(record.text, workflow, made.key, made.group) if workflow else made


def _import(
    workspace: Workspace,
    queue: str,
    chunks: Iterable[list[NewItem]],
    plan: Plan,
    on_saving: Callable[[int, int], None],
) -> Enqueued:
    db, total = workspace.db, 0
    id = db.transact(lambda tx: imports.begin(tx, queue, plan.options), alone=True)
    try:
        for chunk in chunks:
            db.transact(partial(imports.stage, id=id, entries=chunk), alone=True)
            total += len(chunk)
    except BaseException:
        # The import may have filled the disk.
        room.delete(db, [id], lambda tx, _: imports.end(tx, id))
        room.give_back(db)
        raise

    def accept(tx: Tx) -> None:
        _start_run(tx, plan)
        imports.accept(tx, id)

    db.transact(accept, alone=True)
    waiting = total
    while waiting:
        on_saving(total - waiting, total)
        waiting = db.transact(lambda tx: imports.unpack_chunk(tx, id), alone=True)
    return db.transact(lambda tx: _report(tx, plan, total, imports.end(tx, id)), alone=True)


def _start_run(tx: Tx, plan: Plan) -> None:
    if plan.new_pass:
        passes.begin(tx, plan.new_pass)
    if (fields := plan.options.workflow) and fields.run_id:
        ledger_runs.start(tx, fields.run_id, fields.workflow, plan.source)


def _report(tx: Tx, plan: Plan, total: int, added: int) -> Enqueued:
    run_id = plan.options.workflow.run_id if plan.options.workflow else None
    if run_id and not added:
        ledger_runs.discard(tx, run_id)
    return Enqueued(added, total - added, run_id if added else None)
