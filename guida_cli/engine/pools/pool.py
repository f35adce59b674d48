"""A pool: workers that check items out of one queue, each at its own pace."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.pools.summary import Totals
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.rules.causes import cause_of
from guida_cli.rules.times import span
from guida_cli.scripting.scripts import Script
from guida_cli.store import checkouts, pools, queues
from guida_cli.store.checkouts import Checkout
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

_REPORT_SECONDS = 0.5
_THROUGHPUT_SECONDS = 60
_PUT_OFF_FREELY = 50
_PUT_OFF_REST = 0.5


class Pool:
    def __init__(self, engine: "Engine", config: PoolConfig, script: Script, *, drain: bool) -> None:
        self.config = config
        self.drain = drain
        self.totals = Totals()
        self.error: UsageError | None = None
        self.ended = False
        self._engine = engine
        self._script = script
        self._claimant = item_attempt.claimant(engine, config, "worker")
        self._interval = 60 / config.per_minute if config.per_minute else 0.0
        self._has_work = asyncio.Event()
        self._stopping = asyncio.Event()
        self._throttled = 0
        self._put_off = 0
        """Items in a row that went back to wait for their host."""
        self._put_off_since = 0.0
        self._warned_of = ""
        self._id, self._paused_from_the_start = engine.workspace.db.transact(self._register, alone=True)

    async def run(self) -> None:
        config, engine = self.config, self._engine
        crew = WorkerGroup(
            engine, self._script, config.concurrency, config.browser, config.layout, config.clear_tabs
        )
        self._has_work.set()
        chores = [engine.spawn(self._report(crew.meter)), engine.spawn(self._stop_with_engine())]
        try:
            await asyncio.wait([engine.spawn(self._work(worker)) for worker in crew.workers])
        finally:
            for chore in chores:
                chore.cancel()
            await crew.close()
            self.ended = True
        await engine.committer.write(lambda tx: pools.stopped(tx, self._id, str(self.error or "") or None))

    @property
    def stopping(self) -> bool:
        return self._stopping.is_set()

    def stop(self) -> None:
        """Running items finish."""
        self._stopping.set()
        self._has_work.set()

    def look(self, tx: Tx) -> bool:
        """Wakes or stops the workers, as the store says. Returns whether a drain could end here."""
        if pools.is_stopping(tx, self._id):
            self.stop()
        now = queues.snapshot(tx, self.config.queue, count_due_up_to=1)
        if now.counts.eligible and not now.paused:
            self._has_work.set()
        if now.next_eligible_at:
            self._engine.watcher.look_within(now.next_eligible_at - tx.now)
        # A drain waits out a pause that it met on the way, but cron's next one must not pile up behind it.
        self._paused_from_the_start &= now.paused
        return now.at_rest or self._paused_from_the_start or bool(now.hold_reason)

    def _register(self, tx: Tx) -> tuple[int, bool]:
        """Returns the pool's id, and whether its queue is paused."""
        engine, config = self._engine, self.config
        if signed_in_at := sessions.signed_in_at(engine.workspace, config.browser):
            queues.lift_hold(tx, config.queue, signed_in_at)
        return pools.register(tx, engine.lease.id, config), queues.snapshot(tx, config.queue, 0).paused

    async def _work(self, worker: Worker) -> None:
        engine = self._engine
        earliest = 0.0
        while await self._await_turn(earliest):
            checkout = await engine.committer.submit(self._take, None, last=True)
            if checkout is None:
                self._rest()
                continue
            earliest = time.monotonic() + self._interval
            outcome = await item_attempt.attempt(worker, checkout, self.config)
            if outcome.setup_error:
                self.error = self.error or outcome.setup_error
                self.stop()
            # Not awaited, so that this verdict and the next checkout share a transaction.
            landed = engine.committer.submit(self._land, outcome)
            landed.add_done_callback(partial(self._on_landed, checkout, outcome))
            if outcome.put_off:
                await self._after_putting_off(str(outcome.task.warning))
            else:
                self._put_off = 0

    async def _after_putting_off(self, why: str) -> None:
        """Items for other hosts may lie behind, so the pool looks on; but it does not race through the queue."""
        self._put_off += 1
        if self._put_off == 1:
            self._put_off_since = time.monotonic()
        if self._put_off > _PUT_OFF_FREELY:
            await asyncio.sleep(_PUT_OFF_REST)
        if self._warned_of != (trouble := cause_of(why)):
            self._warned_of = trouble
            self._engine.reporter.warn(f"{self.config.queue}: items wait, at no cost in attempts: {why}")

    def _give_up_if_due(self, reason: str | None) -> None:
        waited = time.monotonic() - self._put_off_since
        if (
            self.drain
            and self._put_off
            and reason
            and waited >= self._engine.outage_limit
            and not self.stopping
        ):
            self._engine.reporter.warn(f"{self.config.queue}: giving up after {span(waited)}: {reason}")
            self.stop()

    async def _await_turn(self, earliest: float) -> bool:
        if self._interval and (early := earliest - time.monotonic()) > 0:
            self._throttled += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), early)
            self._throttled -= 1
        await self._has_work.wait()
        await self._engine.chromium.ready()
        while self._browser_absence() and not self.stopping:
            await asyncio.sleep(_REPORT_SECONDS)
        return not (self._stopping.is_set() or self._engine.stopping.is_set())

    def _rest(self) -> None:
        if not self.stopping:
            self._has_work.clear()
            # Work may have come since that checkout found none.
            self._engine.watcher.look_within()

    def _take(self, tx: Tx, requests: list[None]) -> list[Checkout | None]:
        self._engine.lease.renew(tx)
        allowed = pools.may_take(tx, self._id) and not self._engine.interrupted
        taken = checkouts.take(tx, self.config.queue, len(requests), self._claimant) if allowed else []
        return [*taken, *[None] * (len(requests) - len(taken))]

    def _land(self, tx: Tx, finished: list[Outcome]) -> list[bool]:
        accepted = outcomes.land(tx, finished)
        totals = Totals()
        for outcome, stands in zip(finished, accepted, strict=True):
            if stands:
                totals.count(outcome)
        pools.count(tx, self._id, totals.done, totals.dead, totals.retried)
        return accepted

    def _on_landed(self, checkout: Checkout, outcome: Outcome, landed: asyncio.Future[bool]) -> None:
        if error := landed.exception():
            return self._engine.fail(error)
        if landed.result():
            self.totals.count(outcome, checkout.run_id)
        return item_attempt.tell(self._engine.reporter, checkout, outcome, accepted=landed.result())

    async def _stop_with_engine(self) -> None:
        await self._engine.stopping.wait()
        self.stop()
        await self._engine.committer.write(lambda tx: pools.request_stop(tx, id=self._id))

    async def _report(self, meter: Meter) -> None:
        """Tells the store what only this process knows."""
        samples = deque([(time.monotonic(), 0)], maxlen=int(_THROUGHPUT_SECONDS / _REPORT_SECONDS))
        reported: tuple[float, str | None] = (0.0, None)
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            samples.append((time.monotonic(), self.totals.done + self.totals.dead))
            # Time before the first item ended says nothing of the pace, as when the pool had no work.
            while len(samples) > 2 and samples[1][1] == samples[0][1] and not self._has_work.is_set():
                samples.popleft()
            (since, before), (until, finished) = samples[0], samples[-1]
            held_up = meter.waiting_reason()
            self._give_up_if_due(held_up)
            news = (round((finished - before) / (until - since) * 60, 1), held_up or self._waiting_reason())
            if news != reported:
                reported = news
                await self._engine.committer.write(partial(_report, self._id, *news))

    def _waiting_reason(self) -> str | None:
        if self._throttled:
            return f"throttled to {self.config.per_minute:g} a minute for each worker"
        return self._browser_absence()

    def _browser_absence(self) -> str | None:
        return self._engine.chromium.absence(self.config.browser)


def _report(id: int, throughput: float, reason: str | None, tx: Tx) -> None:
    pools.report(tx, id, throughput, reason)
