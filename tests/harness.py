"""A scratch workspace, driven through the real command."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from guida_cli.formats.record import record_from_argument
from guida_cli.operations.work import enqueueing
from guida_cli.operations.workspace import Workspace
from tests.fork_server import ForkServer

REPOSITORY = Path(__file__).parents[1]
GUIDA = [sys.executable, "-m", "guida_cli"]
PATIENCE = 60

_fork_server = cache(ForkServer)

both_stores = pytest.mark.parametrize("store", ["sqlite", "postgres"])
"""Runs a test that uses `project` once on each database."""
both_stores_long = pytest.mark.parametrize(
    "store", ["sqlite", pytest.param("postgres", marks=pytest.mark.long)]
)
"""The same, but its run on PostgreSQL is left to `make chaos`. It is for tests that are slow, or far from SQL."""


def until(condition, what="the condition"):
    """Waits for a condition to hold, and returns its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def is_alive(process):
    try:
        # Only `is_running` notices that the pid has gone to another process.
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Project:
    patience = 150

    def __init__(self, root, database_url=None):
        self.root = root
        programs = ("GUIDA_BROWSER", "GUIDA_LIGHTPANDA")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("GUIDA_") or k in programs}
        self._started = []
        self.workspace = Workspace(root)
        self.workspace.database_url = database_url
        if database_url:
            self.env["GUIDA_DATABASE_URL"] = database_url

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return path

    def pools(self, *pools, **settings):
        quick = {"throttle": 0, "retryDelay": 0}
        self.write("queues.json", json.dumps({"pools": [quick | pool for pool in pools], **settings}))

    def pool(self, script, code, queue="q", **fields):
        """Declares one pool, with no throttle and no retry delay."""
        self.write(script, code)
        self.pools({"queue": queue, "script": script, **fields})

    def enqueue(self, items, *options, queue="q", **plan):
        """With no options for the command, it happens in this process, which spares the tests a minute."""
        if not options:
            records = [record_from_argument(json.dumps(item)) for item in items]
            enqueueing.enqueue_records(self.workspace, queue, records, enqueueing.Plan(**plan), str)
            return None
        lines = "".join(json.dumps(item) + "\n" for item in items)
        return self.json("enqueue", queue, "--file", "-", "--format", "jsonl", *options, input=lines)

    def guida(self, *arguments, code=0, input="", **options):
        words, usual = [*map(str, arguments)], {"cwd": self.root, "env": self.env, "timeout": self.patience}
        done = (not options and _fork_server().run(words, input, **usual)) or subprocess.run(
            [*GUIDA, *words], input=input, capture_output=True, text=True, **usual | options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, (
            f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def json(self, *arguments, **options):
        return json.loads(self.guida(*arguments, "--json", **options).stdout)

    def drain(self, *arguments, code=0):
        return self.json("workers", "start", "--drain", *arguments, code=code)

    def run(self, script, code, *arguments):
        """Runs a script, and returns its result."""
        self.write(script, code)
        return self.json("run", script, *arguments)

    def start(self, *arguments):
        """A command in the background, in its own process group, with its output in a file."""
        log = self.root / f"output-{len(self._started)}.log"
        with log.open("w") as out:
            process = subprocess.Popen(
                [*GUIDA, *map(str, arguments)],
                cwd=self.root,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )
        process.output = partial(log.read_text, errors="replace")
        self._started.append(process)
        return process

    @contextmanager
    def reading(self):
        """The store itself, which is quicker to poll than a command."""
        with self.workspace.db.read() as tx:
            yield tx

    def counts(self, queue="q"):
        from guida_cli.store.work import queues

        with self.reading() as tx:
            return queues.snapshot(tx, queue).counts

    def results(self, collection="out"):
        from guida_cli.store.results import results

        with self.reading() as tx:
            return {r.key: r.data for r in results.in_order(tx, collection, "createdAt", "asc", None, 0)}

    def dead(self, queue="q"):
        return self.json("dead-letter", "list", queue)

    def status(self, queue="q"):
        return next(pool for pool in self.json("workers", "status") if pool["queue"] == queue)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            # pytest shows this if the test has failed.
            with suppress(OSError):
                print(
                    f"{process.args[len(GUIDA) :]} exited with {process.returncode}:\n{process.output()[-2000:]}"
                )
        self.workspace.close()
