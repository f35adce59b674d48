"""A pool: workers that check items out of one queue, run its script on each, and save the outcomes."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.slots import Slot, Slots
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.pools.host_waits import HostWaits
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.operations.crawls import passes
from guida_cli.operations.work.summary import Totals
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.rules.times import span
from guida_cli.rules.work.causes import FailureStreak
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.rules.work.transitions import COMMITTED
from guida_cli.scripting.runner import Script
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, pools, queues
from guida_cli.store.work.checkouts import Checkout

if TYPE_CHECKING:
    from guida_cli.engine.pools.auto_attempts import AutoAttempts

_REPORT_SECONDS = 0.5
_LEAST_IDLE_SECONDS = 0.01
_THROUGHPUT_SECONDS = 60
_CLOSING_CHECKS_AT_ONCE = 4


class Pool:
    def __init__(
        self,
        runtime: Runtime,
        executor: Executor,
        config: PoolConfig,
        *,
        drain: bool,
        is_from_a_script: bool = False,
    ) -> None:
        """Raises UsageError if the pool's script or session is unusable."""
        self.drain = drain
        self.origin = f"pool {config.queue}"
        self.totals = Totals()
        self.error: UsageError | None = None
        """Why the pool could not go on."""
        self.ended = False
        self._runtime = runtime
        self._executor = executor
        self._is_from_a_script = is_from_a_script
        self._next: tuple[PoolConfig, Script] | None = None
        """What it goes on with, once its running items have ended."""
        self._configure(config, self._checked_script(config))
        self._loops: set[asyncio.Task[None]] = set()
        """One for each slot, and one more for each slot that is lent."""
        self._host_waits = HostWaits(runtime, config.queue)
        self._idle: deque[Worker] = deque()
        self._closing_checks: asyncio.Task[None] | None = None
        self._wake_up: asyncio.TimerHandle | None = None
        self._has_work = asyncio.Event()
        self.stopping = self.was_told_to_stop = False
        self._winding_down = asyncio.Event()
        """Its workers take no more items, since it is to stop or to be replaced."""
        self._throttled = 0
        self._id = 0
        self._launched = self._paused_from_the_start = False

    def register(self, tx: Tx) -> None:
        """Adds the pool's row to the store. Call it before `run`."""
        tx.alone()
        if self._signed_in_at:
            queues.lift_hold(tx, self.config.queue, self._signed_in_at)
        passes.begin_if_none(tx, self.config)
        self._id = pools.register(tx, self._runtime.lease.id, self.config)
        if self._is_from_a_script:
            pools.remember(tx, self.config)
        if self._auto:
            self._auto.learner.recall(tx)
        self._paused_from_the_start = queues.snapshot(tx, self.config.queue, 0).paused

    def replace(self, config: PoolConfig) -> None:
        """Has the next items run under this config, and its script as it is now. Raises UsageError."""
        self._next = config, self._checked_script(config)
        self._winding_down.set()
        self._has_work.set()

    async def run(self) -> Alert | None:
        """Works until it is stopped. Returns the alert that it has raised, if an error stopped it."""
        self._executor.limits.hosts.follow_store()
        self._launched = True
        stopping = self._runtime.lifecycle.spawn(self._stop_with_runtime())
        try:
            await self._run_workers()
            while self._next and not self.stopping:
                (config, script), self._next = self._next, None
                self._configure(config, script)
                self._winding_down.clear()
                await self._runtime.committer.write(self._reregister)
                await self._run_workers()
        finally:
            stopping.cancel()
            self.ended = True
        return await self._runtime.committer.write(self._unregister)

    def _reregister(self, tx: Tx) -> None:
        pools.reconfigure(tx, self._id, self.config)
        if self._auto:
            self._auto.learner.recall(tx)

    def _checked_script(self, config: PoolConfig) -> Script:
        script = item_attempt.script_of(self._executor, config)
        self._signed_in_at = sessions.signed_in_at(self._runtime.workspace, config.browser)
        self._executor.identities.of(config.browser)
        return script

    def _configure(self, config: PoolConfig, script: Script) -> None:
        self.config, self._script = config, script
        self._claimant = item_attempt.claimant(self._runtime.lease.id, config, "worker")
        self._interval = 60 / config.per_minute if config.per_minute else 0.0
        self._slots = Slots(
            config.concurrency,
            are_cheap=config.browser.render == "http" and not config.script.lower().endswith(".js"),
        )
        self._gate = HostGate(config, self._executor.limits.hosts, self._slots.shuns)
        self._streak = FailureStreak(config.stop_after)
        self._auto: AutoAttempts | None = None
        if config.browser.render == "auto":
            from guida_cli.engine.pools import auto_attempts

            self._auto = auto_attempts.AutoAttempts(self._runtime, config)

    async def _run_workers(self) -> None:
        config = self.config
        group = WorkerGroup(
            self._executor,
            self._script,
            QUEUE_ITEM,
            config.concurrency,
            config.browser,
            layout=config.layout,
            clear_tabs=config.clear_tabs,
            origin=self.origin,
            learner=self._auto.learner if self._auto else None,
        )
        self._idle = deque(group.workers)
        self._has_work.set()
        reporting = self._runtime.lifecycle.spawn(self._report_status(group.meter))
        try:
            for _ in range(config.concurrency):
                self._start_loop(group, 0.0)
            while self._loops:
                await asyncio.wait(self._loops)
            if self._closing_checks:
                await asyncio.wait([self._closing_checks])
        finally:
            reporting.cancel()
            self._host_waits.cancel_probes()
            if self._auto:
                self.totals.rendering = self._rendering()
                self._auto = None
            await group.close()

    def _unregister(self, tx: Tx) -> Alert | None:
        pools.stopped(tx, self._id, str(self.error or "") or None)
        if self.totals.rendering:
            pools.report_rendering(tx, self._id, self.totals.rendering)
        queue, me = self.config.queue, self._runtime.lease.id
        return pool_alerts.note_stop(tx, queue, str(self.error), me) if self.error else None

    def stop(self) -> None:
        """Stops checkouts. Running items finish."""
        self.stopping = True
        self._winding_down.set()
        self._has_work.set()

    def on_store_change(self, tx: Tx) -> bool:
        """Wakes or stops the workers, as the store says. Returns whether a drain could end now."""
        if not self._launched:
            return False
        if pools.is_stopping(tx, self._id):
            self.was_told_to_stop |= not self.stopping
            self.stop()
        now = queues.snapshot(tx, self.config.queue, count_due_up_to=1)
        if now.counts.eligible and not now.paused:
            self._has_work.set()
        if now.next_eligible_at:
            self._runtime.watcher.refresh_within(now.next_eligible_at - tx.now)
        # A drain waits out a pause that it met on the way, but cron's next one must not pile up behind it.
        self._paused_from_the_start &= now.paused
        if now.at_rest and not now.paused and not self._is_checked():
            return False
        return now.at_rest or self._paused_from_the_start or bool(now.hold_reason)

    def _is_checked(self) -> bool:
        """For a queue at rest. False until the last pages that were taken on trust have been checked."""
        if (
            self._auto
            and self._auto.has_trusted
            and not (self._closing_checks or self._winding_down.is_set())
        ):
            self._closing_checks = Context().run(
                self._runtime.lifecycle.spawn, self._close_checks(self._auto)
            )
        return not self._closing_checks

    async def _close_checks(self, auto: "AutoAttempts") -> None:
        workers = [self._idle.pop() for _ in range(min(len(self._idle), _CLOSING_CHECKS_AT_ONCE))]
        try:
            await auto.close_checks(workers)
        finally:
            self._idle += workers
            self._closing_checks = None
            self._runtime.watcher.refresh_within()

    def _rendering(self) -> Rendering | None:
        return Rendering.total([self.totals.rendering, self._auto.learner.report if self._auto else None])

    def _start_loop(self, group: WorkerGroup, earliest: float) -> None:
        if len(self._loops) < self.config.concurrency + len(self._slots.lent):
            # A fresh context, or the loop would count as part of the script that has lent its slot.
            loop = Context().run(self._runtime.lifecycle.spawn, self._work(group, earliest))
            self._loops.add(loop)
            loop.add_done_callback(self._loops.discard)

    async def _work(self, group: WorkerGroup, earliest: float) -> None:
        """One slot's loop: check an item out, run the script, submit the outcome."""
        committer, slots, checkout = self._runtime.committer, self._slots, None
        # An item may have added the next, so its worker asks without waiting to hear of that.
        while await self._wait_for_work(earliest, asks_anyway=checkout is not None):
            await slots.free.acquire()
            checkout = await committer.submit(self._check_out, None, last=True)
            if checkout is None:
                slots.free.release()
                self._go_idle()
                continue
            earliest = time.monotonic() + self._interval
            outcome = await self._run_item(group, checkout, earliest)
            if outcome.setup_error:
                self.error = self.error or outcome.setup_error
                self.stop()
            # Not awaited, so that this outcome and the next checkout share a transaction.
            committer.submit(self._save, outcome).add_done_callback(partial(self._on_saved, checkout))
            if outcome.transition is COMMITTED:
                self._streak.length = 0
            else:
                self._note_failure(checkout, outcome)
            if outcome.waits_for_host:
                await self._host_waits.after_deferral(str(outcome.task.warning))
            else:
                self._host_waits.note_progress()
            if len(self._loops) > self.config.concurrency + len(slots.lent):
                return self._loops.discard(asyncio.current_task())
        return None

    def _note_failure(self, checkout: Checkout, outcome: Outcome) -> None:
        """Only first attempts count, since the retries of a few bad items come in a row at the end of a queue."""
        runtime, queue, transition = self._runtime, self.config.queue, outcome.transition
        if not (transition and transition.error) or transition.refund or checkout.attempts > 1:
            return
        if why := self._streak.note_failure(transition.error):
            runtime.reporter.warn(f"{queue}: the pool is on hold: {why}")
            runtime.committer.submit(self._hold, why).add_done_callback(runtime.lifecycle.fail_on_error)

    def _hold(self, tx: Tx, reasons: list[str]) -> list[str]:
        """A bulk write, so that it comes before the checkouts of its transaction."""
        pool_alerts.hold(tx, self.config.queue, reasons[0], self._signed_in_at)
        return reasons

    async def _run_item(self, group: WorkerGroup, checkout: Checkout, earliest: float) -> Outcome:
        worker = self._idle.popleft() if self._idle else group.add_worker()
        slot = Slot(self._slots, checkout.host, partial(self._start_loop, group, earliest))
        worker.gate, worker.slot = self._gate, slot
        try:
            if self._auto:
                return await self._auto.run(worker, checkout)
            return await item_attempt.run(worker, checkout, self.config)
        finally:
            slot.end()
            self._idle.append(worker)
            self._gate.note_end(checkout)
            if self._gate.is_blocking:
                self._has_work.set()

    async def _wait_for_work(self, earliest: float, *, asks_anyway: bool) -> bool:
        """Waits for the throttle, for an item and for the browser. Returns False once the pool is to stop."""
        if self._interval and (early := earliest - time.monotonic()) > 0:
            self._throttled += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(self._winding_down.wait(), early)
            self._throttled -= 1
        if not (asks_anyway or self._has_work.is_set()):
            await self._has_work.wait()
        await self._executor.chromium.ready()
        while self.config.browser.endpoint and self._browser_absence() and not self._winding_down.is_set():
            await asyncio.sleep(_REPORT_SECONDS)
        return not (self._winding_down.is_set() or self._runtime.lifecycle.is_stopping)

    def _go_idle(self) -> None:
        if self._winding_down.is_set():
            return None
        self._has_work.clear()
        if not self._gate.is_blocking:
            # Work may have come since that checkout found none.
            return self._runtime.watcher.refresh_within()
        if self._wake_up:
            self._wake_up.cancel()
        wait = min(self._gate.reopens_at - time.monotonic(), _REPORT_SECONDS)
        self._wake_up = self._runtime.lifecycle.loop.call_later(
            max(wait, _LEAST_IDLE_SECONDS), self._has_work.set
        )
        return None

    def _check_out(self, tx: Tx, requests: list[None]) -> list[Checkout | None]:
        """A bulk write: one item, or None, for each worker that is asking."""
        self._runtime.lease.renew(tx)
        allowed = pools.may_take(tx, self._id) and not self._runtime.lifecycle.is_stopping
        self._gate.begin_checkout()
        taken = (
            checkouts.take(tx, self.config.queue, len(requests), self._claimant, self._gate)
            if allowed
            else []
        )
        tx.on_commit.append(partial(self._gate.note_checkouts, taken))
        return [*taken, *[None] * (len(requests) - len(taken))]

    def _save(self, tx: Tx, ended: list[Outcome]) -> list[tuple[Outcome, bool]]:
        finished = outcomes.checked(tx, ended)
        accepted = outcomes.save(tx, finished)
        totals = Totals()
        for outcome, stands in zip(finished, accepted, strict=True):
            if stands:
                totals.count(outcome.transition)
        pools.count(tx, self._id, totals.done, totals.dead, totals.retried)
        return list(zip(finished, accepted, strict=True))

    def _on_saved(self, checkout: Checkout, saved: asyncio.Future[tuple[Outcome, bool]]) -> None:
        if error := saved.exception():
            return self._runtime.lifecycle.fail(error)
        outcome, accepted = saved.result()
        if accepted:
            self.totals.count(outcome.transition, checkout.run_id)
            self.totals.unstable += bool(outcome.unstable)
            self.totals.failed_after_commit += outcome.failed_after_commit
        return item_attempt.report(self._runtime.reporter, checkout, outcome, accepted=accepted)

    def _give_up_if_due(self, reason: str | None) -> None:
        """Ends a drain that has done nothing but wait for its host for the whole outage limit."""
        if self._gate.trouble and not self._has_work.is_set():
            self._host_waits.note_waiting()
        if (waited := self._host_waits.seconds) is None:
            return
        if self.drain and reason and waited >= self._executor.limits.outage_limit and not self.stopping:
            self._runtime.reporter.warn(f"{self.config.queue}: giving up after {span(waited)}: {reason}")
            self.stop()

    async def _stop_with_runtime(self) -> None:
        await self._runtime.lifecycle.stopping.wait()
        self.stop()
        await self._runtime.committer.write(lambda tx: pools.request_stop(tx, id=self._id))

    async def _report_status(self, meter: Meter) -> None:
        """Writes the throughput and the waiting reason to the store, for `guida workers status`."""
        samples = deque([(time.monotonic(), 0)], maxlen=int(_THROUGHPUT_SECONDS / _REPORT_SECONDS))
        reported: tuple[float, str | None] = (0.0, None)
        while True:
            await asyncio.sleep(_REPORT_SECONDS)
            samples.append((time.monotonic(), self.totals.done + self.totals.dead))
            # Time before the first item ended says nothing of the pace, as when the pool had no work.
            while len(samples) > 2 and samples[1][1] == samples[0][1] and not self._has_work.is_set():
                samples.popleft()
            (since, before), (until, finished) = samples[0], samples[-1]
            self._host_waits.probe(self._gate)
            limited, trouble = meter.waiting_reason(), self._gate.trouble
            self._give_up_if_due(limited or (trouble.reason if trouble else None))
            status = (round((finished - before) / (until - since) * 60, 1), limited or self._waiting_reason())
            if status != reported:
                reported = status
                report = partial(pools.report, id=self._id, throughput=status[0], waiting_reason=status[1])
                await self._runtime.committer.write(report)
                if rendering := self._rendering():
                    await self._runtime.committer.write(
                        partial(pools.report_rendering, id=self._id, rendering=rendering)
                    )

    def _waiting_reason(self) -> str | None:
        if reason := self._gate.waiting_reason:
            return reason
        if self._throttled:
            return f"throttled to {self.config.per_minute:g} a minute for each worker"
        return self._browser_absence()

    def _browser_absence(self) -> str | None:
        return self._executor.chromium.absence(self.config.browser)
