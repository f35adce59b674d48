"""Noticing changes to the store, whichever process made them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from guida_cli.store.database import Database, StoreInterrupted
from guida_cli.store.transaction import Tx

T = TypeVar("T")
Subscriber = Callable[[Tx], None]

_FAST_POLL_SECONDS = 0.02
_SLOW_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.2
_LONGEST_GAP_SECONDS = 1.0
_SHARE_OF_TIME = 0.03
_LONGEST_REST_SECONDS = 0.1


class StoreWatcher:
    """Reads the store once, and passes that snapshot to each subscriber: after any commit, and every second."""

    def __init__(self, db: Database) -> None:
        self.subscribers: list[Subscriber] = []
        self.poll_fast = False
        """Set once work waits on the store. A process that only keeps a schedule can poll less often."""
        self._db = db
        self._refresh_by = 0.0

    def refresh_within(self, seconds: float = 0.0) -> None:
        """Has the subscribers called by then, even if nothing is committed."""
        self._refresh_by = min(self._refresh_by, time.monotonic() + seconds)

    def on_demand(self, subscriber: Subscriber) -> Callable[[], None]:
        """Returns a function that calls the subscriber there and then, if the store has changed."""
        seen = None

        def refresh() -> None:
            nonlocal seen
            if (mark := self._db.change_mark()) != seen:
                with suppress(StoreInterrupted), self._db.read(wait=False) as tx:
                    subscriber(tx)
                    seen = mark

        return refresh

    async def run(self) -> None:
        seen, resting_until = None, 0.0
        while True:
            mark, now = self._db.change_mark(), time.monotonic()
            if (mark != seen and now >= resting_until) or now >= self._refresh_by:
                seen, self._refresh_by = mark, now + _LONGEST_GAP_SECONDS
                await self.read(self._notify)
                # A store that changes all the time would otherwise have a good part of the loop's time.
                resting_until = now + min((time.monotonic() - now) / _SHARE_OF_TIME, _LONGEST_REST_SECONDS)
            await asyncio.sleep(_FAST_POLL_SECONDS if self.poll_fast else _SLOW_POLL_SECONDS)

    async def read(self, read: Callable[[Tx], T]) -> T:
        """Reads one snapshot. While the database server is away it tries again, and does not block the loop."""
        while True:
            with suppress(StoreInterrupted), self._db.read(wait=False) as tx:
                return read(tx)
            await asyncio.sleep(_RETRY_SECONDS)

    def _notify(self, tx: Tx) -> None:
        for subscriber in list(self.subscribers):
            subscriber(tx)
