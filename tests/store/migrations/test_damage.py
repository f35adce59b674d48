"""A store that is lost or damaged is refused, with the way to restore it or to start anew."""

import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from guida_cli.errors import GuidaError
from guida_cli.operations import databases
from guida_cli.operations.workspace import Workspace
from guida_cli.store.results import results
from tests.store.migrations.frozen import query, store_file, thaw


def delete_everything_named_store(file):
    for one in file.parent.glob("store.*"):
        one.unlink()


def replace_with_another_database(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as other:
        other.execute("CREATE TABLE other (a)")


LOSSES = {
    "deleted": os.unlink,
    "deleted with its side files": delete_everything_named_store,
    "emptied": lambda file: os.truncate(file, 0),
    "one byte left": lambda file: os.truncate(file, 1),
    "halved": lambda file: os.truncate(file, file.stat().st_size // 2),
    "not a database": lambda file: file.write_text("text\n" * 1000),
    "another database": replace_with_another_database,
}


def fill(project):
    project.pool("s.js", "g.store.put('out', g.input.n, g.input); g.queue.commit()")
    project.enqueue([{"n": 3200}])
    with project.workspace.db.write() as tx:
        results.put_all(
            tx, [results.Put("out", str(n), f'{{"v":{n},"x":"{"y" * 200}"}}') for n in range(3000)]
        )
    project.workspace.close()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_store_is_refused_until_it_is_restored(project, loss):
    fill(project)
    databases.back_up(project.workspace, project.root / "backup.db")
    project.workspace.close()
    LOSSES[loss](store_file(project))
    for attempt in (project.counts, project.counts, lambda: databases.use_configured(project.workspace)):
        with pytest.raises(GuidaError, match=r"To restore a backup.*`guida db reset`"):
            attempt()
    shutil.copy(project.root / "backup.db", store_file(project))
    assert len(project.results()) == 3000


@pytest.mark.parametrize("loss", ["deleted", "emptied", "halved"])
def test_so_is_one_of_format_1(project, loss):
    thaw(project)
    LOSSES[loss](store_file(project))
    with pytest.raises(GuidaError, match="guida db reset"):
        project.counts()


@pytest.mark.parametrize("loss", LOSSES)
def test_a_reset_starts_anew_and_keeps_what_was_left(project, loss):
    fill(project)
    LOSSES[loss](store_file(project))
    left = store_file(project).read_bytes() if store_file(project).exists() else None
    kept = databases.reset(project.workspace)
    assert (kept and kept.read_bytes()) == left
    assert project.results() == {}


def leave_a_log(project):
    """Adds pages that are only in the write-ahead log, as a command does."""
    fill(project)
    project.guida("enqueue", "q", f'"{"x" * 50_000}"')
    assert store_file(project).with_suffix(".db-wal").stat().st_size > 50_000


def test_a_log_does_not_hide_that_the_file_is_truncated(project):
    leave_a_log(project)
    os.truncate(store_file(project), store_file(project).stat().st_size - 10 * 4096)
    for _ in range(2):
        assert "the end of the file is missing" in project.guida("queue", "list", code=1).stderr


def test_a_checkpoint_that_was_killed_is_not_taken_for_damage(project):
    leave_a_log(project)
    # A checkpoint writes the header first. Its count of pages is at byte 28.
    with store_file(project).open("r+b") as file:
        file.seek(28)
        file.write((store_file(project).stat().st_size // 4096 + 5).to_bytes(4))
    assert len(project.results()) == 3000


def test_the_commands_say_it(project):
    fill(project)
    os.truncate(store_file(project), 0)
    assert "`guida db reset`" in project.guida("doctor", code=2).stdout
    assert "is an empty file" in project.guida("store", "export", "out", "-o", "out.jsonl", code=1).stderr
    assert not (project.root / "out.jsonl").exists()
    assert "--yes" in project.guida("db", "reset", code=2).stderr
    assert project.json("db", "reset", "--yes")["kept"].endswith("store.old-1.db")
    project.enqueue([1])
    assert "has the store open" in project.guida("db", "reset", "--yes", code=2).stderr


def test_deleting_the_whole_folder_starts_anew(project):
    fill(project)
    shutil.rmtree(project.workspace.state_dir)
    assert project.results() == {}


def test_many_first_starts_at_once_share_one_store(project):
    def store_id(_):
        with closing(Workspace(project.root)) as workspace:
            workspace.database_url = None
            with workspace.db.read() as tx:
                return tx.value("SELECT value FROM meta WHERE name = 'id'")

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(store_id, range(8)))) == 1


def test_garbage_pages_fail_whatever_reads_them(project):
    fill(project)
    with store_file(project).open("r+b") as file:
        file.seek(store_file(project).stat().st_size // 4096 * 3 // 4 * 4096)
        file.write(random.Random(1).randbytes(20 * 4096))
    assert "guida db reset" in project.workspace.db.verify()[0]
    for attempt in (project.results, lambda: databases.back_up(project.workspace, project.root / "b.db")):
        with pytest.raises(GuidaError, match=r"is damaged.*guida db reset"):
            attempt()


@pytest.mark.parametrize("byte", [b"\x00", b"\xff"])
def test_one_damaged_payload_is_never_passed_on(project, byte):
    fill(project)
    whole = store_file(project).read_bytes()
    broken = whole.replace(b'"n": 3200', b'"n": 32%b0' % byte).replace(b'"v":1234', b'"v":12%b4' % byte)
    store_file(project).write_bytes(broken)
    for command in ("workers start --drain", "store export out"):
        assert "is damaged" in project.guida(*command.split(), code=1).stderr
    assert query(project, "SELECT state, attempts FROM items") == [("ready", 0)]
    try:
        [found] = project.workspace.db.verify()
    except GuidaError as error:
        found = str(error)
    assert "guida db reset" in found
