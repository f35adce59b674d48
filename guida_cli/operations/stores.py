"""Which store a workspace uses. It remembers, so that a cron job without the variable starts no empty one."""

import os
from pathlib import Path

from guida_cli.errors import UsageError
from guida_cli.store import schema
from guida_cli.store.database import Database

URL_VARIABLE = "GUIDA_DATABASE_URL"
SQLITE_FILE = "store.db"
_MEMO = "postgresql"
_SWITCH = "`guida db use` makes the workspace switch"


def configured_url() -> str | None:
    return os.environ.get(URL_VARIABLE, "").strip() or None


def open_own(state_dir: Path, url: str | None) -> Database:
    store_id, name = _recall(state_dir)
    if url is None:
        if store_id:
            raise UsageError(
                f"this workspace's store is {name}, but {URL_VARIABLE} is not set. Set it, or {_SWITCH}"
            )
        return open_any(state_dir, None)
    if not store_id and (state_dir / SQLITE_FILE).exists():
        raise UsageError(
            f"{URL_VARIABLE} is set, but this workspace's store is in SQLite. Unset it, or move the data with "
            f"`guida db copy --to postgres`, or {_SWITCH} without it"
        )
    try:
        db = open_any(state_dir, url, store_id)
    except schema.OtherStore as other:
        raise UsageError(
            f"{other} does not hold this workspace's store, last seen at {name}. {_SWITCH}"
        ) from None
    if not store_id:
        remember(state_dir, db, url)
    return db


def open_any(state_dir: Path, url: str | None, store_id: str | None = None) -> Database:
    if url is None:
        from guida_cli.store.sqlite import Sqlite

        return Sqlite(state_dir / SQLITE_FILE)
    try:
        from guida_cli.store.postgres import Postgres
    except ImportError:
        raise UsageError(
            "PostgreSQL needs guida's postgres extra: in its checkout, run pip install '.[postgres]'"
        ) from None
    return Postgres(url, store_id)


def remember(state_dir: Path, db: Database, url: str | None) -> None:
    memo = state_dir / _MEMO
    if url is None:
        return memo.unlink(missing_ok=True)
    draft = memo.with_suffix(f".{os.getpid()}")
    with db.read() as tx:
        draft.write_text(f"{schema.store_id(tx)} {db.name}\n", "utf-8")
    draft.replace(memo)
    return None


def remembers_postgres(state_dir: Path) -> bool:
    return (state_dir / _MEMO).exists()


def _recall(state_dir: Path) -> tuple[str | None, str]:
    try:
        store_id, _, name = (state_dir / _MEMO).read_text("utf-8").strip().partition(" ")
    except FileNotFoundError:
        return None, ""
    return store_id, name
