"""`workers start --processes`."""

import signal
from contextlib import suppress

import psutil
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.cli.work.more_processes import share_of
from guida_cli.config.queues import PoolConfig
from guida_cli.operations.work import workers
from tests.harness import is_alive, until

MEET = """
import asyncio, os, pathlib

async def main(g):
    pathlib.Path(f"pid-{os.getpid()}").touch()
    while len(list(pathlib.Path().glob("pid-*"))) < 2 or pathlib.Path("wait").exists():
        await asyncio.sleep(0.01)
    g.log("working", os.getpid())
    g.store.put("out", g.input, os.getpid())
    g.queue.abort(retry=False) if g.input == 7 else g.queue.commit()
"""


def test_the_processes_give_one_account(project):
    project.pool("a.py", MEET, concurrency=3)
    project.enqueue(range(20))
    done = project.guida("workers", "start", "--drain", "--processes", 2, code=1)
    assert "q: 19 done, 1 dead, 0 held" in done.stdout and "other processes" not in done.stdout
    pids = set(project.results().values())
    assert len(pids) == 2 and all(f"working {pid}" in done.stderr for pid in pids)


def test_a_signal_reaches_them_all_and_none_outlives_the_first(project):
    project.pool("a.py", MEET, concurrency=2)
    project.enqueue([1, 2, 3, 4])
    for stop in (signal.SIGTERM, signal.SIGKILL):
        hold = project.write("wait", "")
        process = project.start("workers", "start", "--processes", 2)
        until(lambda: project.counts().in_flight == 2)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        if stop == signal.SIGTERM:
            until(lambda process=process: process.output().count("stopping: running work") == 2)
            hold.unlink()
            assert process.wait() == 130 and "q: 2 done" in process.output()
        until(lambda children=children: not any(map(is_alive, children)))


@given(st.integers(1, 50), st.none() | st.integers(1, 50), st.integers(1, 9))
def test_the_shares_add_up_to_the_pool(workers, per_host, processes):
    pool = PoolConfig("q", "a.py", workers, host_concurrency=per_host, host_throttle=600)
    shares = [one for index in range(processes) for one in share_of([pool], index, processes)]
    assert sum(one.concurrency for one in shares) == workers and all(one.concurrency for one in shares)
    assert not per_host or sum(one.host_concurrency or 10**6 for one in shares) == per_host
    assert round(sum(one.per_minute_and_host for one in shares)) == 600


def test_idle_javascript_workers_give_their_memory_back(project):
    wait = "await new Promise((done) => setTimeout(done, 500))"
    # A script that uses files has a process for each item.
    project.pool("a.js", f"require('fs').existsSync('x'); {wait}; g.queue.commit()", concurrency=6)
    project.enqueue(range(6))
    process = psutil.Process(project.start("workers", "start").pid)

    def nodes():
        with suppress(psutil.NoSuchProcess):  # One has just ended, so look again.
            return sum(one.name() != "sh" for one in process.children())
        return nodes()

    until(lambda: project.counts().done == 6)
    assert nodes() > 3
    until(lambda: nodes() == 3)
    project.enqueue(range(6))
    until(lambda: project.counts().done == 12)


def test_a_stop_reaches_processes_that_are_still_starting_and_a_death_is_told_of(project):
    project.pool("a.py", "def main(g): g.queue.commit()", concurrency=2)
    process = project.start("workers", "start", "--processes", 2)
    until(lambda: project.workspace.state_dir.exists() and workers.stop(project.workspace, "q"))
    assert process.wait(30) == 0

    process = project.start("workers", "start", "--processes", 2)
    until(lambda: len(project.status()["machines"]) == 2)
    [child] = (one for one in psutil.Process(process.pid).children() if "--share" in one.cmdline())
    child.kill()
    until(lambda: f"process {child.pid} was killed" in process.output())


def test_a_pool_that_cannot_be_shared_out_says_so(project):
    project.pool("a.py", "def main(g): g.queue.commit()", concurrency=2, browser={"robots": True})
    assert "stays in one process" in project.guida("workers", "start", "--drain", "--processes", 2).stderr
