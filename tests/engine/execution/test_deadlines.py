"""Scripts that never end, and processes that die or are told to."""

import os
import signal

import psutil
import pytest

from tests.harness import both_stores_long, is_alive, until

STUCK = {
    "stuck.js": """
        async function main() {
          const { item } = g.worker.getContext();
          g.store.put("out", item.data, item.attempts);
          if (item.data === "sleep") await g.sleep(3600e3);
          if (item.data === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
          if (item.data === "spin") for (;;) try { for (;;); } catch {}
          await g.sleep(100);
          g.queue.commit(item.id);
        }
    """,
    "stuck.py": """
        import time

        async def main(g):
            item = g.worker.get_context().item
            g.store.put("out", item.data, item.attempts)
            if item.data == "sleep": await g.sleep(3600e3)
            while item.data == "block":
                try: time.sleep(3600)
                except: pass
            while item.data == "spin":
                try: sum(range(100))
                except Exception: pass
            await g.sleep(100)
            g.queue.commit(item.id)
    """,
}
STUCK["blocking.py"] = STUCK["stuck.py"].replace("async def", "def").replace("await ", "")


@pytest.mark.parametrize("script", STUCK)
def test_the_timeout_holds_and_other_items_lose_no_attempt(project, script):
    project.pool(script, STUCK[script], concurrency=4, timeout="1.5s", maxRetries=0)
    project.enqueue(["a", "sleep", "block", "spin", "b", "c"])
    project.drain(code=1)
    assert project.results() == {"a": 1, "b": 1, "c": 1}
    errors = {item["data"]: item["lastError"] for item in project.dead()}
    assert errors == dict.fromkeys(["sleep", "block", "spin"], "the script timed out after 1.5s")


def test_an_attempt_that_wakes_after_its_timeout_lands_nothing(project):
    project.pool(
        "late.py",
        """
        import asyncio

        woke = asyncio.Event()

        async def main(g):
            if g.input == "witness":
                await woke.wait()
                return g.queue.commit()
            try:
                await asyncio.sleep(3600)
            except asyncio.CancelledError:
                woke.set()
                g.store.put("out", "late", 1)
                g.queue.enqueue("children", 1)
                g.queue.commit()
        """,
        timeout=0.3,
        maxRetries=0,
    )
    project.enqueue(["late", "witness"])
    project.drain(code=1)
    assert (project.results(), project.counts("children").pending, project.counts().done) == ({}, 0, 1)


def test_what_a_script_left_running_writes_for_its_own_item(project):
    project.write(
        "late.js", 'exports.later = (key) => setTimeout(() => g.store.put("out", key, g.input), 50);'
    )
    project.pool(
        "work.js",
        """
        if (g.input === 1) require("./late.js").later("from 1");
        else await g.sleep(300);
        g.store.put("out", g.input, "own");
        g.queue.commit();
        function main() {}
        """,
    )
    project.enqueue([1, 2])
    project.drain()
    assert project.results() == {"1": "own", "from 1": 1, "2": "own"}


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (
            "kill.py",
            "import os\nasync def main(g):\n  await g.sleep(20)\n  if g.input == 7: os._exit(9)\n  g.queue.commit()",
        ),
        (
            "kill.js",
            'await g.sleep(20); if (g.input === 7) process.kill(process.pid, "SIGKILL"); g.queue.commit()',
        ),
    ],
    ids=["guida itself", "node"],
)
def test_an_item_that_keeps_killing_its_worker_dies_alone(project, script, code):
    project.pool(script, code, concurrency=4, maxRetries=0)
    project.enqueue(range(20))
    for _ in range(7):
        if project.guida("workers", "start", "--drain", code=None).returncode != 9:
            break
    [dead] = project.dead()
    assert dead["data"] == 7 and "crashed its worker 5 times" in dead["lastError"]
    assert project.counts().done == 19


GATED = """
    import pathlib

    async def main(g):
        g.log("begun")
        pathlib.Path(f"begun-{g.input}").touch()
        while not pathlib.Path("go").exists():
            await g.sleep(10)
        g.store.put("out", g.input, __import__("os").getpid())
        g.queue.commit()
"""


def test_ctrl_c_lets_running_items_finish_and_starts_no_more(project):
    project.pool(
        "gated.js",
        """
        g.workspace.writeFile(`begun-${g.input}`, "");
        while (!g.workspace.getEntry("go")) await g.sleep(10);
        g.queue.commit();
        """,
        concurrency=3,
    )
    project.enqueue(range(6))
    pool = project.start("workers", "start")
    until(lambda: len(list(project.root.glob("begun-*"))) == 3)
    os.killpg(pool.pid, signal.SIGINT)
    until(lambda: "Ctrl-C again" in pool.output())
    project.write("go", "")
    assert pool.wait() == 130
    assert (project.counts().done, project.counts().eligible) == (3, 3)


def test_a_second_signal_returns_the_item_with_its_count_unchanged(project):
    project.pool("gated.py", GATED, maxRetries=0)
    project.enqueue([1])
    for _ in range(5):
        pool = project.start("workers", "start")
        until((project.root / "begun-1").exists)
        pool.terminate()
        until(lambda pool=pool: "Ctrl-C again" in pool.output())
        pool.terminate()
        assert pool.wait() == 130
        (project.root / "begun-1").unlink()
    [item] = project.json("queue", "peek", "q")
    assert (item["state"], item["attempts"]) == ("ready", 0)


def test_the_grace_period_ends_even_a_script_that_holds_the_loop(project):
    project.pool("spin.py", "async def main(g):\n  open('begun', 'w').close()\n  while True: pass")
    project.enqueue([1])
    pool = project.start("workers", "start", "--grace", "0.3")
    until((project.root / "begun").exists)
    pool.terminate()
    assert pool.wait() == 130
    assert project.counts().eligible == 1


@both_stores_long
def test_after_a_kill_nothing_is_left_running_and_a_restart_needs_no_lease_to_run_out(project):
    project.env["GUIDA_LEASE"] = "1h"
    project.pool(
        "spin.js",
        'if (!g.workspace.getEntry("begun")) { g.workspace.writeFile("begun", ""); for (;;); }\ng.queue.commit();',
        maxRetries=0,
    )
    project.enqueue([1])
    pool = project.start("workers", "start")
    until((project.root / "begun").exists)
    children = psutil.Process(pool.pid).children(recursive=True)
    pool.kill()
    pool.wait()
    assert children
    until(lambda: not any(map(is_alive, children)), "Node to go")
    assert project.drain()["done"] == 1
    assert [task["status"] for task in project.json("tasks", "list")] == ["succeeded", "interrupted"]


@both_stores_long
def test_a_worker_that_was_suspended_past_its_lease_has_its_verdict_refused(project):
    project.env["GUIDA_LEASE"] = "2s"
    project.pool("gated.py", GATED)
    project.enqueue([1])
    frozen = project.start("workers", "start", "--drain")
    until((project.root / "begun-1").exists)
    # Holding the store's lock makes sure that it is not frozen in mid-write.
    with project.workspace.db.write():
        frozen.send_signal(signal.SIGSTOP)
        until(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
    project.write("go", "")
    other = project.start("workers", "start", "--drain")
    assert other.wait() == 0
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait() == 0
    assert "lease was lost" in frozen.output()
    assert (project.results(), project.counts().done) == ({"1": other.pid}, 1)


@pytest.mark.long
def test_a_script_that_seizes_the_interpreter_ends_the_process_and_is_named(project):
    project.pool("a.py", "import re\ndef main(g):\n    re.match('(a+)+$', 'a' * 60 + 'b')", timeout=0.1)
    project.enqueue([1])
    assert 'a.py", line 3' in project.guida("workers", "start", "--drain", code=-signal.SIGVTALRM).stderr
    assert project.status()["remaining"] == 1


def test_quick_javascript_in_line_behind_a_stuck_script_runs_once_and_at_no_cost(project):
    script = """
        require("fs").appendFileSync("ran", `${g.input}\\n`);
        if (g.input === 100) for (;;);
        if (g.input === 200) process.exit(1);
        if (g.input === 300) g.store.put("out", null, 1);
        if (g.input % 50 === 7) for (const until = Date.now() + 40; Date.now() < until; );
        if (g.input % 50 === 9) await g.sleep(40);
        g.queue.commit();
    """
    project.pool("a.js", script, concurrency=8, timeout=2, maxRetries=0)
    project.enqueue(range(400))
    assert project.drain(code=1)["done"] == 397
    assert sorted(map(int, (project.root / "ran").read_text().split())) == list(range(400))
    errors = {dead["data"]: dead["lastError"] for dead in project.dead()}
    assert "timed out" in errors[100] and "exit(1)" in errors[200] and errors[300].startswith("a.js:4: ")
