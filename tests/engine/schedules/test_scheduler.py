"""`schedule start`, `schedule tick` and `up`, as real processes."""

import signal
from collections import Counter

from guida_cli.store.dispatch import dispatches
from tests.engine.schedules.conftest import at, runs_of
from tests.engine.schedules.test_runs import AWAIT_GO, FAILING, ITEM, KEEP_INPUT
from tests.harness import both_stores_long, until

NOTHING = "async def main(g):\n    pass\n"
PAST = "once = 2020-01-01T00:00:00Z"


def more_runs(project, name, count=2):
    before = len(runs_of(project, name, "succeeded"))
    until(lambda: len(runs_of(project, name, "succeeded")) >= before + count, f"more runs of {name}")


@both_stores_long
def test_three_schedulers_run_each_time_once_though_one_is_killed(project, declare):
    declare(
        """
        [tasks.t]
        process = "t.py"
        every = 0.1
        overlap = "allow"
        missed = "all"
        input = { at = "${planned('%s.%f')}" }
        """,
        t_py="""
        async def main(g):
            with open("fired", "a") as file:
                file.write(g.input["at"] + "\\n")
        """,
    )
    schedulers = [project.start("schedule", "start") for _ in range(3)]
    until(lambda: all("on a schedule" in one.output() for one in schedulers))
    more_runs(project, "t", 5)
    max(schedulers, key=lambda one: one.output().count("succeeded")).send_signal(signal.SIGKILL)
    more_runs(project, "t", 8)
    for one in schedulers:
        one.send_signal(signal.SIGTERM)
    assert sorted(one.wait() for one in schedulers) == [-9, 130, 130]
    fired = Counter(round(float(line) * 10) for line in (project.root / "fired").read_text().split())
    planned = [round(at(run.planned_at) * 10) for run in runs_of(project)]
    assert set(fired.values()) == {1}
    assert sorted(planned) == list(range(min(planned), max(planned) + 1))
    assert len(runs_of(project, status="succeeded")) <= len(fired)


def test_edits_apply_at_once_and_broken_ones_change_nothing(project, declare):
    good = '[tasks.a]\nprocess = "t.py"\nevery = 0.2\n'
    declare(good + '[tasks.bad]\nprocess = "t.py"\ncron = "61 * * * *"\n', t_py=NOTHING)
    scheduler = project.start("schedule", "start")
    more_runs(project, "a")
    assert "tasks.bad.cron" in scheduler.output()
    for broken, words in [
        ("[tasks.a", "not valid TOML"),
        (good + 'input = { x = "${y()}" }', "tasks.a.input.x"),
    ]:
        declare(broken)
        until(lambda words=words: words in scheduler.output())
        more_runs(project, "a")
    declare(good.replace(".a", ".b") + "input = { new = true }", t_py=KEEP_INPUT)
    more_runs(project, "b")
    assert project.results() == {"input": {"new": True}}
    removed = runs_of(project, "a")
    more_runs(project, "b")
    assert len(runs_of(project, "a")) == len(removed)


@both_stores_long
def test_a_disabled_task_waits_and_makes_up_for_nothing(project, declare):
    task = 'process = "t.py"\nevery = 0.2\nmissed = "all"\n'
    declare(f"[tasks.a]\n{task}[tasks.b]\n{task}", t_py=NOTHING)
    project.guida("schedule", "disable", "a")
    project.start("schedule", "start")
    more_runs(project, "b", 4)
    assert not runs_of(project, "a")
    assert project.json("schedule", "list")[0]["state"] == "disabled"
    passed = runs_of(project, "b")[-1].planned_at
    project.guida("schedule", "enable", "a")
    more_runs(project, "a")
    assert runs_of(project, "a")[0].planned_at > passed


@both_stores_long
def test_a_tick_is_silent_when_nothing_is_due_even_with_no_environment(project, declare):
    declare(f'[tasks.t]\nprocess = "t.js"\n{PAST}\n[tasks.later]\ncommand = ["true"]\nevery = "1d"')
    project.write("t.js", 'function main() { g.workspace.writeFile("made.txt", "é"); }')
    cron = {"cwd": "/", "env": {k: v for k, v in project.env.items() if k == "GUIDA_DATABASE_URL"}}
    assert [run["name"] for run in project.json("-w", project.root, "schedule", "tick", **cron)] == ["t"]
    assert (project.root / "made.txt").read_text() == "é"
    again = project.guida("-w", project.root, "schedule", "tick", **cron)
    assert again.stdout + again.stderr == ""
    assert [task["state"] for task in project.json("schedule", "list")] == ["finished", "scheduled"]


def test_a_tick_that_meets_another_leaves_the_queued_run_to_it(project, declare):
    task = '[tasks.t]\nprocess = "t.py"\noverlap = "queue"\n'
    declare(task + PAST, t_py=AWAIT_GO)
    first = project.start("schedule", "tick")
    until(lambda: runs_of(project, status="running"))
    assert project.json("schedule", "tick") == []
    declare(task + PAST.replace("2020", "2021"))
    project.guida("schedule", "tick")
    assert [run.status for run in runs_of(project)] == ["running", "queued"]
    project.write("go", "")
    assert first.wait() == 0
    assert [run.status for run in runs_of(project)] == ["succeeded", "succeeded"]


def test_a_ticks_exit_code_tells_of_failures_and_of_broken_tasks(project, declare):
    declare(f'[tasks.t]\nprocess = "t.py"\n{PAST}', t_py=FAILING)
    assert "ALERT failure: t" in project.guida("schedule", "tick", code=1).stderr
    declare(f'[tasks.ok]\ncommand = ["true"]\n{PAST}\n[tasks.t]\nprocess = "t.py"\ntimezone = "Mars/Base"')
    assert "tasks.t.timezone" in project.guida("schedule", "tick", code=2).stderr
    assert runs_of(project, "ok", "succeeded")


def test_an_idle_tick_does_not_load_the_engine(project, declare):
    declare('[tasks.t]\nprocess = "t.py"\nevery = "1d"')
    project.guida("schedule", "tick")
    imported = project.guida("schedule", "tick", env=project.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "guida_cli.operations.schedules.scheduling" in imported
    assert not [name for name in ("guida_cli.engine", "asyncio", "rich.console") if name in imported]


def test_a_first_signal_lets_the_run_finish(project, declare):
    declare(f'[tasks.t]\nprocess = "t.py"\n{PAST}', t_py=AWAIT_GO)
    scheduler = project.start("schedule", "start")
    until(lambda: runs_of(project) and runs_of(project)[0].task_id)
    scheduler.send_signal(signal.SIGTERM)
    project.write("go", "")
    assert scheduler.wait() == 130
    assert runs_of(project)[0].status == "succeeded"


def test_up_runs_pools_and_tasks_and_a_drain_leaves_its_pool_running(project, declare):
    project.pool("item.py", ITEM)
    project.enqueue([{"ms": 50}] * 3)
    declare(f'[tasks.t]\ndrain = "q"\n{PAST}')
    up = project.start("up")
    until(lambda: runs_of(project, "t", "succeeded"))
    assert project.counts().done == 3
    project.enqueue([{}])
    until(lambda: project.counts().done == 4)
    up.send_signal(signal.SIGINT)
    assert up.wait() == 130
    assert "q: 4 done" in up.output()


@both_stores_long
def test_up_carries_on_a_scheduled_dispatch_that_a_crash_cut_off(project, declare):
    declare(
        f"""
        [tasks.t]
        dispatch = "d"
        {PAST}
        [dispatchers.d]
        source = "list.json"
        child = "child.py"
        block = 1
        pause = 0.3
        """,
        list_json=[{"n": n} for n in range(6)],
        child_py='async def main(g):\n    open(f"child-{g.input[\'n\']}", "x").close()',
    )
    first = project.start("up")
    until((project.root / "child-0").exists)
    first.send_signal(signal.SIGKILL)
    first.wait()
    second = project.start("up")
    until((project.root / "child-5").exists)

    def ended():
        with project.reading() as tx:
            return not dispatches.open_ones(tx)

    until(ended)
    assert "FileExistsError" not in second.output()
    assert "ALERT failure: t: run 1 interrupted" in second.output()
