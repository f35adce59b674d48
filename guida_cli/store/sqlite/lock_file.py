"""The lock that a SQLite store's writers queue for.

SQLite's own waiters sleep and try again, so a busy writer starves them. The kernel wakes those of `lockf`.
But such a lock belongs to the process, and closing any descriptor of the file drops it. So all users of a
file in one process share one LockFile, whose descriptor is closed when the last of them has gone.
"""

import fcntl
import os
import struct
import sys
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

_open: "weakref.WeakValueDictionary[tuple[int, int], LockFile]" = weakref.WeakValueDictionary()
_opening = threading.Lock()


def shared(path: Path) -> "LockFile":
    """Returns this process's LockFile for that file."""
    with _opening:
        if not (path.exists() and (lock := _open.get(_identity(path)))):
            lock = LockFile(path)
            _open[_identity(path)] = lock
        return lock


def leave_queues() -> None:
    """Keeps the kernel from granting any lock that was waited for, just as the process is being suspended."""
    for reference in _open.valuerefs():
        if lock := reference():
            lock.leave_queue()


class LockFile:
    def __init__(self, path: Path) -> None:
        self.owner: int | None = None
        """The thread that holds the lock, or is next to."""
        self._path = path
        self._file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        weakref.finalize(self, os.close, self._file).atexit = False
        self._threads_turn = threading.Lock()
        self._changed = threading.Condition(threading.Lock())
        self._held = self._queued = False

    def acquire(self, seconds: float) -> bool:
        """Waits that long for the lock. After a timeout, the process keeps its place in the kernel's queue."""
        deadline = time.monotonic() + seconds
        if not self._threads_turn.acquire(timeout=seconds):
            return False
        try:
            with self._changed:
                self.owner = threading.get_ident()
                while self._queued or not self._try_lock():
                    if (left := deadline - time.monotonic()) <= 0:
                        return False
                    self._join_queue()
                    self._changed.wait(left)
                self._held = True
                return True
        finally:
            if not self._held:
                self.release()

    def release(self) -> None:
        with self._changed:
            self.owner, self._held = None, False
            fcntl.lockf(self._file, fcntl.LOCK_UN)
            self._threads_turn.release()

    def leave_queue(self) -> None:
        with self._changed, suppress(OSError):
            if self._queued and sys.platform == "linux":
                # Linux takes back a lock whose descriptor was replaced during the wait.
                fresh = os.open(self._path, os.O_RDWR)
                os.dup2(fresh, self._file, inheritable=False)
                os.close(fresh)

    def holder(self) -> int | None:
        """Returns the holder's pid. None if the lock is free, or its holder is in another container."""
        if self._held:
            return os.getpid()
        # The fields of `struct flock` come in another order on macOS.
        linux = sys.platform == "linux"
        layout = struct.Struct("hhqqi4x" if linux else "qqihh")
        question = layout.pack(*((fcntl.F_WRLCK, 0, 0, 0, 0) if linux else (0, 0, 0, fcntl.F_WRLCK, 0)))
        pid: int = layout.unpack(fcntl.fcntl(self._file, fcntl.F_GETLK, question))[4 if linux else 2]
        return pid if pid > 0 else None

    def _try_lock(self) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _join_queue(self) -> None:
        """Has another thread wait in `lockf`, which has no timeout."""
        if not self._queued:
            self._queued = True
            threading.Thread(target=self._wait_in_queue, name="store lock", daemon=True).start()

    def _wait_in_queue(self) -> None:
        # After an error, the owner's own try succeeds, queues again or raises it.
        with suppress(OSError):
            fcntl.lockf(self._file, fcntl.LOCK_EX)
        with self._changed:
            self._queued = False
            if self.owner is None:
                fcntl.lockf(self._file, fcntl.LOCK_UN)
            self._changed.notify()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
