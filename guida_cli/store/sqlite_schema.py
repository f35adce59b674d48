"""Opening a SQLite store in the current format: checking the file, and creating or upgrading it if need be."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from guida_cli.store import schema
from guida_cli.store.database import StoreError
from guida_cli.store.sqlite_tx import SqliteTx

_POLL_SECONDS = 0.02
_POLLS_IN_SILENCE = 50


def open_current(path: Path, connect: Callable[[], sqlite3.Connection]) -> sqlite3.Connection:
    """Returns a connection from `connect`. A store that is up to date is only read.

    An upgrade needs the file to itself, so call this before opening any other connection.
    """
    with folder_lock(path, fcntl.LOCK_SH):
        if connection := _open_if_current(path, connect):
            return connection
    from guida_cli.store import sqlite_migration

    with folder_lock(path, fcntl.LOCK_EX):
        if connection := _open_if_current(path, connect):
            return connection
        if path.exists():
            sqlite_migration.upgrade(path)
        else:
            sqlite_migration.create(path)
        return connect()


def damaged(path: Path, how: str) -> StoreError:
    return StoreError(
        f"the store {path} is {how}. To restore a backup, stop guida, move away what is left of {path.name}, "
        f"{path.name}-wal and {path.name}-shm, and copy the backup to {path.name}. "
        "To start anew with an empty store, run `guida db reset`"
    )


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def folder_lock(path: Path, mode: int) -> Iterator[None]:
    """Whoever opens the store shares this lock, and whoever creates, upgrades or moves it holds it alone.

    It is on the folder, since a lock file could not be made on a full or read-only disk.
    """
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        for polls in count():
            try:
                fcntl.flock(folder, mode | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if polls == _POLLS_IN_SILENCE:
                    schema.report(f"Waiting for another guida process, which is preparing the store {path}.")
                time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(folder)


def _open_if_current(path: Path, connect: Callable[[], sqlite3.Connection]) -> sqlite3.Connection | None:
    if not path.exists():
        return None
    # SQLite would take an empty file for a new database, and delete the log beside it.
    if not path.stat().st_size:
        raise damaged(path, "an empty file")
    connection = connect()
    try:
        tx = SqliteTx(connection, time.time())
        if "meta" not in tx.tables():
            raise damaged(path, "damaged: it has none of guida's tables")
        if schema.supported_version(tx, str(path)) == schema.VERSION:
            return connection
    except BaseException:
        connection.close()
        raise
    connection.close()
    return None
