"""Executions, and one with its log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from msgspec import structs
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, Question, ReplaceView, Step, View, next_choice
from guida_cli.console.views import items
from guida_cli.operations.work import tasks
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.work.causes import on_one_line
from guida_cli.store.work.tasks import Channel, Status, Task, TaskFilter

_STATUSES: list[Status | None] = [None, "failed", "timeout", "running", "interrupted", "succeeded"]
_CHANNELS: list[Channel | None] = [None, *get_args(Channel)]
_LOG_LINES_SHOWN = 300
_EVERY_TASK = TaskFilter()


@dataclass(frozen=True)
class Tasks(View[Task]):
    wanted: TaskFilter = _EVERY_TASK

    columns = ("Task", "For", "Channel", "Status", "Started", "Took", "Error")
    newest_first = True

    @property
    def title(self) -> str:
        wanted = self.wanted
        owner = wanted.name or wanted.correlation_id or (f"#{wanted.item_id}" if wanted.item_id else None)
        return (
            " ".join(filter(None, [wanted.status, wanted.channel, "tasks", owner and f"of {owner}"]))
            if wanted != _EVERY_TASK
            else "Tasks"
        )

    def read(self, limit: int, offset: int) -> list[Task]:
        return tasks.latest(self.workspace, self.wanted, limit, offset)

    def cells(self, task: Task) -> Sequence[Any]:
        error = on_one_line(task.error or task.warning or "") or None
        started = text.clock(task.started_at)
        return str(task.id), _subject(task), task.channel, task.status, started, span(task.seconds), error

    def detail(self, task: Task, room: Size) -> RenderableType:
        return _describe(self.workspace, tasks.detail(self.workspace, task.id))

    def when_empty(self) -> str:
        if self.wanted == _EVERY_TASK:
            return "Nothing has run yet. Every run of a script will appear here, with its log."
        return f"There are no {self.title}."

    def controls(self, task: Task) -> Iterator[Control]:
        yield Control("enter", "Open", OneTask(self.workspace, task.id))
        yield from _controls(self.workspace, task)

    def general_controls(self) -> Iterator[Control]:
        wanted = self.wanted
        status, channel = next_choice(_STATUSES, wanted.status), next_choice(_CHANNELS, wanted.channel)
        yield Control("f", f"Show {status or 'any status'}", self._with(status=status))
        yield Control("c", f"Channel: {wanted.channel or 'any'}", self._with(channel=channel))
        yield Control("P", "Prune", self._prune)

    def _with(self, **changes: str | None) -> ReplaceView:
        return ReplaceView(replace(self, wanted=structs.replace(self.wanted, **changes)))

    def _prune(self) -> Step:
        retention = span(self.workspace.config.retention)
        if not (ids := tasks.expired(self.workspace)):
            return f"No successful task is older than {retention}."
        return Question(
            f"Delete {count(len(ids), 'successful task')} older than {retention}, with their logs?",
            lambda: f"Deleted {count(tasks.prune_and_shrink(self.workspace, ids), 'task')}.",
        )


@dataclass(frozen=True)
class OneTask(View[tasks.TaskDetail]):
    id: int

    @property
    def title(self) -> str:
        return f"task {self.id}"

    def read(self, limit: int, offset: int) -> list[tasks.TaskDetail]:
        return [tasks.detail(self.workspace, self.id)]

    def detail(self, task: tasks.TaskDetail, room: Size) -> RenderableType:
        return _describe(self.workspace, task)

    def controls(self, task: tasks.TaskDetail) -> Iterator[Control]:
        return _controls(self.workspace, task)


def saved_page(workspace: Workspace, page: tasks.SavedPage | None) -> RenderableType | None:
    if page is None:
        return None
    files = {"Screenshot": page.screenshot, "HTML": page.html}
    shown = [(name, workspace.shown(Path(file))) for name, file in files.items() if file]
    return text.section("The page that it failed on", [("URL", page.url), *shown])


def _describe(workspace: Workspace, task: tasks.TaskDetail) -> RenderableType:
    log = [(text.clock(line.at), line.text) for line in task.log[-_LOG_LINES_SHOWN:]]
    cut = f", its last lines; `guida tasks show {task.id}` has all" if len(log) < len(task.log) else ""
    return text.stack(
        text.facts(
            {
                "Status": text.styled(task.status).append(
                    f", {span(task.seconds)} from {text.clock(task.started_at)}", "not dim default"
                ),
                "For": _subject(task) + (f", by {task.script}" if task.script not in ("", task.name) else ""),
                "Error": task.error and text.words(task.error, "red"),
                "Warning": task.warning and text.words(task.warning, "yellow"),
                "Correlation": task.correlation_id,
            }
        ),
        text.section(f"Log{cut}", log),
        saved_page(workspace, task.snapshot),
    )


def _controls(workspace: Workspace, task: Task) -> Iterator[Control]:
    if task.item_id is not None:
        yield Control("i", "Item", items.OneItem(workspace, task.item_id))
    if task.status == "running":
        consequence = " Its item becomes a dead letter." if task.item_id is not None else ""
        question = f"Cancel task {task.id}, for {_subject(task)}?{consequence}"
        yield Control("x", "Cancel", Question(question, partial(_cancel, workspace, task.id)))


def _cancel(workspace: Workspace, id: int) -> str:
    tasks.cancel(workspace, id)
    return f"Cancelling task {id}."


def _subject(task: Task) -> str:
    return task.name if task.item_id is None else f"{task.name} #{task.item_id}"
