"""The shop's payment endpoint. It serves a few requests at once, and runs at half speed part of the time."""

import itertools
import threading
import time

SLOTS = 4
CHARGE_SECONDS = 0.15
_CYCLE = 600
_SLOW_RECEIPTS = range(300, 500)


class Payments:
    def __init__(self) -> None:
        self._slots = threading.Semaphore(SLOTS)
        self._receipts = itertools.count(1)

    def charge(self) -> int | None:
        """Returns the receipt's number, or None if every slot is busy."""
        if not self._slots.acquire(blocking=False):
            return None
        receipt = next(self._receipts)
        time.sleep(CHARGE_SECONDS * (2 if receipt % _CYCLE in _SLOW_RECEIPTS else 1))
        self._slots.release()
        return receipt
