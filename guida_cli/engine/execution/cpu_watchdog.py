"""Ends the process when a script has seized the interpreter, as a runaway regular expression in a thread does.

No Python runs then, so no deadline can be enforced and no lease renewed. A timer on processor time needs neither,
and stands still while the process is suspended. To the store it is a crash, which the item ends up being blamed for.
"""

import faulthandler
import signal
from collections.abc import Iterable

_MARGIN_SECONDS = 3.0


class CpuWatchdog:
    def __init__(self) -> None:
        self.longest: float = 0.0
        """The longest timeout that the timer allows for."""
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
        faulthandler.register(signal.SIGVTALRM, file=2, chain=True)

    def put_off(self, timeouts: Iterable[float | None]) -> None:
        """Until all of these have run out. With none, or one that has no end, it is off."""
        self.longest = longest = max((timeout or float("inf") for timeout in timeouts), default=0.0)
        signal.setitimer(signal.ITIMER_VIRTUAL, longest + _MARGIN_SECONDS if 0 < longest < 1e8 else 0)

    def close(self) -> None:
        self.put_off(())
        faulthandler.unregister(signal.SIGVTALRM)
