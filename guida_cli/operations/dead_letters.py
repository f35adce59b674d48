"""Finding out why items died, and giving them another go."""

from collections.abc import Iterator, Sequence

from msgspec import Raw, Struct, structs

from guida_cli.config.names import DEAD_PREFIX
from guida_cli.errors import UsageError
from guida_cli.operations import queues
from guida_cli.operations.tasks import SavedPage, save_page
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.causes import cause_of
from guida_cli.store import enqueue, items, tasks
from guida_cli.store.items import Item, Selection
from guida_cli.store.transaction import chunks

_PAGE = 5000


class Cause(Struct, rename="camel"):
    cause: str
    count: int
    example_id: int
    example_error: str


class History(Item, frozen=True):
    errors: list[tasks.Task]
    snapshot: SavedPage | None


def queue_of(name: str) -> str:
    """`dead_pages` and `pages` both name the dead letters of the queue `pages`."""
    return name.removeprefix(DEAD_PREFIX)


def page(workspace: Workspace, queue: str, match: str | None, limit: int | None, offset: int) -> list[Item]:
    if match is None:
        return queues.peek(workspace, queue, ["dead"], limit, offset)
    ids = select(workspace, queue, (), match)[offset:][:limit]
    with workspace.db.read() as tx:
        return items.get(tx, ids, Raw)


def stream(workspace: Workspace, queue: str) -> Iterator[Item]:
    """Every dead letter of the queue, by id."""
    for ids in chunks(sorted(select(workspace, queue, (), None))):
        with workspace.db.read() as tx:
            found = items.get(tx, ids)
        yield from (item for item in found if item.state == "dead")


def causes(workspace: Workspace, queue: str, match: str | None = None) -> list[Cause]:
    """The commonest first."""
    found: dict[str, Cause] = {}
    for id, error in _errors(workspace, queues.known(workspace, queue), match):
        cause = cause_of(error)
        found.setdefault(cause, Cause(cause, 0, id, error)).count += 1
    return sorted(found.values(), key=lambda cause: -cause.count)


def history(workspace: Workspace, id: int) -> History:
    """Any item, with every attempt that went wrong."""
    with workspace.db.read() as tx:
        found, errors = items.get(tx, [id], Raw), tasks.failures_of(tx, id)
    if not found:
        raise UsageError(f"there is no item {id}; `guida dead-letter list QUEUE` shows the ids")
    pages = (save_page(workspace, task.id) for task in reversed(errors) if task.has_snapshot)
    return History(**structs.asdict(found[0]), errors=errors, snapshot=next(pages, None))


def select(workspace: Workspace, queue: str, ids: Sequence[int], match: str | None) -> list[int]:
    """Those with the ids given, else all, whose error or its cause holds the text to match."""
    if match is None:
        return queues.select(workspace, Selection(queue, ids), ["dead"])
    matching = [id for id, _ in _errors(workspace, queues.known(workspace, queue), match)]
    return sorted(set(matching).intersection(ids)) if ids else matching


def retry(workspace: Workspace, ids: Sequence[int]) -> int:
    return queues.in_steps(workspace, ids, enqueue.revive)


def _errors(workspace: Workspace, queue: str, match: str | None) -> Iterator[tuple[int, str]]:
    wanted, after = (match or "").casefold(), 0
    while True:
        with workspace.db.read() as tx:
            rows = items.dead_errors(tx, queue, after, _PAGE)
        if not rows:
            return
        after = rows[-1][0]
        for id, error in rows:
            if wanted in error.casefold() or wanted in cause_of(error).casefold():
                yield id, error
