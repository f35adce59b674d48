"""Pools that nobody watches: holds, dead letters, and edits under `guida up`."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.work.causes import FailureStreak
from tests.harness import both_stores_long, until

FUSSY = """
async def main(g):
    if g.workspace.get_entry("bad"):
        raise ValueError(f"order {g.input} is not wanted")
    g.queue.commit()
"""


@given(
    st.lists(st.sampled_from(["ok", "it answered 401", "it answered 500", "a bug"]), max_size=30),
    st.integers(0, 4),
)
def test_a_streak_stops_work_at_the_first_run_of_one_cause_that_is_long_enough(outcomes, limit):
    streak, counted = FailureStreak(limit), []
    for outcome in outcomes:
        if outcome == "ok":
            streak.length, counted = 0, []
            continue
        counted.append(outcome)
        is_due = bool(limit) and counted[-limit:] == [outcome] * limit
        assert bool(streak.note_failure(outcome)) == is_due
        counted *= not is_due


@both_stores_long
def test_a_pool_is_held_after_fifty_failures_and_a_thousand_dead_letters_are_one_message(project, hook):
    project.pool("a.py", FUSSY, maxRetries=0, concurrency=4)
    bad = project.write("bad", "")
    project.enqueue(range(1000))
    assert 50 <= project.drain(code=1)["dead"] <= 54
    assert hook.take() == [("held", "q")] and "is not wanted" in hook.last["text"]
    assert hook.last["commands"] == ["guida workers resume q", "guida dead-letter retry q --all"]

    project.pool("a.py", FUSSY, maxRetries=0, concurrency=4, stopAfter=0)
    project.guida("workers", "resume", "q")
    project.guida("dead-letter", "retry", "q", "--all")
    project.drain(code=1)
    assert hook.take() == [("dead-letters", "q")] and "1,000 new dead letters" in hook.last["text"]

    bad.unlink()
    project.guida("dead-letter", "retry", "q", "--all")
    project.drain()
    assert set(hook.take()) == {("recovery", "q")}


@pytest.mark.parametrize(
    ("script", "code", "helper", "version"),
    [
        ("a.py", "import lib\nasync def main(g):\n    g.store.put('out', g.input, [lib.V, g.secret('KEY'), 1])\n"
         "    g.queue.commit()", "lib.py", "V = %s"),
        ("a.js", "const lib = require('./lib');\ng.store.put('out', g.input, [lib.V, g.secret('KEY'), 1]);\n"
         "g.queue.commit()", "lib.js", "exports.V = %s"),
    ],
    ids=["py", "js"],
)  # fmt: skip
def test_under_up_edits_apply_and_a_pool_that_stopped_starts_again(
    project, hook, script, code, helper, version
):
    project.write(helper, version % 1)
    project.pool(script, code)
    up, numbers = project.start("up"), iter(range(100))

    def next_result():
        project.enqueue([number := next(numbers)])
        return until(lambda: project.results().get(str(number)))

    def applies(edit):
        before = up.output().count("the edit applies")
        edit()
        until(lambda: up.output().count("the edit applies") > before)

    project.enqueue(["first"])
    assert until(hook.take) == [("failure", "q")] and "the secret KEY is not set" in hook.last["text"]
    project.write(".env", f"HOOK={hook.url}\nKEY=k1")
    assert (next_result(), until(hook.take)) == ([1, "k1", 1], [("recovery", "q")])
    applies(lambda: project.write(helper, version % 2))
    assert next_result() == [2, "k1", 1]

    project.write(script, "def (")
    assert until(hook.take) == [("failure", "queues.json")] and next_result() == [2, "k1", 1]
    applies(lambda: project.write(script, code.replace("1]", "3]")))
    assert (next_result(), until(hook.take)) == ([2, "k1", 3], [("recovery", "queues.json")])

    project.pools({"queue": "other", "script": script, "concurrency": 2})
    project.enqueue(["moved"], queue="other")
    until(lambda: "moved" in project.results())
    until(lambda: project.status("q")["state"] == "stopped")


def test_a_pool_that_a_script_started_is_worked_from_the_command_line(project):
    project.write("a.py", FUSSY)
    bad = project.write("bad", "")
    start = (
        "g.queue.enqueue('q', 1); g.workers.start({workers: [{queue: 'q', script: 'a.py', maxRetries: 0}]})"
    )
    project.write("start.js", start)
    project.guida("run", "start.js", code=1)
    bad.unlink()
    project.guida("dead-letter", "retry", "q", "--all")
    assert project.drain("q")["done"] == 1


def test_a_spent_allowance_is_waited_out_and_the_next_forecast_knows_it(project, declare, site):
    window = {"until": 0.0, "left": 0}

    def answer(_):
        if (now := time.monotonic()) >= window["until"]:
            window.update(until=now + 0.5, left=3)
        window["left"] -= 1
        headers = {"RateLimit": f'"default";r={max(window["left"], 0)};t=1'}
        return 200 if window["left"] >= 0 else 403, "", headers

    site.otherwise = answer
    child = f'async def main(g):\n    assert (await g.http.get("{site.url}/a")).ok'
    declare(
        '[dispatchers.d]\nchild = "c.py"\nsource = "r.json"\nmax_running = 1\npause = "50ms"',
        c_py=child,
        r_json=[1] * 5,
    )
    project.guida("dispatch", "start", "d")
    assert site.hits(403) == {}
    forecast = project.json("dispatch", "preview", "d", "--total", 300)
    assert "the rate limit of 127.0.0.1" in forecast["reason"] and forecast["seconds"] > 50
