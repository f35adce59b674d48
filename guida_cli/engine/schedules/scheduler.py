"""The scheduler: it starts runs as their times come. The store decides which process gets each."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.reloader import ScheduleFile
from guida_cli.engine.schedules.task_runner import RunReport, TaskRunner
from guida_cli.errors import UsageError
from guida_cli.operations.alerts import notifying
from guida_cli.operations.schedules import scheduling
from guida_cli.rules.schedules.firing import CLOCK_CORRECTION
from guida_cli.rules.schedules.jobs import Job
from guida_cli.rules.text import count
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.schedules import schedules
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

# The store's clock is read again this often, which is what makes a jump or a suspended machine harmless.
_ROUND_SECONDS = 0.25


class Scheduler:
    def __init__(
        self, runtime: Runtime, executor: Executor, pools: PoolManager, dispatches: DispatchManager
    ) -> None:
        self._runtime = runtime
        self._executor = executor
        self._pools = pools
        self._dispatches = dispatches
        self._runner = TaskRunner(runtime, executor, pools, dispatches)
        self._running: set[asyncio.Task[RunReport]] = set()
        self._wake = asyncio.Event()

    async def serve(self, ready: Callable[[], None]) -> None:
        """Starts runs until the runtime stops, and then waits for those that it started."""
        runtime = self._runtime
        declared = ScheduleFile(runtime.workspace, runtime.reporter.warn)
        await self._save_plans(declared)
        ready()
        refreshed_at, before = time.monotonic(), 0.0
        while not runtime.lifecycle.is_stopping:
            has_work, next_at, now = await runtime.watcher.read(
                lambda tx: (scheduling.has_work(tx, declared.jobs), schedules.next_time(tx), tx.now)
            )
            if before - now >= CLOCK_CORRECTION:
                await self._save_plans(declared)
            before = now
            if has_work:
                await self._step(declared.jobs, scheduling.fire)
            else:
                await self._sleep(min(next_at - now, _ROUND_SECONDS) if next_at else _ROUND_SECONDS)
            if time.monotonic() - refreshed_at >= _ROUND_SECONDS / 2:
                refreshed_at = time.monotonic()
                self._pools.forget_drained()
                self._dispatches.forget_ended()
                if declared.refresh():
                    await self._save_plans(declared)
        if self._running:
            await asyncio.wait(self._running)

    async def tick(self, jobs: Mapping[str, Job]) -> list[RunReport]:
        """Does what is due, and whatever is queued behind that. Returns what became of each."""
        reports = await self._step(jobs, lambda tx, jobs, me: scheduling.fire(tx, jobs, me, ticking=True))
        while self._running or self._wake.is_set():
            await self._wake.wait()
            self._wake.clear()
            reports += await self._step(jobs, scheduling.carry_on)
        return [report if isinstance(report, RunReport) else report.result() for report in reports]

    async def _save_plans(self, declared: ScheduleFile) -> None:
        runtime, jobs = self._runtime, declared.jobs
        await runtime.committer.write(lambda tx: notifying.note_problems(tx, declared.problems))
        await runtime.committer.write(lambda tx: scheduling.adopt(tx, jobs.values()))
        timed = [job for job in jobs.values() if job.timetable]
        runtime.reporter.log("scheduler", f"{count(len(timed), 'task')} on a schedule")
        runtime.lifecycle.spawn(self._check_ahead({job.task.process for job in timed if job.task.process}))

    async def _check_ahead(self, scripts: set[str]) -> None:
        """Checks JavaScript files ahead of time, so that a first run does not start late."""
        for script in scripts:
            if script.lower().endswith(".js"):
                with suppress(UsageError):  # Its run reports the error.
                    await self._executor.load_soon(script)

    async def _step(
        self, jobs: Mapping[str, Job], step: Callable[[Tx, Mapping[str, Job], str], list[ScheduleRun]]
    ) -> list[RunReport | asyncio.Task[RunReport]]:
        runtime = self._runtime

        def take(tx: Tx) -> tuple[list[ScheduleRun], list[Alert]]:
            runtime.lease.renew(tx)
            if runtime.lifecycle.is_stopping:
                return [], []
            return step(tx, jobs, runtime.lease.id), alerts.claim(tx, runtime.lease.id)

        runs, claimed = await runtime.committer.write(take)
        reports: list[RunReport | asyncio.Task[RunReport]] = []
        if claimed:
            reports += map(RunReport, await self._runner.log_alerts(claimed, jobs))
        for run in runs:
            if run.status == "running":
                reports.append(self._launch(jobs[run.name], run))
            elif run.status == "skipped":
                self._runner.announce(run)
                reports.append(RunReport(run))
        return reports

    def _launch(self, job: Job, run: ScheduleRun) -> asyncio.Task[RunReport]:
        running = self._runtime.lifecycle.spawn(self._runner.execute(job, run, self._wake.set))
        self._running.add(running)
        running.add_done_callback(self._on_run_ended)
        return running

    def _on_run_ended(self, running: asyncio.Task[RunReport]) -> None:
        self._running.discard(running)
        self._wake.set()

    async def _sleep(self, seconds: float) -> None:
        alarm = self._runtime.lifecycle.loop.call_later(seconds, self._wake.set)
        await self._wake.wait()
        alarm.cancel()
        self._wake.clear()
