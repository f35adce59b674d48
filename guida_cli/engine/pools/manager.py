"""Starts the pools of one process, and decides when a drain is over."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from functools import partial

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.crawls.pass_keeper import PassKeeper
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.pool import Pool
from guida_cli.engine.runtime.alerts import log_alert
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.work.summary import Summary, Totals, summarise
from guida_cli.scripting import suspend
from guida_cli.store.alerts import alerts, pool_alerts
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

_POLL_SECONDS = 0.02


class PoolManager:
    def __init__(self, runtime: Runtime, executor: Executor) -> None:
        self.started: list[Pool] = []
        self.worked_elsewhere: list[tuple[str, Totals]] = []
        """By the processes that this one has started."""
        self.unattended = False
        """Set if the process goes on without its pools, so that a pool's error cannot wait for its end."""
        self._runtime = runtime
        self._executor = executor
        self._running: set[asyncio.Task[None]] = set()
        self._awaited: dict[asyncio.Event, Sequence[Pool]] = {}
        """The pools of each `until_drained`, by the event that it waits for."""
        self._lock = threading.Lock()
        self._passes = PassKeeper(runtime)
        runtime.watcher.subscribers.append(self._on_store_change)

    async def start(self, configs: Sequence[PoolConfig], *, drain: bool) -> list[Pool]:
        """Starts all, or none if a script or a session is unusable. Returns each queue's pool, new or running."""
        return await suspend.call(partial(self._start, configs, drain=drain, alerts=True))

    async def go_on_or_begin(
        self, crawl: PoolConfig, start: passes.CrawlStart = passes.AS_DECLARED
    ) -> tuple[Pass, bool]:
        """Readies a crawl's pass for its pool. Returns it, and whether it is new."""
        return await self._runtime.committer.write(
            partial(passes.go_on_or_begin, plan=CrawlPlan(crawl), start=start)
        )

    def start_from_script(self, configs: Sequence[PoolConfig]) -> None:
        """As `start`, for `g.workers.start`: it is not awaited, and may be called from any thread."""
        self._start(configs, drain=True, from_a_script=True)

    def pool_of(self, queue: str) -> Pool | None:
        return next((pool for pool in reversed(self.started) if pool.config.queue == queue), None)

    async def drain_one(self, config: PoolConfig, within: float, on_start: Callable[[Pool], None]) -> None:
        """Drains one queue, whatever the other pools do, for at most that many seconds.

        If a pool is working the queue already, that pool does the work, and goes on afterwards.
        """
        others = list(self.started)
        [pool] = await suspend.call(partial(self._start, [config], drain=True))
        on_start(pool)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.until_drained([pool], asyncio.Event()), within)
        finally:
            if pool not in others:
                await self._stop_and_forget(pool)

    async def until_drained(self, pools: Sequence[Pool], over: asyncio.Event) -> None:
        """Waits until one snapshot shows all these pools with nothing to do, or the caller sets `over`."""
        drained = asyncio.Event()
        self._awaited[drained] = pools
        self._runtime.watcher.refresh_within()
        waits = [asyncio.create_task(event.wait()) for event in (drained, over)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._awaited[drained]
            for wait in waits:
                wait.cancel()

    def forget(self, pool: Pool) -> None:
        with self._lock:
            self.started = [other for other in self.started if other is not pool]

    def forget_drained(self) -> None:
        """Frees the pools that have ended, in a process whose scripts start them again and again."""
        with self._lock:
            self.started = [pool for pool in self.started if not (pool.drain and pool.ended)]

    async def finish(self) -> Summary:
        """Waits until every pool has drained or been stopped, and returns their account."""
        await self.finish_running()
        worked = [(pool.config.queue, pool.totals) for pool in self.started] + self.worked_elsewhere
        return summarise(self._runtime.workspace, worked, self._runtime.lease.joined_at)

    async def finish_running(self) -> None:
        await asyncio.sleep(0)
        while self._running:
            await asyncio.wait(self._running)
            await asyncio.sleep(0)

    @property
    def error(self) -> UsageError | None:
        """Why a pool could not go on."""
        return next((pool.error for pool in self.started if pool.error), None)

    def _start(
        self, configs: Sequence[PoolConfig], *, drain: bool, from_a_script: bool = False, alerts: bool = False
    ) -> list[Pool]:
        """With `alerts`, no script or scheduled run is there to tell of a pool that cannot start."""
        runtime, new = self._runtime, []
        try:
            with self._lock:
                working = {pool.config.queue: pool for pool in self.started if not pool.stopping}
                for config in (config for config in configs if config.queue not in working):
                    new.append(
                        Pool(runtime, self._executor, config, drain=drain, is_from_a_script=from_a_script)
                    )
                self.started = [*self.started, *new]
        except UsageError as error:
            if alerts:
                note = partial(pool_alerts.note_stop, queue=config.queue, error=str(error), process_id=None)
                runtime.committer.write_and_wait(note)
            raise
        for pool in new:
            runtime.committer.write_and_wait(pool.register)
            working[pool.config.queue] = pool
            # A fresh context, or the pool would count as part of the script that started it.
            runtime.lifecycle.loop.call_soon_threadsafe(self._launch, pool, context=Context())
        return [working[config.queue] for config in configs]

    def _launch(self, pool: Pool) -> None:
        self._runtime.watcher.poll_fast = True
        task = self._runtime.lifecycle.spawn(self._run(pool))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _run(self, pool: Pool) -> None:
        alert = await pool.run()
        if alert and (self.unattended or any(not other.stopping for other in self.started)):
            await log_alert(self._runtime, alert, alert.kind)
        elif pool.error and self.unattended:
            self._runtime.reporter.warn(f"{pool.config.queue}: the pool has stopped: {pool.error}")
        elif alert:
            # The command is about to end with this error.
            await self._runtime.committer.submit(alerts.mark_logged, alert.id)

    async def _stop_and_forget(self, pool: Pool) -> None:
        pool.stop()
        while self._running and not pool.ended:
            await asyncio.sleep(_POLL_SECONDS)
        await self._runtime.committer.flush()
        self.forget(pool)

    def _on_store_change(self, tx: Tx) -> None:
        """Ends all drains together, by one snapshot, since an item in one queue may yet add items to another."""
        alive = [pool for pool in self.started if not pool.ended]
        could_end = {
            pool: pool.on_store_change(tx) and self._passes.is_settled(tx, pool.config) for pool in alive
        }
        for drained, pools in self._awaited.items():
            if all(could_end.get(pool, pool.ended) for pool in pools):
                drained.set()
        if not self._executor.may_enqueue and all(could_end[pool] or not pool.drain for pool in alive):
            for pool in alive:
                if pool.drain:
                    pool.stop()
