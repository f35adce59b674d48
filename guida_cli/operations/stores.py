"""Opening a workspace's store.

A workspace remembers which store it has. So a deleted file, or a cron job that lacks the database's URL, is
refused, and does not start an empty store.
"""

import os
from contextlib import suppress
from pathlib import Path

from guida_cli.config import env_file
from guida_cli.errors import UsageError
from guida_cli.store import schema
from guida_cli.store.database import Database

URL_VARIABLE = "GUIDA_DATABASE_URL"
SQLITE_FILE = "store.db"
_POSTGRES_MEMO = "postgresql"
_SQLITE_MEMO = "sqlite"
# Format 1 wrote no memo, but left the others behind.
_SIGNS_OF_SQLITE = (_SQLITE_MEMO, "store.lock", f"{SQLITE_FILE}-wal", SQLITE_FILE)
_SWITCH = "`guida db use` makes the workspace switch"


def configured_url(root: Path) -> str | None:
    variables = os.environ if URL_VARIABLE in os.environ else env_file.read(root).values
    return variables.get(URL_VARIABLE, "").strip() or None


def open_own(state_dir: Path, url: str | None) -> Database:
    store_id, name = _recall(state_dir)
    if url is None:
        if store_id:
            raise UsageError(
                f"this workspace's store is {name}, but {URL_VARIABLE} is not set. Set it, or {_SWITCH}"
            )
        refuse_missing_sqlite(state_dir)
        db = open_any(state_dir, None)
        _remember_sqlite(state_dir)
        return db
    if not store_id and _had_sqlite(state_dir):
        raise UsageError(
            f"{URL_VARIABLE} is set, but this workspace's store is in SQLite. Unset it, or move the data with "
            f"`guida db copy --to postgres`, or {_SWITCH} without it"
        )
    try:
        db = open_any(state_dir, url, store_id)
    except schema.OtherStore as other:
        raise UsageError(
            f"{other} does not hold this workspace's store, last seen at {name}. Correct {URL_VARIABLE}, or restore "
            "the store from a dump. To switch to this database, and start anew if it is empty, run `guida db use`"
        ) from None
    if not store_id:
        remember(state_dir, db, url)
    return db


def open_any(state_dir: Path, url: str | None, store_id: str | None = None) -> Database:
    """Opens the store at `url`, or with none the SQLite one. Without a `store_id`, a missing store is created."""
    if url is None:
        from guida_cli.store.sqlite.sqlite import Sqlite

        return Sqlite(state_dir / SQLITE_FILE)
    try:
        from guida_cli.store.postgres.postgres import Postgres
    except ImportError:
        raise UsageError(
            "PostgreSQL needs guida's postgres extra: in its checkout, run pip install '.[postgres]'"
        ) from None
    return Postgres(url, store_id)


def remember(state_dir: Path, db: Database, url: str | None) -> None:
    memo = state_dir / _POSTGRES_MEMO
    if url is None:
        _remember_sqlite(state_dir)
        memo.unlink(missing_ok=True)
        return
    draft = memo.with_suffix(f".{os.getpid()}")
    with db.read() as tx:
        draft.write_text(f"{schema.store_id(tx)} {db.name}\n", "utf-8")
    draft.replace(memo)


def remembers_postgres(state_dir: Path) -> bool:
    return (state_dir / _POSTGRES_MEMO).exists()


def refuse_missing_sqlite(state_dir: Path) -> None:
    # In this order: another process may be creating the store, which appears before any other sign of it.
    if _had_sqlite(state_dir) and not (state_dir / SQLITE_FILE).exists():
        from guida_cli.store.sqlite.sqlite_schema import damaged

        raise damaged(state_dir / SQLITE_FILE, "missing")


def _had_sqlite(state_dir: Path) -> bool:
    return any((state_dir / name).exists() for name in _SIGNS_OF_SQLITE)


def _remember_sqlite(state_dir: Path) -> None:
    memo = state_dir / _SQLITE_MEMO
    if not memo.exists():
        # The store must still open on a full or read-only disk.
        with suppress(OSError):
            memo.touch(0o600)


def _recall(state_dir: Path) -> tuple[str | None, str]:
    try:
        store_id, _, name = (state_dir / _POSTGRES_MEMO).read_text("utf-8").strip().partition(" ")
    except FileNotFoundError:
        return None, ""
    return store_id, name
