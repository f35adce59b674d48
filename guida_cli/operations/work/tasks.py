"""Listing, reading, cancelling and pruning tasks."""

from msgspec import Struct, json, structs

from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work import queues
from guida_cli.operations.workspace import Workspace
from guida_cli.store import room
from guida_cli.store.work import lists, sent_keys, tasks
from guida_cli.store.work.tasks import Task

_LISTS_A_STEP = 10


class PageStep(Struct, frozen=True):
    call: str
    arguments: str
    at: str
    seconds: float
    url: str
    """That of the page once the call had ended."""


class SavedPage(Struct, frozen=True):
    """Where a failed task's page was written. It has no files if the folder is full or read-only."""

    url: str
    html: str | None
    screenshot: str | None
    steps: list[PageStep] = []


class TaskDetail(Task, frozen=True):
    log: list[tasks.LogEntry]
    snapshot: SavedPage | None


def latest(workspace: Workspace, wanted: tasks.TaskFilter, limit: int | None, offset: int = 0) -> list[Task]:
    leases.tidy(workspace)
    with workspace.db.read() as tx:
        return tasks.latest(tx, wanted, limit, offset)


def get(workspace: Workspace, id: int) -> Task:
    leases.tidy(workspace)
    with workspace.db.read() as tx:
        task = tasks.get(tx, id)
    if task is None:
        raise UsageError(
            f"there is no task {id}; it may have been pruned. `guida tasks list` shows the others"
        )
    return task


def detail(workspace: Workspace, id: int) -> TaskDetail:
    task = get(workspace, id)
    with workspace.db.read() as tx:
        log = tasks.log(tx, id)
    return TaskDetail(**structs.asdict(task), log=log, snapshot=save_page(workspace, id))


def save_page(workspace: Workspace, id: int) -> SavedPage | None:
    with workspace.db.read() as tx:
        page = tasks.failed_page(tx, id)
    if page is None:
        return None
    steps = json.decode(page.steps or "[]", type=list[PageStep])
    # The page is a stranger's, and a browser would run its scripts if the file were named .html.
    html = workspace.state_dir / queues.SNAPSHOTS_FOLDER / f"{id}.html.txt"
    screenshot = html.with_name(f"{id}.png")
    try:
        html.parent.mkdir(0o700, exist_ok=True)
        html.write_text(page.html, "utf-8")
        if page.screenshot:
            screenshot.write_bytes(page.screenshot)
    except OSError as error:
        import logging

        logging.getLogger("guida").warning(
            "guida: cannot save the page in %s: %s", html.parent, error.strerror
        )
        return SavedPage(page.url, None, None, steps)
    return SavedPage(page.url, str(html), str(screenshot) if page.screenshot else None, steps)


def cancel(workspace: Workspace, id: int) -> None:
    leases.recover(workspace)
    get(workspace, id)
    with workspace.db.write() as tx:
        requested = tasks.request_cancel(tx, id)
    if not requested:
        raise UsageError(f"task {id} is not running: it ended as {get(workspace, id).status}")


def expired(workspace: Workspace, age: float | None = None, *, failures_too: bool = False) -> list[int]:
    with workspace.db.read() as tx:
        return tasks.expired(
            tx, workspace.config.retention if age is None else age, failures_too=failures_too
        )


def prune(workspace: Workspace, ids: list[int]) -> int:
    """Deletes tasks, and leaves their room for new ones."""
    deleted = queues.in_steps(workspace, ids, tasks.delete)
    queues.delete_stale_snapshots(workspace)
    return deleted


def prune_records(workspace: Workspace, age: float | None = None) -> bool:
    """Deletes some of the batches' and dispatches' records that are past their retention. Returns whether it did."""
    age = workspace.config.retention if age is None else age
    with workspace.db.read() as tx:
        ids, has_keys = lists.expired(tx, age), sent_keys.has_any_to_prune(tx, age)
    if ids:
        workspace.db.transact(lambda tx: [lists.prune_some(tx, id) for id in ids[:_LISTS_A_STEP]])
    elif has_keys:
        workspace.db.transact(lambda tx: sent_keys.prune_some(tx, age))
    return bool(ids or has_keys)


def prune_and_shrink(workspace: Workspace, ids: list[int]) -> int:
    """Deletes tasks and gives their room back, even on a full disk."""
    deleted = room.delete(workspace.db, ids, tasks.delete)
    queues.give_room_back(workspace)
    return deleted
