"""Connections to a SQLite store, including those that read it on a full or read-only disk."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from guida_cli.store.database import StoreInterrupted
from guida_cli.store.sqlite.lock_wait import GIVE_UP_SECONDS

_WAL_BYTES_KEPT = 32 * 1024 * 1024
# Without `fullfsync`, a commit on macOS gets only as far as the drive's cache.
# Some builds zero deleted pages by default, so that deleting a row would need as much free room as it has.
_WRITER_SETTINGS = f"""PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32768; PRAGMA journal_size_limit = {_WAL_BYTES_KEPT};
    PRAGMA secure_delete = FAST"""
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class ReadOnlyConnection(sqlite3.Connection):
    """A connection that writes no file. It serves one read only, since it may not see later commits."""


def primary_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def open_writer(path: Path) -> sqlite3.Connection:
    """Opens a connection that never waits for SQLite's own lock, since nothing could interrupt or report that wait."""
    return _open(path, "mode=rw", _WRITER_SETTINGS, timeout=0)


def open_reader(path: Path) -> sqlite3.Connection:
    """Opens a connection, read-only if SQLite cannot make the two files that it keeps beside the store."""
    try:
        return _open(path, "mode=rw")
    except sqlite3.OperationalError as error:
        if primary_code(error) not in _CANNOT_WRITE:
            raise
    log = path.with_name(f"{path.name}-wal")
    # With the first, SQLite indexes the log in memory. With the second, it ignores the log and takes no locks.
    options = "readonly_shm=1" if log.exists() and log.stat().st_size else "immutable=1"
    return _open(path, f"mode=ro&{options}", kind=ReadOnlyConnection)


class ReadConnections:
    """Keeps connections for the next read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: list[sqlite3.Connection] = []

    @contextmanager
    def borrow(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = open_reader(self._path)
        if isinstance(connection, ReadOnlyConnection):
            with closing(connection), self._unchanged():
                yield connection
            return
        try:
            yield connection
        finally:
            self._idle.append(connection)

    def keep(self, connection: sqlite3.Connection) -> None:
        if isinstance(connection, ReadOnlyConnection):
            connection.close()
        else:
            self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _unchanged(self) -> Iterator[None]:
        """Fails a read that had no lock, if someone who may write there changed the file under it."""
        before = self._path.stat().st_mtime_ns
        try:
            yield
        finally:
            if self._path.stat().st_mtime_ns != before:
                raise StoreInterrupted(f"the store {self._path} changed while it was being read; try again")


def _open(
    path: Path,
    options: str,
    first_statements: str = "PRAGMA schema_version",
    *,
    timeout: float = GIVE_UP_SECONDS,
    kind: type[sqlite3.Connection] = sqlite3.Connection,
) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=512,
        factory=kind,
    )
    try:
        connection.executescript(first_statements)
    except BaseException:
        connection.close()
        raise
    return connection
