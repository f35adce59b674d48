"""One run of a scheduled task: its attempts, its budget and its alerts."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, structs

from guida_cli.config.notify import Event
from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.alerts import alert_line, log_alert
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.attempt import ActiveRun, Attempt
from guida_cli.engine.schedules.builtin_task import INTERRUPTED, failure_of
from guida_cli.engine.schedules.run_work import RunWork
from guida_cli.engine.schedules.steps import Bounds, StepEnd
from guida_cli.errors import UsageError
from guida_cli.operations.alerts import run_alerts
from guida_cli.operations.schedules import schedules, scheduling
from guida_cli.rules.schedules import firing, run_status
from guida_cli.rules.schedules.jobs import PLAIN, Job, Order
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.work.failures import FailureCause
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.schedules import run_tree, schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import tasks

if TYPE_CHECKING:
    from guida_cli.engine.alerts.heartbeat import Heartbeat

T = TypeVar("T")

_TURN_POLL_SECONDS = 0.1
# After every line that the task logs itself.
_ALERT_LINE = 2**30


class RunReport(Struct, frozen=True):
    """A run that has ended, or was skipped, for the command that asked for it."""

    run: ScheduleRun
    failure: FailureCause | None = None
    parts: Sequence[Part] = ()
    """Its own, and its steps'."""
    unresolved: int = 0
    """The task's unknown records, of this run or of earlier ones."""

    def exit_code(self, *, strict: bool = False) -> int:
        run = self.run
        if run.status in ("failed", "timeout", "cancelled", "interrupted") or (
            strict and (run.unsuccessful or self.unresolved)
        ):
            return 2 if self.failure and self.failure.blame == "setup" else 1
        return 0 if run.status == "succeeded" else 3


class TaskRunner:
    """Carries out the runs of scheduled tasks, for the scheduler and on demand."""

    def __init__(
        self, runtime: Runtime, executor: Executor, pools: PoolManager, dispatches: DispatchManager
    ) -> None:
        self._runtime = runtime
        self._listeners = executor.resources.on_start
        self._new_work = partial(RunWork, runtime, pools, dispatches)
        self._new_attempt = partial(Attempt, runtime, executor, pools, dispatches, self._run_step)
        self._awaited: dict[str, RunWork] = {}
        """For each task, the work that its latest run is waiting for."""

    async def execute(
        self,
        job: Job,
        run: ScheduleRun,
        on_waiting: Callable[[], None] = lambda: None,
        order: Order = PLAIN,
        bounds: Bounds | None = None,
    ) -> RunReport:
        """Carries out a run that the store has as running, and records how it ended.

        `on_waiting` is called if its script has ended, and it waits for what that started.
        """
        work, bounds, heartbeat = self._new_work(run), bounds or Bounds(), self._heartbeat_of(job)
        self._listeners.append(work.on_start)
        try:
            failure = await self._attempts(self._running(job, run, order, work, bounds))
            if work.is_pending and not failure:
                await self._runtime.committer.write(partial(schedule_runs.note_awaiting_work, id=run.id))
                on_waiting()
                await _unless_cut_off(self._wait_for(job.name, work), bounds)
        except UsageError as error:
            failure = failure_of(error)
        finally:
            self._listeners.remove(work.on_start)
        report, alert = await self._runtime.committer.write(partial(self._finish, job, run, work, failure))
        if alert:
            await log_alert(self._runtime, alert, _flag(job, alert, report.run))
        else:
            self.announce(report.run)
        if heartbeat:
            await heartbeat.end(succeeded=not report.exit_code(strict=True))
        return report

    async def request(self, job: Job, order: Order = PLAIN) -> ScheduleRun:
        """Asks for a run on demand. It comes back running, queued or skipped."""
        return await self._claim(job, lambda tx: scheduling.request(tx, job, self._runtime.lease.id, order))

    async def execute_in_turn(
        self, job: Job, run: ScheduleRun, order: Order = PLAIN, bounds: Bounds | None = None
    ) -> RunReport:
        """Carries out a run from `request`. One that is queued first waits for those before it."""
        runtime, id = self._runtime, run.id
        if run.status == "queued":
            runtime.reporter.log(job.name, "waiting for the run before it to end")
        while run.status == "queued":
            if await runtime.lifecycle.sleep(_TURN_POLL_SECONDS) and not (bounds and bounds.cut_off.is_set()):
                run = await self._claim(job, lambda tx: scheduling.start_in_turn(tx, id, runtime.lease.id))
            else:
                why = f"{'guida' if runtime.lifecycle.is_stopping else 'its parent'} stopped before its turn came"
                run = await runtime.committer.write(
                    partial(schedule_runs.finish, id=id, status="cancelled", reason=why)
                )
        if run.status == "running":
            return await self.execute(job, run, order=order, bounds=bounds)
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

    async def _run_step(self, job: Job, order: Order, bounds: Bounds) -> StepEnd:
        report = await self.execute_in_turn(job, await self.request(job, order), order, bounds)
        return StepEnd(report.run, report.failure, report.parts)

    def _heartbeat_of(self, job: Job) -> "Heartbeat | None":
        if not job.task.heartbeat:
            return None
        from guida_cli.engine.alerts.heartbeat import Heartbeat

        return Heartbeat(self._runtime, job)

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
        counted = [part for part in parts if part.kind == "batch"] or parts
        of_steps = [part for own in work.steps.values() for part in own]
        parts += of_steps
        schedule_runs.set_counts(tx, run.id, counted or of_steps)
        unresolved = run_tree.unresolved(tx)["task", job.name] if parts else 0
        reasons = [failure.reason] if failure else []
        if (earlier := unresolved - sum(part.unknown for part in parts)) > 0:
            reasons.append(f"still unknown from earlier runs: {count(earlier, 'record')}")
        ended = schedule_runs.finish(tx, run.id, status, "; ".join(reasons) or None)
        schedule_runs.forget_old(tx, job.name)
        kind = _alert_kind(job, ended, out_of_time=bool(own and own.blame == "budget"))
        alert = run_alerts.note_end(tx, ended, kind, parts, runtime.lease.id)
        if alert and (flag := _flag(job, alert, ended)) and ended.task_id:
            tasks.append_log(tx, [(ended.task_id, _ALERT_LINE, tx.now, alert_line(alert, flag))])
        return RunReport(ended, failure, parts, unresolved), alert

    def _running(self, job: Job, run: ScheduleRun, order: Order, work: RunWork, bounds: Bounds) -> ActiveRun:
        planned = order.planned or run.planned or order.clock or run.started
        clock = order.clock or firing.clock_of_run(job.task, planned, run.started)
        given = schedules.input_for(self._runtime.workspace, job, clock, planned)
        if order.input:
            own = given.input if isinstance(given.input, dict) else {}
            given = structs.replace(given, input=own | order.input)
        deadline = min(time.monotonic() + (job.task.budget or float("inf")), bounds.deadline)
        order = structs.replace(order, planned=planned, clock=clock)
        return ActiveRun(job, run, order, given, work, structs.replace(bounds, deadline=deadline))

    async def _attempts(self, running: ActiveRun) -> FailureCause | None:
        runtime, job, task, number = self._runtime, running.job, running.job.task, 0
        deadline = running.bounds.deadline
        while True:
            failure = await self._new_attempt(running).run()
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
            if not await _unless_cut_off(runtime.lifecycle.sleep(task.retry_wait), running.bounds):
                return structs.replace(failure, reason=f"{failure.reason} (guida stopped before the retry)")


async def _unless_cut_off(wait: Coroutine[Any, Any, T], bounds: Bounds) -> T | None:
    waiting, cut_off = asyncio.create_task(wait), asyncio.create_task(bounds.cut_off.wait())
    try:
        await asyncio.wait([waiting, cut_off], return_when=asyncio.FIRST_COMPLETED)
        return waiting.result() if waiting.done() else None
    finally:
        waiting.cancel()
        cut_off.cancel()


def _alert_kind(job: Job, run: ScheduleRun, *, out_of_time: bool) -> Event | None:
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
    return run.status in ("failed", "interrupted") or bool(run.unsuccessful)
