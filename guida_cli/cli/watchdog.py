"""Enforces timeouts on Python scripts that block the event loop, or even the interpreter. Both need signals."""

import faulthandler
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from guida_cli.engine.execution.deadlines import TICK_SECONDS, Deadlines
from guida_cli.engine.runtime.housekeeper import Housekeeper
from guida_cli.scripting.python import runner
from guida_cli.scripting.python.running import RUNNING

_STALL_SECONDS = 0.25
_CPU_MARGIN_SECONDS = 3.0


class StallWatchdog:
    """An alarm that each tick of the loop puts off. If it fires, it charges and interrupts the blocking script."""

    def __init__(self, deadlines: Deadlines) -> None:
        self._deadlines = deadlines
        self._earlier_handler = signal.signal(signal.SIGALRM, self._on_alarm)

    def reset(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, _STALL_SECONDS if self._deadlines.running else 0, TICK_SECONDS)

    def close(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self._earlier_handler)

    def _on_alarm(self, _: int, frame: FrameType | None) -> None:
        blocker = RUNNING.get()
        self._deadlines.charge_blocker(blocker.context.task_id if blocker else None)
        if blocker and blocker.context.closed:
            runner.interrupt(frame, blocker.source)


class CpuWatchdog:
    """Kills the process when one call into C, such as a runaway regular expression, outlasts every timeout.

    No Python runs then, not even a signal handler. A timer on processor time needs none, and stands still while the
    process is suspended. The next process takes it for a crash of the items that were running.
    """

    def __init__(self, deadlines: Deadlines) -> None:
        self._deadlines = deadlines
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        faulthandler.register(signal.SIGVTALRM, file=2, chain=True)

    def reset(self) -> None:
        """Shows that Python still runs. Safe from any thread."""
        longest = self._deadlines.longest_timeout
        signal.setitimer(signal.ITIMER_VIRTUAL, longest + _CPU_MARGIN_SECONDS if 0 < longest < 1e8 else 0)

    def close(self) -> None:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        faulthandler.unregister(signal.SIGVTALRM)


@contextmanager
def watching(deadlines: Deadlines, housekeeper: Housekeeper) -> Iterator[None]:
    stall, cpu = StallWatchdog(deadlines), CpuWatchdog(deadlines)

    def reset() -> None:
        stall.reset()
        cpu.reset()

    deadlines.on_tick = reset
    housekeeper.jobs.append(cpu.reset)
    try:
        yield
    finally:
        housekeeper.jobs.remove(cpu.reset)
        deadlines.on_tick = lambda: None
        stall.close()
        cpu.close()
