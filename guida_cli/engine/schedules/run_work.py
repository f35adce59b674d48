"""The work that a scheduled run answers for: its batch, and the pools and dispatches that it or they started."""

import asyncio

from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.pools.pool import Pool
from guida_cli.rules.run_status import Part, dequeued_parts
from guida_cli.rules.text import message
from guida_cli.scripting.context import Started
from guida_cli.store import dispatches, queue_marks, queues
from guida_cli.store.schedule_runs import Counts, ScheduleRun
from guida_cli.store.transaction import Tx


class RunWork:
    def __init__(self, pools: PoolManager, dispatches: DispatchManager, run: ScheduleRun) -> None:
        self.batch: Counts | None = None
        self.pools: dict[str, Pool] = {}
        """By queue."""
        self.dispatch_ids: list[str] = []
        self.dequeued: list[tuple[str, str]] = []
        """See `Outcome`."""
        self.origins = {run.correlation_id}
        """The run, and the pools and dispatches whose scripts work for it."""
        self.is_pending = False
        """Whether a script has started work that `wait` has yet to see to its end."""
        self._pool_manager = pools
        self._dispatch_manager = dispatches
        self._run = run
        self._script_pools: dict[str, Pool] = {}
        self._handed_over = asyncio.Event()

    def on_start(self, started: Started) -> None:
        """Hears of all that any script of this process starts, on that script's thread."""
        if started.origin not in self.origins:
            return
        if started.kind == "dispatch":
            self.add_dispatch(started.name)
        elif pool := self._pool_manager.pool_of(started.name):
            self.add_pool(pool)
            self._script_pools = {**self._script_pools, started.name: pool}
        self.is_pending = True

    def add_pool(self, pool: Pool) -> None:
        self.pools = {**self.pools, pool.config.queue: pool}
        self.origins.add(pool.origin)

    def add_dispatch(self, id: str) -> None:
        self.dispatch_ids.append(id)
        self.origins.add(id)

    async def wait(self) -> None:
        """Waits for what scripts have started, and for what that starts in turn."""
        while self.is_pending:
            self.is_pending = False
            # An item's dispatch exists only once its verdict is saved, and a dispatch's children may enqueue.
            await self._until_drained()
            for id in self.dispatch_ids:
                await self._dispatch_manager.until_ended(id)
                await self._until_drained()

    async def _until_drained(self) -> None:
        await self._pool_manager.until_drained(list(self._script_pools.values()), self._handed_over)

    def hand_over_to(self, later: "RunWork") -> None:
        """Stops waiting for pools if a later run waits for them all, since a busy queue may never drain."""
        if self.pools and self.pools.keys() <= later.pools.keys():
            self._handed_over.set()

    def parts(self, tx: Tx) -> list[Part]:
        """Reads how each piece of the work stands."""
        batch, name = self.batch, self._run.name
        found = [part for part in dequeued_parts(self.dequeued) if part.name not in self.pools]
        if batch:
            left = batch.total - batch.succeeded - batch.failed
            found.append(Part("batch", name, batch.succeeded, batch.failed, left))
        for queue, pool in self.pools.items():
            done, dead = queue_marks.finished_since(tx, name, queue, self._run.started)
            counts = queues.snapshot(tx, queue, 0).counts
            error = message(str(pool.error)) if pool.error else None
            found.append(Part("queue", queue, done, dead, counts.pending + counts.in_flight, error))
        # One that an item promised is missing if that item's attempt failed.
        for one in filter(None, (dispatches.get(tx, id) for id in self.dispatch_ids)):
            failed, error = one.failed + one.unknown, one.reason if one.state == "failed" else None
            found.append(
                Part("dispatch", one.id, one.succeeded, failed, one.total - one.succeeded - failed, error)
            )
        return found

    def close(self, tx: Tx) -> None:
        """Notes that this run has answered for its queues up to now."""
        for queue in self.pools:
            queue_marks.advance(tx, self._run.name, queue)
