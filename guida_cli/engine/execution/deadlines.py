"""Running executions and their timeouts, which are enforced from outside the script.

A timer on the event loop charges each execution for the time that has passed. It cannot fire while a Python script
blocks the loop; `cli/watchdog.py` then calls `charge_blocker` from a signal handler.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from guida_cli.engine.limits.request_limiter import RequestLimiter
from guida_cli.engine.runtime.lifecycle import Lifecycle
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.runner import ScriptResult

StopCause = Literal["timeout", "cancelled", "interrupted"]

TICK_SECONDS = 0.05
_LONGEST_CHARGE = 0.5
_WARM_UP_ALLOWANCE = 60.0


class Execution:
    """One run of one script, while it lasts."""

    def __init__(
        self,
        context: ExecutionContext,
        requests: RequestLimiter,
        timeout: float | None,
        warming_up: Callable[[], bool],
    ) -> None:
        self.context = context
        self.requests = requests
        self.timeout = timeout
        self.started = time.monotonic()
        self.stopped: StopCause | None = None
        self.starved = False
        """Another script blocked the event loop until its own timeout, which may have made this one fail."""
        self.result: asyncio.Future[ScriptResult] = asyncio.get_running_loop().create_future()
        self._spent = 0.0
        self._allowance = _WARM_UP_ALLOWANCE
        self._warming_up = warming_up

    def end(self, result: ScriptResult) -> None:
        self.context.closed = True
        if not self.result.done():
            self.result.set_result(result)

    def stop(self, cause: StopCause) -> None:
        """Ends it without waiting for the script. Safe from any thread, and from a signal handler."""
        if not self.context.closed:
            self.stopped = cause
            self.context.closed = True
            self.result.get_loop().call_soon_threadsafe(self.end, ScriptResult())

    def charge(self, seconds: float) -> None:
        """Counts time towards the timeout, unless Node or a tab is still starting."""
        if self.context.restarted:
            self.context.restarted, self._spent = False, 0.0
        if self._allowance > 0 and self._warming_up():
            self._allowance -= seconds
            return
        self._spent += seconds
        if self.timeout and self._spent >= self.timeout:
            self.stop("timeout")


class Deadlines:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self.running: dict[int, Execution] = {}
        """By task id."""
        self.on_tick: Callable[[], None] = lambda: None
        """Called at each tick, and when an execution starts whose timeout is longer than the others'."""
        self._lifecycle = lifecycle
        self._timer: asyncio.TimerHandle | None = None
        self._charged_at = 0.0
        self._longest = 0.0

    @property
    def longest_timeout(self) -> float:
        """Among the running executions. Safe from any thread."""
        return max((one.timeout or float("inf") for one in list(self.running.values())), default=0.0)

    def add(self, execution: Execution) -> None:
        self.running[execution.context.task_id] = execution
        if not self._timer:
            self._charged_at = time.monotonic()
            self._timer = self._lifecycle.loop.call_later(TICK_SECONDS, self._tick)
        if (timeout := execution.timeout or float("inf")) > self._longest:
            self._longest = timeout
            self.on_tick()

    def remove(self, execution: Execution) -> None:
        del self.running[execution.context.task_id]

    def charge_blocker(self, task_id: int | None) -> None:
        """Charges the time since the last tick to the one execution that is blocking the loop, if there is one."""
        elapsed = self._elapsed()
        self._interrupt_if_due()
        if task_id and (execution := self.running.get(task_id)):
            execution.charge(elapsed)
            if execution.stopped:
                for other in self.running.values():
                    other.starved = other is not execution

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _tick(self) -> None:
        elapsed = self._elapsed()
        for execution in list(self.running.values()):
            if not (execution.requests.clock_is_stopped or execution.context.store.waiting):
                execution.charge(elapsed)
        self._interrupt_if_due()
        self._timer = self._lifecycle.loop.call_later(TICK_SECONDS, self._tick) if self.running else None
        self._longest = self.longest_timeout
        self.on_tick()

    def _elapsed(self) -> float:
        """Capped, so that time for which the whole process was suspended is charged to nobody."""
        before, self._charged_at = self._charged_at, time.monotonic()
        return min(self._charged_at - before, _LONGEST_CHARGE)

    def _interrupt_if_due(self) -> None:
        if time.monotonic() >= self._lifecycle.cut_off_at:
            for execution in list(self.running.values()):
                execution.stop("interrupted")
