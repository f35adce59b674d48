import fcntl
import subprocess
import sys

import pytest

from guida_cli.store.sqlite import lock_wait

HOLDER = """
import sys
from pathlib import Path
from guida_cli.operations.workspace import Workspace
with Workspace(Path.cwd()).db.write() as tx:
    tx.take_long()
    print("held", flush=True)
    sys.stdin.read()
"""
QUICK = """
from guida_cli.store.sqlite import lock_wait
lock_wait.SAY_AFTER_SECONDS, lock_wait.GIVE_UP_SECONDS = 0.3, 0.8
from guida_cli.cli.main import main
main()
"""


@pytest.fixture
def hold(project):
    """Starts a process that holds the write lock until its input closes."""
    started = []

    def hold():
        command = [sys.executable, "-c", HOLDER]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=project.root, env=project.env, **pipes))
        assert started[-1].stdout.readline() == b"held\n"
        return started[-1]

    yield hold
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def quick(monkeypatch):
    """Shortens the waits for the lock, here and in commands."""
    monkeypatch.setattr("tests.harness.GUIDA", [sys.executable, "-c", QUICK])
    monkeypatch.setattr(lock_wait, "SAY_AFTER_SECONDS", 0.3)
    monkeypatch.setattr(lock_wait, "GIVE_UP_SECONDS", 0.8)


def is_locked(project):
    """By another process."""
    with (project.root / ".guida/store.lock").open("r+") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False
