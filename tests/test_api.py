"""guida as a library: from a thread, a running loop and a test, leaving the caller's process alone."""

import asyncio
import logging
import os
import re
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from guida_cli import GuidaError, UsageError, connect
from tests.harness import REPOSITORY, both_stores, is_alive, until

DOUBLE = """
    def main(g):
        item = g.worker.get_context().item
        print("working on", item.data["n"])
        g.store.put("out", item.data["n"], 10 // item.data["n"])
        g.queue.commit()
"""
GATED = """
    import asyncio, os, pathlib

    async def main(g):
        pathlib.Path("pid").write_text(str(os.getpid()))
        while not pathlib.Path("go").exists():
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        g.queue.commit()
"""


@pytest.fixture
def ws(project, monkeypatch):
    monkeypatch.setenv("GUIDA_DATABASE_URL", project.workspace.database_url or "")
    project.pool("double.py", DOUBLE, maxRetries=0)
    with connect(project.root) as opened:
        yield opened


def worker_of(project):
    pid = project.root / "pid"
    return psutil.Process(int(until(lambda: pid.exists() and pid.read_text(), "the script to start")))


def process_state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return handlers, Path.cwd(), resource.getrlimit(resource.RLIMIT_NOFILE), sys.stdout, dict(os.environ)


@both_stores
def test_a_drain_is_accounted_for_and_logged_and_leaves_the_process_alone(ws, caplog, capfd):
    before = process_state()
    added = ws.enqueue("q", ({"n": n} for n in (1, 0, 5, 1)), key="n")
    with caplog.at_level(logging.INFO, "guida"):
        summary = ws.drain("q")

    assert (added.added, added.skipped, summary.done, summary.dead) == (3, 1, 2, 1)
    assert {result.key: result.data for result in ws.results("out")} == {"1": 10, "5": 2}
    [dead] = ws.dead_letters("q")
    assert dead.data == {"n": 0} and "ZeroDivisionError" in dead.last_error
    assert any("working on 5" in line for line in caplog.messages)
    assert [
        "dead letter" in record.message for record in caplog.records if record.levelname == "WARNING"
    ] == [True]
    assert process_state() == before and capfd.readouterr() == ("", "")
    assert (ws.retry("q", []), ws.retry("q"), ws.status("q").eligible) == (0, 1, 1)


def test_threads_share_a_connection_and_a_process_may_have_two(ws, project):
    def work(connection, numbers):
        connection.enqueue("q", [{"n": n} for n in numbers])
        return connection.drain().done

    with connect(project.root) as second, ThreadPoolExecutor() as threads:
        done = list(threads.map(work, [ws, ws, second], [range(1, 30), range(30, 60), range(60, 90)]))
    assert sum(done) == len(list(ws.results("out"))) == 89


async def test_a_cancelled_drain_finishes_its_running_item_while_the_loop_goes_on(ws, project):
    project.pool("gated.py", GATED)
    ws.enqueue("q", range(50))
    draining = asyncio.create_task(ws.adrain("q"))
    worker = await asyncio.to_thread(worker_of, project)
    draining.cancel()
    await asyncio.sleep(0)
    project.write("go", "")
    with pytest.raises(asyncio.CancelledError):
        await draining
    status = ws.status("q")
    assert not is_alive(worker) and status.in_flight == 0 and 1 <= status.done < 50


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_work_stops_in_good_order_when_the_caller_does(ws, project, number):
    project.pool("gated.py", GATED)
    ws.enqueue("q", range(50))
    program = "from guida_cli import connect; connect().drain()"
    caller = subprocess.Popen([sys.executable, "-c", program], cwd=project.root, stderr=subprocess.DEVNULL)
    worker = worker_of(project)
    caller.send_signal(number)
    project.write("go", "")
    assert caller.wait() == -number
    until(lambda: not is_alive(worker), "the worker process to end")
    assert ws.status("q").in_flight == 0 and 1 <= ws.status("q").done < 50


def test_a_script_that_blocks_times_out_and_one_that_kills_its_process_raises(ws, project):
    project.pool("spin.py", "async def main(g):\n    while True: pass", timeout="0.3s", maxRetries=0)
    ws.enqueue("q", [1])
    with ThreadPoolExecutor() as thread:
        assert thread.submit(ws.drain).result().dead == 1
    project.pool("exit.py", "import os\ndef main(g): os.write(2, b'last words'); os._exit(7)")
    ws.retry("q")
    with pytest.raises(GuidaError, match=r"(?s)with code 7.*last words"):
        ws.drain()


@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        ({"n": 1}, {}, "not one dict"),
        ("https://example.com", {}, "not one str"),
        ([{"n": 1}, {"n": object()}], {}, "item 2: the data cannot be stored as JSON"),
        ([{"n": 1}, {"m": 2}], {"key": "n"}, "item 2"),
        ([1], {"delay": "soon"}, "delay: 'soon' is not a duration"),
    ],
)
def test_bad_items_are_named_and_none_is_added(ws, items, options, words):
    with pytest.raises(UsageError, match=words):
        ws.enqueue("q", items, **options)
    assert ws.status("q").pending == 0


def test_mistakes_raise_guidas_errors(ws, project):
    with pytest.raises(UsageError, match="no pool for the queue"):
        ws.drain("qq")
    with pytest.raises(UsageError, match="is not a folder"):
        connect(project.root / "nowhere")
    project.pool("secret.py", "def main(g): g.secret('NOT_SET_ANYWHERE')")
    ws.enqueue("q", [1])
    with pytest.raises(UsageError, match="NOT_SET_ANYWHERE"):
        ws.drain()
    ws.close()
    with pytest.raises(UsageError, match="closed"):
        ws.status("q")


async def test_tasks_run_and_dispatches_are_followed(ws, project):
    project.write("child.py", "def main(g): g.store.put('out', g.input['n'], 1 // g.input['n'])")
    project.write("tasks.py", "def main(g): raise ValueError('no luck')")
    project.write(
        "schedules.toml",
        """
        [tasks.nightly]
        daily = "02:00"
        process = "tasks.py"

        [dispatchers.send]
        child = "child.py"
        """,
    )
    run = await ws.arun_task("nightly")
    assert run.status == "failed" and "no luck" in run.reason

    started = ws.start_dispatch("send", ({"n": n} for n in range(3)))
    seen = [status async for status in ws.afollow_dispatch(started.id)]
    assert (seen[-1].state, seen[-1].succeeded, seen[-1].failed) == ("completed", 2, 1)
    assert list(ws.follow_dispatch("send")) == seen[-1:]
    assert [record.number for record in ws.dispatch_failures("send")] == [1]
    with pytest.raises(UsageError, match="no producer and no source"):
        ws.start_dispatch("send")


def test_the_first_example_of_the_docs_runs(project):
    page = (REPOSITORY / "docs/python.md").read_text()
    config, script, program, printed = re.findall(r"(?s)```\w+\n(.*?)```", page)[:4]
    project.write("numbers/queues.json", config)
    project.write("numbers/square.py", script)
    ran = subprocess.run([sys.executable, "-c", program], cwd=project.root, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == (printed, "")


def test_each_drain_has_a_fresh_process_with_the_latest_script_and_environment(ws, project, monkeypatch):
    code = "import os\ndef main(g): g.store.put('out', g.input, [N, os.getenv('MOOD'), os.getppid()]); g.queue.commit()"
    for number, mood in enumerate(["calm", "calm", "cross"]):
        monkeypatch.setenv("MOOD", mood)
        project.pool("a.py", code.replace("N", str(number)) + "\n" * number)
        ws.enqueue("q", [number])
        ws.drain()
    first, second, third = project.results().values()
    assert [first[:2], second[:2], third[:2]] == [[0, "calm"], [1, "calm"], [2, "cross"]]
    assert first[2] == second[2] or sys.platform != "linux"
    ws.close()
    assert not psutil.pid_exists(first[2]) and not psutil.pid_exists(third[2])


def test_a_list_too_long_for_one_transaction_keeps_its_delay(ws):
    assert ws.enqueue("q", ({"n": n} for n in range(10_001)), delay="1h").added == 10_001
    assert ws.status("q").delayed == 10_001
