"""The pools of one process, and when a drain of them is over."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import TYPE_CHECKING

from msgspec import structs

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.pools.pool import Pool
from guida_cli.engine.pools.summary import Summary, Totals, summarise
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

_RETIRING_POLL_SECONDS = 0.02


class Pools:
    def __init__(self, engine: "Engine") -> None:
        self.started: list[Pool] = []
        self._engine = engine
        self._running: set[asyncio.Task[None]] = set()
        self._feeders = 0
        self._worked_off: dict[asyncio.Event, Pool] = {}
        """Drains that depend on no other pool or script, each with the event of its end."""
        self._starting = threading.Lock()
        engine.watcher.subscribers.append(self._look)

    def start(self, configs: Sequence[PoolConfig], *, drain: bool) -> list[Pool]:
        """Starts all, or none if a script or a session is unusable. Safe from any thread. Returns each queue's pool."""
        engine = self._engine
        with self._starting:
            working = {pool.config.queue: pool for pool in self.started if not pool.stopping}
            scripts = [(c, engine.load(c.script)) for c in configs if c.queue not in working]
            for config, _ in scripts:
                sessions.signed_in_at(engine.workspace, config.browser)
            for config, script in scripts:
                pool = working[config.queue] = Pool(engine, config, script, drain=drain)
                self.started.append(pool)
                # A fresh context, or the pool would count as part of the script that started it.
                engine.loop.call_soon_threadsafe(self._launch, pool, context=Context())
        return [working[config.queue] for config in configs]

    async def work_off(self, config: PoolConfig, within: float) -> Summary:
        """Drains one queue for at most that many seconds. A pool that is on it already does the work, and goes on."""
        others = list(self.started)
        [pool] = self.start([config], drain=True)
        before, at_rest = structs.replace(pool.totals), asyncio.Event()
        self._worked_off[at_rest] = pool
        self._engine.watcher.look_within()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(at_rest.wait(), within)
        finally:
            del self._worked_off[at_rest]
            if pool not in others:
                await self._retire(pool)
        if pool.error:
            raise pool.error
        totals = Totals(pool.totals.done - before.done, pool.totals.dead - before.dead)
        return summarise(self._engine.workspace, [(config.queue, totals)])

    def forget_drained(self) -> None:
        """For a process that goes on for months, whose scripts start pools again and again."""
        with self._starting:
            self.started = [pool for pool in self.started if not (pool.drain and pool.ended)]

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

    async def _retire(self, pool: Pool) -> None:
        pool.stop()
        while self._running and not pool.ended:
            await asyncio.sleep(_RETIRING_POLL_SECONDS)
        # Its last verdicts are on their way to the disk.
        await self._engine.committer.write(lambda tx: None)
        with self._starting:
            self.started = [other for other in self.started if other is not pool]

    async def _wait(self) -> None:
        await asyncio.sleep(0)
        while self._running:
            await asyncio.wait(self._running)
            await asyncio.sleep(0)

    def _launch(self, pool: Pool) -> None:
        self._engine.watcher.poll_fast = True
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
        could_end = {pool: pool.look(tx) for pool in alive}
        for at_rest, pool in self._worked_off.items():
            if pool.ended or could_end[pool]:
                at_rest.set()
        if not self._feeders and all(could_end[pool] or not pool.drain for pool in alive):
            for pool in alive:
                if pool.drain:
                    pool.stop()
