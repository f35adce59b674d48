"""Starting dispatches, and what becomes of their children."""

import json
import time
from collections import Counter
from datetime import datetime

import pytest

from tests.engine.dispatch.target import DROP, every_path
from tests.harness import both_stores_long, until

STARTER = {
    "start.js": 'function main() { return g.dispatch.start("charge", g.input.list) }',
    "start.py": 'def main(g):\n    return g.dispatch.start("charge", g.input["list"])',
}


@both_stores_long
def test_every_record_gets_one_child_and_the_id_comes_first(project, charge, target):
    charge.declare(35)
    id, account = project.guida("dispatch", "start", "charge").stdout.splitlines()
    assert target.paths() == every_path(35)
    assert account == f"charge {id} completed: 35 succeeded, 0 failed, 0 unknown"
    status = project.json("dispatch", "status", id)
    counts = {"total": 35, "launched": 35, "running": 0, "succeeded": 35, "failed": 0, "unknown": 0}
    assert (
        status | counts | {"id": id, "dispatcher": "charge", "state": "completed", "percent": 100} == status
    )
    assert project.json("dispatch", "status")["dispatchers"][0]["state"] == "available"


def test_blocks_keep_their_pause_and_do_not_wait_for_children(project, charge, target):
    release = target.holds()
    charge.declare(9, block=3, pause="400ms", log="all")
    process = charge.start()
    until(lambda: target.busy == 9)
    release.set()
    assert process.wait() == 0
    starts = [datetime.fromisoformat(task["startedAt"]) for task in project.json("tasks", "list")]
    blocks = Counter(starts)
    assert list(blocks.values()) == [3, 3, 3]
    assert (max(blocks) - min(blocks)).total_seconds() > 0.5


def test_an_empty_list_completes(charge):
    charge.declare(0)
    assert charge.run()["state"] == "completed"


def test_a_producers_records_are_mapped_for_a_javascript_child(project, charge):
    project.write(
        "orders.py",
        'def main(g):\n    return {"orders": [{"id": 9007199254740993, "who": {"zip": "01067"}}]}',
    )
    code = 'function main() { g.store.put("out", "seen", g.input) }'
    mapping = {"order": "id", "zip": "who.zip"}
    charge.declare(0, code, "child.js", source=None, producer="orders.py", records="orders", map=mapping)
    charge.run()
    assert project.results() == {"seen": {"order": 9007199254740993, "zip": "01067"}}


def test_a_record_that_cannot_be_mapped_launches_nothing_and_frees_the_dispatcher(project, charge, target):
    charge.declare(2, map={"n": "n"})
    project.write("other.jsonl", '{"n": 1}\n' * 2500 + '{"m": 2}\n')
    refused = project.guida("dispatch", "start", "charge", "--file", "other.jsonl", code=2)
    assert "record 2,501 cannot be mapped" in refused.stderr
    assert (charge.status.state, charge.status.total, target.calls) == ("failed", 0, [])
    assert charge.run()["succeeded"] == 2


@pytest.mark.parametrize(
    ("log", "kept"), [("failures", ["failed"]), ("all", ["failed", "succeeded", "succeeded"])]
)
def test_children_are_tasks_marked_with_the_dispatch(project, charge, target, log, kept):
    target.answer = lambda path: 402 if path == "/1" else 200
    charge.declare(3, log=log)
    id = charge.run(code=1)["id"]
    tasks = project.json("tasks", "list", "--channel", "dispatch")
    assert sorted(task["status"] for task in tasks) == kept
    assert {task["correlationId"] for task in tasks} == {id}


@both_stores_long
def test_redo_takes_the_failed_once_and_the_unknown_only_when_told(project, charge, target):
    target.answer = lambda path: {"/1": 402, "/2": DROP}.get(path, 200)
    charge.declare(5)
    first = charge.run(code=1)
    assert (first["succeeded"], first["failed"], first["unknown"]) == (3, 1, 1)
    assert [(one["state"], one["data"]) for one in charge.do("failures")] == [
        ("failed", {"n": 1}),
        ("unknown", {"n": 2}),
    ]
    assert len(target.calls) == 5
    target.takes(0)
    assert project.json("dispatch", "redo", first["id"])["total"] == 1
    assert "--unknown" in project.guida("dispatch", "redo", first["id"], code=2).stderr
    assert project.json("dispatch", "redo", first["id"], "--unknown")["total"] == 1
    assert target.paths() == every_path(5)


def test_a_timeout_makes_a_child_unknown_but_waits_for_a_server_do_not_count(charge, target):
    target.answer = lambda path: time.sleep(5 if path == "/0" else 0.25) or 200
    charge.declare(8, instances=1, timeout="1500ms")
    status = charge.run(code=1)
    assert (status["succeeded"], status["unknown"]) == (7, 1)


@pytest.mark.parametrize("script", STARTER)
def test_a_script_starts_one_and_is_asked_for_its_progress(project, charge, target, script):
    charge.declare(0)
    id = project.run(script, STARTER[script], "--input", json.dumps({"list": [{"n": n} for n in range(25)]}))
    assert target.paths() == every_path(25)
    asked = project.run(script, "this would not even load", "--input", json.dumps({"_disparo": id}))
    by_script = project.run(
        "ask.js", "function main() { return g.dispatch.status(g.input) }", "--input", f'"{id}"'
    )
    assert asked == by_script == project.json("dispatch", "status", id)
    assert asked["succeeded"] == 25


def test_a_dispatch_outlives_a_script_that_throws(project, charge, target):
    charge.declare(0)
    project.write(
        "start.py", 'def main(g):\n    g.dispatch.start("charge", [{"n": 0}])\n    raise ValueError'
    )
    project.guida("run", "start.py", code=1)
    assert target.paths() == ["/0"]


def test_an_item_starts_its_dispatch_with_its_verdict_and_so_only_once(project, charge, target):
    charge.declare(0)
    code = """
    async def main(g):
        item = g.worker.get_context().item
        assert g.dispatch.status(g.dispatch.start("charge", [{"n": 0}])).total == 1
        if item.attempts > 1:
            g.queue.commit(item.id)
    """
    project.pool("item.py", code)
    project.enqueue([1])
    assert project.drain()["done"] == 1
    assert target.paths() == ["/0"]


def test_a_child_cannot_dispatch(charge):
    charge.declare(1, 'def main(g):\n    g.dispatch.start("charge", [1])')
    charge.run(code=1)
    assert "a child cannot dispatch" in charge.do("failures")[0]["error"]


def test_a_child_that_cannot_work_stops_the_dispatch(charge):
    charge.declare(500, 'def main(g):\n    g.secret("NO_SUCH_SECRET")', block=2, pause="200ms")
    status = charge.run(code=1)
    assert status["state"] == "stopped" and "NO_SUCH_SECRET" in status["reason"]
    assert status["launched"] < 500


def test_detach_prints_the_id_and_leaves_the_work_to_another_process(project, charge, target):
    release = target.holds()
    charge.declare(3)
    id = project.guida("dispatch", "start", "charge", "--detach").stdout.strip()
    assert charge.reaches(running=3).id == id
    release.set()
    assert "completed" in project.guida("dispatch", "status", id, "--watch").stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["start", "chrage"], 'did you mean "charge"'),
        (["status", "d-nothing"], 'there is no dispatch "d-nothing"'),
        (["start", "charge", "--file", "missing.csv"], "missing.csv"),
        (["profile", "pin", "charge", "--pause", "0"], "a pause is at least"),
    ],
)
def test_bad_usage_is_explained(project, charge, arguments, words):
    charge.declare(1)
    assert words in project.guida("dispatch", *arguments, code=2).stderr
