"""Declaring and looking at tasks."""

import os
import pty
import shutil
import subprocess
import tomllib

import pytest

from tests.harness import GUIDA, REPOSITORY


def tasks_in(project):
    return tomllib.loads((project.root / "schedules.toml").read_text("utf-8-sig"))["tasks"]


def test_add_keeps_what_the_file_had(project):
    before = '\ufeff# Ours\r\n[parameters]\r\nregion = "eu"  # for now'.encode()
    (project.root / "schedules.toml").write_bytes(before)
    project.guida(
        "schedule",
        "add",
        "a.b",
        "--command",
        "echo 'two words' ${today('%d %m')}",
        "--weekly",
        "mon,thu 08:00",
        "--except",
        "2027-12-25",
        "--retries",
        2,
        "--input",
        '{"n": 1}',
    )
    project.guida("schedule", "add", "b", "--source", "x.csv", "--consumer", "c.py", "--map", "id=order.id")
    assert (project.root / "schedules.toml").read_bytes().startswith(before + b"\r\n\r\n")
    assert tasks_in(project) == {
        "a.b": {
            "command": ["echo", "two words", "${today('%d %m')}"],
            "weekly": {"days": ["mon", "thu"], "at": "08:00"},
            "except": ["2027-12-25"],
            "retries": 2,
            "input": {"n": 1},
        },
        "b": {"batch": {"source": "x.csv", "consumer": "c.py", "map": {"id": "order.id"}}},
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["t", "--process", "t.py"], "already"),
        (["n"], "no terminal to ask on"),
        (["n", "--process", "t.py", "--cron", "0 6 31 11 *"], "would never run"),
        (["n", "--process", "t.py", "--once", "2020-01-01T00:00"], "has passed"),
        (["n", "--process", "t.py", "--input", '{"a": null}'], "TOML has no null"),
        (["n", "--process", "t.py", "--monthly", "31"], "31 06:00"),
    ],
)
def test_add_writes_nothing_that_is_wrong(project, declare, arguments, words):
    declare('[tasks.t]\nprocess = "t.py"\n')
    assert words in project.guida("schedule", "add", *arguments, code=2).stderr
    assert list(tasks_in(project)) == ["t"]


def test_add_asks_on_a_terminal_and_again_after_a_wrong_answer(project):
    ours, theirs = pty.openpty()
    answers = ["report", "", "r.py", "daily", "25:00", "02:30", "Europe/Berlin", "day=${today()}", ""]
    os.write(ours, "".join(f"{answer}\n" for answer in answers).encode())
    done = subprocess.run(
        [*GUIDA, "schedule", "add"],
        stdin=theirs,
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    os.close(ours)
    os.close(theirs)
    assert "'25:00' is not a time of day" in done.stderr
    assert tasks_in(project)["report"] == {
        "process": "r.py",
        "daily": "02:30",
        "timezone": "Europe/Berlin",
        "input": {"day": "${today()}"},
    }


def test_next_is_in_the_machines_zone_by_default(project, declare):
    declare('[tasks.t]\nprocess = "t.py"\ndaily = "02:30"')
    berlin = {"env": project.env | {"TZ": "Europe/Berlin"}}
    times = project.json("schedule", "next", "t", "--from", "2027-03-27T02:30", "--count", 2, **berlin)
    assert times == ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]
    assert 'did you mean "t"' in project.guida("schedule", "next", "tt", code=2).stderr


def test_check_reports_every_problem_of_a_workspace_without_queues(project, declare):
    declare('[tasks.t]\nprocess = "t.py"\nevery = "1h"', t_py="def main(g): pass")
    assert project.guida("check").stdout == "All is well: 1 task.\n"
    declare("""
        tasks.a = { process = "absent.py" }
        tasks.b = { drain = "q" }
        tasks.c = { dispatch = "d" }
        tasks.d = { command = ["./absent"] }
        tasks.e = { process = "t.py", input_file = "absent.xml" }
        tasks.f = { process = "t.py", cron = "* *" }
    """)
    problems = "\n".join(project.json("check", code=2)["problems"])
    for words in ("absent.py", "b.drain", "c.dispatch", "d.command", "e.input_file", "f.cron"):
        assert words in problems
    assert [task["name"] for task in project.json("schedule", "list", code=2) if task["error"]] == ["c", "f"]


def test_the_schema_describes_tasks_and_dispatchers(project):
    definitions = project.json("schema", "schedules")["$defs"]
    assert {"except", "retry_wait", "batch"} <= definitions["TaskConfig"]["properties"].keys()
    assert "broken" not in definitions["SchedulesConfig"]["properties"]
    assert "child" in definitions["DispatcherConfig"]["required"]


@pytest.mark.parametrize(
    "command", [["schedule", "tick"], ["schedule", "start"], ["batch", "run", "t"], ["up"]]
)
def test_a_folder_with_no_config_is_refused(project, command):
    assert "schedules.toml in" in project.guida(*command, code=2).stderr
    assert not (project.root / ".guida").exists()


def test_the_samples_work(project):
    shutil.copytree(REPOSITORY / "samples", project.root / "samples")
    for name in ("schedules.toml", "queues.json"):
        shutil.copy(REPOSITORY / name, project.root)
    assert project.json("batch", "run", "orders") == {"total": 3, "succeeded": 2, "failed": 1}
    assert project.json("batch", "run", "orders", code=1)["total"] == 1
    for name in ("report", "month-end", "titles", "stock"):
        assert project.json("schedule", "run", name)["status"] == "succeeded"
    assert project.results("stock")["01068"] == {"sku": "01068", "name": "Kettle & stand", "shelves": ["C2"]}
    assert list(project.results("reports").values()) == [{"region": "eu", "titles": 0, "invoices": 2}]
