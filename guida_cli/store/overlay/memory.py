"""Empty in-memory databases with the store's tables, which report every row that changes."""

import sqlite3
import threading
from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Any

from guida_cli.store.sqlite import sqlite_migration
from guida_cli.store.sqlite.sqlite_tx import SqliteTx

FIRST_PROVISIONAL_ID = 2**52
"""Ids given in memory start here: above any real one, and still exact in JavaScript."""

IDENTITY = {
    "items": ("id",),
    "results": ("collection", "key"),
    "ledger_items": ("id",),
    "ledger_archive": ("run_id", "id"),
}
"""The columns that name the same row here and in the store. Other tables' rows go by their rowid here."""
_COUNTED_BY = {
    "items": ("queue", "state"),
    "results": ("collection",),
    "ledger_items": ("run_id", "state"),
    "ledger_archive": ("run_id", "state"),
}

# The store does without these, but here no read may scan what the script has written.
_LEDGER_FILTERS = ("workflow", "run_id", "stage", "state")
_INDEXES = [
    "items (queue, state)",
    "items (run_id, state)",
    "results (collection, updated_at)",
    "ledger_runs (started_at)",
    "ledger_runs (workflow, started_at)",
    "ledger_items (run_id, updated_at)",
    *(f"ledger_items ({', '.join(some)})" for n in (1, 2, 3, 4) for some in combinations(_LEDGER_FILTERS, n)),
]

OnChange = Callable[[str, int, tuple[Any, ...], tuple[Any, ...]], None]
"""Takes the table, 1 for a new row or -1 for an old one, the row's identity, and what it is counted by."""

_idle: list["MemoryDatabase"] = []
_template_lock = threading.Lock()


class MemoryDatabase:
    """One such database. They are reused, since making one and compiling its statements is slow."""

    def __init__(self) -> None:
        self.on_change: OnChange | None = None
        self.connection = _connect()
        self.connection.create_function("changed", -1, self._changed)
        with _template_lock:
            _template().backup(self.connection)

    @classmethod
    def take(cls) -> "MemoryDatabase":
        try:
            memory = _idle.pop()
        except IndexError:
            memory = cls()
        memory.connection.execute("BEGIN")
        return memory

    def give_back(self) -> None:
        self.connection.rollback()
        _idle.append(self)

    def _changed(self, table: str, sign: int, *values: Any) -> None:
        if self.on_change:
            width = len(IDENTITY.get(table, ("rowid",)))
            self.on_change(table, sign, values[:width], values[width:])


@cache
def columns(table: str) -> list[str]:
    with _template_lock:
        return SqliteTx(_template(), 0).columns(table)


def _connect() -> sqlite3.Connection:
    connection = sqlite3.connect(
        ":memory:", isolation_level=None, check_same_thread=False, cached_statements=256
    )
    connection.executescript("PRAGMA trusted_schema = ON; PRAGMA temp_store = MEMORY")
    return connection


@cache
def _template() -> sqlite3.Connection:
    connection = _connect()
    sqlite_migration.migrate(connection, 0)
    tx = SqliteTx(connection, 0)
    for number, index in enumerate(_INDEXES):
        tx.run(f"CREATE INDEX overlay_{number} ON {index}")
    # Counts and lanes follow from the items, and are never copied.
    for table in set(tx.tables()) - {"queues", "lanes"}:
        tx.set_last_id(table, FIRST_PROVISIONAL_ID)
        reported = (*IDENTITY.get(table, ("rowid",)), *_COUNTED_BY.get(table, ()))
        old, new = (
            f"SELECT changed('{table}', {sign}, {', '.join(f'{row}.{column}' for column in reported)});"
            for row, sign in (("OLD", -1), ("NEW", 1))
        )
        for event, body in (("INSERT", new), ("UPDATE", old + new), ("DELETE", old)):
            tx.run(f"CREATE TRIGGER overlay_{table}_{event} AFTER {event} ON {table} BEGIN {body} END")
    return connection
