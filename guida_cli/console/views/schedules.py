"""Scheduled tasks, and their runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, Question, View
from guida_cli.console.views import tasks
from guida_cli.operations import launch, schedules
from guida_cli.operations.schedules import TaskStatus
from guida_cli.rules.jobs import RunInput
from guida_cli.rules.times import span
from guida_cli.store.schedule_runs import ScheduleRun
from guida_cli.store.tasks import Filter

_UPCOMING = 3
_FAILED_RECORDS_SHOWN = 20


class Schedules(View[TaskStatus]):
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
            }
        )

    def when_empty(self) -> str:
        return "No task is declared. `guida schedule add` writes one to schedules.toml."

    def controls(self, task: TaskStatus) -> Iterator[Control]:
        yield Control("enter", "History", Runs(self.workspace, task.name))
        if task.error is None:
            question = f"Run {task.name} now? It does this: {task.work}"
            yield Control("r", "Run now", Question(question, partial(self._run, task.name)))
            yield Control("i", "Input", Input(self.workspace, task.name))
        if task.enabled:
            yield Control("d", "Disable", partial(self._disable, task.name))
        else:
            yield Control("e", "Enable", partial(self._enable, task.name))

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
            text.payload(order.input),
            text.facts({"Command": order.command or None, "Source": order.source}),
        )


@dataclass(frozen=True)
class Runs(View[ScheduleRun]):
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
                "t", "Tasks", tasks.Tasks(self.workspace, Filter(correlation_id=run.correlation_id))
            )


def _result(run: ScheduleRun) -> str | None:
    counted = run.total is not None and f"{run.succeeded:,} of {run.total:,} succeeded, {run.failed:,} failed"
    return "; ".join(filter(None, [counted or None, run.reason])) or None
