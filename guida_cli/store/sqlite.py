"""The store in SQLite: one file, and one writer at a time."""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from guida_cli.errors import GuidaError, UsageError
from guida_cli.store import sqlite_schema
from guida_cli.store.clock import ClockGuard
from guida_cli.store.database import Database, StoreError
from guida_cli.store.sqlite_tx import SqliteTx
from guida_cli.store.transaction import Tx

_OLDEST_SQLITE = (3, 35)
_OUTSIDE_LOCK_WAIT = 600
_WAL_BYTES_KEPT = 32 * 1024 * 1024


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise UsageError(f"guida needs SQLite 3.35 or later; this Python has {sqlite3.sqlite_version}")
        self.path = path
        self.name = str(path)
        self._clock = ClockGuard()
        self._thread_lock = threading.Lock()
        self._idle_readers: list[sqlite3.Connection] = []
        try:
            self._watcher = sqlite_schema.open_current(path, self._connect)
            self._lock_file = os.open(path.with_suffix(".lock"), os.O_CREAT | os.O_RDWR, 0o600)
            self._writer = self._connect()
            self._prepare()
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            self.path,
            timeout=_OUTSIDE_LOCK_WAIT,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )

    def _prepare(self) -> None:
        # Without `fullfsync`, a commit on macOS gets only as far as the drive's cache.
        self._writer.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
            f"PRAGMA cache_size = -32768; PRAGMA journal_size_limit = {_WAL_BYTES_KEPT};"
        )

    @contextmanager
    def write(self, *, keep: bool = True) -> Iterator[Tx]:
        began = time.monotonic()
        with self._turn(), self._transaction(self._writer, "BEGIN IMMEDIATE") as tx:
            if keep:
                self._clock.check(tx, began)
            yield tx
            if keep:
                tx.counters.save()
                self._writer.execute("COMMIT")
                tx.committed()

    @contextmanager
    def read(self, *, wait: bool = True) -> Iterator[Tx]:
        try:
            connection = self._idle_readers.pop()
        except IndexError:
            connection = self._connect()
        try:
            with self._transaction(connection, "BEGIN") as tx:
                yield tx
        finally:
            self._idle_readers.append(connection)

    def change_mark(self) -> int:
        try:
            mark: int = self._watcher.execute("PRAGMA data_version").fetchone()[0]
        except sqlite3.Error as error:
            raise self._failure(error) from error
        return mark

    def verify(self) -> list[str]:
        with self.read() as tx:
            return sqlite_schema.verify(tx, self.path)

    def back_up(self, target: Path) -> None:
        """Writers go on meanwhile. The copy is one snapshot, in one file."""
        try:
            with closing(self._connect()) as connection:
                connection.execute("VACUUM INTO ?", [str(target)])
            with closing(sqlite3.connect(target)) as copy:
                copy.execute("PRAGMA journal_mode = WAL")
        except sqlite3.Error as error:
            if sqlite_schema.is_damage(error):
                raise self._failure(error) from None
            raise GuidaError(
                f"the backup failed: {error}. Check the free space and the permissions"
            ) from None

    def close(self) -> None:
        with self._thread_lock:
            for connection in (*self._idle_readers, self._watcher, self._writer):
                connection.close()
            os.close(self._lock_file)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # SQLite's own waiters sleep and try again, and a busy writer starves them. The kernel wakes these.
        with self._thread_lock:
            try:
                fcntl.lockf(self._lock_file, fcntl.LOCK_EX)
                yield
            finally:
                fcntl.lockf(self._lock_file, fcntl.LOCK_UN)

    @contextmanager
    def _transaction(self, connection: sqlite3.Connection, begin: str) -> Iterator[Tx]:
        try:
            connection.execute(begin)
            yield SqliteTx(connection, time.time())
        except sqlite3.DatabaseError as error:
            if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):
                raise self._failure(error) from error
            raise
        finally:
            connection.rollback()

    def _failure(self, error: Exception) -> StoreError:
        if sqlite_schema.is_damage(error):
            return sqlite_schema.damaged(self.path, f"damaged ({error})")
        return StoreError(
            f"the store {self.path} failed: {error}. Check its disk's free space and its permissions; "
            "whatever was reported as done is saved"
        )
