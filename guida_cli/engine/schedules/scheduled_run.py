"""One run of a scheduled task: its attempts, its budget and its alerts."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from guida_cli.config.schedules import Alert
from guida_cli.engine.schedules.attempt import Attempt
from guida_cli.engine.schedules.builtin_task import Ending
from guida_cli.errors import UsageError
from guida_cli.operations import schedules, scheduling
from guida_cli.rules.jobs import Job
from guida_cli.rules.times import span
from guida_cli.store import schedule_runs, tasks
from guida_cli.store.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine, Reporter

_TURN_POLL_SECONDS = 0.1
# After every line that the task logs itself.
_ALERT_LINE = 2**30


class Result(Struct, frozen=True):
    run: ScheduleRun
    misuse: bool = False

    def exit_code(self, *, strict: bool = False) -> int:
        status = self.run.status
        if status in ("failed", "timeout", "cancelled", "interrupted") or (strict and self.run.failed):
            return 2 if self.misuse else 1
        return 0 if status == "succeeded" else 3


async def execute(engine: "Engine", job: Job, run: ScheduleRun) -> Result:
    """The run must have been started."""
    try:
        ending = await _attempts(engine, job, run)
    except UsageError as error:
        ending = Ending.by(error)
    reason = ending.reason and engine.secrets.mask(ending.reason)

    def finish(tx: Tx) -> tuple[ScheduleRun, Alert | None]:
        ended = schedule_runs.finish(tx, run.id, ending.status, reason)
        schedule_runs.forget_old(tx, job.name)
        alert = _alert_for(job, ended, out_of_time=ending.out_of_time)
        if alert and ended.task_id:
            tasks.append_log(tx, [(ended.task_id, _ALERT_LINE, tx.now, _alert_line(alert, ended))])
        return ended, alert

    ended, alert = await engine.committer.write(finish)
    _tell(engine.reporter, ended, alert)
    return Result(ended, ending.misuse)


async def request(engine: "Engine", job: Job) -> ScheduleRun:
    """Asks for a run on demand. It comes back running, queued or skipped."""
    return await _ask(engine, job, lambda tx: scheduling.request(tx, job, engine.lease.id))


async def in_turn(engine: "Engine", job: Job, run: ScheduleRun) -> Result:
    """Does a run that `request` has started or queued."""
    id, me = run.id, engine.lease.id
    if run.status == "queued":
        engine.reporter.log(job.name, "waiting for the run before it to end")
    while run.status == "queued":
        if await _pause(engine, _TURN_POLL_SECONDS):
            run = await _ask(engine, job, lambda tx: scheduling.start_in_turn(tx, id, me))
        else:
            why = "guida stopped before its turn came"
            run = await engine.committer.write(
                partial(schedule_runs.finish, id=id, status="cancelled", reason=why)
            )
    if run.status == "running":
        return await execute(engine, job, run)
    announce(engine.reporter, run, job)
    return Result(run)


def announce(reporter: "Reporter", run: ScheduleRun, job: Job | None) -> None:
    """Tells of a run that this process did not do: it was skipped or missed, or its own process died."""
    _tell(reporter, run, _alert_for(job, run) if job else None)


def account(run: ScheduleRun) -> str:
    """What became of a run, in a line."""
    took = "" if run.seconds is None else f" after {span(run.seconds)}"
    verbs = {"timeout": "timed out", "succeeded": "ended" if run.failed else "succeeded"}
    words = f"run {run.id} {verbs.get(run.status, run.status)}{took}"
    if run.total is not None:
        words += f" ({run.succeeded:,} of {run.total:,} succeeded, {run.failed:,} failed)"
    return f"{words}: {run.reason}" if run.reason else words


async def _ask(engine: "Engine", job: Job, step: Callable[[Tx], list[ScheduleRun]]) -> ScheduleRun:
    *dead, run = await engine.committer.write(step)
    for other in dead:
        announce(engine.reporter, other, job if other.name == job.name else None)
    return run


async def _attempts(engine: "Engine", job: Job, run: ScheduleRun) -> Ending:
    task, number = job.task, 0
    deadline = time.monotonic() + (task.budget or float("inf"))
    now, planned = (
        datetime.fromisoformat(str(at)).timestamp()
        for at in (run.started_at, run.planned_at or run.started_at)
    )
    order = schedules.input_for(engine.workspace, job, now, planned)
    while True:
        ending = await Attempt(engine, job, run.id, order, deadline).make()
        number += 1
        if ending.status == "succeeded" or ending.final or number > task.retries or engine.stopping.is_set():
            return ending
        if time.monotonic() + task.retry_wait >= deadline:
            return structs.replace(ending, reason=f"{ending.reason} (the budget left no time for a retry)")
        engine.reporter.warn(
            f"{job.name}: attempt {number} failed, next in {span(task.retry_wait)}: {ending.reason}"
        )
        if not await _pause(engine, task.retry_wait):
            return structs.replace(ending, reason=f"{ending.reason} (guida stopped before the retry)")


async def _pause(engine: "Engine", seconds: float) -> bool:
    """False if the engine is stopping."""
    with suppress(TimeoutError):
        await asyncio.wait_for(engine.stopping.wait(), seconds)
    return not engine.stopping.is_set()


def _alert_for(job: Job, run: ScheduleRun, *, out_of_time: bool = False) -> Alert | None:
    applies: dict[Alert, bool] = {
        "timeout": run.status == "timeout" or out_of_time,
        "failure": run.status in ("failed", "interrupted") or bool(run.failed),
        "success": run.status == "succeeded",
    }
    return next((alert for alert in applies if applies[alert] and alert in job.task.alerts), None)


def _alert_line(alert: Alert, run: ScheduleRun) -> str:
    return f"ALERT {alert}: {run.name}: {account(run)}"


def _tell(reporter: "Reporter", run: ScheduleRun, alert: Alert | None) -> None:
    if alert:
        reporter.warn(_alert_line(alert, run))
    elif run.status == "succeeded":
        reporter.log(run.name, account(run))
    else:
        reporter.warn(f"{run.name}: {account(run)}")
