"""The work that a scheduled run answers for: its batch, and the pools and dispatches that it or they started."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.pools.pool import Pool
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.operations.schedules import run_accounts
from guida_cli.rules.schedules.run_status import Part, dequeued_parts
from guida_cli.rules.text import message
from guida_cli.scripting.context import Started
from guida_cli.store.schedules import queue_checkpoints, run_tree
from guida_cli.store.schedules.run_tree import RunTree
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx


class RunWork:
    def __init__(
        self, runtime: Runtime, pools: PoolManager, dispatches: DispatchManager, run: ScheduleRun
    ) -> None:
        self.steps: dict[str, Sequence[Part]] = {}
        """The parts of each step that has ended."""
        self.pools: dict[str, Pool] = {}
        """By queue."""
        self.dispatch_ids: list[str] = []
        self.reported_rejections = Counter[str]()
        """By dispatch: those that the run which this one resumes has already failed for."""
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

    def _note(self, kind: run_tree.Kind, name: str) -> None:
        """In the store, for whoever finds the run interrupted or would raise an alert for the part. From any thread."""
        lifecycle, write = (
            self._runtime.lifecycle,
            partial(run_tree.add, run_id=self._run.id, kind=kind, name=name),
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
        # From memory, since the store may not have all of `_note` yet.
        tree = RunTree(self._run, list(self.pools), self.dispatch_ids)
        taken = [part for part in dequeued_parts(self.dequeued) if part.name not in self.pools]
        return taken + [self._with_what_was_seen(part) for part in run_accounts.own_parts(tx, tree)]

    def _with_what_was_seen(self, part: Part) -> Part:
        """Adds what only this process knows: why a pool has stopped, and how many scripts threw after their commit."""
        if part.kind == "dispatch":
            return structs.replace(
                part,
                rejected=max(part.rejected - self.reported_rejections[part.name], 0),
                failed_after_commit=self._dispatch_manager.failed_after_commit[part.name],
            )
        if part.kind == "queue":
            pool = self.pools[part.name]
            return structs.replace(
                part,
                error=message(str(pool.error)) if pool.error else None,
                failed_after_commit=pool.totals.failed_after_commit - self._failed_after_commit[part.name],
            )
        return part

    def close(self, tx: Tx) -> None:
        """Notes that this run has answered for its queues up to now."""
        for queue in self.pools:
            queue_checkpoints.advance(tx, self._run.name, queue)
