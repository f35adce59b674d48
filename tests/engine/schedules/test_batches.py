import json
import signal

import pytest

from guida_cli.demo.products import PRODUCTS, Behaviour
from guida_cli.demo.shop import serve_shop
from guida_cli.errors import UsageError
from guida_cli.rules.fields import mapped
from tests.engine.schedules.conftest import runs_of
from tests.harness import both_stores_long, until

KEEP = 'async def main(g):\n    g.store.put("out", str(g.input["n"]), g.input)\n'
SLOW = 'async def main(g):\n    g.store.put("out", str(g.input["n"]), 1)\n    await g.sleep(%d)\n'


def numbers(count):
    return [{"n": n} for n in range(count)]


def batch(task="", table='source = "list.json"', consumer="c.py"):
    return f'[tasks.b]\n{task}\n[tasks.b.batch]\nconsumer = "{consumer}"\n{table}\n'


def statuses(project):
    return [task["status"] for task in project.json("tasks", "list", "--limit", 10_000)]


@both_stores_long
def test_failed_records_stop_nothing_and_each_can_be_found(project, declare):
    declare(
        batch("retries = 2", 'source = "list.json"\nworkers = 3\ntimeout = 1\nmap = { n = "n" }'),
        list_json=[*numbers(300), {"m": "s3cret"}],
        c_py="""
        async def main(g):
            g.secret("TOKEN")
            assert g.input["n"] != 7, "unlucky"
            await g.sleep(10**6 if g.input["n"] == 9 else 0)
        """,
    )
    project.env["TOKEN"] = "s3cret"
    done = project.guida("batch", "run", "b", "--json")
    assert json.loads(done.stdout) == {"total": 301, "succeeded": 298, "failed": 3}
    assert "record 8 failed" in done.stderr
    assert "ALERT failure" in done.stderr
    failures = project.json("batch", "failures", "b")
    records = [(one["number"], json.loads(one["record"])) for one in failures]
    assert records == [(8, {"n": 7}), (10, {"n": 9}), (301, {"m": "***"})]
    assert 'no field "n"' in failures[2]["error"]
    assert "unlucky" in project.json("tasks", "show", failures[0]["taskId"])["error"]
    assert sorted(statuses(project)) == ["failed"] * 2 + ["succeeded"] * 299 + ["timeout"]


def test_strict_makes_a_failed_record_an_exit_code(project, declare):
    declare(batch(), list_json=[{"n": 1}, {}], c_py=KEEP)
    assert "guida batch failures b --run 1" in project.guida("batch", "run", "b", "--strict", code=1).stdout


def test_workers_run_that_many_records_at_once(project, declare):
    declare(
        batch(table='source = "list.json"\nworkers = 3'),
        list_json=numbers(9),
        c_py="""
        import asyncio
        together, busy = asyncio.Barrier(3), set()
        async def main(g):
            busy.add(g.input["n"])
            assert len(busy) <= 3
            await together.wait()
            busy.remove(g.input["n"])
        """,
    )
    assert project.json("batch", "run", "b")["succeeded"] == 9


@pytest.mark.parametrize(
    "product",
    [
        "({ orders: { order: [{ id: g.input.id }] } })",
        "({ orders: { order: { id: g.input.id } } })",
        '`<?xml version="1.0" encoding="latin1"?><orders><order id="${g.input.id}"/></orders>`',
        "JSON.stringify({ orders: { order: [{ id: g.input.id }] } })",
    ],
)
def test_a_producer_gets_the_input_and_returns_data_or_a_document(project, declare, product):
    table = 'producer = "p.js"\nrecords = "orders.order"\nmap = { n = "id" }'
    declare(batch('input = { id = "é1" }', table), p_js=f"function main() {{ return {product}; }}", c_py=KEEP)
    assert project.json("batch", "sample", "b") == {"total": 1, "record": {"id": "é1"}, "mapped": {"n": "é1"}}
    assert project.results() == {}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("raise OSError('down')", "the producer failed"),
        ("pass", "returned nothing"),
        ("return {'a': []}", "records ="),
    ],
)
def test_a_batch_fails_and_is_retried_if_its_producer_fails(project, declare, body, words):
    declare(batch("retries = 1\nretry_wait = 0", 'producer = "p.py"'), p_py=f"def main(g): {body}", c_py=KEEP)
    assert words in project.guida("batch", "run", "b", code=1).stderr
    assert [(run.status, run.attempts) for run in runs_of(project)] == [("failed", 2)]


def test_an_empty_list_is_a_success(project, declare):
    declare(batch(table='producer = "p.py"'), p_py="def main(g): return []", c_py=KEEP)
    assert project.json("batch", "run", "b") == {"total": 0, "succeeded": 0, "failed": 0}


def test_a_source_that_is_broken_at_its_end_starts_no_record(project, declare):
    declare(
        batch(table="source = \"${param('file', 'list')}.csv\""), list_csv="n,m\n1,2\n3,4\n5,6,7\n", c_py=KEEP
    )
    assert "list.csv, line 4" in project.guida("batch", "run", "b", code=2).stderr
    assert project.results() == {}


def test_a_consumer_may_rewrite_the_source(project, declare):
    declare(batch(), list_json=[{"n": "x" * 10_000}] * 50, c_py="def main(g): open('list.json', 'w').close()")
    assert project.json("batch", "run", "b")["succeeded"] == 50


def test_a_spent_budget_starts_no_more_records_and_cuts_none_off(project, declare):
    declare(batch("budget = 1\nretries = 1"), list_json=numbers(1000), c_py=SLOW % 100)
    done = project.guida("batch", "run", "b", "--json", code=3)
    assert json.loads(done.stdout) == {
        "total": 1000,
        "succeeded": len(project.results()),
        "failed": 0,
        "status": "stopped",
        "error": "the time budget was spent with work left",
    }
    assert "ALERT timeout" in done.stderr


def test_a_batch_that_timed_out_after_a_record_started_is_not_retried(project, declare):
    declare(batch("timeout = 1\nretries = 2\nretry_wait = 0"), list_json=numbers(3), c_py=SLOW % 10**6)
    assert project.json("batch", "run", "b", code=1) == {
        "total": 3,
        "succeeded": 0,
        "failed": 1,
        "status": "timeout",
        "error": "the batch timed out after 1s",
    }
    assert statuses(project) == ["cancelled", "timeout"]


def test_a_timeout_ends_the_producers_task_too(project, declare):
    declare(
        batch("timeout = 0.3", 'producer = "p.py"'), p_py="async def main(g): await g.sleep(10**6)", c_py=KEEP
    )
    project.guida("batch", "run", "b", code=1)
    assert runs_of(project)[0].status == "timeout"
    assert not {"running", "interrupted"} & set(statuses(project))


def test_a_signal_lets_running_records_finish_and_starts_no_more(project, declare):
    declare(batch(), list_json=numbers(1000), c_py=SLOW % 100)
    running = project.start("batch", "run", "b")
    until(project.results)
    running.send_signal(signal.SIGINT)
    assert running.wait() == 130
    [run] = runs_of(project)
    assert (run.status, run.succeeded, run.failed) == ("interrupted", len(project.results()), 0)


def test_a_consumer_that_can_work_for_no_record_stops_the_batch(project, declare):
    declare(batch(), list_json=numbers(50), c_py='def main(g): g.secret("ABSENT_TOKEN")')
    run = project.json("batch", "run", "b", code=2)
    assert "the secret ABSENT_TOKEN is not set" in run.pop("error")
    assert run == {"total": 50, "succeeded": 0, "failed": 1, "status": "failed"}


def test_consumers_can_use_the_browser(project, declare):
    products = [product for product in PRODUCTS if product.behaviour == Behaviour.PLAIN][:3]
    with serve_shop() as url:
        declare(
            batch(table='source = "list.json"\nworkers = 2', consumer="c.js"),
            list_json=[{"url": f"{url.rstrip('/')}/product/{product.slug}"} for product in products],
            c_js="""async function main() {
              await g.nav.navigateToUrl(g.input.url);
              g.store.put("out", await g.dom.extractContent("h1"), {});
            }""",
        )
        assert project.json("batch", "run", "b")["succeeded"] == 3
    assert set(project.results()) == {product.name for product in products}


def test_a_map_picks_fields_and_says_which_may_be_absent_or_single():
    record = {"id": "1", "lines": {"line": {"sku": "a"}}, "paid?": "yes", "tags": ["x", "y"]}
    paths = {"id": "@id", "all": "lines.line[]", "first": "lines.line.0.sku", "note": "note?", "none": "x[]?"}
    assert mapped(record, paths | {"paid": "paid?", "tags": "tags[]", "whole": "."}) == {
        "id": "1",
        "all": [{"sku": "a"}],
        "first": "a",
        "note": None,
        "none": [],
        "paid": "yes",
        "tags": ["x", "y"],
        "whole": record,
    }
    with pytest.raises(UsageError, match='did you mean "lines"'):
        mapped(record, {"all": "linse[]"})
