"""Backing the store up, copying it to the other database, switching to another, and starting anew."""

import os
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.operations import leases, stores
from guida_cli.operations.workspace import Workspace
from guida_cli.store import copying, processes
from guida_cli.store.sqlite import sqlite_schema
from guida_cli.store.sqlite.sqlite import Sqlite


class Copied(Struct, frozen=True):
    source: str
    target: str
    rows: int
    tables: list[copying.CopiedTable]


def back_up(workspace: Workspace, target: Path) -> int:
    """Returns the backup's size in bytes."""
    db = workspace.db
    if not isinstance(db, Sqlite):
        raise UsageError(f"the store is {db.name}; back it up with `pg_dump --schema guida`")
    if target.exists():
        raise UsageError(f"{target} exists; choose another name")
    partial = target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
    try:
        partial.touch(0o600)
        db.back_up(partial)
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
    return target.stat().st_size


def copy(workspace: Workspace, to_url: str | None, watch: copying.Watch) -> Copied:
    """Copies to PostgreSQL, or with no URL to SQLite. The workspace then uses the copy; the original stays."""
    state_dir = workspace.private_folder()
    if not stores.remembers_postgres(state_dir) and to_url:
        workspace.database_url = None
    elif to_url is None and workspace.database_url is None:
        raise UsageError(f"set {stores.URL_VARIABLE} to the PostgreSQL store that is to be copied")
    source = workspace.db
    leases.recover(workspace)
    with closing(stores.open_any(state_dir, to_url)) as target:
        with target.read() as tx:
            if target.name == source.name or not copying.is_empty(tx):
                aside = "choose an empty database" if to_url else "move that file away first"
                raise UsageError(f"{target.name} holds data already; {aside}")
        # Writers are kept out of the source, or their work would be missing from the copy.
        with source.write() as original, target.write() as new:
            original.take_long()
            new.take_long()
            if running := len(processes.leases(original)):
                raise UsageError(f"guida is at work on this store, in {running} process(es); stop it first")
            tables = copying.copy(original, new, watch)
        stores.remember(state_dir, target, to_url)
    return Copied(source.name, target.name, sum(table.rows for table in tables), tables)


def use_configured(workspace: Workspace) -> str:
    """Makes the workspace use the store that the environment names, and returns its name. No data moves."""
    state_dir = workspace.private_folder()
    if not (workspace.database_url or stores.remembers_postgres(state_dir)):
        stores.refuse_missing_sqlite(state_dir)
    with closing(stores.open_any(state_dir, workspace.database_url)) as db:
        stores.remember(state_dir, db, workspace.database_url)
        return db.name


def reset(workspace: Workspace) -> Path | None:
    """Gives the workspace an empty SQLite store. Returns where the old one is kept, if there was one."""
    state_dir = workspace.existing().private_folder()
    if workspace.database_url or stores.remembers_postgres(state_dir):
        raise UsageError(
            "only a SQLite store can be reset. To start anew on PostgreSQL, name an empty database in "
            f"{stores.URL_VARIABLE}, and run `guida db use`"
        )
    try:
        return sqlite_schema.reset(state_dir / stores.SQLITE_FILE)
    except OSError as error:
        raise UsageError(f"cannot reset the store in {state_dir}: {error.strerror}") from None
