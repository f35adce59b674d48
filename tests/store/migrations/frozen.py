"""Putting a frozen store of an earlier format in a project, and looking at a store without guida."""

import gzip
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from guida_cli.store import schema

FORMAT_1 = Path(__file__).parent / "format_1"
FORMAT_2 = Path(__file__).parent / "format_2"
MOVED_TO_ITEMS = ("dispatch_records", "batch_failures", "keyed_records")
MOVED_TO_QUEUES = ("total", "launched", "succeeded", "failed", "unknown")
RENAMED = {"queue_marks": "queue_checkpoints"}
GAIN_ROWS = ("items", "queues", "lanes", "run_parts")


def thaw(project, frozen=FORMAT_1):
    """Leaves the project as a released guida left it."""
    shutil.copytree(frozen / "workspace", project.root, dirs_exist_ok=True)
    shutil.copy(FORMAT_1 / "session.json", project.workspace.private_folder("sessions") / "shop.json")
    if url := project.workspace.database_url:
        with psycopg.connect(url) as connection:
            connection.execute(gzip.decompress((frozen / "postgres.sql.gz").read_bytes()))
    else:
        store_file(project).write_bytes(gzip.decompress((frozen / "sqlite.db.gz").read_bytes()))
        store_file(project).with_suffix(".lock").touch()


def store_file(project):
    return project.root / ".guida/store.db"


@contextmanager
def connected(project):
    if url := project.workspace.database_url:
        connection = psycopg.connect(url, autocommit=True, options="-c search_path=guida")
    else:
        connection = sqlite3.connect(store_file(project), isolation_level=None)
    with closing(connection):
        yield connection


def query(project, sql):
    with connected(project) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def version(project):
    return int(query(project, "SELECT value FROM meta WHERE name = 'version'")[0][0])


def contents(project, like=None):
    """Each table's columns and rows. With `like`, only the tables, columns and settings that those had."""
    listing = (
        "SELECT tablename FROM pg_tables WHERE schemaname = 'guida' AND tablename <> 'receipts'"
        if project.workspace.database_url
        else "SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'"
    )
    found = {}
    with connected(project) as connection:
        for table in like or [name for (name,) in connection.execute(listing).fetchall()]:
            columns = ", ".join(like[table][0]) if like else "*"
            cursor = connection.execute(f"SELECT {columns} FROM {table}")
            rows = sorted(cursor.fetchall(), key=repr)
            if table == "meta":
                settings = dict(like[table][1] if like else rows).keys() - {"version"}
                rows = [row for row in rows if row[0] in settings]
            found[table] = [column[0] for column in cursor.description], rows
    return found


def assert_kept(project, before):
    """Every row of an older store is still there, and the records of its lists have become items."""
    staying = {table: kept for table, kept in before.items() if table not in MOVED_TO_ITEMS}
    staying = {RENAMED.get(table, table): kept for table, kept in staying.items()}
    staying["dispatches"] = without(before["dispatches"], MOVED_TO_QUEUES)
    staying["schedule_runs"] = without(before["schedule_runs"], ["awaits_work"])
    for table, (_, rows) in contents(project, like=staying).items():
        old = staying[table][1]
        assert ([row for row in rows if row in old] if table in GAIN_ROWS else rows) == old, table
    stored = set(
        query(project, "SELECT l.id, number, data FROM items i JOIN lists l ON l.queue = i.queue")
        + query(project, "SELECT l.id, number, whole FROM items i JOIN lists l ON l.queue = i.queue")
    )
    for record in as_dicts(before["dispatch_records"]):
        assert (record["dispatch_id"], record["number"], record["data"]) in stored
    for failure in as_dicts(before["batch_failures"]):
        assert (f"run-{failure['run_id']}", failure["number"], failure["record"]) in stored
    counts = "SELECT l.id, total, done, dead + superseded FROM lists l JOIN queues q ON q.name = l.queue"
    now = {id: numbers for id, *numbers in query(project, counts)}
    for one in as_dicts(before["dispatches"]):
        assert now[one["id"]] == [one["total"], one["succeeded"], one["launched"] - one["succeeded"]]


def as_dicts(table):
    columns, rows = table
    return [dict(zip(columns, row, strict=True)) for row in rows]


def without(table, columns):
    kept = [name for name in table[0] if name not in columns]
    return kept, sorted((tuple(row[name] for name in kept) for row in as_dicts(table)), key=repr)


def add_migration(folder, monkeypatch, files):
    """Gives this process a format beyond the current one, reached by `files`."""
    shutil.copytree(schema.MIGRATIONS, folder)
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)
    (folder / str(schema.VERSION)).mkdir()
    for name, sql in files.items():
        (folder / str(schema.VERSION) / name).write_text(sql)


def guida_after(code, *arguments):
    """The command line of a guida that runs `code` first."""
    return [sys.executable, "-c", f"{code}\nfrom guida_cli.cli.main import main\nmain()", *arguments]
