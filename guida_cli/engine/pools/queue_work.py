"""A queue as a loop's work, under one config of its pool."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.slots import Slot
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.pools.throttle import Throttle
from guida_cli.engine.work.loop import WorkerLoops
from guida_cli.errors import UsageError
from guida_cli.operations.work.summary import Totals
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.rules.work.transitions import COMMITTED
from guida_cli.scripting.runner import Script
from guida_cli.store.results.results import Put
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, pools
from guida_cli.store.work.checkouts import Checkout

if TYPE_CHECKING:
    from guida_cli.engine.pools.auto_attempts import AutoAttempts


class QueueWork:
    def __init__(
        self,
        executor: Executor,
        config: PoolConfig,
        script: Script,
        pool_id: int,
        totals: Totals,
        auto: "AutoAttempts | None",
        halt: Callable[[str | UsageError], None],
    ) -> None:
        self.group = WorkerGroup(
            executor,
            script,
            QUEUE_ITEM,
            config.concurrency,
            config.browser,
            layout=config.layout,
            clear_tabs=config.clear_tabs,
            origin=origin_of(config),
            learner=auto.learner if auto else None,
        )
        self.throttle = Throttle(executor, config, lambda: self.loops.size > self._most_workers)
        self.loops: WorkerLoops = WorkerLoops(
            executor.runtime, self.group, self, self.throttle, config.stop_after
        )
        self._reporter = executor.reporter
        self._config = config
        self._pool_id = pool_id
        self._totals = totals
        self._auto = auto
        self._halt = halt
        self._claimant = item_attempt.claimant(executor.runtime.lease.id, config, "worker")
        self._is_paced = bool(auto or self.throttle.interval or config.group_cooldown)

    def claim(self, tx: Tx, wanted: int) -> list[Checkout]:
        gate = self.throttle.gate
        gate.begin_checkout()
        if not pools.may_take(tx, self._pool_id):
            return []
        taken = checkouts.take(tx, self._config.queue, wanted, self._claimant, gate)
        tx.on_commit.append(partial(gate.note_checkouts, taken))
        return taken

    def may_claim_ahead(self, checkout: Checkout, outcome: Outcome) -> bool:
        """Only if it could not have told, nor have changed which item is next."""
        is_special = self._is_paced or checkout.host or checkout.run_id or checkout.crashes
        return (
            outcome.transition is COMMITTED
            and not (is_special or outcome.reached_out or outcome.looked_at_queues)
            and all(type(write) is Put for write in outcome.writes.writes)
        )

    async def execute(self, worker: Worker, checkout: Checkout) -> Outcome:
        throttle = self.throttle
        slot = Slot(throttle.slots, checkout.host, partial(self._on_slot_lent, time.monotonic()))
        worker.gate, worker.slot = throttle.gate, slot
        try:
            if self._auto:
                return await self._auto.run(worker, checkout)
            return await item_attempt.run(worker, checkout, self._config)
        finally:
            slot.end()
            throttle.gate.note_end(checkout)

    def on_settling(self, tx: Tx, accepted: Sequence[Outcome]) -> None:
        totals = Totals()
        for outcome in accepted:
            totals.count(outcome.transition)
        pools.count(tx, self._pool_id, totals.done, totals.dead, totals.retried)

    def on_settled(self, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
        if accepted:
            self._totals.count(outcome.transition, checkout.run_id)
            self._totals.unstable += bool(outcome.unstable)
            self._totals.failed_after_commit += outcome.failed_after_commit
        item_attempt.report(self._reporter, checkout, outcome, accepted=accepted)

    def halt(self, why: str | UsageError) -> None:
        self._halt(why)

    @property
    def _most_workers(self) -> int:
        return self._config.concurrency + len(self.throttle.slots.lent)

    def _on_slot_lent(self, item_began: float) -> None:
        if self.loops.size < self._most_workers:
            self.loops.start(1, item_began + self.throttle.interval - time.monotonic())


def origin_of(config: PoolConfig) -> str:
    return f"pool {config.queue}"
