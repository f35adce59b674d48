"""Workspaces, config, and the mistakes that must cost no item an attempt."""

import json
import sqlite3
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.config.durations import parse_duration
from guida_cli.config.queues import load_queues
from guida_cli.errors import UsageError


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ({"concurency": 2}, 'queues.json: pools[0]: unknown key "concurency"; did you mean "concurrency"?'),
        ({"browser": {"Images": False}}, 'pools[0].browser: unknown key "Images"; did you mean "images"?'),
        ({"throttle": {"perMinute": 1}}, 'did you mean "requestsPerMinute"?'),
        ({"layout": "horizontl"}, 'pools[0].layout: unknown value "horizontl"; did you mean "horizontal"?'),
        ({"concurrency": "2"}, "pools[0].concurrency: expected a whole number, got text"),
        ({"concurrency": 0}, "pools[0].concurrency: expected a whole number >= 1"),
        ({"timeout": "soon"}, "pools[0].timeout: 'soon' is not a duration"),
        ({"timeout": 0}, "timeout must be more than 0"),
        ({"queue": "dead_q"}, "names that start with dead_"),
    ],
)
def test_config_errors_name_the_key_and_the_nearest_spelling(project, pool, message):
    project.pools({"queue": "q", "script": "a.js", **pool})
    with pytest.raises(UsageError) as raised:
        load_queues(project.root / "queues.json")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"pools": [\n{"queue": "q",}]}', "queues.json, line 2"),
        ('{"pools": [{"queue": "q"}]}', 'the key "script" is missing'),
        ('{"pools": [], "pools": []}', '"pools" appears twice'),
        ('{"pools": [{"queue": "q", "script": "a.js"}, {"queue": "q", "script": "b.js"}]}', "two pools"),
    ],
)
def test_a_malformed_config_is_refused(project, text, message):
    project.write("queues.json", text)
    assert message in project.guida("workers", "start", code=2).stderr


@pytest.mark.parametrize(
    ("text", "seconds"), [(90, 90), ("1.5", 1.5), ("90s", 90), ("1h 30M", 5400), ("250ms", 0.25)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@given(st.text("0123456789.smhdw -e") | st.text() | st.floats() | st.integers() | st.none())
def test_any_duration_is_a_sane_number_or_a_clear_error(value):
    try:
        assert 0 <= parse_duration(value) < 1e10
    except ValueError as error:
        assert "duration" in str(error)


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("a.js", None, "the script a.js does not exist"),
        ("a.js", "function main() {\n  let = = 1;\n}", "a.js:2: SyntaxError"),
        ("a.js", "import fs from 'fs'", "require() or await import()"),
        ("a.js", "1;\nrequire('./gone.js')", "a.js:2: Error: Cannot find module './gone.js'"),
        ("a.js", "g.secret('NOT_SET')", "a.js:1: the secret NOT_SET is not set"),
        ("a.js", "try { await g.nav.navigateToUrl(g.input) } catch { g.queue.abort() }", "GUIDA_BROWSER"),
        ("a.py", "def main(g):\n  return (", "a.py:2: SyntaxError"),
        ("a.py", "def main(g):\n  import gone", "a.py:2: ModuleNotFoundError"),
        ("a.py", "def main(): pass", "needs `async def main(g)`"),
        ("a.py", "async def main(g): await g.nav.navigate_to_url(g.input)", "GUIDA_BROWSER"),
    ],
)
def test_a_script_that_cannot_work_gets_one_message_and_costs_no_attempt(project, script, code, message):
    project.pool(script, code or "", concurrency=2, maxRetries=0)
    if code is None:
        (project.root / script).unlink()
    project.env["GUIDA_BROWSER"] = "no-such-browser"
    project.enqueue(["http://127.0.0.1:9/"] * 3)
    [said] = project.guida("workers", "start", "--drain", code=2).stderr.splitlines()
    assert message in said
    assert [(i["state"], i["attempts"]) for i in project.json("queue", "peek", "q")] == [("ready", 0)] * 3


def test_init_writes_a_workspace_that_checks_and_overwrites_nothing(project):
    mine = project.write("new/scripts/page.js", "function main() {}")
    assert "queues.json" in project.json("init", "new")["written"]
    assert mine.read_text() == "function main() {}"
    assert project.json("-w", "new", "check") == {"ok": True, "problems": []}
    mine.write_text("function main( {")
    assert "scripts/page.js" in project.json("-w", "new", "check", code=2)["problems"][0]


def test_doctor_says_what_is_wrong(project):
    project.pool("a.js", "")
    assert all(finding["ok"] for finding in project.json("doctor"))
    project.env["GUIDA_BROWSER"] = "no-such-browser"
    assert [f["check"] for f in project.json("doctor", code=2) if not f["ok"]] == ["browser"]


def test_the_schema_lists_the_pool_fields(project):
    pool = project.json("schema")["$defs"]["PoolConfig"]
    assert pool["required"] == ["queue"] and pool["additionalProperties"] is False
    assert (pool["properties"]["stopAfter"]["default"], pool["properties"]["maxRetries"]["default"]) == (
        50,
        3,
    )


def test_the_workspace_is_found_from_below_or_by_name_and_is_private(project, tmp_path_factory):
    project.pool(
        "scripts/a.py", "def main(g):\n  g.log('ünï')\n  open('here', 'w').close()\n  g.queue.commit()"
    )
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    project.guida("enqueue", "q", "1", cwd=project.root / "scripts")
    project.guida("enqueue", "q", "2", cwd=elsewhere, env={"GUIDA_WORKSPACE": str(project.root)})
    cron = project.guida("-w", project.root, "workers", "start", "--drain", cwd=elsewhere, env={"LANG": "C"})
    assert "q: 2 done" in cron.stdout and "ünï" in cron.stderr and (project.root / "here").exists()
    assert "no queues.json" in project.guida("queue", "list", cwd=elsewhere, code=2).stderr
    assert list(elsewhere.iterdir()) == []
    state = project.root / ".guida"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (state, state / "store.db")] == [0o700, 0o600]


def test_a_store_from_a_newer_guida_is_refused_untouched(project):
    project.guida("enqueue", "q", "1")
    path = project.root / ".guida/store.db"
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("UPDATE meta SET value = '99' WHERE name = 'version'")
    connection.close()
    before = path.read_bytes()
    assert "newer guida" in project.guida("enqueue", "q", "2", code=2).stderr
    assert path.read_bytes() == before


def test_the_demo_crawls_the_whole_shop(project):
    from guida_cli.demo.shop import PRODUCTS

    shown = project.guida("demo", "--port", "0").stdout
    assert "antique-barometer answered 500" in shown and "store export products" in shown
    exported = project.guida("-w", "guida-demo", "store", "export", "products").stdout.splitlines()
    wanted = {(p.name, p.price, p.stock) for p in PRODUCTS if p.slug != "antique-barometer"}
    assert {tuple(json.loads(line)["data"].values())[1:] for line in exported} == wanted
