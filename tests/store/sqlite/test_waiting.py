"""What writers do while someone else has the lock, and that Ctrl-Z never leaves it held."""

import json
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import psutil
import pytest

from guida_cli.cli import checks
from guida_cli.operations.workspace import Workspace
from guida_cli.store import processes
from guida_cli.store.database import StoreError, StoreLocked
from guida_cli.store.results import results
from guida_cli.store.sqlite import lock_wait
from guida_cli.store.work import queues
from tests.harness import GUIDA, PATIENCE, both_stores, both_stores_long, until
from tests.store.sqlite.conftest import is_locked

WORK = "async def main(g):\n    g.store.put('out', g.input, 1)\n    g.queue.commit()"


@pytest.fixture
def pool(project):
    project.pool("work.py", WORK, concurrency=8)
    project.enqueue(range(3))


def lease_ids(project):
    with project.reading() as tx:
        return processes.leases(tx)


def is_stopped(process):
    return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def test_behind_a_frozen_holder_commands_give_up_and_name_it(project, pool, hold, quick):
    holder = hold()
    holder.send_signal(signal.SIGSTOP)
    named = f"locked by process {holder.pid}"
    lines = ("enqueue q 7", "workers stop", "workers start")
    for command in [project.start(*line.split()) for line in lines]:
        assert command.wait(PATIENCE) == 1
        notice, error = command.output().splitlines()
        assert named in notice and named in error and "Gave up" in error
    with pytest.raises(StoreLocked, match=named):
        checks._store(project.workspace)


def test_running_workers_wait_until_the_lock_is_free_or_they_are_stopped(project, pool, hold, quick):
    project.env["GUIDA_LEASE"] = "1s"
    patient, ended = project.start("workers", "start"), project.start("workers", "start")
    until(lambda: project.counts().done == 3 and len(lease_ids(project)) == 2)
    holder = hold()
    until(lambda: all(f"process {holder.pid}" in worker.output() for worker in (patient, ended)))
    time.sleep(lock_wait.GIVE_UP_SECONDS)
    ended.terminate()
    assert ended.wait(PATIENCE) and "Gave up" in ended.output() and "Traceback" not in ended.output()
    holder.kill()
    project.enqueue([3])
    until(lambda: project.counts().done == 4)
    assert patient.poll() is None


def test_a_holder_that_is_writing_is_waited_for(project, pool, quick):
    with project.workspace.db.write() as tx:
        tx.run("PRAGMA cache_size = 10")
        waiter = project.start("enqueue", "q", "7")
        until(lambda: "Waiting" in waiter.output())
        for number in range(20):
            results.put_all(tx, [results.Put("out", str(number), json.dumps("x" * 100_000))])
            time.sleep(lock_wait.GIVE_UP_SECONDS / 10)
    assert waiter.wait(PATIENCE) == 0


@pytest.mark.long
def test_another_program_that_holds_sqlites_lock_is_reported(project, pool, quick):
    with closing(sqlite3.connect(project.workspace.db.path, isolation_level=None)) as shell:
        shell.execute("BEGIN IMMEDIATE")
        assert "sqlite3 shell" in project.guida("enqueue", "q", "7", code=1).stderr
        assert project.json("queue", "list")[0]["pending"] == 3
    project.enqueue([7])


def test_a_wait_that_was_given_up_does_not_take_the_lock_later(project, pool, hold, quick):
    holder = hold()
    with pytest.raises(StoreLocked):
        project.enqueue([7])
    holder.communicate()
    project.guida("enqueue", "q", "8")
    project.enqueue([9])
    assert project.counts().pending == 5


def test_workspaces_in_one_process_exclude_each_other_and_keep_their_locks(project, pool):
    others = [Workspace(project.root) for _ in range(4)]

    def count_up(workspace):
        for _ in range(25):
            with workspace.db.write() as tx:
                tx.run("UPDATE queues SET done = ?", queues.snapshot(tx, "q").counts.done + 1)

    threads = [threading.Thread(target=count_up, args=[other]) for other in others]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert project.counts().done == 100
    probe = "import fcntl; fcntl.lockf(open('.guida/store.lock', 'r+'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    with project.workspace.db.write():
        with pytest.raises(StoreLocked, match="already"), others[0].db.write():
            pass
        for other in others:
            other.close()
        tried = subprocess.run([sys.executable, "-c", probe], cwd=project.root, capture_output=True)
        assert b"BlockingIOError" in tried.stderr


def test_closing_a_store_under_writing_threads_loses_no_commit(project, pool):
    db, commits, errors = Workspace(project.root).db, [], []

    def count_up():
        try:
            while True:
                commits.append(db.transact(lambda tx: tx.run("UPDATE queues SET done = done + 1")))
        except StoreError as error:
            errors.append(str(error))

    threads = [threading.Thread(target=count_up) for _ in range(4)]
    for thread in threads:
        thread.start()
    until(lambda: len(commits) > 20)
    db.close()
    for thread in threads:
        thread.join()
    assert errors == [f"the store {db.name} has been closed"] * 4
    assert project.counts().done == len(commits)


@both_stores
def test_using_a_store_installs_no_signal_handler(project):
    program = """
import pathlib, signal
def handlers():
    return [signal.getsignal(number) for number in signal.valid_signals()]
before = handlers()
from guida_cli.operations.workspace import Workspace
with Workspace(pathlib.Path()).db.write():
    assert handlers() == before
"""
    subprocess.run([sys.executable, "-c", program], cwd=project.root, env=project.env, check=True)


@both_stores_long
@pytest.mark.parametrize("command", ["workers start", "enqueue q --file many.jsonl"])
def test_ctrl_z_never_leaves_the_lock_held(project, pool, store, command):
    """A pool writes on its threads, and an import on the main one, where signal handlers run."""
    project.write("many.jsonl", "".join(f"{n}\n" for n in range(200_000)))
    if command == "workers start":
        project.enqueue(range(10_000))
    before = project.counts()
    # In a group of its own within this session, as a shell starts it. An orphaned group ignores Ctrl-Z.
    process = subprocess.Popen([*GUIDA, *command.split()], cwd=project.root, env=project.env, process_group=0)
    try:
        until(lambda: project.counts() != before)
        for _ in range(8):
            process.send_signal(signal.SIGTSTP)
            until(lambda: is_stopped(process))
            assert project.workspace.db.tidy(lambda tx: "free") == "free"
            process.send_signal(signal.SIGCONT)
            time.sleep(0.02)
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()


def test_ctrl_z_suspends_a_waiter_which_then_does_not_get_the_lock(project, pool, hold):
    holder, log = hold(), project.root / "log"
    with log.open("w") as out:
        command = [*GUIDA, "enqueue", "q", "7"]
        waiter = subprocess.Popen(command, cwd=project.root, env=project.env, process_group=0, stderr=out)
    try:
        until(lambda: "locked" in log.read_text())
        waiter.send_signal(signal.SIGTSTP)
        until(lambda: is_stopped(waiter))
        holder.communicate()
        assert not is_locked(project)
        waiter.send_signal(signal.SIGCONT)
        assert waiter.wait(PATIENCE) == 0 and project.counts().pending == 4
    finally:
        waiter.kill()
