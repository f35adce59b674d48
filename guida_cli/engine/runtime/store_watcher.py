"""Noticing changes to the store, whoever made them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from guida_cli.store.database import Database, StoreInterrupted
from guida_cli.store.transaction import Tx

T = TypeVar("T")
Look = Callable[[Tx], None]

_POLL_SECONDS = 0.02
_CALM_POLL_SECONDS = 0.05
_AWAY_POLL_SECONDS = 0.2
_LONGEST_UNLOOKED = 1.0


class StoreWatcher:
    """Shows every onlooker the same snapshot, soon after any commit, and at least once a second."""

    def __init__(self, db: Database) -> None:
        self.subscribers: list[Look] = []
        self.poll_fast = False
        """Work is waiting on the store. A process that only keeps a schedule can look less often."""
        self._db = db
        self._look_by = 0.0

    def look_within(self, seconds: float = 0.0) -> None:
        self._look_by = min(self._look_by, time.monotonic() + seconds)

    def on_demand(self, look: Look) -> Callable[[], None]:
        """A call that shows `look` the store at once, if it has changed. For what cannot wait for the next poll."""
        seen = None

        def catch_up() -> None:
            nonlocal seen
            if (mark := self._db.change_mark()) != seen:
                with suppress(StoreInterrupted), self._db.read(wait=False) as tx:
                    look(tx)
                    seen = mark

        return catch_up

    async def run(self) -> None:
        seen = None
        while True:
            mark = self._db.change_mark()
            if mark != seen or time.monotonic() >= self._look_by:
                seen, self._look_by = mark, time.monotonic() + _LONGEST_UNLOOKED
                await self.read(self._show)
            await asyncio.sleep(_POLL_SECONDS if self.poll_fast else _CALM_POLL_SECONDS)

    async def read(self, look: Callable[[Tx], T]) -> T:
        """Lets the loop go on while the server is away. `look` is run again if it was cut off."""
        while True:
            with suppress(StoreInterrupted), self._db.read(wait=False) as tx:
                return look(tx)
            await asyncio.sleep(_AWAY_POLL_SECONDS)

    def _show(self, tx: Tx) -> None:
        for look in list(self.subscribers):
            look(tx)
