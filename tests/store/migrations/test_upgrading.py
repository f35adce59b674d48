"""An upgrade loses nothing, whatever the migration does and whatever happens meanwhile."""

import re
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from types import SimpleNamespace

import psycopg
import pytest

from guida_cli.errors import GuidaError
from guida_cli.operations import databases, stores
from guida_cli.store import schema
from tests.harness import both_stores, until
from tests.store.migrations.frozen import (
    FORMAT_1,
    FORMAT_2,
    add_migration,
    assert_kept,
    connected,
    contents,
    guida_after,
    query,
    store_file,
    thaw,
    version,
)

on_postgres = pytest.mark.parametrize("store", ["postgres"])


@pytest.fixture
def frozen():
    return FORMAT_1


@pytest.fixture(autouse=True)
def before(project, frozen):
    thaw(project, frozen)
    return contents(project)


@pytest.fixture
def migration(tmp_path, monkeypatch):
    return lambda files: add_migration(tmp_path / "migrations", monkeypatch, files)


def upgrade(project):
    try:
        assert project.workspace.db
    finally:
        project.workspace.close()


def backups(project):
    return sorted(file.name for file in store_file(project).parent.glob("store.format-*"))


def test_rebuilding_tasks_loses_no_log_line_snapshot_or_id(project, before, migration, postgres):
    upgrade(project)
    [(table,), *others] = query(
        project, "SELECT sql FROM sqlite_master WHERE tbl_name = 'tasks' ORDER BY type <> 'table'"
    )
    last_id = "SELECT seq FROM sqlite_sequence WHERE name = 'tasks'"
    highest = query(project, last_id)
    assert highest > query(project, "SELECT MAX(id) FROM tasks")
    steps = [
        re.sub("tasks", "new_tasks", table, count=1),
        "INSERT INTO new_tasks SELECT * FROM tasks",
        "DROP TABLE tasks",
        "ALTER TABLE new_tasks RENAME TO tasks",
        *(sql for (sql,) in others if sql),
    ]
    migration({"rebuild.sqlite.sql": ";".join(steps)})
    upgrade(project)
    assert version(project) == schema.VERSION
    assert_kept(project, before)
    assert query(project, last_id) == highest
    copied = databases.copy(project.workspace, postgres.new_database(), lambda label, rows, total: rows)
    counts = {table.table: table.rows for table in copied.tables}
    assert all(counts[table] == len(before[table][1]) for table in ("tasks", "task_logs", "snapshots"))
    with project.workspace.db.write() as tx:
        tx.run("DELETE FROM tasks")
        assert not tx.value("SELECT COUNT(*) FROM task_logs")


def test_steps_may_differ_by_database_and_a_copy_follows_the_catalogue(project, postgres, migration):
    child = "CREATE TABLE a_child ({}); CREATE TABLE gone (id BIGINT); DROP TABLE gone"
    migration(
        {
            "1.sql": "CREATE TABLE z_parent (id {serial}, note TEXT DEFAULT 'a;b')",
            "2.sqlite.sql": child.format("parent BIGINT REFERENCES z_parent, word TEXT")
            + """; CREATE TRIGGER echo AFTER INSERT ON z_parent BEGIN
                INSERT INTO a_child VALUES (NEW.id, NEW.note); END; INSERT INTO z_parent (id) VALUES (7)""",
            "2.postgres.sql": child.format("word TEXT, parent BIGINT REFERENCES z_parent"),
        }
    )
    url = postgres.new_database()
    databases.copy(project.workspace, url, lambda label, rows, total: rows)
    project.workspace.database_url = url
    assert query(project, "SELECT * FROM a_child") == [("a;b", 7)]


@both_stores
def test_a_migration_that_fails_changes_nothing(project, store, before, migration):
    migration({"bad.sql": "DELETE FROM results; DELETE FROM no_such_table"})
    for _ in range(4):
        with pytest.raises(GuidaError, match="no_such_table"):
            upgrade(project)
    assert version(project) == 1 and contents(project) == before
    assert len(backups(project)) <= 2


def test_a_migration_that_leaves_orphans_is_undone(project, before, migration):
    migration({"bad.sql": "DELETE FROM tasks"})
    with pytest.raises(GuidaError, match="refer to deleted"):
        upgrade(project)
    assert version(project) == 1 and contents(project) == before


def test_orphans_from_before_do_not_stop_an_upgrade(project):
    query(project, "DELETE FROM tasks")
    upgrade(project)
    assert version(project) == schema.VERSION


@both_stores
def test_the_backup_is_the_store_as_it_was(project, store, before, caplog):
    upgrade(project)
    query(project, "DELETE FROM results")
    if store == "sqlite":
        backup = store_file(project).with_name("store.format-1.db")
        assert str(backup) in caplog.text and backup.stat().st_mode & 0o777 == 0o600
        shutil.copy(backup, store_file(project))
    else:
        assert "guida_format_1" in caplog.text
        query(project, "DROP SCHEMA guida CASCADE; ALTER SCHEMA guida_format_1 RENAME TO guida")
    assert version(project) == 1 and contents(project) == before
    project.enqueue([1])
    with project.reading() as tx:
        assert tx.last_id("tasks") > tx.value("SELECT MAX(id) FROM tasks")


def test_an_earlier_backup_is_not_replaced(project):
    earlier = project.write(".guida/store.format-1.db", "earlier")
    upgrade(project)
    assert earlier.read_text() == "earlier" and backups(project) == ["store.format-1.2.db", earlier.name]


def test_without_room_for_a_backup_it_is_refused(project, before, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=200_000))
    with pytest.raises(GuidaError, match=r"needs \d\.\d MB, and its disk has 0.2 MB free"):
        upgrade(project)
    assert version(project) == 1 and not backups(project)


@on_postgres
def test_a_role_that_cannot_make_the_backup_is_told_what_to_ask_for(project):
    owner = project.workspace.database_url
    role = f"limited_{owner.rpartition('/')[2]}"
    query(project, f"CREATE ROLE {role} LOGIN PASSWORD 'p'; ALTER SCHEMA guida OWNER TO {role}")
    for (table,) in query(project, "SELECT tablename FROM pg_tables WHERE schemaname = 'guida'"):
        query(project, f"ALTER TABLE {table} OWNER TO {role}")
    limited = f"postgresql://{role}:p@{owner.partition('@')[2]}"
    with pytest.raises(GuidaError, match="may not create a schema") as refusal:
        stores.open_any(project.root, limited)
    query(project, str(refusal.value).partition("run: ")[2])
    stores.open_any(project.root, limited).close()
    assert version(project) == schema.VERSION


@pytest.mark.parametrize(
    ("store", "moment"),
    [
        ("sqlite", "sqlite_migration._finish_draft"),
        ("sqlite", "sqlite_migration.migrate"),
        ("sqlite", "schema.mark_current"),
        ("postgres", "schema.mark_current"),
    ],
)
@pytest.mark.parametrize("frozen", [FORMAT_1, FORMAT_2], ids=["from 1", "from 2"])
def test_a_kill_loses_nothing_and_the_next_start_finishes_the_upgrade(project, before, moment):
    released = version(project)
    die = (
        "import os\nfrom guida_cli.store import schema\nfrom guida_cli.store.sqlite import sqlite_migration\n"
        f"assert {moment}\n{moment} = lambda *_: os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run(guida_after(die, "queue", "list"), cwd=project.root, env=project.env)
    assert killed.returncode == -signal.SIGKILL
    assert version(project) == released and contents(project) == before
    upgrade(project)
    assert version(project) == schema.VERSION
    assert_kept(project, before)
    assert not list(project.root.glob(".guida/store.draft*"))


@both_stores
def test_two_processes_that_open_it_at_once_are_both_fine(project, store, before):
    wait = """
import pathlib, time
from guida_cli.store import schema
mark = schema.mark_current
def slowly(tx):
    pathlib.Path("upgrading").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    mark(tx)
schema.mark_current = slowly"""
    first = subprocess.Popen(guida_after(wait, "enqueue", "new", "1"), cwd=project.root, env=project.env)
    try:
        until((project.root / "upgrading").exists)
        second = project.start("enqueue", "new", "2")
        until(lambda: ("Waiting for another" if store == "sqlite" else "Upgrading") in second.output())
    finally:
        project.write("go", "")
        first.wait()
    assert (first.returncode, second.wait()) == (0, 0)
    assert project.counts("new").pending == 2 and "backing it up" not in second.output()


@both_stores
def test_many_that_find_it_old_together_upgrade_it_once(project, before, caplog):
    together = Barrier(4)

    def open_it(_):
        together.wait()
        return stores.open_any(project.workspace.state_dir, project.workspace.database_url)

    with ThreadPoolExecutor(4) as threads:
        for db in list(threads.map(open_it, range(4))):
            db.close()
    assert caplog.text.count("backing it up") == 1
    assert_kept(project, before)


@both_stores
def test_an_older_process_with_a_lease_is_named(project):
    with connected(project) as older:
        older.execute(f"UPDATE processes SET lease_until = {time.time() + 600}")
        with pytest.raises(GuidaError, match=r"pid 4242 on worker\.example"):
            upgrade(project)
    assert version(project) == 1 and not backups(project)


def test_an_older_process_that_only_has_the_file_open_stops_the_upgrade(project):
    with closing(sqlite3.connect(store_file(project))) as idle:
        idle.execute("SELECT * FROM meta").fetchall()
        assert "another program has it open" in project.guida("queue", "list", code=2).stderr
    assert version(project) == 1


@on_postgres
def test_an_older_process_cannot_commit_after_the_upgrade(project, before):
    with connected(project) as older:
        upgrade(project)
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="a newer guida has upgraded it"):
            # Every commit of the released guida ends like this.
            older.execute("BEGIN; DELETE FROM results; INSERT INTO receipts VALUES ('old', now()); COMMIT")
    assert_kept(project, before)
