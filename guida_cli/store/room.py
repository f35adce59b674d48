"""Deleting many rows and giving their room back, without locking workers out, and even on a full disk."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from guida_cli.store.database import Database, StoreFull
from guida_cli.store.transaction import Tx

T = TypeVar("T")

_ROWS_A_STEP = 10_000
_PAGES_A_STEP = 1000
_PAUSE_SECONDS = 0.002


class _Steps:
    """Transactions of a size that is halved whenever the disk has no room for one."""

    def __init__(self, db: Database, size: int) -> None:
        self.size = size
        self._db = db
        self._cramped = False

    def take(self, step: Callable[[Tx], T]) -> T:
        while True:
            if self._cramped:
                self._db.make_room()
            try:
                with self._db.write() as tx:
                    result = step(tx)
            except StoreFull:
                if self._cramped and self.size == 1:
                    raise
                self._cramped, self.size = True, max(self.size // 2, 1)
            else:
                # A writer that has been waiting gets its turn.
                time.sleep(_PAUSE_SECONDS)
                return result


def delete(db: Database, keys: Sequence[T], delete_some: Callable[[Tx, Sequence[T]], int]) -> int:
    """Returns the sum of what `delete_some` counted."""
    steps, start, deleted = _Steps(db, min(len(keys), _ROWS_A_STEP)), 0, 0

    def step(tx: Tx) -> int:
        return delete_some(tx, keys[start : start + steps.size])

    while start < len(keys):
        deleted += steps.take(step)
        start += steps.size
    return deleted


def give_back(db: Database) -> None:
    """Shrinks the store's files by the room that deleted rows have left."""
    steps = _Steps(db, _PAGES_A_STEP)
    # The rows are gone in any case, and new ones will use their room.
    with suppress(StoreFull):
        while steps.take(lambda tx: db.shrink(tx, steps.size)):
            pass
    db.trim_files()
