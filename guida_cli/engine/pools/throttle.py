"""A pool's pacer: a worker's turn comes once there is an item, a free slot and a browser, and its throttle allows."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.limits.slots import Slots
from guida_cli.engine.pools.host_waits import HostWaits

_POLL_SECONDS = 0.5
_LEAST_IDLE_SECONDS = 0.01


class Throttle:
    def __init__(
        self, executor: Executor, config: PoolConfig, has_too_many_workers: Callable[[], bool]
    ) -> None:
        self.interval = 60 / config.per_minute if config.per_minute else 0.0
        """The least time from the start of one of a worker's items to its next."""
        self.slots = Slots(
            config.concurrency,
            are_cheap=config.browser.render == "http" and not config.script.lower().endswith(".js"),
        )
        self.gate = HostGate(config, executor.limits.hosts, self.slots.refuses_loan_for)
        self.host_waits = HostWaits(executor.runtime, config.queue)
        self.has_work = asyncio.Event()
        self.has_work.set()
        self.winding_down = asyncio.Event()
        """The workers take no more items, since the pool is to stop or to be replaced."""
        self._runtime = executor.runtime
        self._chromium = executor.chromium
        self._config = config
        self._has_too_many_workers = has_too_many_workers
        self._throttled = 0
        self._wake_up: asyncio.TimerHandle | None = None

    def wind_down(self) -> None:
        self.winding_down.set()
        self.has_work.set()

    @property
    def waiting_reason(self) -> str | None:
        if reason := self.gate.waiting_reason:
            return reason
        if self._throttled:
            return f"throttled to {self._config.per_minute:g} a minute for each worker"
        return self._chromium.absence(self._config.browser)

    async def turn(self, *, has_just_worked: bool) -> bool:
        if has_just_worked and self._has_too_many_workers():
            return False
        # An item may have added the next, so its worker asks without waiting to hear of that.
        if not (has_just_worked or self.has_work.is_set()):
            await self.has_work.wait()
        await self._chromium.ready()
        browser = self._config.browser
        while browser.endpoint and self._chromium.absence(browser) and not self.winding_down.is_set():
            await asyncio.sleep(_POLL_SECONDS)
        if self.winding_down.is_set() or self._runtime.lifecycle.is_stopping:
            return False
        await self.slots.free.acquire()
        return True

    async def found_nothing(self) -> None:
        self.slots.free.release()
        if self.winding_down.is_set():
            return
        self.has_work.clear()
        if not self.gate.is_blocking:
            # Work may have come since that checkout found none.
            self._runtime.watcher.refresh_within()
            return
        if self._wake_up:
            self._wake_up.cancel()
        wait = min(self.gate.reopens_at - time.monotonic(), _POLL_SECONDS)
        self._wake_up = self._runtime.lifecycle.loop.call_later(
            max(wait, _LEAST_IDLE_SECONDS), self.has_work.set
        )

    async def rest(self, outcome: Outcome, began: float) -> None:
        if self.gate.is_blocking:
            self.has_work.set()
        if outcome.waits_for_host:
            await self.host_waits.after_deferral(str(outcome.task.warning))
        else:
            self.host_waits.note_progress()
        if self.interval and (early := began + self.interval - time.monotonic()) > 0:
            self._throttled += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(self.winding_down.wait(), early)
            self._throttled -= 1
