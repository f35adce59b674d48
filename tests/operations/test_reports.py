"""One record's story, mending a dead letter, dry runs, and reports."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli import connect
from guida_cli.errors import UsageError
from guida_cli.rules.work import edits
from guida_cli.rules.work.host_limits import spent_for
from tests.engine.crawls.site import page
from tests.harness import both_stores_long

BILL = """
async def main(g):
    order = g.worker.workflow.get_context().payload
    g.store.put("bills", order["id"], order["cents"] + 0)
    g.queue.commit()
"""
SENDS = """
async function main() {
  const { item } = g.worker.getContext();
  await g.http.post("URL/charge", { n: item.data.n, key: g.secret("KEY") });
  g.store.put("out", item.data.n, g.store.get("out", "none"));
  g.queue.enqueue("later", item.data);
  g.workspace.writeFile("written.txt", "x");
  g.queue.commit(item.id);
}
"""


@both_stores_long
def test_find_tells_an_order_s_story_through_a_batch_a_queue_the_ledger_and_the_results(project, declare):
    declare(
        '[tasks.b.batch]\nconsumer = "c.py"\nsource = "r.csv"\nkey = "Order"\nmap = { cents = "Cents" }',
        c_py='def main(g): return {"checked": 100 // int(g.input["cents"])}',
        r_csv="Order,Cents\n1234,5\n77,0\n,1",
    )
    assert project.json("batch", "run", "b") == {"total": 3, "succeeded": 1, "failed": 2}
    project.pool("bill.py", BILL, maxRetries=0)
    project.enqueue([{"id": 1234, "cents": "N/A"}], "--key", "id", "--workflow", "billing")
    project.drain(code=1)
    assert "Next: `guida dead-letter retry q 4`" in project.guida("find", 1234).stdout
    assert "did you mean" in project.guida("dead-letter", "retry", "q", 4, "--set", "cent=5", code=2).stderr
    project.guida("dead-letter", "retry", "q", 4, "--set", "cents=5")
    project.drain()
    assert project.json("dead-letter", "show", 4)["edits"][0]["before"]["payload"]["cents"] == "N/A"

    story = project.json("find", 1234)["events"]
    assert (story[0]["place"], story[0]["state"], story[0]["value"]) == (
        "batch",
        "succeeded",
        {"checked": 20},
    )
    assert [one["state"] for one in story if one["place"] == "queue"] == [
        "enqueued",
        "failed",
        "edited",
        "done",
    ]
    assert {("ledger", "completed"), ("result", "stored")} < {(one["place"], one["state"]) for one in story}
    assert "ZeroDivisionError" in project.guida("find", 77).stdout
    project.guida("prune", "--older-than", "0s", "--yes")
    assert [one["place"] for one in project.json("find", 1234)["events"]].count("batch") == 0
    assert project.json("find", 77)["events"][0]["state"] == "failed"


@pytest.mark.parametrize(
    ("data", "typed", "mended"),
    [
        ('{"a":"x","big":12345678901234567890.10}', "a=5", '{"a":5,"big":12345678901234567890.10}'),
        ('{"zip":"1011"}', "ZIP=10115", '{"zip":"10115"}'),
        ('{"name":"Mug","price":"ask"}', "price=39", '{"name":"Mug","price":"39"}'),
        ('{"a":1}', 'a="7"', '{"a":"7"}'),
        ('{"a":{"b":[1,2]}}', "a.b.1=a=b", '{"a":{"b":[1,"a=b"]}}'),
        ('{"a":1}', "note=NaN", '{"a":1,"note":"NaN"}'),
        ('"http://old"', ".=http://new", '"http://new"'),
    ],
)
def test_a_typed_value_gets_the_type_that_was_meant(data, typed, mended):
    assert edits.applied(data, edits.parsed([typed]), is_enveloped=False) == mended


@given(
    st.dictionaries(st.text(max_size=3), st.integers() | st.text() | st.lists(st.integers())),
    st.text(),
    st.text(),
)
def test_any_assignment_gives_json_or_a_clear_error(data, path, value):
    try:
        mended = json.loads(
            edits.applied(json.dumps(data), edits.parsed([f"{path}={value}"]), is_enveloped=False)
        )
    except UsageError:
        return
    assert (
        f"{path}={value}".partition("=")[0].strip(" .") == "" or sum(mended[k] != data[k] for k in data) <= 1
    )


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"ratelimit-remaining": "0", "ratelimit-reset": "7"}, 7),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1800000030"}, 30),
        (
            {
                "x-ratelimit-remaining": "0",
                "x-ratelimit-reset": "1800000030",
                "date": "Fri, 15 Jan 2027 08:00:20 GMT",
            },
            10,
        ),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2027-01-15T08:00:30Z"}, 30),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "2027-01-15T09:00:30.5+01:00"}, 30.5),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "Fri, 15 Jan 2027 08:00:20 GMT"}, 20),
        ({"ratelimit": "limit=10, remaining=0, reset=4"}, 4),
        ({"ratelimit": '"hour";r=9;t=900, "burst";r=0;t=2'}, 2),
        ({"ratelimit-remaining": "1", "ratelimit-reset": "7"}, None),
        ({"ratelimit-remaining": "0", "ratelimit-reset": "soon"}, None),
    ],
)
def test_a_spent_allowance_is_read_in_each_spelling(headers, seconds):
    assert spent_for(headers.get, 1_800_000_000) == seconds


def test_a_dry_run_shows_writes_and_requests_and_makes_none(project, declare, target):
    project.env["KEY"] = "s3cret-key"
    project.pool("a.js", SENDS.replace("URL", target.url))
    feed = 'source = "r.json"\n'
    declare(
        f'[tasks.b.batch]\nconsumer = "a.js"\n{feed}[dispatchers.d]\nchild = "a.js"\n{feed}',
        r_json=[{"n": 1}] * 3,
    )
    project.enqueue([{"n": 1}])
    for command in (
        'run a.js --input {"n":1}',
        "workers run-one q",
        "batch run b --limit 2",
        "dispatch start d",
    ):
        stopped = project.json(*command.split(), "--dry-run")["runs"][0]
        assert (stopped["status"], len(stopped["would"])) == ("stopped", 1)
        tried = project.json(*command.split(), "--dry-run", "--answer", "{}")["runs"]
        assert len(tried) == {"batch": 2, "dispatch": 3}.get(command.split()[0], 1)
        calls = {one["call"]: one["values"] for one in tried[0]["would"]}
        assert list(calls) == [
            "g.http.request",
            "g.store.put",
            "g.queue.enqueue",
            "g.workspace.writeFile",
            "g.queue.commit",
        ]
        assert calls["g.http.request"]["body"] == {"n": 1, "key": "***"}
    assert (target.calls, project.results(), project.counts().eligible, project.counts("later").pending) == (
        [],
        {},
        1,
        0,
    )
    assert (
        not (project.root / "written.txt").exists() and project.json("dispatch", "status")["dispatches"] == []
    )

    project.guida("run", "a.js", "--input", '{"n": 5}')
    assert (target.paths(), project.results(), project.counts().eligible) == (["/charge"], {"5": None}, 1)
    project.write("no.py", "def main(g): g.queue.abort(error='declined')")
    assert "declined" in project.guida("run", "no.py", code=1).stderr


@both_stores_long
def test_a_report_sets_the_last_run_beside_those_before_and_keeps_text_as_text(project, declare, site, store):
    hostile = "<img src=x onerror=alert(1)>"
    site.pages = {"/": page("Home", "/a", "/b", "/broken"), "/a": page("A"), "/b": page("B")}
    crawl = {"start": site.url, "extract": [{"fields": {"name": "h1"}, "required": "name"}]}
    render = "browser" if store == "sqlite" else "http"
    project.pools({"queue": "q", "maxRetries": 0, "browser": {"render": render}, "crawl": crawl})
    declare('[tasks.night]\nsteps = ["c"]\n[tasks.c]\ncrawl = "q"')
    project.guida("schedule", "run", "night")
    site.pages |= {"/a": page(hostile.replace("<", "&lt;")), "/b": "<p>Oops"}
    project.guida("schedule", "run", "night", code=1)

    [report] = project.json("report")
    assert [(run["status"], run["succeeded"], run["changed"]) for run in report["runs"]] == [
        ("failed", 2, 1),
        ("succeeded", 3, 0),
    ]
    assert sum(one["succeeded"] for one in report["pace"]) == 2
    assert any("lacks the required field" in one["example"] for one in report["causes"])
    assert hostile in project.guida("report", "q").stdout
    project.guida("report", "night", "-o", "night.html")
    html = (project.root / "night.html").read_text()
    assert hostile not in html and "&lt;img src=x" in html and html.count("<svg") == 3
    assert ("data:image/png" in html) == (render == "browser")
    if store == "sqlite":
        with connect(project.root) as workspace:
            assert workspace.find(f"{site.url}/a")[-1].value["name"] == hostile


def test_a_scheduled_crawl_does_not_count_an_earlier_pass_by_hand(project, declare, site):
    site.pages = {"/": page("Home", "/a"), "/a": page("A")}
    project.pools({"queue": "q", "browser": {"render": "http"}, "crawl": {"start": site.url}})
    declare('[tasks.c]\ncrawl = "q"')
    project.guida("crawl", "q")
    assert "(2 of 2 succeeded" in project.guida("schedule", "run", "c").stderr


def test_a_list_that_has_a_key_twice_is_not_dispatched(project, declare):
    declare(
        '[dispatchers.d]\nsource = "r.json"\nchild = "c.py"\nkey = "n"',
        c_py="def main(g): g.store.put('out', g.input['n'], 1)",
        r_json=[{"n": 1}, {"n": 2}, {"n": "1"}],
    )
    project.write("start.py", "def main(g): g.dispatch.start('d', [{'n': 1}, {'n': 2}, {'n': 1}])")
    for command in (("dispatch", "preview", "d"), ("dispatch", "start", "d"), ("run", "start.py")):
        done = project.guida(*command, code=None)
        assert done.returncode and "records 1 and 3 have the same key" in done.stdout + done.stderr
    assert not project.results()


@both_stores_long
def test_a_redo_does_not_send_a_key_that_a_later_dispatch_has_sent(project, declare):
    declare(
        '[dispatchers.d]\nsource = "r.json"\nchild = "c.py"\nkey = "n"',
        c_py="def main(g):\n"
        "    if g.input['n'] > int(g.workspace.read_file('most').content): raise RuntimeError('refused')\n"
        "    g.store.increment('bills', g.input['n'])",
        r_json=[{"n": 1}, {"n": 2}, {"n": 3}],
    )

    def night(most, code):
        project.write("most", str(most))
        return project.guida("dispatch", "start", "d", code=code).stdout.split()[0]

    first, second, third = night(0, 1), night(0, 1), night(1, 1)
    project.write("most", "3")
    refusal = project.guida("dispatch", "redo", first, code=2).stderr
    assert f"the key '1' succeeded in {third}" in refusal
    assert f"`guida dispatch redo {first} --if-sent-since skip`" in refusal
    project.guida("dispatch", "redo", first, "--if-sent-since", "skip")
    assert "2 records" in project.guida("dispatch", "redo", third, code=2).stderr
    project.guida("dispatch", "redo", third, "--if-sent-since", "skip")
    assert project.results("bills") == {"1": 1, "2": 1, "3": 1}
    project.guida("dispatch", "redo", second, "--if-sent-since", "send")
    assert project.results("bills") == {"1": 2, "2": 2, "3": 2}
    assert project.json("dispatch", "failures", "d") == []
