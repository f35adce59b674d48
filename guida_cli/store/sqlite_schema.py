"""Creating and upgrading the tables of a SQLite store."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager

from guida_cli.store import schema
from guida_cli.store.database import Database
from guida_cli.store.transaction import Tx

_COLUMN_TYPES = {"{serial}": "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}": "BLOB"}


def prepare(
    db: Database, writer: sqlite3.Connection, write_lock: Callable[[], AbstractContextManager[object]]
) -> None:
    """Brings the store to the current format. `writer` is the connection that `db.write` uses."""
    with db.read() as tx:
        if _version(tx, db.name) == schema.VERSION:
            return
    with write_lock():
        writer.execute("PRAGMA journal_mode = WAL")
    with db.write() as tx:
        schema.migrate(tx, _version(tx, db.name), _COLUMN_TYPES)


def _version(tx: Tx, name: str) -> int:
    if not tx.value("SELECT 1 FROM sqlite_master WHERE name = 'meta'"):
        return 0
    return schema.supported_version(tx, name)
