"""Noticing changes to the store, whoever made them."""

import asyncio
import time
from collections.abc import Callable

from guida_cli.store.database import Database
from guida_cli.store.transaction import Tx

Look = Callable[[Tx], None]

_POLL_SECONDS = 0.02
_AWAY_POLL_SECONDS = 0.2
_LONGEST_UNLOOKED = 1.0


class Watcher:
    """Shows every onlooker the same snapshot, soon after any commit, and at least once a second."""

    def __init__(self, db: Database) -> None:
        self.onlookers: list[Look] = []
        self._db = db
        self._look_by = 0.0

    def look_within(self, seconds: float = 0.0) -> None:
        self._look_by = min(self._look_by, time.monotonic() + seconds)

    async def reach_store(self) -> None:
        """A read would hold the loop while the server is away, and running scripts' requests would time out."""
        while self._db.is_away():
            await asyncio.sleep(_AWAY_POLL_SECONDS)

    async def run(self) -> None:
        seen = None
        while True:
            await self.reach_store()
            mark = self._db.change_mark()
            if mark != seen or time.monotonic() >= self._look_by:
                seen, self._look_by = mark, time.monotonic() + _LONGEST_UNLOOKED
                with self._db.read() as tx:
                    for look in list(self.onlookers):
                        look(tx)
            await asyncio.sleep(_POLL_SECONDS)
