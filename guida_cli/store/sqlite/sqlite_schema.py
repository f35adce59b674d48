"""Opening a SQLite store in the current format: checking the file, and creating or upgrading it if need be."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from guida_cli.errors import UsageError
from guida_cli.store import schema
from guida_cli.store.database import StoreError
from guida_cli.store.sqlite.sqlite_tx import SqliteTx
from guida_cli.store.transaction import Tx

_POLL_SECONDS = 0.02
_POLLS_IN_SILENCE = 50
_POLLS_FOR_CHECKPOINT = 25


def open_current(path: Path, connect: Callable[[], sqlite3.Connection]) -> sqlite3.Connection:
    """Returns a connection from `connect`. A store that is up to date is only read.

    An upgrade needs the file to itself, so call this before opening any other connection.
    """
    with folder_lock(path, fcntl.LOCK_SH):
        if connection := _open_if_current(path, connect):
            return connection
    from guida_cli.store.sqlite import sqlite_migration

    with folder_lock(path, fcntl.LOCK_EX):
        if connection := _open_if_current(path, connect):
            return connection
        if path.exists():
            sqlite_migration.upgrade(path)
        else:
            sqlite_migration.create(path)
        return connect()


def reset(path: Path) -> Path | None:
    """Puts an empty store in this one's place. Returns where what was left of the old one is kept."""
    from guida_cli.store.sqlite import sqlite_migration

    with folder_lock(path, fcntl.LOCK_EX):
        _refuse_if_open(path)
        names = (path.with_suffix(f".old-{number}.db") for number in count(1))
        kept = next(name for name in names if not any(path.parent.glob(f"{name.name}*")))
        left = [suffix for suffix in ("", "-wal") if Path(f"{path}{suffix}").exists()]
        for suffix in left:
            Path(f"{path}{suffix}").rename(f"{kept}{suffix}")
        sqlite_migration.create(path)
    return Path(f"{kept}{left[0]}") if left else None


def damaged(path: Path, how: str) -> StoreError:
    return StoreError(f"the store {path} is {how}. {_remedy(path)}")


def verify(tx: Tx, path: Path) -> list[str]:
    """Reads the whole store. Returns the first damage found, with what to do about it."""
    from guida_cli.store import payloads

    pages = tx.value("PRAGMA quick_check(1)")
    found = payloads.find_damaged(tx) if pages == "ok" else [pages.splitlines()[-1]]
    return [f"{damage}. {_remedy(path)}" for damage in found[:1]]


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    # Python itself raises this one, with no code.
    is_bad_text = "Could not decode to UTF-8" in str(error)
    return is_bad_text or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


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


def _remedy(path: Path) -> str:
    return (
        f"To restore a backup, stop guida, move away what is left of {path.name}, {path.name}-wal and "
        f"{path.name}-shm, and copy the backup to {path.name}. To start anew, run `guida db reset`"
    )


def _refuse_if_open(path: Path) -> None:
    """Asks the kernel for SQLite's locks, since SQLite itself may be unable to open the files."""
    for name in (path, Path(f"{path}-shm")):
        try:
            with name.open("r+b") as file:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            continue
        except BlockingIOError:
            raise UsageError(
                f"another program has the store open (`lsof {name}` names it). Stop that, and try again"
            ) from None


def _is_truncated(path: Path) -> bool:
    """SQLite compares the file's size with its header only when there is no write-ahead log.

    The connections are read-only, since closing any other would write the log to the file and hide the gap.
    """
    uri = path.absolute().as_uri()
    for _ in range(_POLLS_FOR_CHECKPOINT):
        try:
            # `immutable` makes SQLite ignore the log.
            with closing(sqlite3.connect(f"{uri}?immutable=1", uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
            return False
        except sqlite3.DatabaseError:
            time.sleep(_POLL_SECONDS)
    # A sound file is short too, during a checkpoint or after one was killed.
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as connection:
        return connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]


def _open_if_current(path: Path, connect: Callable[[], sqlite3.Connection]) -> sqlite3.Connection | None:
    if not path.exists():
        return None
    # SQLite would take an empty file for a new database, and delete the log beside it.
    if not path.stat().st_size:
        raise damaged(path, "an empty file")
    if _is_truncated(path):
        raise damaged(path, "damaged: the end of the file is missing")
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
