"""One run of each kind of task, on demand."""

import json
import signal

import psutil
import pytest

from tests.engine.schedules.conftest import runs_of
from tests.harness import both_stores_long, until

KEEP_INPUT = 'async def main(g):\n    g.store.put("out", "input", g.input)\n'
FAILING = 'async def main(g):\n    raise ValueError("no luck")\n'
AWAIT_GO = """
    from pathlib import Path
    async def main(g):
        while not Path("go").exists():
            await g.sleep(10)
"""
ODD = """</a> & "q" ; $(echo hi) ${now()}"""


@both_stores_long
def test_a_script_gets_its_input_and_leaves_a_task_on_the_scheduler_channel(project, declare):
    declare(
        """
        [parameters]
        id = 9007199254740993
        [tasks.t]
        process = "t.js"
        input = { id = "${param('id')}", day = 2027-05-01 }
        alerts = ["success"]
        """,
        t_js='function main() { g.store.put("out", "input", g.input); }',
    )
    done = project.guida("schedule", "run", "t", "--json")
    assert project.results() == {"input": {"id": 9007199254740993, "day": "2027-05-01"}}
    task = project.json("tasks", "show", json.loads(done.stdout)["taskId"])
    assert (task["channel"], task["name"], task["status"]) == ("scheduler", "t", "succeeded")
    assert "ALERT success: t" in done.stderr
    assert task["log"][-1]["text"].startswith("ALERT success: t")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.xml", "<input><a>${param('odd')}</a><code>01067</code></input>"),
        ("in.yaml", "a: ${param('odd')}\ncode: 01067"),
        ("in.json", """{"a": "${param('odd')}", "code": "01067"}"""),
    ],
)
def test_values_in_an_input_file_stay_data(project, declare, name, text):
    project.write(name, text)
    declare(f"[parameters]\nodd = '{ODD}'\n[tasks.t]\nprocess = 't.py'\ninput_file = '{name}'")
    assert project.json("schedule", "test", "t") == {"a": ODD, "code": "01067"}


def test_a_command_gets_its_input_and_arguments_as_data(project, declare):
    declare(f"""
        [parameters]
        odd = '{ODD}'
        [tasks.t]
        command = [
            "sh", "-c", 'cat > input; printf %s "${{1}}" > argument; echo bad >&2; exit 4', "sh", "${{param('odd')}}"
        ]
        input = {{ n = 1 }}
        [tasks.unsafe]
        command = ["sh", "-ec", "echo ${{param('odd')}}"]
        [tasks.absent]
        command = ["no such program"]
    """)
    assert project.json("schedule", "run", "t", code=1)["reason"] == "sh exited with status 4: bad"
    assert (project.root / "argument").read_text() == ODD
    assert json.loads((project.root / "input").read_text()) == {"n": 1}
    assert "tasks.unsafe.command[2]: a shell" in project.guida("schedule", "run", "unsafe", code=2).stderr
    assert "There is no shell" in project.guida("schedule", "run", "absent", code=2).stderr


def test_a_command_that_times_out_may_tidy_up_and_leaves_no_process(project, declare):
    declare("""
        [tasks.t]
        command = ["sh", "-c", "trap 'echo tidied; exit' TERM; sleep 600 & echo $! > pid; wait"]
        timeout = 1
    """)
    done = project.guida("schedule", "run", "t", code=1)
    assert "t: tidied" in done.stderr
    assert "ALERT timeout" in done.stderr
    assert runs_of(project)[0].reason == "the command timed out after 1s"
    pid = int((project.root / "pid").read_text())
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")


@both_stores_long
def test_retries_go_on_until_an_attempt_succeeds(project, declare):
    declare(
        '[tasks.t]\nprocess = "t.py"\nretries = 5\nretry_wait = 0',
        t_py="""
        async def main(g):
            g.store.put("out", str(g.store.count("out")), 1)
            assert g.store.count("out") == 3
        """,
    )
    run = project.json("schedule", "run", "t")
    assert (run["status"], run["attempts"]) == ("succeeded", 3)
    tasks = project.json("tasks", "list", "--correlation", run["correlationId"])
    assert [task["status"] for task in tasks] == ["succeeded", "failed", "failed"]


@pytest.mark.parametrize(
    ("lines", "script", "code", "status", "attempts", "alert"),
    [
        ("retries = 2\nretry_wait = 0", FAILING, 1, "failed", 3, "ALERT failure"),
        ("retries = 2\nretry_wait = '1h'\nbudget = '1m'\nalerts = []", FAILING, 1, "failed", 1, None),
        ("timeout = 0.2\nretries = 1\nretry_wait = 0", AWAIT_GO, 1, "timeout", 2, "ALERT timeout"),
        (
            "budget = 0.3\nretries = 1",
            "async def main(g):\n  while True: pass",
            1,
            "timeout",
            1,
            "ALERT timeout",
        ),
        ("timeout = 0.3", "while True:\n  pass", 1, "timeout", 1, "ALERT timeout"),
        ("retries = 2", "def main(:", 2, "failed", 1, "ALERT failure"),
    ],
)
def test_how_runs_fail(project, declare, lines, script, code, status, attempts, alert):
    declare(f'[tasks.t]\nprocess = "t.py"\n{lines}', t_py=script)
    said = project.guida("schedule", "run", "t", code=code).stderr
    assert [(run.status, run.attempts) for run in runs_of(project)] == [(status, attempts)]
    assert alert in said if alert else "ALERT" not in said
    assert project.json("schedule", "list")[0]["health"] == "failing"


def test_a_cancelled_run_is_not_retried(project, declare):
    declare('[tasks.t]\ncommand = ["sleep", "600"]\nretries = 3\nretry_wait = 0')
    running = project.start("schedule", "run", "t")
    project.guida("tasks", "cancel", until(lambda: runs_of(project) and runs_of(project)[0].task_id))
    assert running.wait() == 1
    assert [(run.status, run.attempts) for run in runs_of(project)] == [("cancelled", 1)]


@both_stores_long
def test_a_run_on_demand_keeps_to_the_overlap_policy(project, declare):
    declare('[tasks.t]\nprocess = "t.py"', t_py=AWAIT_GO)
    first = project.start("schedule", "run", "t")
    until(lambda: runs_of(project, status="running"))
    assert "t was skipped" in project.guida("schedule", "run", "t", code=3).stderr
    declare('[tasks.t]\nprocess = "t.py"\noverlap = "queue"')
    second = project.start("schedule", "run", "t")
    until(lambda: runs_of(project, status="queued"))
    first.send_signal(signal.SIGKILL)
    project.write("go", "")
    assert second.wait() == 0
    assert [run.status for run in runs_of(project)] == ["interrupted", "skipped", "succeeded"]


ITEM = """
    async def main(g):
        await g.sleep(g.input.get("ms", 0))
        assert not g.input.get("bad")
        g.queue.commit()
"""


@both_stores_long
def test_a_drain_works_its_queue_and_fails_on_dead_letters(project, declare):
    project.pool("item.py", ITEM, maxRetries=0)
    declare('[tasks.t]\ndrain = "q"\nretries = 1\nretry_wait = 0')
    project.enqueue([{}, {}])
    assert project.json("schedule", "run", "t")["succeeded"] == 2
    project.enqueue([{}, {"bad": True}])
    run = project.json("schedule", "run", "t", code=1)
    assert (run["status"], run["succeeded"], run["failed"], run["attempts"]) == ("failed", 1, 1, 1)


@pytest.mark.parametrize(("limit", "code", "status"), [("budget", 3, "stopped"), ("timeout", 1, "timeout")])
def test_a_drain_that_runs_out_of_time_leaves_the_rest_queued(project, declare, limit, code, status):
    project.pool("item.py", ITEM)
    declare(f'[tasks.t]\ndrain = "q"\n{limit} = 0.4')
    project.enqueue([{"ms": 100}] * 200)
    assert project.json("schedule", "run", "t", code=code)["status"] == status
    counts = project.counts()
    assert counts.pending and counts.pending + counts.done == 200


DISPATCH = """
    [tasks.t]
    dispatch = "d"
    input = { count = 3 }
    %s
    [dispatchers.d]
    producer = "list.py"
    child = "child.py"
    %s
"""
LIST = 'async def main(g):\n    return [{"n": n} for n in range(g.input["count"])]'


@both_stores_long
def test_a_dispatch_gets_the_tasks_input_and_is_never_retried(project, declare):
    child = 'async def main(g):\n    g.store.put("out", str(g.input["n"]), 1)\n    assert g.input["n"]'
    declare(DISPATCH % ("retries = 2", ""), list_py=LIST, child_py=child)
    run = project.json("schedule", "run", "t", code=1)
    assert (run["total"], run["succeeded"], run["failed"], run["attempts"]) == (3, 2, 1, 1)
    assert sorted(project.results()) == ["0", "1", "2"]


def test_a_spent_budget_stops_a_dispatch(project, declare):
    declare(DISPATCH % ("budget = 1", 'block = 1\npause = "1h"'), list_py=LIST, child_py=KEEP_INPUT)
    run = project.json("schedule", "run", "t", code=3)
    assert (run["status"], run["total"]) == ("stopped", 3)
    assert "budget" in run["reason"]


def test_the_command_stays_for_a_pool_that_the_script_started(project, declare):
    project.write("item.py", ITEM)
    declare(
        '[tasks.t]\nprocess = "t.js"',
        t_js="""function main() {
          g.workers.start({ workers: [{ queue: "q", script: "item.py" }] });
          g.queue.enqueue("q", { ms: 200 });
        }""",
    )
    project.guida("schedule", "run", "t")
    assert project.counts().done == 1
