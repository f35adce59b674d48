"""Executions, and their deadlines, enforced from outside the script.

Each execution has a budget of time, charged at every tick of the event loop. While a Python script holds the
loop there are no ticks: an alarm then charges that script alone, and raises in it once its budget is spent.
"""

import asyncio
import signal
import time
from collections.abc import Callable
from types import FrameType
from typing import Literal

from guida_cli.engine.execution.cpu_watchdog import CpuWatchdog
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.python import runner
from guida_cli.scripting.python.printing import RUNNING
from guida_cli.scripting.scripts import ScriptResult

StopCause = Literal["timeout", "cancelled", "interrupted"]

_TICK = 0.05
_STALL = 0.25
_WARM_UP_ALLOWANCE = 60.0


class Execution:
    def __init__(
        self, context: ExecutionContext, timeout: float | None, warming_up: Callable[[], bool]
    ) -> None:
        self.context = context
        self.timeout = timeout
        self.stopped: StopCause | None = None
        self.held_up = False
        """Another script held the event loop until its deadline, which may have made this one fail."""
        self.ended: asyncio.Future[ScriptResult] = asyncio.get_running_loop().create_future()
        self._spent = 0.0
        self._allowance = _WARM_UP_ALLOWANCE
        self._warming_up = warming_up

    def end(self, ended: ScriptResult) -> None:
        self.context.closed = True
        if not self.ended.done():
            self.ended.set_result(ended)

    def stop(self, cause: StopCause) -> None:
        """Safe from any thread, and from a signal handler."""
        if not self.context.closed:
            self.stopped = cause
            self.context.closed = True
            self.ended.get_loop().call_soon_threadsafe(self.end, ScriptResult())

    def charge(self, seconds: float) -> None:
        if self._allowance > 0 and self._warming_up():
            self._allowance -= seconds
            return
        self._spent += seconds
        if self.timeout and self._spent >= self.timeout:
            self.stop("timeout")


class Deadlines:
    """Use it from the main thread, where signal handlers run."""

    def __init__(self) -> None:
        self.running: dict[int, Execution] = {}
        """By task id."""
        self._loop = asyncio.get_running_loop()
        self._ticking = False
        self._charged_at = 0.0
        self._stop_all_at: float | None = None
        self._last_resort = CpuWatchdog()
        self._earlier_handler = signal.signal(signal.SIGALRM, self._on_stall)

    def watch(self, execution: Execution) -> None:
        self.running[execution.context.task_id] = execution
        if not execution.timeout or execution.timeout > self._last_resort.longest:
            self.show_life()
        if not self._ticking:
            self._ticking = True
            self._charged_at = time.monotonic()
            self._schedule()

    def forget(self, execution: Execution) -> None:
        del self.running[execution.context.task_id]

    def show_life(self) -> None:
        """Python still runs. Safe from any thread."""
        self._last_resort.put_off([execution.timeout for execution in list(self.running.values())])

    def stop_all(self, after: float = 0.0) -> None:
        """Also those that start later."""
        self._stop_all_at = min(time.monotonic() + after, self._stop_all_at or float("inf"))
        self._stop_if_due()

    def close(self) -> None:
        self._ticking = False
        self._last_resort.close()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self._earlier_handler)

    def _schedule(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, _STALL, _TICK)
        self._loop.call_later(_TICK, self._tick)

    def _tick(self) -> None:
        elapsed = self._elapsed()
        self.show_life()
        for execution in list(self.running.values()):
            if not execution.context.requests.excused:
                execution.charge(elapsed)
        self._stop_if_due()
        self._ticking = self._ticking and bool(self.running)
        if self._ticking:
            self._schedule()
        else:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _elapsed(self) -> float:
        """Capped, so that time for which the whole process was suspended is charged to nobody."""
        before, self._charged_at = self._charged_at, time.monotonic()
        return min(self._charged_at - before, 2 * _STALL)

    def _stop_if_due(self) -> None:
        if self._stop_all_at and time.monotonic() >= self._stop_all_at:
            for execution in list(self.running.values()):
                execution.stop("interrupted")

    def _on_stall(self, _: int, frame: FrameType | None) -> None:
        elapsed = self._elapsed()
        self._stop_if_due()
        if not (holder := RUNNING.get()):
            return
        if execution := self.running.get(holder.context.task_id):
            execution.charge(elapsed)
            if execution.stopped:
                for other in self.running.values():
                    other.held_up = other is not execution
        if holder.context.closed:
            runner.stop_at(frame, holder.source)
