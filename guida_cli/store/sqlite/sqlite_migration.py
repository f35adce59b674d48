"""Running the migrations on SQLite, to create a store or to upgrade one."""

import filecmp
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from guida_cli.errors import UsageError
from guida_cli.store import schema
from guida_cli.store.database import StoreError
from guida_cli.store.sqlite.sqlite_tx import SqliteTx

_COLUMN_TYPES = {"{serial}": "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}": "BLOB"}
_INCREMENTAL = 2
# Long enough for an older guida's short command to end.
_IN_USE_WAIT_SECONDS = 2
# The backup, SQLite's temporary file and the write-ahead log each grow as large as the store.
_COPIES_NEEDED = 3


def create(path: Path) -> None:
    """Makes an empty store. It appears whole or not at all, so a file with no tables is always damage."""
    draft = _new_draft(path)
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL")
        migrate(connection, 0)
    _finish_draft(draft)
    # SQLite would apply the log of an earlier store to this one.
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    _rename(draft, path)


def upgrade(path: Path) -> None:
    """Backs the store up and migrates it. After a kill, the store is whole in one format or the other."""
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        raise UsageError(
            f"the store {path} must be upgraded to format {schema.VERSION}, but it is read-only. "
            "Run guida once as a user who may write there, or on a copy of the workspace"
        )
    with closing(_connect_alone(path)) as connection:
        tx = SqliteTx(connection, time.time())
        version = schema.supported_version(tx, str(path))
        _check_room(tx, path)
        schema.report(f"Upgrading the store {path} from format {version} to {schema.VERSION}.")
        try:
            schema.report("Step 1 of 3: backing it up.")
            backup = _back_up(connection, path, version)
            schema.report(f"Step 2 of 3: compacting it. The backup is {backup}.")
            # VACUUM cannot be part of a transaction. It goes first, since the old format reads its result.
            if tx.value("PRAGMA auto_vacuum") != _INCREMENTAL:
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            schema.report("Step 3 of 3: changing its tables.")
            migrate(connection, version)
        except (sqlite3.OperationalError, sqlite3.IntegrityError, OSError) as error:
            full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            advice = " Make room there and in the folder for temporary files (TMPDIR)." if full else ""
            raise StoreError(
                f"upgrading the store {path} failed: {error}.{advice} It is still whole, in format {version}"
            ) from error
    schema.report("The store is upgraded. Delete the backup once you no longer need it.")


def _connect_alone(path: Path) -> sqlite3.Connection:
    """A connection beside which there can be no other.

    An older guida checks the format only when it opens the store, so none may have it open across an upgrade.
    In WAL mode even an idle connection holds a shared lock, which the exclusive one runs into.
    """
    connection = sqlite3.connect(path, timeout=_IN_USE_WAIT_SECONDS, isolation_level=None)
    try:
        connection.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE; COMMIT;"
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768"
        )
    except sqlite3.Error as error:
        connection.close()
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise _in_use(path) from None
        raise
    return connection


def _in_use(path: Path) -> UsageError:
    with closing(sqlite3.connect(path)) as connection:
        holders = schema.lease_holders(SqliteTx(connection, time.time()))
    who = (
        f"an older guida is at work on it: {holders}"
        if holders
        else f"another program has it open, such as an older guida's console, MCP server or import "
        f"(`lsof {path}` names it)"
    )
    return UsageError(
        f"the store {path} must be upgraded to format {schema.VERSION}, but {who}. Stop that, and try again"
    )


def _check_room(tx: SqliteTx, path: Path) -> None:
    pages = tx.value("PRAGMA page_count") - tx.value("PRAGMA freelist_count")
    needed = _COPIES_NEEDED * pages * tx.value("PRAGMA page_size")
    _remove_draft(path)
    if (free := shutil.disk_usage(path.parent).free) < needed:
        raise UsageError(
            f"the store {path} must be backed up and upgraded to format {schema.VERSION}. That needs "
            f"{needed / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free. Make room, and try again"
        )


def _back_up(connection: sqlite3.Connection, path: Path, version: int) -> Path:
    """Never replaces an earlier backup, and does not repeat one when an upgrade is tried again."""
    draft = _new_draft(path)
    try:
        connection.execute("VACUUM INTO ?", [str(draft)])
        _finish_draft(draft)
        names = (f"{path.stem}.format-{version}{f'.{n}' if n > 1 else ''}.db" for n in count(1))
        backup = next(
            file
            for file in map(path.with_name, names)
            if not file.exists() or filecmp.cmp(file, draft, shallow=False)
        )
        _rename(draft, backup)
    finally:
        _remove_draft(path)
    return backup


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Runs every later migration in one transaction. On an error, the caller closes the connection to undo it."""
    tx = SqliteTx(connection, time.time())
    # With foreign keys on, dropping a table to rebuild it would delete every row that refers to it.
    connection.executescript("PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE")
    orphans = _orphans(tx)
    last_ids = tx.rows("SELECT name, seq FROM sqlite_sequence") if version else []
    for step in range(version + 1, schema.VERSION + 1):
        for script in schema.scripts(step, "sqlite", _COLUMN_TYPES):
            for statement in _statements(script):
                tx.run(statement)
        schema.finish_step(tx, step)
    if _orphans(tx) > orphans:
        raise sqlite3.IntegrityError("it would leave rows that refer to deleted ones")
    # A rebuilt table forgets the ids of deleted rows, and would use them again.
    for table, last_id in last_ids:
        if table in tx.tables() and last_id > (tx.last_id(table) or 0):
            tx.set_last_id(table, last_id)
    schema.mark_current(tx)
    tx.run("COMMIT")


def _orphans(tx: SqliteTx) -> int:
    orphans: int = tx.value("SELECT COUNT(*) FROM pragma_foreign_key_check")
    return orphans


def _statements(script: str) -> Iterator[str]:
    """Splits at semicolons, except those in strings and triggers. `executescript` would commit first."""
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement


def _new_draft(path: Path) -> Path:
    _remove_draft(path)
    draft = path.with_suffix(".draft")
    # Made here, since SQLite would let others read it, and gives its side files the same mode.
    draft.touch(0o600)
    return draft


def _remove_draft(path: Path) -> None:
    for file in path.parent.glob(f"{path.stem}.draft*"):
        file.unlink()


def _finish_draft(draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
    _sync(draft)


def _rename(draft: Path, target: Path) -> None:
    draft.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
