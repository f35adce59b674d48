"""How the calls of `g` reach the store. One that has to wait blocks its own script and no other."""

import asyncio
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Protocol, TypeVar

from guida_cli.scripting import suspend
from guida_cli.store.database import Database, StoreInterrupted
from guida_cli.store.transaction import Tx

T = TypeVar("T")

_RETRY_SECONDS = 0.2


class GroupCommit(Protocol):
    def write_and_wait(self, change: Callable[[Tx], T]) -> T: ...


class StoreAccess:
    """One execution's reads and immediate writes."""

    waiting = 0
    """How many of its calls are waiting for the store. That time does not count towards its timeout."""
    writing = 0
    """How many of those are writes."""
    wrote = False

    def __init__(
        self, db: Database, committer: GroupCommit, unsaved: dict[Hashable, asyncio.Future[None]]
    ) -> None:
        """`unsaved` is shared by the process: for each key, the write to it that is on its way to the disk."""
        self._db = db
        self._committer = committer
        self._unsaved = unsaved

    def read(self, read: Callable[[Tx], T], key: Hashable = None) -> T:
        """Reads one snapshot. With a `key`, it first waits for other scripts' writes to that key.

        So a read and a write with no `await` between them stay one step for the scripts on the event loop.
        """
        if not suspend.is_possible():
            with self._db.read() as tx:
                return read(tx)
        while True:
            while write := self._unsaved.get(key):
                self._excused(lambda: suspend.wait(write))
            with suppress(StoreInterrupted), self._db.read(wait=False) as tx:
                return read(tx)
            self._excused(lambda: suspend.await_(asyncio.sleep(_RETRY_SECONDS)))

    def commit(self, write: Callable[[Tx], T], key: Hashable = None) -> T:
        """Returns once the write is on disk. It shares a transaction with others, and may be run twice."""
        self.wrote = True
        return self.commit_bookkeeping(write, key)

    def commit_bookkeeping(self, write: Callable[[Tx], T], key: Hashable = None) -> T:
        """As `commit`, for a write of guida's own, which is not one of the script's."""
        self.writing += 1
        written = None
        if key is not None and suspend.is_possible():
            written = self._unsaved[key] = asyncio.get_running_loop().create_future()
        try:
            return self._excused(lambda: self._committer.write_and_wait(write))
        finally:
            self.writing -= 1
            if written:
                written.set_result(None)
                if self._unsaved.get(key) is written:
                    del self._unsaved[key]

    def run(self, operation: Callable[[], T]) -> T:
        """Runs an operation that opens transactions of its own, off the event loop."""
        if not suspend.is_possible():
            return self._excused(operation)
        return self._excused(lambda: suspend.wait(asyncio.ensure_future(asyncio.to_thread(operation))))

    def let_others_run(self) -> None:
        """Gives the event loop a turn, in the middle of a long call."""
        if suspend.is_possible():
            suspend.wait(asyncio.ensure_future(asyncio.sleep(0)))

    def pause(self, seconds: float) -> None:
        """Waits, at no cost to the script's timeout. See `can_pause`."""
        if suspend.is_possible():
            self._excused(lambda: suspend.await_(asyncio.sleep(seconds)))
        else:
            self._excused(lambda: time.sleep(seconds))

    @staticmethod
    def can_pause() -> bool:
        """False in a plain callback of the event loop, where waiting would hold up every other script."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return True
        return suspend.is_possible()

    def _excused(self, wait: Callable[[], T]) -> T:
        self.waiting += 1
        try:
            return wait()
        finally:
            self.waiting -= 1
