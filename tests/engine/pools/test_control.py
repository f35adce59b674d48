"""Steering pools from another process, and what their status says."""

import time
from datetime import datetime
from itertools import pairwise

from tests.harness import both_stores_long, until

GATED = """
    import pathlib

    async def main(g):
        g.log("waiting at", g.input)
        while not pathlib.Path(f"go-{g.input}").exists() and not pathlib.Path("go").exists():
            await g.sleep(10)
        g.queue.commit()
"""
STAMP = """
    import time

    async def main(g):
        g.store.put("out", g.input, time.time())
        g.queue.commit()
"""


def fields(status, *names):
    return tuple(status[name] for name in names)


@both_stores_long
def test_pause_resume_and_stop_act_on_a_detached_pool(project):
    project.pool("gated.py", GATED, concurrency=2)
    project.enqueue(range(6))
    assert fields(project.status(), "state", "remaining", "waitingReason") == ("stopped", 6, "not running")

    started = project.json("workers", "start", "--detach")
    try:
        until(lambda: project.counts().in_flight == 2)
        status = project.status()
        assert fields(status, "state", "activeWorkers", "inFlightItems", "eligibleRemaining") == (
            "running",
            2,
            2,
            4,
        )
        assert [(m["pid"], m["activeWorkers"]) for m in status["machines"]] == [(started["pid"], 2)]
        assert status["remainingKnown"]

        project.guida("workers", "pause")
        project.write("go-0", "")
        project.write("go-1", "")
        until(lambda: project.counts().done == 2)
        status = project.status()
        assert fields(status, "state", "paused", "processed", "inFlightItems") == ("paused", True, 2, 0)
        assert "resume q" in status["waitingReason"]

        project.write("go-2", "")
        one = project.guida("workers", "run-one", "q")
        assert "waiting at 2" in one.stderr and "Item 3 is done" in one.stdout

        project.guida("workers", "resume", "q")
        until(lambda: project.counts().in_flight == 2)
        project.guida("workers", "stop", "q")
        assert project.status()["state"] == "stopping"
    finally:
        project.write("go", "")
        project.guida("workers", "stop", "--wait")
    assert fields(project.status(), "state", "processed", "remaining") == ("stopped", 4, 1)


def test_a_detached_pool_that_cannot_start_says_why(project):
    project.pool("bad.js", "function (")
    assert "bad.js:1: SyntaxError" in project.guida("workers", "start", "--detach", code=2).stderr


@both_stores_long
def test_an_idle_pool_picks_up_new_items_and_a_stop_with_work_left_exits_with_3(project):
    project.pool("stamp.py", STAMP)
    pool = project.start("workers", "start")
    until(lambda: fields(project.status(), "state", "waitingReason") == ("idle", "the queue is empty"))
    project.enqueue([1])
    until(project.results)
    project.enqueue([2], "--delay", "1h")
    status = project.status()
    assert status["state"] == "waiting" and status["nextEligibleAt"]
    assert status["waitingReason"].startswith("1 item delayed, next in")
    project.guida("workers", "stop")
    assert pool.wait() == 3


def test_a_drain_of_a_queue_that_is_paused_ends_at_once(project):
    project.pool("stamp.py", STAMP)
    project.enqueue([1])
    project.guida("workers", "pause", "q")
    assert project.drain(code=3)["queues"][0]["paused"]
    assert project.results() == {}


def test_a_throttle_spaces_each_workers_checkouts_and_saves_none_up_in_a_pause(project):
    project.pool("stamp.py", STAMP, throttle=300)
    project.enqueue(range(12))
    pool = project.start("workers", "start", "--drain")
    until(lambda: "throttled to 300 a minute" in (project.status()["waitingReason"] or ""))
    project.guida("workers", "pause")
    time.sleep(0.8)
    project.guida("workers", "resume")
    assert pool.wait() == 0
    times = [task["startedAt"] for task in project.json("tasks", "list")][::-1]
    seconds = [datetime.fromisoformat(at).timestamp() for at in times]
    assert len(seconds) == 12 and min(b - a for a, b in pairwise(seconds)) >= 0.198


@both_stores_long
def test_a_running_task_can_be_read_and_cancelled(project):
    project.pool("gated.py", GATED)
    project.enqueue([5])
    one = project.start("workers", "run-one", "q")
    task_id = until(lambda: project.status()["runOneTaskId"])
    assert project.status()["activeRunOneCount"] == 1
    assert until(lambda: project.json("tasks", "show", task_id)["log"])[0]["text"] == "waiting at 5"
    project.guida("tasks", "cancel", task_id)
    assert one.wait() == 1
    assert project.dead()[0]["lastError"] == "the task was cancelled"
    assert [
        t["id"] for t in project.json("tasks", "list", "--status", "cancelled", "--channel", "manual")
    ] == [task_id]
    assert "not running" in project.guida("tasks", "cancel", task_id, code=2).stderr


@both_stores_long
def test_prune_takes_successful_tasks_and_spares_a_dead_letters_history(project):
    project.pool("odd.js", "g.input % 2 ? g.queue.abort() : g.queue.commit()", maxRetries=0)
    project.enqueue(range(4))
    project.drain(code=1)
    assert project.json("prune") == {"pruned": 0}
    assert "--yes" in project.guida("prune", "--older-than", "0", code=2).stderr
    assert project.json("prune", "--older-than", "0", "--failed", "--yes") == {"pruned": 2}
    assert [task["status"] for task in project.json("tasks", "list")] == ["failed", "failed"]


def test_a_running_pool_prunes_tasks_past_the_retention(project):
    project.write("stamp.py", STAMP)
    project.pools({"queue": "q", "script": "stamp.py"}, retention="1ms")
    project.enqueue([1])
    project.drain()
    assert len(project.json("tasks", "list")) == 1
    project.start("workers", "start")
    until(lambda: project.json("tasks", "list") == [])
    assert list(project.results()) == ["1"]
