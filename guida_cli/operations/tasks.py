"""Listing, reading, cancelling and pruning tasks."""

from msgspec import Struct, structs

from guida_cli.errors import UsageError
from guida_cli.operations import leases, queues
from guida_cli.operations.workspace import Workspace
from guida_cli.store import tasks
from guida_cli.store.tasks import Task


class SavedPage(Struct, frozen=True):
    """Where a failed task's page was written, to be opened."""

    url: str
    html: str
    screenshot: str | None


class TaskDetail(Task, frozen=True):
    log: list[tasks.LogEntry]
    snapshot: SavedPage | None


def latest(workspace: Workspace, wanted: tasks.Filter, limit: int | None, offset: int = 0) -> list[Task]:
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
    # The page is a stranger's, and a browser would run its scripts if the file were named .html.
    html = workspace.private_folder("snapshots") / f"{id}.html.txt"
    html.write_text(page.html, "utf-8")
    screenshot = html.with_name(f"{id}.png")
    if page.screenshot:
        screenshot.write_bytes(page.screenshot)
    return SavedPage(page.url, str(html), str(screenshot) if page.screenshot else None)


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
    deleted = queues.in_steps(workspace, ids, tasks.delete)
    gone = set(map(str, ids))
    for file in (workspace.state_dir / "snapshots").glob("*"):
        if file.name.partition(".")[0] in gone:
            file.unlink(missing_ok=True)
    return deleted
