"""The shop's till, which struggles: it has few clerks, and they work at half speed for part of the time."""

import itertools
import threading
import time

CLERKS = 4
CHARGE_SECONDS = 0.15
_ROUND = 600
_TIRED = range(300, 500)


class Till:
    def __init__(self) -> None:
        self._clerks = threading.Semaphore(CLERKS)
        self._receipts = itertools.count(1)

    def charge(self) -> int | None:
        """The receipt's number, or None if every clerk is busy."""
        if not self._clerks.acquire(blocking=False):
            return None
        receipt = next(self._receipts)
        time.sleep(CHARGE_SECONDS * (2 if receipt % _ROUND in _TIRED else 1))
        self._clerks.release()
        return receipt
