"""Tools for scheduled tasks and batches."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import READS, RUNS, RUNS_AT_A_RISK, Changed, Id, Paged, Tool, WaitSeconds, poll
from guida_cli.operations import launch
from guida_cli.operations.schedules import schedules
from guida_cli.operations.schedules.schedules import BatchFailure, TaskStatus
from guida_cli.operations.work.records import SkippedRecord
from guida_cli.operations.workspace import Workspace
from guida_cli.store.schedules.schedule_runs import ScheduleRun, Status
from guida_cli.store.work.states import Resolution

Name = Annotated[str, Meta(description="A scheduled task's name, as list_schedules gives it.")]


class Times(Struct, frozen=True):
    times: list[str]


class ListSchedules(Paged, frozen=True):
    """The declared tasks and batches, each with its state, health, last run and next run."""

    def run(self, workspace: Workspace) -> Page[TaskStatus]:
        return self.page_of_all(schedules.status(workspace))


class GetNextRuns(Tool, frozen=True):
    """A scheduled task's next planned times. They fire only while a scheduler runs."""

    effect = READS
    name: Name
    count: Annotated[int, Meta(ge=1, le=200)] = 5

    def run(self, workspace: Workspace) -> Times:
        return Times(schedules.upcoming(workspace, self.name, self.count))


class RunSchedule(Tool, frozen=True):
    """Run a declared task or batch now, in a background process.

    get_schedule_run tells how it went.
    """

    effect = RUNS
    name: Name
    resume: Annotated[bool, Meta(description="Go on with its last run, from where that failed.")] = False
    at: Annotated[str | None, Meta(description="As if planned for this time, such as 2027-03-28T02:00.")] = (
        None
    )
    input: Annotated[dict[str, Any] | None, Meta(description="Fields that replace those of its input.")] = (
        None
    )

    def run(self, workspace: Workspace) -> launch.RunLaunched:
        return launch.scheduled_task(workspace, self.name, resume=self.resume, at=self.at, input=self.input)


class BackfillSchedule(Tool, frozen=True):
    """Run those days' planned times that have not succeeded, in order, in a background process."""

    effect = RUNS
    name: Name
    first_day: Annotated[str, Meta(description="Such as 2027-03-28.")]
    last_day: Annotated[str | None, Meta(description="By default, today.")] = None

    def run(self, workspace: Workspace) -> launch.BackfillLaunched:
        return launch.backfill(workspace, self.name, self.first_day, self.last_day)


class SetScheduleEnabled(Tool, frozen=True):
    """Turn a task's schedule off or on. A run that is going on finishes, and missed times are not made up for."""

    effect = RUNS
    name: Name
    enabled: bool

    def run(self, workspace: Workspace) -> TaskStatus:
        (schedules.enable if self.enabled else schedules.disable)(workspace, self.name)
        return next(task for task in schedules.status(workspace) if task.name == self.name)


class ListScheduleRuns(Paged, frozen=True):
    """Runs of scheduled tasks, and planned times that were skipped or missed, the newest first."""

    name: Name | None = None
    status: Status | None = None

    def run(self, workspace: Workspace) -> Page[ScheduleRun]:
        return self.page(lambda *bounds: schedules.history(workspace, self.name, *bounds, status=self.status))


class GetScheduleRun(Tool, frozen=True):
    """One run. With `waitSeconds`, the answer comes as soon as it has ended."""

    effect = READS
    run_id: Id
    wait_seconds: WaitSeconds = 0

    def run(self, workspace: Workspace) -> ScheduleRun:
        return poll(
            lambda: schedules.run_with_id(workspace, self.run_id),
            lambda run: run.status not in ("queued", "running"),
            self.wait_seconds,
        )


class ListBatchFailures(Paged, frozen=True):
    """The failed, rejected and unknown records of a batch's run, with their errors."""

    run_id: Id

    def run(self, workspace: Workspace) -> Page[BatchFailure]:
        run = schedules.run_with_id(workspace, self.run_id)
        return self.page(lambda limit, offset: schedules.failed_records(workspace, run, limit, offset))


class ListBatchSkipped(Paged, frozen=True):
    """The records that a batch's run left out, since they had been sent or are unknown."""

    run_id: Id

    def run(self, workspace: Workspace) -> Page[SkippedRecord]:
        run = schedules.run_with_id(workspace, self.run_id)
        return self.page(lambda limit, offset: schedules.skipped_records(workspace, run, limit, offset))


class ResolveBatchRecords(Tool, frozen=True):
    """Record what a person found out about a batch's unknown records. The next run sends those marked failed."""

    effect = RUNS_AT_A_RISK
    run_id: Id
    numbers: Annotated[list[int], Meta(min_length=1, description="As list_batch_failures gives them.")]
    result: Resolution

    def run(self, workspace: Workspace) -> Changed:
        run = schedules.run_with_id(workspace, self.run_id)
        return Changed(schedules.resolve(workspace, run.name, self.numbers, self.result, run=run))
