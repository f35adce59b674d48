"""Tools for tasks."""

from typing import Annotated

from msgspec import Meta

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import DESTROYS, READS, Id, Paged, Tool, WaitSeconds, poll
from guida_cli.operations.work import tasks
from guida_cli.operations.workspace import Workspace
from guida_cli.store.work.tasks import Channel, LogEntry, Status, Task, TaskFilter


class ListTasks(Paged, frozen=True):
    """Executions of scripts that meet every condition given, the newest first."""

    channel: Channel | None = None
    name: Annotated[str | None, Meta(description="A queue, a scheduled task or a dispatcher.")] = None
    status: Status | None = None
    item_id: Id | None = None
    correlation_id: str | None = None

    def run(self, workspace: Workspace) -> Page[Task]:
        wanted = TaskFilter(self.channel, self.name, self.status, self.item_id, self.correlation_id)
        return self.page(lambda limit, offset: tasks.latest(workspace, wanted, limit, offset))


class GetTask(Tool, frozen=True):
    """One execution, with its error and its log. With `waitSeconds`, the answer comes as soon as it has ended."""

    effect = READS
    id: Id
    wait_seconds: WaitSeconds = 0

    def run(self, workspace: Workspace) -> tasks.TaskDetail:
        poll(lambda: tasks.get(workspace, self.id), lambda task: task.status != "running", self.wait_seconds)
        return tasks.detail(workspace, self.id)


class ReadTaskLog(Paged, frozen=True):
    """A task's log lines, the oldest first. For a log that came cut."""

    id: Id

    def run(self, workspace: Workspace) -> Page[LogEntry]:
        return self.page_of_all(tasks.detail(workspace, self.id).log)


class CancelTask(Tool, frozen=True):
    """Cut a running script off, wherever it is in its work. That takes up to a second."""

    effect = DESTROYS
    id: Id

    def run(self, workspace: Workspace) -> Task:
        tasks.cancel(workspace, self.id)
        return tasks.get(workspace, self.id)
