"""Scheduled tasks, and their runs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli import masking
from guida_cli.console import text
from guida_cli.console.view import Control, Form, PromptField, Question, View
from guida_cli.console.views import history, mapping, task_form, tasks
from guida_cli.operations import launch
from guida_cli.operations.schedules import schedules
from guida_cli.operations.schedules.schedules import BatchFailure, TaskStatus
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules.jobs import RunInput
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.work.states import Resolution
from guida_cli.store.work.tasks import TaskFilter

_UPCOMING = 3
_FAILED_RECORDS_SHOWN = 20


class SchedulesView(View[TaskStatus]):
    title = "Schedules"
    columns = ("Task", "Schedule", "State", "Health", "Next, local time")

    def read(self, limit: int, offset: int) -> list[TaskStatus]:
        return schedules.status(self.workspace)[offset:][:limit]

    def cells(self, task: TaskStatus) -> Sequence[Any]:
        return task.name, task.schedule, task.state, task.health, text.clock(task.next_run_at)

    def detail(self, task: TaskStatus, room: Size) -> RenderableType:
        upcoming = schedules.upcoming(self.workspace, task.name, _UPCOMING) if task.next_run_at else []
        last = task.last_run
        return text.facts(
            {
                "Broken": task.error and text.words(task.error, "red"),
                "Work": task.work,
                "Schedule": f"{task.schedule}, in {task.timezone}" if task.next_run_at else task.schedule,
                "Planned": "\n".join(time.replace("T", " ") for time in upcoming) or None,
                "Fired by": "`guida up`, `guida schedule start` or `tick`; not by this console"
                if upcoming
                else None,
                "Queued": task.queued or None,
                "Last run": last and f"{last.status}, {text.clock(last.started_at)}",
                "Its result": last and _result(last),
                "Unknown records": task.unresolved or None,
            }
        )

    def when_empty(self) -> str:
        return "No task is declared. Press n for a form, or use `guida schedule add`."

    def controls(self, task: TaskStatus) -> Iterator[Control]:
        yield Control("enter", "History", TaskRunsView(self.workspace, task.name))
        if task.error is None:
            question = f"Run {task.name} now? It does this: {task.work}"
            yield Control("r", "Run now", Question(question, partial(self._run, task.name)))
            if task.last_run and task.last_run.status not in ("succeeded", "running"):
                yield resume_control(self.workspace, task.name)
            if task.next_run_at:
                yield backfill_control(self.workspace, task.name)
            yield Control("i", "Input", Input(self.workspace, task.name))
        if task.kind == "batch":
            yield Control("m", "Map fields", partial(mapping.opened, self.workspace, task.name))
        if task.kind == "batch" and task.unresolved:
            yield Control("f", "Unresolved", UnknownRecords(self.workspace, task.name))
        if task.last_run:
            yield Control("p", "Report", history.Reporting(self.workspace, task.name))
        if task.enabled:
            yield Control("d", "Disable", partial(self._disable, task.name))
        else:
            yield Control("e", "Enable", partial(self._enable, task.name))

    def general_controls(self) -> Iterator[Control]:
        yield Control("n", "New task", task_form.new_task(self.workspace))

    def _run(self, name: str) -> str:
        return (
            f"Started run {launch.scheduled_task(self.workspace, name).run_id} of {name}, in the background."
        )

    def _disable(self, name: str) -> str:
        schedules.disable(self.workspace, name)
        return f"Disabled {name}. A run that is under way finishes."

    def _enable(self, name: str) -> str:
        schedules.enable(self.workspace, name)
        return f"Enabled {name}."


@dataclass(frozen=True)
class Input(View[RunInput]):
    name: str

    @property
    def title(self) -> str:
        return f"{self.name}: input"

    def read(self, limit: int, offset: int) -> list[RunInput]:
        return [schedules.trial(self.workspace, self.name)]

    def detail(self, order: RunInput, room: Size) -> RenderableType:
        return text.stack(
            text.words("A run that started now would be given:", "dim"),
            text.payload(masking.mask_all(order.input)),
            text.facts({"Command": masking.mask_command(order.command) or None, "Source": order.source}),
        )


@dataclass(frozen=True)
class UnknownRecords(View[BatchFailure]):
    """Those of all a batch's runs."""

    name: str

    title = "unknown records"
    columns = ("Run", "Record", "Error", "Data")

    def read(self, limit: int, offset: int) -> list[BatchFailure]:
        return schedules.unknown_records(self.workspace, self.name, limit, offset)

    def cells(self, one: BatchFailure) -> Sequence[Any]:
        return str(one.run_id), str(one.number), one.error, one.record

    def detail(self, one: BatchFailure, room: Size) -> RenderableType:
        return text.facts({"Error": one.error, "It had sent": one.sent, "Data": one.record})

    def when_empty(self) -> str:
        return f"{self.name} has no unknown record."

    def controls(self, one: BatchFailure) -> Iterator[Control]:
        had = f"Did record {one.number} have its effect?"
        yield Control("s", "It succeeded", Question(had, partial(self._resolve, one, "succeeded")))
        had_not = f"Did record {one.number} have no effect? The next run may send it again."
        yield Control("f", "It failed", Question(had_not, partial(self._resolve, one, "failed")))

    def _resolve(self, one: BatchFailure, result: Resolution) -> str:
        run = schedules.run_with_id(self.workspace, one.run_id)
        schedules.resolve(self.workspace, self.name, [one.number], result, run=run)
        return f"Marked record {one.number} as {result}."


@dataclass(frozen=True)
class TaskRunsView(View[ScheduleRun]):
    name: str

    columns = ("Run", "Started", "Status", "Took", "Tries", "Result")
    newest_first = True

    @property
    def title(self) -> str:
        return f"{self.name}: history"

    def read(self, limit: int, offset: int) -> list[ScheduleRun]:
        return schedules.history(self.workspace, self.name, limit, offset)

    def cells(self, run: ScheduleRun) -> Sequence[Any]:
        took = None if run.seconds is None else span(run.seconds)
        return str(run.id), text.clock(run.started_at), run.status, took, run.attempts, _result(run)

    def detail(self, run: ScheduleRun, room: Size) -> RenderableType:
        failed = schedules.failed_records(self.workspace, run, _FAILED_RECORDS_SHOWN)
        return text.stack(
            text.facts(
                {
                    "Status": run.status,
                    "Planned": text.clock(run.planned_at) or "on demand",
                    "Result": _result(run),
                    "A step of": run.parent_id and f"run {run.parent_id}",
                    "Goes on with": run.resumes_id and f"run {run.resumes_id}",
                }
            ),
            text.section(
                "Failed records", [(str(one.number), f"{one.error}\n{one.record}") for one in failed]
            ),
        )

    def when_empty(self) -> str:
        return f"{self.name} has not run yet."

    def controls(self, run: ScheduleRun) -> Iterator[Control]:
        if run.task_id is not None:
            yield Control("enter", "Log", tasks.OneTask(self.workspace, run.task_id))
            yield Control(
                "t", "Tasks", tasks.Tasks(self.workspace, TaskFilter(correlation_id=run.correlation_id))
            )


def resume_control(workspace: Workspace, name: str) -> Control:
    def resume() -> str:
        launched = launch.scheduled_task(workspace, name, resume=True)
        return f"Run {launched.run_id} goes on with {name}, in the background."

    return Control("u", "Resume", Question(f"Go on with {name} from where its last run stopped?", resume))


def backfill_control(workspace: Workspace, name: str, advice: str = "") -> Control:
    """The form begins with the days that an alert's `advice` names."""
    first, last = [*re.findall(r"--(?:from|to) ([\d-]+)", advice), "", ""][:2]
    fields = [
        PromptField("first", "From the day", first, "2027-03-28"),
        PromptField("last", "To the day", last, "empty for today"),
    ]

    def start(days: Mapping[str, str]) -> str:
        launched = launch.backfill(workspace, name, days["first"], days["last"].strip() or None)
        return f"Making up for {count(len(launched.times), 'planned time')} of {name}, in the background."

    return Control(
        "b",
        "Backfill",
        Form(f"Run the planned times of {name} that have not succeeded", lambda _: fields, start),
    )


def _result(run: ScheduleRun) -> str | None:
    counted = run.total is not None and f"{run.succeeded:,} of {run.total:,} succeeded, {run.results}"
    return "; ".join(filter(None, [counted or None, run.reason])) or None
