"""The work that a scheduled run answers for: its batch, and the pools and dispatches that it or they started."""

import asyncio
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.pools.pool import Pool
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.operations.alerts import run_alerts
from guida_cli.rules.schedules.run_status import Part, dequeued_parts
from guida_cli.rules.text import message
from guida_cli.scripting.context import Started
from guida_cli.store.schedules import queue_marks, run_parts
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx


class RunWork:
    def __init__(
        self, runtime: Runtime, pools: PoolManager, dispatches: DispatchManager, run: ScheduleRun
    ) -> None:
        self.has_batch = False
        self.steps: dict[str, Sequence[Part]] = {}
        """The parts of each step that has ended."""
        self.pools: dict[str, Pool] = {}
        """By queue."""
        self.dispatch_ids: list[str] = []
        self.dequeued: list[tuple[str, str]] = []
        """See `Outcome`."""
        self.origins = {run.correlation_id}
        """The run, and the pools and dispatches whose scripts work for it."""
        self.is_pending = False
        """Whether a script has started work that `wait` has yet to see to its end."""
        self._runtime = runtime
        self._pool_manager = pools
        self._dispatch_manager = dispatches
        self._run = run
        self._script_pools: dict[str, Pool] = {}
        self._failed_after_commit: dict[str, int] = {}
        """What each pool had counted before this run."""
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
        self._failed_after_commit.setdefault(pool.config.queue, pool.totals.failed_after_commit)
        self.pools = {**self.pools, pool.config.queue: pool}
        self.origins.add(pool.origin)
        self._note("queue", pool.config.queue)

    def add_dispatch(self, id: str) -> None:
        self.dispatch_ids.append(id)
        self.origins.add(id)
        self._note("dispatch", id)

    def _note(self, kind: run_parts.Kind, name: str) -> None:
        """In the store, for whoever finds the run interrupted or would raise an alert for the part. From any thread."""
        lifecycle, write = (
            self._runtime.lifecycle,
            partial(run_parts.add, run_id=self._run.id, kind=kind, name=name),
        )
        lifecycle.loop.call_soon_threadsafe(
            lambda: self._runtime.committer.write(write).add_done_callback(lifecycle.fail_on_error)
        )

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
        found = [part for part in dequeued_parts(self.dequeued) if part.name not in self.pools]
        found += filter(None, [run_parts.of_list(tx, self._run.correlation_id)] if self.has_batch else [])
        for queue, pool in self.pools.items():
            part = run_alerts.queue_part(
                tx, self._run, queue, message(str(pool.error)) if pool.error else None
            )
            late = pool.totals.failed_after_commit - self._failed_after_commit[queue]
            found.append(structs.replace(part, failed_after_commit=late))
        # One that an item promised is missing if that item's attempt failed.
        for part in filter(None, (run_parts.of_list(tx, id) for id in self.dispatch_ids)):
            late = self._dispatch_manager.failed_after_commit[part.name]
            found.append(structs.replace(part, failed_after_commit=late))
        return found

    def close(self, tx: Tx) -> None:
        """Notes that this run has answered for its queues up to now."""
        for queue in self.pools:
            queue_marks.advance(tx, self._run.name, queue)
