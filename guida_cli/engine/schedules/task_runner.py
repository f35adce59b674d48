"""One run of a scheduled task: its attempts, its budget and its alerts."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial

from msgspec import Struct, structs

from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.alerts import alert_line, log_alert
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.attempt import Attempt
from guida_cli.engine.schedules.builtin_task import INTERRUPTED, failure_of
from guida_cli.engine.schedules.run_work import RunWork
from guida_cli.errors import UsageError
from guida_cli.operations import schedules, scheduling
from guida_cli.rules import firing, run_status
from guida_cli.rules.failures import Blame, FailureCause
from guida_cli.rules.jobs import Job
from guida_cli.rules.text import message
from guida_cli.rules.times import span
from guida_cli.store import alerts, schedule_runs, tasks
from guida_cli.store.alerts import Alert
from guida_cli.store.schedule_runs import Counts, ScheduleRun
from guida_cli.store.transaction import Tx

_TURN_POLL_SECONDS = 0.1
# After every line that the task logs itself.
_ALERT_LINE = 2**30


class RunReport(Struct, frozen=True):
    """A run that has ended, or was skipped, for the command that asked for it."""

    run: ScheduleRun
    blame: Blame | None = None

    def exit_code(self, *, strict: bool = False) -> int:
        status = "succeeded" if self.blame == "records" else self.run.status
        if status in ("failed", "timeout", "cancelled", "interrupted") or (strict and self.run.failed):
            return 2 if self.blame == "setup" else 1
        return 0 if status == "succeeded" else 3


class TaskRunner:
    """Carries out the runs of scheduled tasks, for the scheduler and on demand."""

    def __init__(
        self, runtime: Runtime, executor: Executor, pools: PoolManager, dispatches: DispatchManager
    ) -> None:
        self._runtime = runtime
        self._listeners = executor.resources.on_start
        self._new_work = partial(RunWork, pools, dispatches)
        self._new_attempt = partial(Attempt, runtime, executor, pools, dispatches)
        self._awaited: dict[str, RunWork] = {}
        """For each task, the work that its latest run is waiting for."""

    async def execute(
        self, job: Job, run: ScheduleRun, on_waiting: Callable[[], None] = lambda: None
    ) -> RunReport:
        """Carries out a run that the store has as running, and records how it ended.

        `on_waiting` is called if its script has ended, and it waits for what that started.
        """
        work = self._new_work(run)
        self._listeners.append(work.on_start)
        try:
            failure = await self._attempts(job, run, work)
            if work.is_pending and not failure:
                await self._runtime.committer.write(partial(schedule_runs.note_awaiting_work, id=run.id))
                on_waiting()
                await self._wait_for(job.name, work)
        except UsageError as error:
            failure = failure_of(error)
        finally:
            self._listeners.remove(work.on_start)
        report, alert = await self._runtime.committer.write(partial(self._finish, job, run, work, failure))
        if alert:
            await log_alert(self._runtime, alert, _flag(job, alert, report.run))
        else:
            self.announce(report.run)
        return report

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
        self.announce(run)
        return RunReport(run)

    def announce(self, run: ScheduleRun) -> None:
        """Logs a run that raises no alert."""
        if run.status == "succeeded":
            self._runtime.reporter.log(run.name, run.summary)
        else:
            self._runtime.reporter.warn(f"{run.name}: {run.summary}")

    async def log_alerts(self, claimed: Sequence[Alert], jobs: Mapping[str, Job]) -> list[ScheduleRun]:
        """Logs alerts that no process was there to log, and returns their runs."""
        runs = await self._runtime.watcher.read(
            lambda tx: [schedule_runs.get(tx, alert.run_id or 0) for alert in claimed]
        )
        for alert, run in zip(claimed, runs, strict=True):
            job = jobs.get(alert.name)
            await log_alert(self._runtime, alert, _flag(job, alert, run) if job and run else alert.kind)
        return list(filter(None, runs))

    async def _claim(self, job: Job, step: Callable[[Tx], ScheduleRun]) -> ScheduleRun:
        me = self._runtime.lease.id
        run, claimed = await self._runtime.committer.write(
            lambda tx: (step(tx), alerts.claim(tx, me, job.name))
        )
        await self.log_alerts(claimed, {job.name: job})
        return run

    async def _wait_for(self, name: str, work: RunWork) -> None:
        if earlier := self._awaited.get(name):
            earlier.hand_over_to(work)
        self._awaited[name] = work
        try:
            await work.wait()
        finally:
            if self._awaited.get(name) is work:
                del self._awaited[name]

    def _finish(
        self, job: Job, run: ScheduleRun, work: RunWork, own: FailureCause | None, tx: Tx
    ) -> tuple[RunReport, Alert | None]:
        """Records the run's status, its counts and its alert, all from one snapshot of its work."""
        runtime, parts = self._runtime, work.parts(tx)
        work.close(tx)
        failure = run_status.failure_of(own, parts, INTERRUPTED if runtime.lifecycle.is_stopping else None)
        status = failure.status if failure else "succeeded"
        assert status != "deferred"
        if counted := [part for part in parts if part.kind == "batch"] or parts:
            numbers = [(part.total, part.succeeded, part.failed) for part in counted]
            schedule_runs.set_counts(tx, run.id, Counts(*map(sum, zip(*numbers, strict=True))))
        ended = schedule_runs.finish(tx, run.id, status, message(failure.reason) if failure else None)
        schedule_runs.forget_old(tx, job.name)
        alert = None
        if kind := _alert_kind(job, ended, out_of_time=bool(own and own.blame == "budget")):
            alert = alerts.add(
                tx, kind, "task", job.name, ended.summary, run_id=run.id, process_id=runtime.lease.id
            )
            if (flag := _flag(job, alert, ended)) and ended.task_id:
                tasks.append_log(tx, [(ended.task_id, _ALERT_LINE, tx.now, alert_line(alert, flag))])
        return RunReport(ended, failure.blame if failure else None), alert

    async def _attempts(self, job: Job, run: ScheduleRun, work: RunWork) -> FailureCause | None:
        runtime, task, number = self._runtime, job.task, 0
        deadline = time.monotonic() + (task.budget or float("inf"))
        planned = datetime.fromisoformat(run.planned_at).timestamp() if run.planned_at else run.started
        given = schedules.input_for(
            runtime.workspace, job, firing.clock_of_run(task, planned, run.started), planned
        )
        while True:
            failure = await self._new_attempt(job, run, work, given, deadline).run()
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


def _alert_kind(job: Job, run: ScheduleRun, *, out_of_time: bool) -> alerts.Kind | None:
    if run.status == "timeout" or out_of_time:
        return "timeout"
    if _has_failures(run):
        return "failure"
    if run.status == "stopped":
        return "stopped"
    return "success" if run.status == "succeeded" and "success" in job.task.alerts else None


def _flag(job: Job, alert: Alert, run: ScheduleRun) -> str | None:
    """The word after ALERT in the log, if the task's `alerts` ask for one."""
    applies = {
        "timeout": alert.kind == "timeout",
        "failure": _has_failures(run),
        "success": run.status == "succeeded",
    }
    return next((word for word in applies if applies[word] and word in job.task.alerts), None)


def _has_failures(run: ScheduleRun) -> bool:
    return run.status in ("failed", "interrupted") or bool(run.failed)
