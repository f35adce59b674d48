"""A pool's `concurrency`, as slots. An item that waits long for its host lends its slot to other hosts' items."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from statistics import median

_LOANS_A_SLOT = 3
_CHEAP_LOANS_A_SLOT = 16
_MOST_LOANS = 600
_FIRST_PATIENCE = 1.0
_LEAST_PATIENCE = 0.05
_SAMPLES = 64
_LONGEST_RETURN = 10.0
"""The others may be waiting for something that this item holds, such as a key's lock."""


class Slots:
    def __init__(self, size: int, *, are_cheap: bool) -> None:
        """A worker is cheap if it needs neither a tab nor a process of its own."""
        self.free = asyncio.Semaphore(size)
        self.lent: dict[Slot, str] = {}
        """With the host that each is waiting for."""
        self.patience = _FIRST_PATIENCE
        """After how many seconds a request counts as slow."""
        self._times_the_usual = 1.5 if are_cheap else 4
        # With one worker, a script may count on having no other beside it.
        self.most_lent = min((_CHEAP_LOANS_A_SLOT if are_cheap else _LOANS_A_SLOT) * size, _MOST_LOANS) * (
            size > 1
        )
        self._seconds: deque[float] = deque(maxlen=_SAMPLES)
        self._requests = 0

    def refuses_loan_for(self, host: str) -> bool:
        """A worker that waits for a slow host lends its slot. Known slow hosts may use only half of the loans."""
        return len(self.lent) > self.most_lent / 2 and host in list(self.lent.values())

    def note_request(self, seconds: float) -> None:
        self._seconds.append(seconds)
        self._requests += 1
        if self._requests < _SAMPLES or not self._requests % _SAMPLES:
            self.patience = max(self._times_the_usual * median(self._seconds), _LEAST_PATIENCE)


class Slot:
    """The slot of one item that has a host."""

    def __init__(self, slots: Slots, host: str, on_lent: Callable[[], None]) -> None:
        self.host = host
        self._slots = slots
        self._on_lent = on_lent
        self._is_over = False

    @property
    def is_lent(self) -> bool:
        return self in self._slots.lent

    def watch(self) -> Callable[[], None]:
        """Call it as a request to the item's host begins, and what it returns as that ends."""
        timer, began = (
            asyncio.get_running_loop().call_later(self._slots.patience, self.lend),
            time.monotonic(),
        )

        def end() -> None:
            timer.cancel()
            self._slots.note_request(time.monotonic() - began)

        return end

    async def take_back(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_RETURN):
                await self._slots.free.acquire()
            if self._slots.lent.pop(self, None) is None:
                self._slots.free.release()

    def end(self) -> None:
        self._is_over = True
        if self._slots.lent.pop(self, None) is None:
            self._slots.free.release()

    def lend(self) -> None:
        if not (self.is_lent or self._is_over) and len(self._slots.lent) < self._slots.most_lent:
            self._slots.lent[self] = self.host
            self._slots.free.release()
            self._on_lent()
