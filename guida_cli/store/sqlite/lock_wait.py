"""How long writes wait for a SQLite store's lock, and what they say meanwhile."""

import os
import time
from pathlib import Path

from guida_cli.store import schema
from guida_cli.store.database import StoreLocked

SAY_AFTER_SECONDS = 2.0
GIVE_UP_SECONDS = 15.0
_SAY_AGAIN_SECONDS = 60.0

OUTSIDER = "another program, such as the sqlite3 shell; end its transaction"


def held_by(pid: int | None) -> str:
    """Names the holder of guida's own lock, and says what to do about it."""
    if pid is None:
        return "a guida process that cannot be seen from here, perhaps in a paused container"
    if pid == os.getpid():
        return f"another thread of this process (pid {pid})"
    return f"process {pid}; if it is suspended, `kill -CONT {pid}` continues it, and `kill -9 {pid}` is safe"


class LockWait:
    """Times how long the store has been locked with nothing written to it.

    The time carries over from one write to the next, so that they do not each sit out the same holder.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._log = Path(f"{store}-wal")
        self._checked_at = self._seconds = self._say_at = 0.0
        self._written_at: int | None = None

    def end(self) -> None:
        self._written_at = None

    def go_on(self, holder: str, *, patient: bool) -> None:
        """Notes a failed try for the lock. Raises StoreLocked once it is time to give up."""
        before, self._checked_at = self._checked_at, time.monotonic()
        # Capped, so that time for which the waiter itself was suspended does not count.
        self._seconds += min(self._checked_at - before, 1)
        written_at = self._log.stat().st_mtime_ns if self._log.exists() else 0
        if written_at != self._written_at:
            self._written_at, self._seconds, self._say_at = written_at, 0, SAY_AFTER_SECONDS
        problem = f"the store {self._store} is locked by {holder}"
        if self._seconds >= GIVE_UP_SECONDS and not patient:
            raise StoreLocked(f"{problem}. Gave up waiting after {self._seconds:.0f}s")
        if self._seconds >= self._say_at:
            self._say_at = self._seconds + _SAY_AGAIN_SECONDS
            limit = "until it is free" if patient else f"up to {GIVE_UP_SECONDS:g}s"
            schema.report(f"guida: {problem}. Waiting {limit}")
