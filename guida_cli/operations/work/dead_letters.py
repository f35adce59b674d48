"""Finding out why items died, and giving them another go."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Raw, Struct, structs

from guida_cli.config.names import DEAD_PREFIX
from guida_cli.errors import UsageError
from guida_cli.operations.work import queues
from guida_cli.operations.work.enqueueing import finish_imports
from guida_cli.operations.work.tasks import SavedPage, save_page
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.work import edits
from guida_cli.rules.work.causes import cause_of
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import enqueue, item_edits, items, tasks
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import DEAD_LETTERS, State

_PAGE = 5000


class Cause(Struct, rename="camel"):
    cause: str
    count: int
    superseded: int
    """How many of `count` no retry will run."""
    example_id: int
    example_error: str


class Filter(Struct, frozen=True):
    """The dead letters that meet every condition given."""

    match: str | None = None
    """Text that the error or its cause holds, in any letter case."""
    cause: str | None = None
    """A whole cause, as `causes` gives it."""
    only_superseded: bool = False

    def admits(self, error: str) -> bool:
        if self.cause is not None and cause_of(error) != self.cause:
            return False
        text = (self.match or "").casefold()
        return text in error.casefold() or text in cause_of(error).casefold()


EVERY = Filter()


class Retried(Struct, frozen=True, omit_defaults=True):
    retried: int
    superseded: int = 0
    """How many were left, since their key has been enqueued again."""

    def words(self, queue: str) -> str:
        left = f" Left {self.superseded:,} superseded, whose key has been enqueued again."
        return f"Put {count(self.retried, 'item')} back in {queue}.{left if self.superseded else ''}"


class History(Item, frozen=True):
    errors: list[tasks.Task]
    snapshot: SavedPage | None
    edits: list[item_edits.Edit]
    """Its data before each time that it was mended."""


def queue_of(name: str) -> str:
    """`dead_pages` and `pages` both name the dead letters of the queue `pages`."""
    return name.removeprefix(DEAD_PREFIX)


def page(workspace: Workspace, queue: str, wanted: Filter, limit: int | None, offset: int) -> list[Item]:
    """Those that can be retried come first, and then the superseded."""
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


def causes(workspace: Workspace, queue: str, wanted: Filter = EVERY) -> list[Cause]:
    """The commonest first."""
    found: dict[str, Cause] = {}
    for id, error, state in _errors(workspace, queue, wanted):
        cause = cause_of(error)
        counted = found.setdefault(cause, Cause(cause, 0, 0, id, error))
        counted.count += 1
        counted.superseded += state == "superseded"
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


def select(workspace: Workspace, queue: str, ids: Sequence[int], wanted: Filter) -> list[int]:
    """Those with the ids given, else all, that the filter lets through."""
    if not ids and wanted != EVERY:
        return [id for id, *_ in _errors(workspace, queue, wanted)]
    named = queues.select(workspace, Selection(queue, ids), DEAD_LETTERS)
    return named if wanted == EVERY else sorted(set(named).intersection(select(workspace, queue, (), wanted)))


def retry(workspace: Workspace, ids: Sequence[int], changes: Mapping[str, Any] | None = None) -> Retried:
    """Puts dead letters back in their queue, except those that are superseded by the time of the write.

    `changes` are fields to set in each one's data first. See `edits.applied`.
    """
    # An import that is accepted has enqueued its keys, even if it has yet to unpack them.
    finish_imports(workspace)
    superseded = 0

    def revive(tx: Tx, some: Sequence[int]) -> int:
        nonlocal superseded
        superseded += len(items.find(tx, Selection(ids=some), ["superseded"]))
        for item in items.get(tx, some, str) if changes else ():
            if item.state == "dead" and (data := _mended(item, changes or {})) != item.data:
                item_edits.replace_data(tx, item.id, data)
        return enqueue.revive(tx, some)

    return Retried(queues.in_steps(workspace, ids, revive), superseded)


def retry_named(
    workspace: Workspace,
    queue: str,
    ids: Sequence[int],
    wanted: Filter,
    changes: Mapping[str, Any] | None = None,
) -> Retried:
    """As `retry`, but it is an error to name only dead letters that are superseded."""
    done = retry(workspace, select(workspace, queue, ids, wanted), changes)
    if ids and done.superseded == len(set(ids)):
        raise UsageError(
            f"item {ids[0]} is superseded: its key has been enqueued again, as item "
            f"{history(workspace, ids[0]).superseded_by}, so a retry could do its work twice. "
            "To have it worked once more, enqueue its record with --again"
        )
    return done


def purge(workspace: Workspace, ids: Sequence[int]) -> int:
    return queues.remove(workspace, ids, DEAD_LETTERS)


def _mended(item: Item, changes: Mapping[str, Any]) -> str:
    try:
        return edits.applied(item.data, changes, is_enveloped=bool(item.ledger_item_id))
    except UsageError as error:
        raise UsageError(f"item {item.id}: {error}") from None


def _errors(workspace: Workspace, queue: str, wanted: Filter) -> Iterator[tuple[int, str, State]]:
    queues.known(workspace, queue)
    for state in DEAD_LETTERS[1:] if wanted.only_superseded else DEAD_LETTERS:
        after = 0
        while True:
            with workspace.db.read() as tx:
                rows = items.dead_errors(tx, queue, state, after, _PAGE)
            if not rows:
                break
            after = rows[-1][0]
            yield from ((id, error, state) for id, error in rows if wanted.admits(error))
