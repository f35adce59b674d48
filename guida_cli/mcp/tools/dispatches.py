"""Tools for dispatchers and their dispatches."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import CONTROLS, DESTROYS, READS, RUNS, RUNS_AT_A_RISK, Paged, Tool, WaitSeconds, poll
from guida_cli.operations import launch
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.dispatch.dispatches import DispatcherStatus, DispatchStatus, FailedRecord
from guida_cli.operations.work.records import SkippedRecord
from guida_cli.operations.workspace import Workspace
from guida_cli.store.dispatch.dispatch_history import LoggedDecision
from guida_cli.store.work.states import Resolution

DispatchId = Annotated[str, Meta(description="A dispatch's id, or a dispatcher's name for its latest.")]
Action = Literal["pause", "extend", "resume", "stop", "slower", "faster"]

_DECISIONS_SHOWN = 20
_ACTIONS: dict[Action, Callable[[Workspace, str], DispatchStatus]] = {
    "pause": dispatch_control.pause,
    "extend": dispatch_control.extend,
    "resume": launch.resume_dispatch,
    "stop": dispatch_control.stop,
    "slower": partial(dispatch_control.change_pace, faster=False),
    "faster": partial(dispatch_control.change_pace, faster=True),
}


class PaceExplained(Struct, frozen=True):
    percent: int
    bottleneck: str | None
    decisions: list[LoggedDecision]


class Suspension(Struct, frozen=True):
    suspended: bool


class Resolutions(Struct, frozen=True):
    resolved: list[dispatch_control.Resolved]


class ListDispatchers(Paged, frozen=True):
    """The declared dispatchers, which hand a list out as independent child runs, and whether each is free."""

    def run(self, workspace: Workspace) -> Page[DispatcherStatus]:
        return self.page_of_all(dispatches.overview(workspace, 0).dispatchers)


class ListDispatches(Paged, frozen=True):
    """Dispatches with their progress, the newest first."""

    def run(self, workspace: Workspace) -> Page[DispatchStatus]:
        return self.page_of_first(lambda limit: dispatches.overview(workspace, limit).dispatches)


class GetDispatch(Tool, frozen=True):
    """A dispatch's progress. With `waitSeconds`, the answer comes as soon as no process is working on it.

    An `unknown` child did not succeed, but may have had its effect.
    """

    effect = READS
    id: DispatchId
    wait_seconds: WaitSeconds = 0

    def run(self, workspace: Workspace) -> DispatchStatus:
        return poll(
            lambda: dispatches.status(workspace, self.id), lambda now: not now.is_live, self.wait_seconds
        )


class ExplainDispatchPace(Tool, frozen=True):
    """What holds a dispatch back, and the regulator's latest decisions."""

    effect = READS
    id: DispatchId

    def run(self, workspace: Workspace) -> PaceExplained:
        seen = dispatches.monitor(workspace, self.id, _DECISIONS_SHOWN)
        return PaceExplained(seen.status.percent, seen.bottleneck, seen.decisions)


class ListDispatchFailures(Paged, frozen=True):
    """A dispatch's failed and unknown records that have not been redone, with their errors.

    A dispatcher's name gives those of all its dispatches.
    """

    id: DispatchId

    def run(self, workspace: Workspace) -> Page[FailedRecord]:
        return self.page(lambda limit, offset: dispatches.failed_records(workspace, self.id, limit, offset))


class ListDispatchSkipped(Paged, frozen=True):
    """The records that a dispatch left out, since their keys had been sent or are unknown."""

    id: DispatchId

    def run(self, workspace: Workspace) -> Page[SkippedRecord]:
        return self.page(lambda limit, offset: dispatches.skipped_records(workspace, self.id, limit, offset))


class StartDispatch(Tool, frozen=True):
    """Start a declared dispatcher on its declared list, in a background process.

    If it names a key, keys that it has sent are left out. If not, each start sends every record but unknown ones.
    """

    effect = RUNS
    name: Annotated[str, Meta(description="A dispatcher's name, as list_dispatchers gives it.")]

    def run(self, workspace: Workspace) -> launch.DispatchLaunched:
        return launch.dispatch(workspace, self.name)


class SteerDispatch(Tool, frozen=True):
    """Pause, resume or stop a dispatch, or change its pace by a step. Running children go on.

    A pause that reaches its timeout stops the dispatch, and `extend` puts that off. A stopped one can be resumed.
    """

    effect = RUNS
    id: DispatchId
    action: Action

    def run(self, workspace: Workspace) -> DispatchStatus:
        return _ACTIONS[self.action](workspace, self.id)


class RedoDispatch(Tool, frozen=True):
    """Start a new dispatch from the records that failed in an earlier one. Its unknown records are left alone."""

    effect = RUNS
    id: DispatchId

    def run(self, workspace: Workspace) -> launch.DispatchLaunched:
        return launch.redo_dispatch(workspace, self.id)


class RedoDispatchWithUnknown(Tool, frozen=True):
    """As redo_dispatch, and with the unknown records too. Those may have their effect twice, such as a charge."""

    effect = RUNS_AT_A_RISK
    id: DispatchId

    def run(self, workspace: Workspace) -> launch.DispatchLaunched:
        return launch.redo_dispatch(workspace, self.id, unknown=True)


class ResolveDispatchRecords(Tool, frozen=True):
    """Record what a person found out about unknown records. A plain redo runs those marked failed again."""

    effect = RUNS_AT_A_RISK
    id: DispatchId
    numbers: Annotated[list[int], Meta(min_length=1, description="As list_dispatch_failures gives them.")]
    result: Resolution

    def run(self, workspace: Workspace) -> Resolutions:
        return Resolutions(dispatch_control.resolve(workspace, self.id, self.numbers, self.result))


class DiscardDispatch(Tool, frozen=True):
    """Drop for good the records that a stopped dispatch has not launched, which frees its dispatcher."""

    effect = DESTROYS
    id: DispatchId

    def run(self, workspace: Workspace) -> DispatchStatus:
        return dispatch_control.discard(workspace, self.id)


class SuspendAllDispatches(Tool, frozen=True):
    """The emergency brake: no new child starts anywhere, across restarts, until the brake is lifted."""

    effect = CONTROLS

    def run(self, workspace: Workspace) -> Suspension:
        dispatch_control.set_suspended(workspace, True)
        return Suspension(True)


class ResumeAllDispatches(Tool, frozen=True):
    """Lift the emergency brake, whoever pulled it."""

    effect = RUNS_AT_A_RISK

    def run(self, workspace: Workspace) -> Suspension:
        dispatch_control.set_suspended(workspace, False)
        return Suspension(False)
