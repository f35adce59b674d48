"""The store's format, and the migrations that lead to it.

`migrations/N` turns format N-1 into format N. Its files run in name order. `NAME.sql` runs on both databases,
and `NAME.sqlite.sql` or `NAME.postgres.sql` on one. Times are seconds since 1970, and payloads are JSON text.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guida_cli.errors import UsageError
from guida_cli.store.transaction import Tx

VERSION = 3
MIGRATIONS = Path(__file__).parent / "migrations"
# These describe one database, and not the work that it holds.
_BOOKKEEPING = ("meta", "receipts")


class OtherStore(UsageError):
    """The database does not hold the store that was expected."""


def supported_version(tx: Tx, store: str) -> int:
    version = int(tx.value("SELECT value FROM meta WHERE name = 'version'"))
    if version > VERSION:
        raise UsageError(
            f"the store {store} was written by a newer guida (format {version}; this one reads up to "
            f"{VERSION}). It was left untouched: upgrade guida to open it"
        )
    return version


def store_id(tx: Tx) -> str:
    id: str = tx.value("SELECT value FROM meta WHERE name = 'id'")
    return id


def scripts(version: int, database: str, column_types: Mapping[str, str]) -> Iterator[str]:
    """The SQL of each file in the migration to `version`, as `database` takes it."""
    for file in sorted((MIGRATIONS / str(version)).glob("*.sql")):
        if file.suffixes[:-1] in ([], [f".{database}"]):
            script = re.sub("--.*", "", file.read_text("utf-8"))
            for neutral, own in column_types.items():
                script = script.replace(neutral, own)
            yield script


def finish_step(tx: Tx, version: int) -> None:
    """Runs what a migration does in Python, after its files."""
    if version == 2:
        from guida_cli.store import format_2

        format_2.mark_superseded(tx)
        format_2.drop_credentials(tx)
        format_2.note_hosts(tx)
    if version == 3:
        from guida_cli.store import format_3

        format_3.make_items_of_records(tx)


def mark_current(tx: Tx) -> None:
    """Records the current format, and gives a new store its id."""
    tx.run("UPDATE meta SET value = ? WHERE name = 'version'", str(VERSION))
    tx.run("INSERT INTO meta (name, value) VALUES ('id', ?) ON CONFLICT DO NOTHING", os.urandom(8).hex())


def data_tables(tx: Tx) -> list[str]:
    """The tables in the database's catalogue, each after those that it refers to."""
    from graphlib import TopologicalSorter

    parents = {table: sorted(set(tx.parents(table)) - {table}) for table in tx.tables()}
    return [table for table in TopologicalSorter(parents).static_order() if table not in _BOOKKEEPING]


def lease_holders(tx: Tx) -> str:
    """Names the processes whose leases still run. Empty if there are none."""
    holders = tx.rows("SELECT pid, host FROM processes WHERE lease_until > ? ORDER BY host, pid", tx.now)
    return ", ".join(f"pid {pid} on {host}" for pid, host in holders)


def report(progress: str) -> None:
    """Logs a warning, since Python prints those on standard error even when logging is not set up."""
    import logging

    logging.getLogger("guida").warning(progress)
