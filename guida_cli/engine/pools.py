"""The pools of one process, and when a drain of them is over."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.pool import Pool
from guida_cli.engine.summary import Summary, summarise
from guida_cli.errors import UsageError
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine


class Pools:
    def __init__(self, engine: "Engine") -> None:
        self.started: list[Pool] = []
        self._engine = engine
        self._running: set[asyncio.Task[None]] = set()
        self._feeders = 0
        self._starting = threading.Lock()
        engine.watcher.onlookers.append(self._look)

    def start(self, configs: Sequence[PoolConfig], *, drain: bool) -> list[Pool]:
        """Starts all, or none if a script is unusable. Safe from any thread. Returns each queue's pool."""
        engine = self._engine
        with self._starting:
            working = {pool.config.queue: pool for pool in self.started if not pool.stopping}
            scripts = [(c, engine.load(c.script)) for c in configs if c.queue not in working]
            for config, script in scripts:
                pool = working[config.queue] = Pool(engine, config, script, drain=drain)
                self.started.append(pool)
                # A fresh context, or the pool would count as part of the script that started it.
                engine.loop.call_soon_threadsafe(self._launch, pool, context=Context())
        return [working[config.queue] for config in configs]

    @contextmanager
    def fed(self) -> Iterator[None]:
        """Keeps drains from ending while a script may still enqueue for them."""
        self._feeders += 1
        try:
            yield
        finally:
            self._feeders -= 1
            self._engine.watcher.look_within()

    async def finish(self) -> Summary:
        """Waits until every pool has drained or been stopped."""
        await self._wait()
        return summarise(self._engine.workspace, [(pool.config.queue, pool.totals) for pool in self.started])

    @property
    def error(self) -> UsageError | None:
        """Why a pool could not go on."""
        return next((pool.error for pool in self.started if pool.error), None)

    async def close(self) -> None:
        for pool in self.started:
            pool.stop()
        await self._wait()

    async def _wait(self) -> None:
        await asyncio.sleep(0)
        while self._running:
            await asyncio.wait(self._running)
            await asyncio.sleep(0)

    def _launch(self, pool: Pool) -> None:
        task = self._engine.spawn(self._run(pool))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _run(self, pool: Pool) -> None:
        await pool.run()
        if pool.error and any(not other.stopping for other in self.started):
            self._engine.reporter.warn(f"the pool {pool.config.queue} has stopped: {pool.error}")

    def _look(self, tx: Tx) -> None:
        """One snapshot decides for all pools, since an item in one may yet add items to another."""
        alive = [pool for pool in self.started if not pool.ended]
        could_end = [pool.look(tx) for pool in alive]
        if not self._feeders and all(
            at_rest or not pool.drain for pool, at_rest in zip(alive, could_end, strict=True)
        ):
            for pool in alive:
                if pool.drain:
                    pool.stop()
