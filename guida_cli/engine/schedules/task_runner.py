"""One run of a scheduled task: its attempts, its budget and its alerts."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import Struct, structs

from guida_cli.config.schedules import Alert
from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.attempt import Attempt
from guida_cli.engine.schedules.builtin_task import failure_of
from guida_cli.errors import UsageError
from guida_cli.operations import schedules, scheduling
from guida_cli.rules.failures import FailureCause
from guida_cli.rules.jobs import Job
from guida_cli.rules.times import span
from guida_cli.store import schedule_runs, tasks
from guida_cli.store.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

_TURN_POLL_SECONDS = 0.1
# After every line that the task logs itself.
_ALERT_LINE = 2**30


class RunReport(Struct, frozen=True):
    """A run that has ended, or was skipped, for the command that asked for it."""

    run: ScheduleRun
    setup_failed: bool = False

    def exit_code(self, *, strict: bool = False) -> int:
        status = self.run.status
        if status in ("failed", "timeout", "cancelled", "interrupted") or (strict and self.run.failed):
            return 2 if self.setup_failed else 1
        return 0 if status == "succeeded" else 3


class TaskRunner:
    """Carries out the runs of scheduled tasks, for the scheduler and on demand."""

    def __init__(
        self, runtime: Runtime, executor: Executor, pools: PoolManager, dispatches: DispatchManager
    ) -> None:
        self._runtime = runtime
        self._new_attempt = partial(Attempt, runtime, executor, pools, dispatches)

    async def execute(self, job: Job, run: ScheduleRun) -> RunReport:
        """Carries out a run that the store has as running, and records how it ended."""
        try:
            failure = await self._attempts(job, run)
        except UsageError as error:
            failure = failure_of(error)
        reason = self._runtime.secrets.mask(failure.reason) if failure else None
        status = failure.status if failure else "succeeded"
        blame = failure.blame if failure else None
        assert status != "deferred"

        def finish(tx: Tx) -> tuple[ScheduleRun, Alert | None]:
            ended = schedule_runs.finish(tx, run.id, status, reason)
            schedule_runs.forget_old(tx, job.name)
            alert = _alert_for(job, ended, out_of_time=blame == "budget")
            if alert and ended.task_id:
                tasks.append_log(tx, [(ended.task_id, _ALERT_LINE, tx.now, _alert_line(alert, ended))])
            return ended, alert

        ended, alert = await self._runtime.committer.write(finish)
        self._log(ended, alert)
        return RunReport(ended, blame == "setup")

    async def request(self, job: Job) -> ScheduleRun:
        """Asks for a run on demand. It comes back running, queued or skipped."""
        return await self._claim(job, lambda tx: scheduling.request(tx, job, self._runtime.lease.id))

    async def execute_in_turn(self, job: Job, run: ScheduleRun) -> RunReport:
        """Carries out a run from `request`. One that is queued first waits for those before it."""
        runtime, id = self._runtime, run.id
        if run.status == "queued":
            runtime.reporter.log(job.name, "waiting for the run before it to end")
        while run.status == "queued":
            if await runtime.lifecycle.sleep(_TURN_POLL_SECONDS):
                run = await self._claim(job, lambda tx: scheduling.start_in_turn(tx, id, runtime.lease.id))
            else:
                why = "guida stopped before its turn came"
                run = await runtime.committer.write(
                    partial(schedule_runs.finish, id=id, status="cancelled", reason=why)
                )
        if run.status == "running":
            return await self.execute(job, run)
        self.announce(run, job)
        return RunReport(run)

    def announce(self, run: ScheduleRun, job: Job | None) -> None:
        """Logs a run that this process did not carry out: it was skipped or missed, or its own process died."""
        self._log(run, _alert_for(job, run) if job else None)

    async def _claim(self, job: Job, step: Callable[[Tx], list[ScheduleRun]]) -> ScheduleRun:
        *dead, run = await self._runtime.committer.write(step)
        for other in dead:
            self.announce(other, job if other.name == job.name else None)
        return run

    async def _attempts(self, job: Job, run: ScheduleRun) -> FailureCause | None:
        runtime, task, number = self._runtime, job.task, 0
        deadline = time.monotonic() + (task.budget or float("inf"))
        now, planned = (
            datetime.fromisoformat(str(at)).timestamp()
            for at in (run.started_at, run.planned_at or run.started_at)
        )
        given = schedules.input_for(runtime.workspace, job, now, planned)
        while True:
            failure = await self._new_attempt(job, run, given, deadline).run()
            number += 1
            if not failure or failure.permanent or number > task.retries or runtime.lifecycle.is_stopping:
                return failure
            if time.monotonic() + task.retry_wait >= deadline:
                return structs.replace(
                    failure, reason=f"{failure.reason} (the budget left no time for a retry)"
                )
            runtime.reporter.warn(
                f"{job.name}: attempt {number} failed, next in {span(task.retry_wait)}: {failure.reason}"
            )
            if not await runtime.lifecycle.sleep(task.retry_wait):
                return structs.replace(failure, reason=f"{failure.reason} (guida stopped before the retry)")

    def _log(self, run: ScheduleRun, alert: Alert | None) -> None:
        reporter = self._runtime.reporter
        if alert:
            reporter.warn(_alert_line(alert, run))
        elif run.status == "succeeded":
            reporter.log(run.name, _describe(run))
        else:
            reporter.warn(f"{run.name}: {_describe(run)}")


def _describe(run: ScheduleRun) -> str:
    took = "" if run.seconds is None else f" after {span(run.seconds)}"
    verbs = {"timeout": "timed out", "succeeded": "ended" if run.failed else "succeeded"}
    words = f"run {run.id} {verbs.get(run.status, run.status)}{took}"
    if run.total is not None:
        words += f" ({run.succeeded:,} of {run.total:,} succeeded, {run.failed:,} failed)"
    return f"{words}: {run.reason}" if run.reason else words


def _alert_for(job: Job, run: ScheduleRun, *, out_of_time: bool = False) -> Alert | None:
    applies: dict[Alert, bool] = {
        "timeout": run.status == "timeout" or out_of_time,
        "failure": run.status in ("failed", "interrupted") or bool(run.failed),
        "success": run.status == "succeeded",
    }
    return next((alert for alert in applies if applies[alert] and alert in job.task.alerts), None)


def _alert_line(alert: Alert, run: ScheduleRun) -> str:
    return f"ALERT {alert}: {run.name}: {_describe(run)}"
