"""The scheduler: it starts runs as their times come. The store decides which process gets each."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from guida_cli.engine.execution import single_run
from guida_cli.engine.schedules import scheduled_run
from guida_cli.engine.schedules.reloader import Declarations
from guida_cli.engine.schedules.scheduled_run import Result
from guida_cli.errors import UsageError
from guida_cli.operations import scheduling
from guida_cli.rules.firing import CLOCK_CORRECTION
from guida_cli.rules.jobs import Job
from guida_cli.rules.text import count
from guida_cli.store import schedules
from guida_cli.store.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

# The store's clock is read again this often, which is what makes a jump or a suspended machine harmless.
_ROUND_SECONDS = 0.25


class Scheduler:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._running: set[asyncio.Task[Result]] = set()
        self._wake = asyncio.Event()

    async def serve(self, ready: Callable[[], None]) -> None:
        """Until the engine stops, and then until the runs that it started have ended."""
        engine = self._engine
        declared = Declarations(engine.workspace, engine.reporter.warn)
        await self._adopt(declared.jobs)
        ready()
        refreshed_at, before = time.monotonic(), 0.0
        while not engine.stopping.is_set():
            has_work, next_at, now = await engine.watcher.read(
                lambda tx: (scheduling.has_work(tx, declared.jobs), schedules.next_time(tx), tx.now)
            )
            if before - now >= CLOCK_CORRECTION:
                await self._adopt(declared.jobs)
            before = now
            if has_work:
                await self._step(declared.jobs, scheduling.fire)
            else:
                await self._rest(min(next_at - now, _ROUND_SECONDS) if next_at else _ROUND_SECONDS)
            if time.monotonic() - refreshed_at >= _ROUND_SECONDS / 2:
                refreshed_at = time.monotonic()
                engine.pools.forget_drained()
                if declared.refresh():
                    await self._adopt(declared.jobs)
        if self._running:
            await asyncio.wait(self._running)

    async def tick(self, jobs: Mapping[str, Job]) -> list[Result]:
        """Does what is due, and whatever is queued behind that. Returns what became of each."""
        outcomes = await self._step(jobs, lambda tx, jobs, me: scheduling.fire(tx, jobs, me, ticking=True))
        while self._running:
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
            outcomes += await self._step(jobs, scheduling.carry_on)
        return [outcome if isinstance(outcome, Result) else outcome.result() for outcome in outcomes]

    async def _adopt(self, jobs: Mapping[str, Job]) -> None:
        engine = self._engine
        await engine.committer.write(lambda tx: scheduling.adopt(tx, jobs.values()))
        timed = [job for job in jobs.values() if job.timetable]
        engine.reporter.log("scheduler", f"{count(len(timed), 'task')} on a schedule")
        engine.spawn(self._check_ahead({job.task.process for job in timed if job.task.process}))

    async def _check_ahead(self, scripts: set[str]) -> None:
        """JavaScript takes a moment to check, which a first run should not have to wait for."""
        for script in scripts:
            if script.lower().endswith(".js"):
                with suppress(UsageError):  # Its run will tell.
                    await single_run.load(self._engine, script)

    async def _step(
        self, jobs: Mapping[str, Job], step: Callable[[Tx, Mapping[str, Job], str], list[ScheduleRun]]
    ) -> list[Result | asyncio.Task[Result]]:
        engine = self._engine

        def take(tx: Tx) -> list[ScheduleRun]:
            engine.lease.renew(tx)
            return [] if engine.interrupted or engine.stopping.is_set() else step(tx, jobs, engine.lease.id)

        outcomes: list[Result | asyncio.Task[Result]] = []
        for run in await engine.committer.write(take):
            if run.status == "running":
                outcomes.append(self._launch(jobs[run.name], run))
            elif run.status != "queued":
                scheduled_run.announce(engine.reporter, run, jobs.get(run.name))
                outcomes.append(Result(run))
        return outcomes

    def _launch(self, job: Job, run: ScheduleRun) -> asyncio.Task[Result]:
        running = self._engine.spawn(scheduled_run.execute(self._engine, job, run))
        self._running.add(running)
        running.add_done_callback(self._on_run_ended)
        return running

    def _on_run_ended(self, running: asyncio.Task[Result]) -> None:
        self._running.discard(running)
        self._wake.set()

    async def _rest(self, seconds: float) -> None:
        alarm = self._engine.loop.call_later(seconds, self._wake.set)
        await self._wake.wait()
        alarm.cancel()
        self._wake.clear()
