"""Finding out why items died, and giving them another go."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Raw, Struct, structs

from guida_cli.config.names import DEAD_PREFIX
from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work import queues, records
from guida_cli.operations.work.enqueueing import finish_imports
from guida_cli.operations.work.tasks import SavedPage, save_page
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count, record_key
from guida_cli.rules.work import edits
from guida_cli.rules.work.causes import cause_of
from guida_cli.rules.work.repeats import KNOWINGLY, NO_REPEATS
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import enqueue, item_edits, items, resolving, tasks
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import DEAD_LETTERS, Resolution, State

_PAGE = 5000


class Cause(Struct, rename="camel"):
    cause: str
    count: int
    superseded: int
    """How many of `count` no retry will run."""
    example_id: int
    example_error: str
    unknown: int = 0
    """How many of `count` may have had their effect."""
    rejected: int = 0


class DeadLetterFilter(Struct, frozen=True):
    """The dead letters that meet every condition given."""

    match: str | None = None
    """Text that the error or its cause holds, in any letter case."""
    cause: str | None = None
    """A whole cause, as `causes` gives it."""
    only_superseded: bool = False
    fates: Sequence[Fate] = ()
    """Any of these."""

    def admits(self, error: str, fate: Fate) -> bool:
        if self.fates and fate not in self.fates:
            return False
        if self.cause is not None and cause_of(error) != self.cause:
            return False
        text = (self.match or "").casefold()
        return text in error.casefold() or text in cause_of(error).casefold()


EVERY = DeadLetterFilter()


class Retried(Struct, frozen=True, omit_defaults=True):
    retried: int
    superseded: int = 0
    """How many were left, since their key has been enqueued again."""

    unknown: int = 0
    """How many were left, since they may have had their effect."""
    rejected: int = 0
    """How many were left, since their target had refused them."""

    def words(self, queue: str) -> str:
        name = shlex.quote(queue)
        left = {
            "superseded, whose key has been enqueued again.": self.superseded,
            "rejected; --rejected retries those.": self.rejected,
            "unknown, which may have had their effect: "
            f"check them, then `guida dead-letter resolve {name}`": self.unknown,
        }
        others = "".join(f" Left {number:,} {why}" for why, number in left.items() if number)
        return f"Put {count(self.retried, 'item')} back in {queue}.{others}"


class History(Item, frozen=True):
    errors: list[tasks.Task]
    snapshot: SavedPage | None
    edits: list[item_edits.Edit]
    """Its data before each time that it was mended."""


def queue_of(name: str) -> str:
    """`dead_pages` and `pages` both name the dead letters of the queue `pages`."""
    return name.removeprefix(DEAD_PREFIX)


def page(
    workspace: Workspace, queue: str, wanted: DeadLetterFilter, limit: int | None, offset: int
) -> list[Item]:
    """Those that can be retried come first, and then the superseded."""
    leases.tidy(workspace)
    if wanted == EVERY:
        return queues.peek(workspace, queue, DEAD_LETTERS, limit, offset)
    ids = select(workspace, queue, (), wanted)[offset:][:limit]
    with workspace.db.read() as tx:
        return items.get(tx, ids, Raw)


def stream(workspace: Workspace, queue: str) -> Iterator[Item]:
    """Every dead letter of the queue, by id."""
    for ids in chunks(sorted(select(workspace, queue, (), EVERY))):
        with workspace.db.read() as tx:
            found = items.get(tx, ids)
        yield from (item for item in found if item.state in DEAD_LETTERS)


def causes(workspace: Workspace, queue: str, wanted: DeadLetterFilter = EVERY) -> list[Cause]:
    """The commonest first."""
    found: dict[str, Cause] = {}
    for id, error, state, fate in _errors(workspace, queue, wanted):
        cause = cause_of(error)
        counted = found.setdefault(cause, Cause(cause, 0, 0, id, error))
        counted.count += 1
        counted.superseded += state == "superseded"
        counted.unknown += fate == "unknown"
        counted.rejected += fate == "rejected"
    return sorted(found.values(), key=lambda cause: -cause.count)


def history(workspace: Workspace, id: int) -> History:
    """Any item, with every attempt that went wrong."""
    with workspace.db.read() as tx:
        found, errors = items.get(tx, [id], Raw), tasks.failures_of(tx, id)
        earlier = item_edits.of_item(tx, id)
    if not found:
        raise UsageError(f"there is no item {id}; `guida dead-letter list QUEUE` shows the ids")
    pages = (save_page(workspace, task.id) for task in reversed(errors) if task.has_snapshot)
    return History(**structs.asdict(found[0]), errors=errors, snapshot=next(pages, None), edits=earlier)


def select(workspace: Workspace, queue: str, ids: Sequence[int], wanted: DeadLetterFilter) -> list[int]:
    """Those with the ids given, else all, that the filter lets through."""
    if not ids and wanted != EVERY:
        return [id for id, *_ in _errors(workspace, queue, wanted)]
    named = queues.select(workspace, Selection(queue, ids), DEAD_LETTERS)
    return named if wanted == EVERY else sorted(set(named).intersection(select(workspace, queue, (), wanted)))


def retry(
    workspace: Workspace,
    ids: Sequence[int],
    changes: Mapping[str, Any] | None = None,
    *,
    unknown: bool = False,
    rejected: bool = False,
) -> Retried:
    """Puts failed dead letters back in their queue, and the `unknown` and `rejected` ones if asked to.

    `changes` are fields to set in each one's data first. See `edits.applied`.
    """
    # An import that is accepted has enqueued its keys, even if it has yet to unpack them.
    finish_imports(workspace)
    left = Counter[str]()

    def revive(tx: Tx, some: Sequence[int]) -> int:
        left["superseded"] += len(items.find(tx, Selection(ids=some), ["superseded"]))
        refused = set() if rejected else set(items.find(tx, Selection(ids=some, fate="rejected"), ["dead"]))
        revived = enqueue.revive(
            tx, [id for id in some if id not in refused], terms=KNOWINGLY if unknown else NO_REPEATS
        )
        left["rejected"] += len(refused)
        left["unknown"] += len(items.find(tx, Selection(ids=some, fate="unknown"), ["dead"]))
        for item in items.get(tx, revived, str) if changes else ():
            if (data := _mended(item, changes or {})) != item.data:
                item_edits.replace_data(tx, item.id, data)
        return len(revived)

    return Retried(queues.in_steps(workspace, ids, revive), **left)


def retry_named(
    workspace: Workspace,
    queue: str,
    ids: Sequence[int],
    wanted: DeadLetterFilter,
    changes: Mapping[str, Any] | None = None,
    *,
    unknown: bool = False,
    rejected: bool = False,
) -> Retried:
    """As `retry`. Rejected ones go too if they are picked out or mended. To name only ones that stay is an error."""
    leases.recover(workspace)
    is_picked = bool(ids or changes or wanted.match or wanted.cause is not None)
    done = retry(
        workspace,
        select(workspace, queue, ids, wanted),
        changes,
        unknown=unknown,
        rejected=rejected or is_picked,
    )
    if ids and done.superseded == len(set(ids)):
        raise UsageError(
            f"item {ids[0]} is superseded: its key has been enqueued again, as item "
            f"{history(workspace, ids[0]).superseded_by}, so a retry could do its work twice. "
            "To have it worked once more, enqueue its record with --again"
        )
    if ids and done.unknown == len(set(ids)):
        raise UsageError(
            f"item {ids[0]} is unknown: it had sent {history(workspace, ids[0]).sent}, so a retry could do that twice. "
            f"Check, then `guida dead-letter resolve {shlex.quote(queue)} {ids[0]} --as succeeded` or `--as failed`. "
            "--unknown repeats it knowingly"
        )
    return done


def resolve(
    workspace: Workspace, queue: str, ids: Sequence[int], keys: Sequence[str], result: Resolution
) -> int:
    """Records what a person found out about those dead letters, or else about all of the queue's unknown ones."""
    records.check_result(result)
    leases.recover(workspace)
    selections = [Selection(queue, key=record_key(key)) for key in keys] + [Selection(queue, ids)] * bool(ids)
    chosen = [
        id
        for one in selections or [Selection(queue, fate="unknown")]
        for id in queues.select(workspace, one, ["dead"])
    ]
    if not chosen:
        raise UsageError(f"{queue} has no unknown item")
    return queues.in_steps(workspace, chosen, lambda tx, some: resolving.resolve(tx, some, result))


def purge(workspace: Workspace, ids: Sequence[int]) -> int:
    """Unknown ones go too, so ask first. See `forgetting`."""
    return queues.remove(workspace, ids, DEAD_LETTERS, KNOWINGLY)


def _mended(item: Item, changes: Mapping[str, Any]) -> str:
    try:
        return edits.applied(item.data, changes, is_enveloped=bool(item.ledger_item_id))
    except UsageError as error:
        raise UsageError(f"item {item.id}: {error}") from None


def _errors(
    workspace: Workspace, queue: str, wanted: DeadLetterFilter
) -> Iterator[tuple[int, str, State, Fate]]:
    leases.tidy(workspace)
    queues.known(workspace, queue)
    for state in DEAD_LETTERS[1:] if wanted.only_superseded else DEAD_LETTERS:
        after = 0
        while True:
            with workspace.db.read() as tx:
                rows = items.dead_errors(tx, queue, state, after, _PAGE)
            if not rows:
                break
            after = rows[-1][0]
            yield from ((id, error, state, fate) for id, error, fate in rows if wanted.admits(error, fate))
