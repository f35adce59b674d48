"""A pool's life: it registers, works its queue under one config after another, and stops."""

import asyncio
from contextvars import Context
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools import item_attempt, status
from guida_cli.engine.pools.queue_work import QueueWork, origin_of
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations import sessions
from guida_cli.operations.crawls import passes
from guida_cli.operations.work.summary import Totals
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.rules.times import span
from guida_cli.scripting.runner import Script
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.transaction import Tx
from guida_cli.store.work import pools, queues

if TYPE_CHECKING:
    from guida_cli.engine.pools.auto_attempts import AutoAttempts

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
        self.config = config
        self.drain = drain
        self.origin = origin_of(config)
        self.totals = Totals()
        self.error: UsageError | None = None
        """Why the pool could not go on."""
        self.ended = self.stopping = self.was_told_to_stop = False
        self._runtime = runtime
        self._executor = executor
        self._is_from_a_script = is_from_a_script
        self._next: tuple[PoolConfig, Script] | None = config, self._checked_script(config)
        """What it goes on with, once its running items have ended."""
        self._auto = self._auto_for(config)
        self._work: QueueWork | None = None
        self._closing_checks: asyncio.Task[None] | None = None
        self._id = 0
        self._paused_from_the_start = False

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
        if self._work:
            self._work.throttle.wind_down()

    async def run(self) -> Alert | None:
        """Works until it is stopped. Returns the alert that it has raised, if an error stopped it."""
        self._executor.limits.hosts.follow_store()
        stopping = self._runtime.lifecycle.spawn(self._stop_with_runtime())
        try:
            while self._next and not self.stopping:
                (config, script), self._next = self._next, None
                if self._work or config is not self.config:
                    self.config, self._auto = config, self._auto_for(config)
                    await self._runtime.committer.write(self._reregister)
                if not (self._next or self.stopping):
                    await self._work_queue(script)
        finally:
            stopping.cancel()
            self.ended = True
        return await self._runtime.committer.write(self._unregister)

    def stop(self) -> None:
        """Stops checkouts. Running items finish."""
        self.stopping = True
        if self._work:
            self._work.throttle.wind_down()

    def on_store_change(self, tx: Tx) -> bool:
        """Wakes or stops the workers, as the store says. Returns whether a drain could end now."""
        if not (work := self._work):
            return False
        if pools.is_stopping(tx, self._id):
            self.was_told_to_stop |= not self.stopping
            self.stop()
        now = queues.snapshot(tx, self.config.queue, count_due_up_to=1)
        if now.counts.eligible and not now.paused:
            work.throttle.has_work.set()
        if now.next_eligible_at:
            self._runtime.watcher.refresh_within(now.next_eligible_at - tx.now)
        # A drain waits out a pause that it met on the way, but cron's next one must not pile up behind it.
        self._paused_from_the_start &= now.paused
        if now.at_rest and not now.paused and not self._is_checked(work):
            return False
        return now.at_rest or self._paused_from_the_start or bool(now.hold_reason)

    async def _work_queue(self, script: Script) -> None:
        runtime, config = self._runtime, self.config
        work = self._work = QueueWork(
            self._executor, config, script, self._id, self.totals, self._auto, self._halt
        )
        reporting = runtime.lifecycle.spawn(
            status.report(
                runtime.committer, self._id, work, self.totals, self._rendering, self._give_up_if_due
            )
        )
        try:
            work.loops.start(config.concurrency)
            await work.loops.finish()
            if self._closing_checks:
                await asyncio.wait([self._closing_checks])
        finally:
            reporting.cancel()
            work.throttle.host_waits.cancel_probes()
            if self._auto:
                self.totals.rendering, self._auto = self._rendering(), None
            await work.group.close()

    def _checked_script(self, config: PoolConfig) -> Script:
        script = item_attempt.script_of(self._executor, config)
        self._signed_in_at = sessions.signed_in_at(self._runtime.workspace, config.browser)
        self._executor.identities.of(config.browser)
        return script

    def _auto_for(self, config: PoolConfig) -> "AutoAttempts | None":
        if config.browser.render != "auto":
            return None
        from guida_cli.engine.pools.auto_attempts import AutoAttempts

        return AutoAttempts(self._runtime, config)

    def _reregister(self, tx: Tx) -> None:
        pools.reconfigure(tx, self._id, self.config)
        if self._auto:
            self._auto.learner.recall(tx)

    def _unregister(self, tx: Tx) -> Alert | None:
        pools.stopped(tx, self._id, str(self.error or "") or None)
        if self.totals.rendering:
            pools.report_rendering(tx, self._id, self.totals.rendering)
        queue, me = self.config.queue, self._runtime.lease.id
        return pool_alerts.note_stop(tx, queue, str(self.error), me) if self.error else None

    def _halt(self, why: str | UsageError) -> None:
        runtime = self._runtime
        if isinstance(why, UsageError):
            self.error = self.error or why
            return self.stop()
        runtime.reporter.warn(f"{self.config.queue}: the pool is on hold: {why}")
        return runtime.committer.submit(self._hold, why).add_done_callback(runtime.lifecycle.fail_on_error)

    def _hold(self, tx: Tx, reasons: list[str]) -> list[str]:
        """A bulk write, so that it comes before the checkouts of its transaction."""
        pool_alerts.hold(tx, self.config.queue, reasons[0], self._signed_in_at)
        return reasons

    def _is_checked(self, work: QueueWork) -> bool:
        """For a queue at rest. False until the last pages that were taken on trust have been checked."""
        auto = self._auto
        if auto and auto.has_trusted and not (self._closing_checks or work.throttle.winding_down.is_set()):
            self._closing_checks = Context().run(
                self._runtime.lifecycle.spawn, self._close_checks(auto, work)
            )
        return not self._closing_checks

    async def _close_checks(self, auto: "AutoAttempts", work: QueueWork) -> None:
        idle = work.group.idle
        workers = [idle.pop() for _ in range(min(len(idle), _CLOSING_CHECKS_AT_ONCE))]
        try:
            await auto.close_checks(workers)
        finally:
            idle += workers
            self._closing_checks = None
            self._runtime.watcher.refresh_within()

    def _rendering(self) -> Rendering | None:
        return Rendering.total([self.totals.rendering, self._auto.learner.report if self._auto else None])

    def _give_up_if_due(self, reason: str | None) -> None:
        """Ends a drain that has done nothing but wait for its host for the whole outage limit."""
        assert self._work
        throttle = self._work.throttle
        if throttle.gate.trouble and not throttle.has_work.is_set():
            throttle.host_waits.note_waiting()
        if (waited := throttle.host_waits.seconds) is None:
            return
        if self.drain and reason and waited >= self._executor.limits.outage_limit and not self.stopping:
            self._runtime.reporter.warn(f"{self.config.queue}: giving up after {span(waited)}: {reason}")
            self.stop()

    async def _stop_with_runtime(self) -> None:
        await self._runtime.lifecycle.stopping.wait()
        self.stop()
        await self._runtime.committer.write(lambda tx: pools.request_stop(tx, id=self._id))
