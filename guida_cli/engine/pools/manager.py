"""Starts the pools of one process, and decides when a drain is over."""

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context
from functools import partial

from msgspec import structs

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.pool import Pool
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations.summary import Summary, Totals, summarise
from guida_cli.scripting import suspend
from guida_cli.store.transaction import Tx

_POLL_SECONDS = 0.02


class PoolManager:
    def __init__(self, runtime: Runtime, executor: Executor) -> None:
        self.started: list[Pool] = []
        self._runtime = runtime
        self._executor = executor
        self._running: set[asyncio.Task[None]] = set()
        self._single_drains: dict[asyncio.Event, Pool] = {}
        """The drains of `drain_one`, each with the event of its end."""
        self._lock = threading.Lock()
        runtime.watcher.subscribers.append(self._on_store_change)

    async def start(self, configs: Sequence[PoolConfig], *, drain: bool) -> list[Pool]:
        """Starts all, or none if a script or a session is unusable. Returns each queue's pool, new or running."""
        return await suspend.call(partial(self._start, configs, drain=drain))

    def start_from_script(self, configs: Sequence[PoolConfig]) -> None:
        """As `start`, for `g.workers.start`: it is not awaited, and may be called from any thread."""
        self._start(configs, drain=True)

    async def drain_one(self, config: PoolConfig, within: float) -> Summary:
        """Drains one queue, whatever the other pools do, for at most that many seconds.

        If a pool is working the queue already, that pool does the work, and goes on afterwards.
        """
        others = list(self.started)
        [pool] = await self.start([config], drain=True)
        before, drained = structs.replace(pool.totals), asyncio.Event()
        self._single_drains[drained] = pool
        self._runtime.watcher.refresh_within()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(drained.wait(), within)
        finally:
            del self._single_drains[drained]
            if pool not in others:
                await self._stop_and_forget(pool)
        if pool.error:
            raise pool.error
        totals = Totals(pool.totals.done - before.done, pool.totals.dead - before.dead)
        return summarise(self._runtime.workspace, [(config.queue, totals)])

    def forget_drained(self) -> None:
        """Frees the pools that have ended, in a process whose scripts start them again and again."""
        with self._lock:
            self.started = [pool for pool in self.started if not (pool.drain and pool.ended)]

    async def finish(self) -> Summary:
        """Waits until every pool has drained or been stopped, and returns their account."""
        await self.finish_running()
        return summarise(self._runtime.workspace, [(pool.config.queue, pool.totals) for pool in self.started])

    async def finish_running(self) -> None:
        await asyncio.sleep(0)
        while self._running:
            await asyncio.wait(self._running)
            await asyncio.sleep(0)

    @property
    def error(self) -> UsageError | None:
        """Why a pool could not go on."""
        return next((pool.error for pool in self.started if pool.error), None)

    def _start(self, configs: Sequence[PoolConfig], *, drain: bool) -> list[Pool]:
        runtime = self._runtime
        with self._lock:
            working = {pool.config.queue: pool for pool in self.started if not pool.stopping}
            new = [Pool(runtime, self._executor, c, drain=drain) for c in configs if c.queue not in working]
            self.started = [*self.started, *new]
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
        await pool.run()
        if pool.error and any(not other.stopping for other in self.started):
            self._runtime.reporter.warn(f"the pool {pool.config.queue} has stopped: {pool.error}")

    async def _stop_and_forget(self, pool: Pool) -> None:
        pool.stop()
        while self._running and not pool.ended:
            await asyncio.sleep(_POLL_SECONDS)
        await self._runtime.committer.flush()
        with self._lock:
            self.started = [other for other in self.started if other is not pool]

    def _on_store_change(self, tx: Tx) -> None:
        """Ends all drains together, by one snapshot, since an item in one queue may yet add items to another."""
        alive = [pool for pool in self.started if not pool.ended]
        could_end = {pool: pool.on_store_change(tx) for pool in alive}
        for drained, pool in self._single_drains.items():
            if pool.ended or could_end[pool]:
                drained.set()
        if not self._executor.may_enqueue and all(could_end[pool] or not pool.drain for pool in alive):
            for pool in alive:
                if pool.drain:
                    pool.stop()
