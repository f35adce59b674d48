"""One dispatch: its live plot, the regulator's decisions, its controls, and its failed records."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import Group, RenderableType
from textual.geometry import Size

from guida_cli.console import plot, text
from guida_cli.console.view import Control, Question, View
from guida_cli.console.views import tasks
from guida_cli.operations import launch
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus, FailedRecord, Monitor
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.store.work.states import Resolution

_DECISIONS_SHOWN = 50
_PLOT_LINES = (8, 18)
_LINES_BESIDE_PLOT = 5
_PLOTTING = threading.Lock()
"""plotext draws on one figure for the whole process."""


@dataclass(frozen=True)
class Monitoring(View[Monitor]):
    id: str

    @property
    def title(self) -> str:
        return self.id

    def read(self, limit: int, offset: int) -> list[Monitor]:
        return [dispatches.monitor(self.workspace, self.id, _DECISIONS_SHOWN)]

    def detail(self, monitor: Monitor, room: Size) -> RenderableType:
        decided = [(text.clock(one.at), one.rule, one.reason) for one in reversed(monitor.decisions)]
        upper = room.with_height(room.height - min(len(decided) + 2, 5))
        return text.stack(describe(monitor, upper), text.section("Decisions, the newest first", decided))

    def controls(self, monitor: Monitor) -> Iterator[Control]:
        return run_controls(self.workspace, monitor.status)


@dataclass(frozen=True)
class FailedRecords(View[FailedRecord]):
    id: str
    """A dispatch's id, or a dispatcher's name."""

    title = "failed and unknown"
    columns = ("Dispatch", "Record", "State", "Error", "Data")

    def read(self, limit: int, offset: int) -> list[FailedRecord]:
        return dispatches.failed_records(self.workspace, self.id, limit, offset)

    def cells(self, one: FailedRecord) -> Sequence[Any]:
        return one.dispatch_id, str(one.number), one.state, one.error, one.data

    def detail(self, one: FailedRecord, room: Size) -> RenderableType:
        return text.stack(
            text.words(one.error, "red") if one.error else None,
            text.payload(one.data),
            text.facts({"It had sent": one.sent}),
        )

    def when_empty(self) -> str:
        return f"{self.id} has no failed or unknown record that has not been redone."

    def controls(self, one: FailedRecord) -> Iterator[Control]:
        if one.task_id is not None:
            yield Control("enter", "Log", tasks.OneTask(self.workspace, one.task_id))
        id = one.dispatch_id
        failed = f"Run the failed records of {id} again, as a new dispatch?"
        yield Control("r", "Redo failed", Question(failed, partial(self._redo, id, unknown=False)))
        both = "Run the unknown records again too? They may have had their effect already."
        yield Control("R", "Redo with unknown", Question(both, partial(self._redo, id, unknown=True)))
        had = f"Did record {one.number} have its effect? It will never run again."
        yield Control("s", "It succeeded", Question(had, partial(self._resolve, one, "succeeded")))
        if one.state == "unknown":
            had_not = f"Did record {one.number} have no effect? A redo will run it again."
            yield Control("f", "It failed", Question(had_not, partial(self._resolve, one, "failed")))

    def _redo(self, id: str, *, unknown: bool) -> "Monitoring":
        return Monitoring(
            self.workspace, launch.redo_dispatch(self.workspace, id, unknown=unknown).dispatch_id
        )

    def _resolve(self, record: FailedRecord, result: Resolution) -> str:
        dispatch_control.resolve(self.workspace, record.dispatch_id, [record.number], result)
        return f"Marked record {record.number} as {result}."


def describe(monitor: Monitor, room: Size) -> RenderableType:
    status = monitor.status
    bad = status.failed + status.rejected + status.unknown
    left = f", about {span(status.seconds_left)} left" if status.seconds_left else ""
    until = f", until {text.clock(status.pause_ends_at)}" if status.pause_ends_at else ""
    headline = f"{status.id} is {status.state}{until}: pace {status.percent}%, {status.running:,} busy{left}"
    unresolved = f"{status.dispatcher} has {count(status.unresolved, 'unknown record')} in all"
    with _PLOTTING:
        lowest, highest = _PLOT_LINES
        drawn = plot.plot(monitor, room.width, min(max(room.height - _LINES_BESIDE_PLOT, lowest), highest))
    return Group(
        text.progress(status.succeeded, bad, status.left + status.running, room.width),
        text.words(headline),
        *([text.words(status.reason, "yellow")] if status.reason else []),
        *([text.words(unresolved, "red")] if status.unresolved > status.unknown else []),
        drawn,
        *(text.words(fact, "dim") for fact in plot.facts(monitor)),
    )


def run_controls(workspace: Workspace, dispatch: DispatchStatus) -> Iterator[Control]:
    def step(operation: Callable[[Workspace, str], DispatchStatus]) -> Callable[[], str]:
        return lambda: _state_text(operation(workspace, dispatch.id))

    state = dispatch.state
    if state in ("running", "suspended"):
        yield Control("p", "Pause", step(dispatch_control.pause))
    if state in ("paused", "stopped", "interrupted"):
        yield Control("r", "Resume", step(launch.resume_dispatch))
    if state == "paused":
        yield Control("e", "Extend", step(dispatch_control.extend))
    if state in ("running", "suspended", "paused"):
        yield Control("-", "Slower", step(partial(dispatch_control.change_pace, faster=False)))
        yield Control("+", "Faster", step(partial(dispatch_control.change_pace, faster=True)))
    if state in ("loading", "running", "suspended", "paused"):
        yield Control("x", "Stop", step(dispatch_control.stop))
    if state in ("stopped", "interrupted"):
        question = f"Drop the {dispatch.left:,} records that {dispatch.id} has not launched?"
        yield Control("X", "Discard", Question(question, step(dispatch_control.discard)))
    if dispatch.failed or dispatch.rejected or dispatch.unknown:
        yield Control("f", "Failures", FailedRecords(workspace, dispatch.id))


def _state_text(dispatch: DispatchStatus) -> str:
    until = f" until {text.clock(dispatch.pause_ends_at)}" if dispatch.pause_ends_at else ""
    return f"{dispatch.id} is {dispatch.state}{until}. Its pace is {dispatch.percent}%."
