"""Steps, going on with a run that failed, and making up for missed times."""

import signal
from datetime import date, timedelta
from textwrap import dedent

import pytest

from guida_cli.config.schedules import parse_schedules
from guida_cli.errors import UsageError
from guida_cli.rules.schedules.jobs import Job
from tests.engine.alerts.receivers import OPS
from tests.engine.schedules.conftest import runs_of
from tests.harness import both_stores_long, until

NOTE = """
def main(g):
    if g.workspace.get_entry(f"{g.input['step']}.bad"):
        raise ValueError("not today")
    g.workspace.write_file("notes", f"{g.input['step']} {g.input['day']} {g.input.get('more')}\\n", append=True)
"""
CHARGE = """
async def main(g):
    if not (answer := await g.http.post(f"URL/{g.input['n']}")).ok:
        raise ValueError(f"the service answered {answer.status}")
"""


def noting(*names):
    return "".join(
        f'[tasks.{n}]\nprocess = "note.py"\ninput = {{ step = "{n}", day = "${{today()}}" }}\n' for n in names
    )


def notes(project):
    path = project.root / "notes"
    found = path.read_text().splitlines()
    path.write_text("")
    return found


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ('["a", "nigthly"]', 'there is no task "nigthly"; did you mean "nightly"'),
        ('["a", ["loop"]]', "they form a cycle: nightly → loop → nightly"),
        ('["a", "a"]', '"a" is named twice'),
        ("[[]]", "steps"),
    ],
)
def test_steps_that_could_not_run_are_refused(steps, message):
    text = f'[tasks.nightly]\nsteps = {steps}\n[tasks.loop]\nsteps = ["nightly"]\n{noting("a")}'
    with pytest.raises(UsageError, match=message):
        Job.of(parse_schedules(text), "nightly")


@both_stores_long
def test_a_run_goes_on_from_the_step_that_failed_with_the_same_day_and_input(project, declare, hook):
    declare(f'{OPS}[tasks.night]\nsteps = ["a", ["b", "c"], "d"]\n{noting(*"abcd")}', note_py=NOTE)
    bad = project.write("b.bad", "")
    run = project.json(
        "schedule", "run", "night", "--at", "2020-02-03T02:00", "--input", '{"more": 1}', code=1
    )
    assert run["reason"] == "step b: note.py:3: ValueError: not today"
    assert (notes(project), hook.take()) == (["a 2020-02-03 1", "c 2020-02-03 1"], [("failure", "night")])
    bad.unlink()
    project.guida(*hook.last["commands"][-1].split()[1:])
    assert (notes(project), hook.take()) == (["b 2020-02-03 1", "d 2020-02-03 1"], [("recovery", "night")])
    assert "nothing to resume" in project.guida("schedule", "run", "night", "--resume", code=2).stderr


def test_a_timeout_cuts_off_the_steps_that_run_side_by_side(project, declare):
    slow = '[tasks.%s]\ncommand = ["sleep", "60"]\nretries = 1\n'
    declare(
        f'[tasks.night]\nsteps = [["x", "y"], "a"]\ntimeout = "1s"\n{slow % "x"}{slow % "y"}{noting("a")}'
    )
    project.guida("schedule", "run", "night", code=1)
    assert sorted((run.name, run.status) for run in runs_of(project)) == [
        ("night", "timeout"),
        ("x", "cancelled"),
        ("y", "cancelled"),
    ]


@both_stores_long
def test_missed_nights_raise_one_alert_whose_backfill_runs_each_once(project, declare, hook):
    declare(f'{OPS}{noting("a")}daily = "00:00"\nmissed = "once"', note_py=NOTE)
    project.guida("schedule", "tick")
    with project.workspace.db.write() as tx:
        tx.run("DELETE FROM schedule_runs")
        tx.run("UPDATE schedules SET next_at = next_at - 4 * 86400")
    days = [f"a {date.today() - timedelta(ago)} None" for ago in (3, 2, 1, 0)]
    project.write("notes", "")
    project.guida("schedule", "backfill", "a", "--from", days[2][2:12], "--to", days[2][2:12])
    project.guida("schedule", "tick")
    assert (notes(project), hook.take()) == (days[2:], [("missed", "a")])
    backfill = hook.last["commands"][0].split()[1:]

    bad = project.write("a.bad", "")
    assert [run["status"] for run in project.json(*backfill, code=1)] == ["failed"]
    bad.unlink()
    project.guida(*backfill)
    assert notes(project) == days[:2]
    assert project.json("schedule", "backfill", "a", "--from", days[0][2:12], "--dry-run") == []
    assert not [one for one in project.json("alerts") if one["open"]]


@both_stores_long
def test_an_expired_key_and_a_kill_are_one_message_each_and_no_record_is_sent_twice(
    project, declare, hook, target
):
    declare(
        f"""{OPS}[tasks.night]
        steps = ["bill"]
        [tasks.bill]
        dispatch = "charge"
        [dispatchers.charge]
        child = "child.py"
        source = "orders.json"
        key = "n"
        block = 2
        pause = "20ms"
        max_running = 2
        stop_after = 5
        """,
        child_py=CHARGE.replace("URL", target.url),
        orders_json=[{"n": n} for n in range(20)],
    )
    target.answer = lambda path: 200 if int(path[1:] or 0) < 3 else 401
    project.guida("schedule", "run", "night", code=1)
    assert hook.take() == [("failure", "night")] and len(target.paths(401)) <= 7
    assert (
        "5 failures in a row had one cause: child.py:3: ValueError: the service answered 401"
        in hook.last["text"]
    )

    release = target.holds()
    killed = project.start("schedule", "run", "night", "--resume")
    until(lambda: target.busy == 2)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    release.set()
    project.guida("schedule", "tick", code=1)
    assert hook.take() == [("failure", "night")] and {"interrupted", "unknown"} < set(hook.last["events"])
    unknown = [
        one for one in project.json(*hook.last["commands"][0].split()[1:]) if one["state"] == "unknown"
    ]
    assert project.json("find", unknown[0]["data"]["n"])["events"][-1]["state"] == "unknown"

    project.guida("dispatch", "resolve", "charge", "--as", "succeeded")
    project.guida("schedule", "run", "night", "--resume")
    assert target.paths() == sorted(f"/{n}" for n in range(20))
    assert hook.take() == [("recovery", "night")]
    assert [one["state"] for one in project.json("find", 3)["events"]] == ["failed", "succeeded"]


@pytest.mark.long
def test_a_target_that_stays_down_stops_the_dispatch_with_one_alert(project, declare, hook, target):
    tables = """
        [tasks.night]
        dispatch = "charge"
        [dispatchers.charge]
        child = "child.py"
        source = "orders.json"
        block = 2
        pause = "50ms"

        [servers.pay]
        url = "URL"
        instances = 8
        refusals = [503]
        """
    declare(
        OPS + tables.replace("URL", target.url),
        child_py=CHARGE.replace("URL", target.url),
        orders_json=[{"n": n} for n in range(40)],
    )
    target.answer = lambda path: 200 if len(target.calls) < 3 else 503
    project.env["GUIDA_OUTAGE_LIMIT"] = "1s"
    project.guida("schedule", "run", "night", code=1)
    assert hook.take() == [("failure", "night")] and "is down (it answers 503)" in hook.last["text"]
    target.takes(0)
    project.guida("schedule", "run", "night", "--resume")
    assert target.paths() == sorted(f"/{n}" for n in range(40))


def test_a_rejection_fails_its_run_once_and_a_resume_goes_on_to_the_next_step(project, declare, hook):
    tables = """
        tasks.night.steps = ["bill", "after"]
        tasks.bill.dispatch = "charge"
        dispatchers.charge = { child = "child.py", source = "orders.json" }
        """
    child = 'def main(g):\n    if g.input:\n        g.queue.reject("declined")'
    declare(dedent(tables) + OPS + noting("after"), child_py=child, orders_json=[0, 1], note_py=NOTE)
    project.guida("schedule", "run", "night", code=1)
    assert hook.take() == [("failure", "night")] and "See why records were rejected" in hook.last["text"]
    project.guida("schedule", "run", "night", "--resume")
    assert hook.take() == [("recovery", "night")] and len(notes(project)) == 1
    assert [one["state"] for one in project.json("dispatch", "failures", "charge")] == ["rejected"]


def test_a_batch_that_is_resumed_repeats_no_record(project, declare):
    consumer = """
    def main(g):
        if g.input["n"] >= 2 and g.workspace.get_entry("bad"):
            raise ValueError("no")
        g.store.increment("out", g.input["n"])
    """
    table = '[tasks.b.batch]\nconsumer = "c.py"\nsource = "r.json"\nstop_after = 2\n'
    declare(table + 'key = "n"', c_py=consumer, r_json=[{"n": n} for n in range(6)])
    bad = project.write("bad", "")
    assert project.json("batch", "run", "b", code=1)["failed"] == 2
    bad.unlink()
    project.guida("schedule", "run", "b", "--resume")
    assert project.results() == dict.fromkeys("012345", 1)

    declare(table)
    project.write("bad", "")
    project.guida("batch", "run", "b", code=1)
    assert "would repeat 2 records" in project.guida("schedule", "run", "b", "--resume", code=2).stderr
