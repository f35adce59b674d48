"""A full or read-only disk, and the room that deleting gives back."""

import os
import resource
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from guida_cli.operations.work import queues
from guida_cli.rules.work.transitions import COMMITTED
from guida_cli.store.results import results
from guida_cli.store.work import checkouts, tasks
from guida_cli.store.work.checkouts import AttemptWrites, Claimant, ItemUpdate
from tests.harness import Project, both_stores

FAIL = "async def main(g):\n    raise ValueError('no')"


def finish(project, count):
    """Leaves that many done items, each with a task and a result, and each in a group of its own."""
    project.enqueue([{"n": n, "text": "x" * 300} for n in range(count)], group_by="n")
    with project.workspace.db.write() as tx:
        taken = checkouts.take(tx, "q", count, Claimant("me", "worker", "a.py"))
        checkouts.save_attempts(tx, [AttemptWrites([ItemUpdate(one, COMMITTED)]) for one in taken])
        tasks.end(tx, [tasks.End(one.token, "succeeded") for one in taken])
        results.put_all(tx, [results.Put("out", str(one.id), one.data) for one in taken])


def die_with_a_screenshot(project):
    project.pool("fail.py", FAIL, maxRetries=0)
    project.enqueue([1])
    project.drain(code=1)
    with project.workspace.db.write() as tx:
        tasks.end(
            tx, [tasks.End(1, "failed", "no", page=tasks.FailedPage("url", "<p>", os.urandom(300_000)))]
        )


def size(project):
    return sum(file.stat().st_size for file in project.workspace.state_dir.rglob("*") if file.is_file())


def look(project, elsewhere, **options):
    assert project.json("queue", "list", **options)[0]["done"] == 3000
    assert project.json("workers", "status", **options)[0]["state"] == "stopped"
    assert len(project.json("store", "export", "out", **options)) == 3000
    assert project.json("dead-letter", "show", "1", **options)["snapshot"]["html"] is None
    if elsewhere:
        project.guida("db", "backup", elsewhere / "copy.db", **options)


def free_room(project):
    assert project.json("prune", "--older-than", "0s", "--yes") == {"pruned": 3000}
    assert project.json("queue", "clear", "q", "--yes")["removed"] >= 3000
    assert project.json("store", "clear", "out", "--yes") == {"deleted": 3000}
    assert project.json("dead-letter", "purge", "q", "--yes") == {"purged": 1}


@both_stores
def test_the_room_comes_back(project, store):
    die_with_a_screenshot(project)
    finish(project, 3000)
    with project.reading() as tx:
        assert tx.column("SELECT group_key FROM lanes") == [""]
    assert project.json("dead-letter", "show", "1")["snapshot"]["screenshot"]
    queues.cool(project.workspace, "q", "cooled", 0.001)
    queues.cool(project.workspace, "q", "cooling", 600)
    before = size(project)
    free_room(project)
    with project.reading() as tx:
        assert tx.column("SELECT group_key FROM lanes") == ["cooling"]
        assert not tasks.with_snapshots(tx)
    assert not list(project.root.glob(".guida/snapshots/*"))
    assert store == "postgres" or size(project) < 1_500_000 < 4_000_000 < before


def test_a_store_is_read_where_no_file_can_grow(project):
    die_with_a_screenshot(project)
    finish(project, 3000)
    project.workspace.close()
    look(project, None, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0)))


@pytest.fixture
def small(tmp_path):
    """A workspace on a disk of its own."""
    disk = tmp_path / "disk"
    disk.mkdir()
    with suppress(FileNotFoundError):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True)
    if not disk.is_mount():
        pytest.skip("this user may not mount a tmpfs")
    project = Project(disk)
    try:
        die_with_a_screenshot(project)
        finish(project, 3000)
        project.workspace.close()
        yield project
    finally:
        project.close()
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_on_a_disk_that_an_import_filled_reading_and_freeing_work(small, tmp_path):
    (tmp_path / "many.jsonl").write_text("".join(f"{n}\n" for n in range(200_000)))
    assert "accepted" in small.guida("enqueue", "q", "--file", tmp_path / "many.jsonl", code=1).stderr
    with suppress(OSError), (small.root / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))
    look(small, tmp_path)
    free_room(small)
    assert small.counts().pending == 0 and size(small) < 1_500_000


def test_an_import_that_is_too_large_to_accept_leaves_nothing_behind(small, tmp_path):
    (tmp_path / "large.jsonl").write_text(f'"{"x" * 1000}"\n' * 20_000)
    file = small.root / ".guida/store.db"
    before = file.stat().st_size
    assert "full" in small.guida("enqueue", "q", "--file", tmp_path / "large.jsonl", code=1).stderr
    assert file.stat().st_size < before + 100_000
    small.guida("enqueue", "q", "1")


def test_a_read_only_store_is_read_and_refuses_writes(small, tmp_path):
    subprocess.run(["mount", "-o", "remount,ro", small.root], check=True)
    look(small, tmp_path)
    assert "permissions" in small.guida("enqueue", "q", "1", code=1).stderr
