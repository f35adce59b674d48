"""Looking at scheduled tasks, and turning them on and off."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

from msgspec import Struct, structs

from guida_cli import masking
from guida_cli.config import env_file
from guida_cli.config.schedules import task_error
from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.schedules import scheduling
from guida_cli.operations.work import records
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules import firing, zones
from guida_cli.rules.schedules.expressions import Resolver
from guida_cli.rules.schedules.jobs import Job, RunInput, jobs_of
from guida_cli.rules.schedules.run_status import SkippedRecords
from guida_cli.rules.text import message
from guida_cli.store.schedules import run_tree, schedule_runs, schedules
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.schedules.schedules import TaskPlan
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts, lists
from guida_cli.store.work.states import Resolution

State = Literal["scheduled", "running", "disabled", "on-demand", "finished", "broken"]
Health = Literal["ok", "degraded", "failing", "overdue", "unknown"]


class TaskStatus(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    state: State
    health: Health
    enabled: bool
    kind: str | None = None
    work: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    last_run: ScheduleRun | None
    next_run_at: str | None = None
    queued: int
    unresolved: int
    """The unknown records of its batch, dispatchers and queues."""
    error: str | None = None
    """What is wrong with its declaration."""


class BatchFailure(Struct, frozen=True, rename="camel"):
    number: int
    """Its place in the list, from 1."""
    task_id: int | None
    error: str | None
    record: str
    """As JSON, before mapping. Secrets are masked, and a long one is cut."""
    state: str
    """failed, rejected or unknown."""
    run_id: int
    key: str | None
    sent: str | None
    """What an unknown record had sent."""


def job_named(workspace: Workspace, name: str) -> Job:
    return Job.of(workspace.declared_schedules(), name)


def status(workspace: Workspace) -> list[TaskStatus]:
    jobs, problems = jobs_of(workspace.schedules)
    tidy(workspace)
    with workspace.db.read() as tx:
        plans, unfinished = schedules.plans(tx), schedule_runs.unfinished(tx)
        running = set(schedule_runs.running_names(tx))
        unresolved = run_tree.unresolved(tx)
        queued = [run.name for run in unfinished if not run.running]
        return [
            _status(
                tx,
                plans.get(name, TaskPlan(name)),
                jobs.get(name) or problems[name],
                name in running,
                queued.count(name),
                unresolved["task", name],
            )
            for name in workspace.schedules.task_names
        ]


def upcoming(workspace: Workspace, name: str, count: int, start: str | None = None) -> list[str]:
    """The planned times after `start`, or after now, with their zone's offsets."""
    job = job_named(workspace, name)
    with workspace.db.read() as tx:
        now, stored = instant(job, start) or tx.now, schedules.plans(tx).get(name)
    if job.timetable is None:
        return []
    times = job.timetable.after(now, scheduling.plan_of(job, stored, now).next_at)
    return [zones.with_offset(time, job.zone) for time in islice(times, count)]


def trial(workspace: Workspace, name: str, at: str | None = None) -> RunInput:
    """What a run would be given, now or at that time. Mask it before you show it."""
    job = job_named(workspace, name)
    with workspace.db.read() as tx:
        now = instant(job, at) or tx.now
    return input_for(workspace, job, now, now)


def input_for(
    workspace: Workspace, job: Job, now: float, planned: float, missing: list[str] | None = None
) -> RunInput:
    """Raises UsageError for a secret that is not set, unless there is a list of those `missing`."""
    input = _input_file(workspace, job) if job.task.input_file else job.task.input
    for name in job.task.secrets:
        masking.add(os.environ.get(name, ""))
        if missing is None and not os.environ.get(name):
            raise task_error(job.name, "secrets", env_file.not_set(name))
    return job.run_input(input, Resolver(job.parameters, job.task.timezone, now, planned, missing))


def disable(workspace: Workspace, name: str) -> None:
    """A run that is going on finishes, and the task can still be run on demand."""
    workspace.declared_schedules().check_declared(name)
    with workspace.db.write() as tx:
        schedules.lock(tx)
        schedules.save(tx, [structs.replace(schedules.plans(tx).get(name, TaskPlan(name)), enabled=False)])
        schedule_runs.cancel_queued(tx, name, "the task was disabled")


def enable(workspace: Workspace, name: str) -> None:
    """The times that passed while it was disabled are not made up for."""
    job = job_named(workspace, name)
    with workspace.db.write() as tx:
        schedules.lock(tx)
        plan = scheduling.plan_of(job, schedules.plans(tx).get(name), tx.now)
        if not plan.enabled:
            next_at = next(job.timetable.after(tx.now, plan.next_at), None) if job.timetable else None
            schedules.save(tx, [structs.replace(plan, enabled=True, next_at=next_at)])


def history(
    workspace: Workspace,
    name: str | None,
    limit: int | None,
    offset: int = 0,
    *,
    status: schedule_runs.Status | None = None,
) -> list[ScheduleRun]:
    """The newest first. A task that is no longer declared still has its history."""
    tidy(workspace)
    with workspace.db.read() as tx:
        if name is not None and not schedule_runs.latest(tx, name, 1):
            workspace.schedules.check_declared(name)
        return schedule_runs.latest(tx, name, limit, offset, status=status)


def run_with_id(workspace: Workspace, id: int) -> ScheduleRun:
    with workspace.db.read() as tx:
        run = schedule_runs.get(tx, id)
    if run is None:
        raise UsageError(f"there is no run {id}; `guida schedule history` lists them")
    return run


def last_run(workspace: Workspace, name: str) -> ScheduleRun:
    history(workspace, name, 0)
    with workspace.db.read() as tx:
        for run in schedule_runs.latest(tx, name, 1, started=True):
            return run
    raise UsageError(f'the task "{name}" has not run yet')


def failed_records(
    workspace: Workspace, run: ScheduleRun, limit: int | None, offset: int = 0
) -> list[BatchFailure]:
    with workspace.db.read() as tx:
        return list(
            map(
                _failure, lists.with_fates(tx, "batch", run.correlation_id, lists.UNSUCCESSFUL, limit, offset)
            )
        )


def unknown_records(
    workspace: Workspace, name: str, limit: int | None, offset: int = 0
) -> list[BatchFailure]:
    """Those of all the batch's runs, the newest first."""
    tidy(workspace)
    with workspace.db.read() as tx:
        return list(map(_failure, lists.with_fates(tx, "batch", name, ["unknown"], limit, offset)))


def skipped_records(
    workspace: Workspace, run: ScheduleRun, limit: int | None, offset: int = 0
) -> list[records.SkippedRecord]:
    with workspace.db.read() as tx:
        return records.skipped(tx, "batch", run.correlation_id, limit, offset)


def left_out(workspace: Workspace, run: ScheduleRun) -> SkippedRecords:
    with workspace.db.read() as tx:
        return accounts.left_out(tx, run.correlation_id)


def resolve(
    workspace: Workspace,
    name: str,
    numbers: Sequence[int],
    result: Resolution,
    keys: Sequence[str] = (),
    run: ScheduleRun | None = None,
) -> int:
    """Records what a person found out about those of a batch's records, or else about all its unknown ones."""
    leases.recover(workspace)
    with workspace.db.write() as tx:
        return records.resolve(
            tx, "batch", run.correlation_id if run else name, numbers, keys, result
        ).total()


def _failure(record: lists.StoredRecord) -> BatchFailure:
    text, run_id = message(record.whole or record.data), int(record.list_id.removeprefix("run-"))
    return BatchFailure(
        record.number, record.task_id, record.error, text, record.status, run_id, record.key, record.sent
    )


def tidy(workspace: Workspace) -> None:
    """Marks the runs of dead processes as interrupted, if the store can be written at once."""
    leases.tidy(workspace)
    with workspace.db.read() as tx:
        orphans = schedule_runs.has_orphans(tx)
    if orphans:
        workspace.db.tidy(scheduling.interrupt_orphans)


def _status(
    tx: Tx, stored: TaskPlan, job: Job | str, running: bool, queued: int, unresolved: int
) -> TaskStatus:
    """For a broken task, `job` is what is wrong with it."""
    name, enabled = stored.name, stored.enabled
    last = next(iter(schedule_runs.latest(tx, name, 1, started=True)), None)
    known: dict[str, Any] = {
        "name": name,
        "enabled": enabled,
        "last_run": last,
        "queued": queued,
        "unresolved": unresolved,
    }
    if isinstance(job, str):
        return TaskStatus(**known, state="broken", health="failing", error=job)
    plan = scheduling.plan_of(job, stored, tx.now)
    next_at = plan.next_at if enabled else None
    overdue = bool(next_at and plan == stored and tx.now - next_at > firing.LATE_FOR_A_TICK)
    ended = next(iter(schedule_runs.latest(tx, name, 1, started=True, finished=True)), None)
    return TaskStatus(
        **known,
        state="running" if running else _resting_state(job, plan),
        health="overdue" if overdue else _health(ended, unresolved),
        kind=job.task.kind,
        work=job.work,
        schedule=job.timing,
        timezone=str(job.zone),
        next_run_at=zones.with_offset(next_at, job.zone) if next_at else None,
    )


def _resting_state(job: Job, plan: TaskPlan) -> State:
    if not plan.enabled:
        return "disabled"
    return "on-demand" if job.timetable is None else "scheduled" if plan.next_at else "finished"


def _health(last: ScheduleRun | None, unresolved: int) -> Health:
    if last is None:
        return "unknown"
    if last.status in ("failed", "timeout", "interrupted"):
        return "failing"
    return "ok" if last.status == "succeeded" and not (last.unsuccessful or unresolved) else "degraded"


def instant(job: Job, text: str | None) -> float | None:
    try:
        return None if text is None else zones.parse_instant(text, job.task.timezone)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _input_file(workspace: Workspace, job: Job) -> Any:
    from guida_cli.formats.records import RecordSource

    name = str(job.task.input_file)
    try:
        with RecordSource(workspace.root / name, name=name, in_config=True) as source:
            return source.whole()
    except UsageError as error:
        raise task_error(job.name, "input_file", error) from None
