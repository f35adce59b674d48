"""The store in SQLite: one file, and one writer at a time."""

import errno
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from guida_cli.errors import GuidaError, UsageError
from guida_cli.store import write_gate
from guida_cli.store.clock import ClockGuard
from guida_cli.store.database import Database, StoreError, StoreFull, StoreLocked
from guida_cli.store.sqlite import lock_file, lock_wait, sqlite_schema
from guida_cli.store.sqlite.lock_file import LockFile
from guida_cli.store.sqlite.lock_wait import LockWait
from guida_cli.store.sqlite.reserve import Reserve
from guida_cli.store.sqlite.sqlite_connections import ReadConnections, open_reader, open_writer, primary_code
from guida_cli.store.sqlite.sqlite_tx import SqliteTx
from guida_cli.store.transaction import Tx

_OLDEST_SQLITE = (3, 35)
_TRY_SECONDS = 0.25
_OUTSIDER_POLL_SECONDS = 0.02
_CHECKPOINT_TRIES = 5
_PAGE_BYTES = 4096
# SQLite reports a quota, or a limit on a file's size, as a failed write.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


class Sqlite(Database):
    """Any threads may use it. It opens nothing for writing until the first write, so a read-only store can be read."""

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise UsageError(
                f"guida needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. Install guida under "
                "a Python that brings its own, such as uv's or conda's, or name a PostgreSQL in GUIDA_DATABASE_URL"
            )
        self.path = path
        self.name = str(path)
        self._clock = ClockGuard()
        self._readers = ReadConnections(path)
        self._reserve = Reserve(path)
        self._in_use = threading.Lock()
        """Keeps `close` from taking the writer's connection in mid-transaction."""
        self._opening = threading.Lock()
        self._lock: LockFile | None = None
        self._writer: sqlite3.Connection | None = None
        self._watcher: sqlite3.Connection | None = None
        self._wait = LockWait(path)
        self._closed = False
        try:
            with write_gate.writing():
                self._readers.keep(sqlite_schema.open_current(path, lambda: open_reader(path)))
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def write(self, *, keep: bool = True) -> AbstractContextManager[Tx]:
        return self._writing(keep=keep, wait=True)

    def write_at_once(self) -> AbstractContextManager[Tx]:
        return self._writing(keep=True, wait=False)

    @contextmanager
    def read(self, *, wait: bool = True) -> Iterator[Tx]:
        with self._explained(), self._readers.borrow() as connection:
            try:
                connection.execute("BEGIN")
                yield SqliteTx(connection, time.time())
            finally:
                connection.rollback()

    def change_mark(self) -> int:
        with self._explained(), self._opening:
            self._refuse_if_closed()
            self._watcher = self._watcher or open_reader(self.path)
            mark: int = self._watcher.execute("PRAGMA data_version").fetchone()[0]
        return mark

    def verify(self) -> list[str]:
        with self.read() as tx:
            return sqlite_schema.verify(tx, self.path)

    def back_up(self, target: Path) -> None:
        """Writers go on meanwhile. The copy is one snapshot, in one file."""
        try:
            with self._readers.borrow() as connection:
                connection.execute("VACUUM INTO ?", [str(target)])
            with closing(sqlite3.connect(target)) as copy:
                copy.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            if sqlite_schema.is_damage(error):
                raise self._failure(error) from None
            raise GuidaError(
                f"the backup failed: {error}. Check the free space and the permissions"
            ) from None

    def make_room(self) -> None:
        self._reserve.release()
        self._empty_log()

    def shrink(self, tx: Tx, pages: int) -> bool:
        before = tx.value("PRAGMA freelist_count")
        # The statement drops a page each time it is stepped, and Python may step it only once.
        for _ in range(min(pages, before)):
            tx.rows("PRAGMA incremental_vacuum(1)")
        return bool(0 < tx.value("PRAGMA freelist_count") < before)

    def trim_files(self) -> None:
        self._empty_log()
        self._reserve.fit(self.path.stat().st_size)

    def close(self) -> None:
        with write_gate.writing(), self._in_use, self._opening:
            self._closed = True
            self._readers.close()
            for connection in (self._watcher, self._writer):
                if connection:
                    connection.close()
            self._watcher = self._writer = self._lock = None

    @contextmanager
    def _writing(self, *, keep: bool, wait: bool) -> Iterator[Tx]:
        began = time.monotonic()
        with self._turn(wait=wait) as writer:
            tx = SqliteTx(writer, time.time())
            if keep:
                self._clock.check(tx, began)
            yield tx
            if keep:
                tx.counters.save()
                pages = tx.value("PRAGMA page_count")
                writer.execute("COMMIT")
                tx.committed()
                self._reserve.keep_up(pages * _PAGE_BYTES)

    @contextmanager
    def _turn(self, *, wait: bool) -> Iterator[sqlite3.Connection]:
        """Holds guida's lock and SQLite's. It waits in short tries, and Ctrl-Z takes effect between two."""
        lock = self._lock or self._open_lock()
        if lock.owner == threading.get_ident():
            raise StoreLocked(f"this thread is writing to the store {self.path} already")
        while True:
            with write_gate.writing():
                if acquired := lock.acquire(_TRY_SECONDS if wait else 0):
                    try:
                        with self._in_use, self._explained():
                            if writer := self._begin():
                                try:
                                    yield writer
                                finally:
                                    writer.rollback()
                                return
                    finally:
                        lock.release()
            if not wait:
                raise StoreLocked(f"the store {self.path} is locked")
            if acquired:
                time.sleep(_OUTSIDER_POLL_SECONDS)
            self._refuse_if_closed()
            holder = lock_wait.OUTSIDER if acquired else lock_wait.held_by(lock.holder())
            self._wait.go_on(holder, patient=self.waits_for_lock)

    def _open_lock(self) -> LockFile:
        with self._opening:
            self._refuse_if_closed()
            try:
                self._lock = self._lock or lock_file.shared(self.path.with_suffix(".lock"))
            except OSError as error:
                raise self._failure(error) from error
            return self._lock

    def _begin(self) -> sqlite3.Connection | None:
        """Starts a transaction. Returns None if a program other than guida holds SQLite's lock."""
        self._refuse_if_closed()
        try:
            self._writer = self._writer or open_writer(self.path)
            self._writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if primary_code(error) == sqlite3.SQLITE_BUSY:
                return None
            raise
        self._wait.end()
        return self._writer

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise StoreError(f"the store {self.path} has been closed")

    def _empty_log(self) -> None:
        """Moves the write-ahead log into the store. If a reader needs it throughout, a later commit does that."""
        for _ in range(_CHECKPOINT_TRIES):
            with suppress(StoreFull), self._turn(wait=True) as writer:
                writer.rollback()
                busy, *_ = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not busy:
                    return
            time.sleep(_OUTSIDER_POLL_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise self._failure(error) from error
            raise

    def _failure(self, error: Exception) -> StoreError:
        if sqlite_schema.is_damage(error):
            return sqlite_schema.damaged(self.path, f"damaged ({error})")
        if primary_code(error) == sqlite3.SQLITE_BUSY:
            return StoreLocked(f"the store {self.path} is locked by {lock_wait.OUTSIDER}")
        full = getattr(error, "sqlite_errorcode", 0) in _NO_ROOM or getattr(error, "errno", 0) == errno.ENOSPC
        return (StoreFull if full else StoreError)(
            f"the store {self.path} failed: {error}. Check its disk's free space and its permissions; "
            "whatever was reported as done is saved"
        )
