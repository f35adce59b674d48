"""A run answers for all the work that it starts, and its alert is never lost."""

import random
import signal
from datetime import UTC, datetime, timedelta

import pytest

from guida_cli.rules.schedules.run_status import Part, failure_of
from guida_cli.rules.work.failures import FailureCause
from tests.engine.schedules.conftest import runs_of
from tests.harness import both_stores_long, until

ITEM = """
    async def main(g):
        while g.input == "wait" and not g.store.get("gate", "open"):
            await g.sleep(20)
        if g.input == "dispatch":
            g.dispatch.start("d", [0, 1])
        assert g.input != "bad"
        g.queue.commit()
"""
CHILD = "async def main(g):\n    assert g.input"
DISPATCHER = '[dispatchers.d]\nchild = "child.py"\npause = "10ms"\n'
SCRIPT = '[tasks.t]\nprocess = "t.py"\n'
BATCH = '[tasks.t.batch]\nsource = "list.json"\nconsumer = "t.py"\n'
START_POOL = 'def main(g):\n    g.queue.enqueue("q", {!r})\n    g.workers.start()'


def ended(project, number=1):
    return until(lambda: [run for run in runs_of(project) if run.finished_at][number - 1 :], "a run's end")[0]


def last_success(project):
    return "last_success_timestamp_seconds{" in project.guida("metrics").stdout


@pytest.mark.parametrize(
    ("task", "code", "counts"),
    [
        (SCRIPT, 'def main(g):\n    g.dispatch.start("d", [0, 0])', (2, 0, 2)),
        (SCRIPT, START_POOL.format("bad"), (1, 0, 1)),
        (SCRIPT, START_POOL.format("dispatch"), (3, 2, 1)),
        (BATCH, START_POOL.format("bad"), (1, 1, 0)),
        (SCRIPT, 'def main(g):\n    g.queue.enqueue("q", 1)\n    g.queue.dequeue("q")', (1, 0, 1)),
    ],
    ids=["dispatch", "pool", "an item's dispatch", "a record's pool", "a dequeued item"],
)
def test_a_run_fails_with_the_work_that_it_started(project, declare, task, code, counts):
    project.pool("item.py", ITEM, maxRetries=0)
    declare(task + DISPATCHER, t_py=code, child_py=CHILD, list_json=[1])
    run = project.json("schedule", "run", "t", code=1)
    assert (run["status"], run["total"], run["succeeded"], run["failed"]) == ("failed", *counts)
    assert project.json("schedule", "list")[0]["health"] == "failing"
    assert [(alert["kind"], alert["runId"]) for alert in project.json("alerts")] == [("failure", run["id"])]
    assert not last_success(project)


@both_stores_long
def test_a_drain_reports_each_dead_letter_once_whoever_made_it(project, declare):
    project.pool("item.py", ITEM, maxRetries=0)
    declare('[tasks.t]\ndrain = "q"')
    project.enqueue(["good", "bad", "bad"])
    project.drain(code=1)
    run = project.json("schedule", "run", "t", code=1)
    assert (run["status"], run["succeeded"], run["failed"]) == ("failed", 1, 2)
    project.enqueue(["good"])
    run = project.json("schedule", "run", "t")
    assert (run["status"], run["succeeded"], run["failed"]) == ("succeeded", 1, 0)


def test_a_drain_fails_if_another_process_kills_its_item(project):
    project.pool("item.py", ITEM.replace('!= "bad"', '!= "wait"'), maxRetries=0)
    project.enqueue(["wait"])
    other = project.start("workers", "start")
    until(lambda: project.counts().in_flight, "the checkout")
    drain = project.start("workers", "start", "--drain")
    until(lambda: project.json("workers", "status")[0]["concurrency"] > 1, "the second pool")
    project.run("open.py", 'def main(g):\n    g.store.put("gate", "open", 1)')
    assert drain.wait() == 1 and "1 more item died" in drain.output()
    other.send_signal(signal.SIGTERM)


def test_waiting_for_a_busy_queue_neither_skips_runs_nor_piles_them_up(project, declare):
    project.pool("item.py", ITEM, maxRetries=0)
    declare(SCRIPT + 'every = "1s"', t_py=START_POOL.format("wait"))
    project.start("up")
    assert "left" in ended(project).reason and ended(project).status == "stopped"
    project.run("open.py", 'def main(g):\n    g.store.put("gate", "open", 1)')
    until(lambda: runs_of(project, status="succeeded"), "a run whose items are done")


def test_a_batch_whose_records_all_fail_is_no_success(project, declare):
    declare(BATCH, t_py=CHILD, list_json=[0, 0])
    said = project.json("batch", "run", "t", code=1)
    assert (said["failed"], said["status"]) == (2, "failed") and "every record failed" in said["error"]
    assert not last_success(project)
    declare(BATCH, list_json=[0, 1])
    assert project.json("batch", "run", "t") == {"total": 2, "succeeded": 1, "failed": 1}
    assert last_success(project)


def test_a_batch_that_cannot_read_its_list_says_why(project, declare):
    declare(BATCH, t_py=CHILD)
    assert "list.json" in project.json("batch", "run", "t", code=2)["error"]
    assert "never read" in project.guida("batch", "failures", "t").stderr


def test_a_command_fails_with_any_dispatch_that_its_scripts_started(project, declare):
    project.pool("item.py", ITEM)
    declare(DISPATCHER, child_py=CHILD)
    project.enqueue(["dispatch"])
    assert [one["failed"] for one in project.drain(code=1)["dispatches"]] == [1]
    twice = """
        async def main(g):
            first = g.dispatch.start("d", [0])
            while not g.dispatch.status(first).finished_at:
                await g.sleep(20)
            g.dispatch.start("d", [1])
    """
    project.write("twice.py", twice)
    project.guida("run", "twice.py", code=1)


@both_stores_long
def test_looking_does_not_swallow_the_alert_of_a_killed_run(project, declare):
    declare(SCRIPT, t_py='async def main(g):\n    g.store.put("in", "run", 1)\n    await g.sleep(60_000)')
    process = project.start("schedule", "run", "t")
    until(lambda: project.results("in"), "the run")
    process.kill()
    process.wait()
    project.guida("metrics")
    [alert] = project.json("alerts")
    assert "interrupted" in alert["text"]
    assert "ALERT failure: t: run 1 interrupted" in project.guida("schedule", "tick", code=1).stderr
    assert project.guida("schedule", "tick").stderr == ""


def test_a_pool_that_stops_under_up_says_so_at_once(project):
    project.pool("item.py", 'def main(g):\n    g.secret("NOT_SET")')
    project.enqueue([1])
    up = project.start("up")
    until(lambda: "ALERT failure: q: the pool has stopped" in up.output(), "the alert")
    assert "NOT_SET" in project.json("alerts")[0]["text"] and up.poll() is None


def test_a_run_that_makes_up_for_a_time_takes_that_time_for_today(project, declare):
    task = 'daily = "00:00"\ntimezone = "UTC"\nmissed = "all"\ninput = { day = "${today(-1)}" }'
    declare(SCRIPT + task, t_py='def main(g):\n    g.store.put("days", g.input["day"], 1)')
    project.guida("schedule", "tick")
    with project.workspace.db.write() as tx:
        due = tx.value("UPDATE schedules SET next_at = next_at - 3 * 86400 RETURNING next_at")
    project.guida("schedule", "tick")
    first = datetime.fromtimestamp(due, UTC).date()
    assert sorted(project.results("days"))[:3] == [str(first + timedelta(days)) for days in (-1, 0, 1)]


def test_no_mix_of_parts_hides_a_failure_or_work_that_is_left():
    rng = random.Random(1)
    owns = [None, None, FailureCause("stopped", "spent", "budget"), FailureCause("timeout", "too slow")]
    for _ in range(2000):
        kinds = rng.sample(["batch", "queue", "dispatch"], rng.randint(0, 3))
        parts = [Part(kind, kind, *rng.choices([0, 0, 2], k=3)) for kind in kinds]
        own = rng.choice(owns)
        failed = [one for one in parts if one.failed and (one.kind != "batch" or one.failed == one.total)]
        found = failure_of(own, parts, None)
        assert (found is None) == (not (own or failed or any(one.left for one in parts)))
        assert not own or own.reason in found.reason
        if failed:
            assert found.status in ("failed", "timeout")
            assert all(f" {one.name}`" in found.reason for one in failed)
