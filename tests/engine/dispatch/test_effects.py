"""What an execution may have done decides `unknown`, resending and free reruns."""

import signal
import uuid
from collections import Counter
from contextlib import closing

import pytest

from tests.engine.dispatch.target import DROP
from tests.harness import both_stores_long, until
from tests.pages.chromium.site import Site

PYTHON = """
    async def main(g):
        method, path = g.input["n"].split()
        if method == "ACQUIRE":
            await g.server.acquire("pay")
        else:
            await g.http.request(method, f"URL/{path}")
        if path == "declined":
            try:
                g.dispatch.fail("the card was declined")
            except Exception:
                return
        raise ValueError("after the request")
"""
JAVASCRIPT = """
    async function main() {
      const [method, path] = g.input.n.split(" ");
      await (method === "ACQUIRE" ? g.server.acquire("pay") : g.http.request(method, `URL/${path}`));
      if (path === "declined") g.dispatch.fail("the card was declined");
      throw new Error("after the request");
    }
"""
STATES = {
    "POST 201": "unknown",
    "POST 500": "unknown",
    "POST 502": "unknown",
    "POST 503": "unknown",
    "POST 524": "unknown",
    "PUT drop": "unknown",
    "DELETE 204": "unknown",
    "POST redirect/404": "unknown",
    "ACQUIRE -": "unknown",
    "POST 400": "failed",
    "POST 409": "failed",
    "POST 501": "failed",
    "GET 200": "failed",
    "GET 502": "failed",
    "POST declined": "failed",
}
KEYED = """
    async function main() {
      await g.http.post(`URL/${g.input.n}/${g.idempotencyKey}`, "");
      if (!g.store.get("seen", g.input.n)) { g.store.put("seen", g.input.n, true); throw new Error("once"); }
    }
"""


def by_path(path):
    return DROP if path == "/drop" else int(path[1:]) if path[1:].isdigit() else 200


def failures(charge):
    return [(record["number"], record["state"]) for record in charge.do("failures")]


@pytest.mark.parametrize(("child", "code"), [("child.py", PYTHON), ("child.js", JAVASCRIPT)])
def test_a_child_that_fails_after_a_possible_effect_is_unknown(project, charge, target, child, code):
    target.answer = by_path
    charge.declare(0, code, child, instances=4, rules="manual")
    project.write("records.json", str([{"n": n} for n in STATES]).replace("'", '"'))
    charge.run(code=1)
    found = charge.do("failures")
    assert {record["data"]["n"]: record["state"] for record in found} == STATES
    assert "the card was declined" in found[-1]["error"]


def test_acting_on_a_page_is_an_effect_and_reading_it_is_not(project, charge):
    code = """
        async def main(g):
            await g.nav.navigate_to_url("URL/page")
            await (g.dom.click if g.input["n"] else g.dom.extract_content)("h1")
            raise ValueError("afterwards")
    """
    charge.declare(2, code)
    charge.run(code=1)
    assert failures(charge) == [(1, "failed"), (2, "unknown")]


def test_an_item_that_only_clicks_is_retried_and_one_that_submits_is_not(project):
    code = """
        async function main() {
          await g.nav.navigateToUrl(g.input.url);
          await g.dom.click(g.input.button);
          await g.dom.waitForDomStable();
          throw new Error("afterwards");
        }
    """
    with closing(Site()) as site:
        url = site.page(
            "<form method=post action=/pay><button id=pay>Pay</button><button id=more type=button>More"
        )
        site.page("Paid", path="/pay")
        project.pool("a.js", code, maxRetries=1)
        project.enqueue([{"url": url, "button": "#more"}, {"url": url, "button": "#pay"}])
        project.drain(code=1)
        assert (len(site.asked_for(url)), len(site.asked_for("/pay"))) == (3, 1)
    assert [f"POST {site.url}/pay" in str(letter) for letter in project.dead()].count(True) == 1


@both_stores_long
def test_unknown_records_stay_in_sight_until_a_person_resolves_them(project, charge, target):
    target.answer = {"/0": 502, "/1": 400, "/2": 502, "/3": 502, "/": 200}.get
    charge.declare(4, rules="manual")
    first = charge.run(code=1)["id"]
    target.answer = lambda path: 200
    assert charge.do("redo")["unresolved"] == 3
    project.write("records.json", '[{"n": 9}]')
    assert "3 unknown records in all" in project.guida("dispatch", "start", "charge").stdout
    assert failures(charge) == [(1, "unknown"), (3, "unknown"), (4, "unknown")]
    assert "dispatch failures charge" in project.guida("dispatch", "redo", "charge", code=2).stderr
    assert project.json("dispatch", "status")["dispatchers"][0]["unresolved"] == 3

    refused = project.guida("dispatch", "resolve", "charge", 1, 2, "--as", "succeeded", code=2)
    assert "no failed or unknown record 2" in refused.stderr and len(failures(charge)) == 3
    charge.do("resolve", 1, "--as", "succeeded")
    assert charge.do("resolve", "--as", "failed") == [{"dispatchId": first, "state": "failed", "records": 2}]
    status = project.json("dispatch", "status", first)
    assert [status[name] for name in ("succeeded", "failed", "unknown", "unresolved")] == [1, 3, 0, 0]

    target.calls.clear()
    project.guida("dispatch", "redo", first)
    assert (target.paths(), failures(charge)) == (["/2", "/3"], [])


def test_a_records_key_survives_redos_and_differs_from_all_others(project, charge, target):
    charge.declare(3, KEYED, "child.js")
    charge.run(code=1)
    charge.do("redo", "--unknown")
    charge.run()
    sent = Counter(target.paths())
    assert sorted(sent.values()) == [1, 1, 1, 2, 2, 2]
    assert len({uuid.UUID(path.split("/")[2]) for path in sent}) == 6


@both_stores_long
def test_an_items_key_survives_attempts_and_retries_and_differs_from_all_others(project, target):
    send = f'async def main(g):\n    await g.http.post(f"{target.url}/{{g.idempotency_key}}")\n    1 / 0'
    project.pool("send.py", send, maxRetries=1)
    project.enqueue([{"n": 1}, {"n": 1}])
    project.drain(code=1)
    project.guida("dead-letter", "retry", "q", "--all")
    project.drain(code=1)
    assert list(Counter(target.paths()).values()) == [4, 4]


def test_a_script_that_dequeues_gets_the_key_of_the_item_that_it_holds(project):
    project.enqueue([1, 2, 3, 4])
    code = """
        def main(g):
            keys = [g.idempotency_key]
            for _ in range(2):
                item = g.queue.dequeue("q")
                keys.append(g.idempotency_key)
                g.queue.commit(item.id)
            g.queue.dequeue("q"), g.queue.dequeue("q")
            try:
                g.idempotency_key
            except Exception as error:
                return keys, str(error)
    """
    keys, error = project.run("take.py", code)
    assert len(set(keys)) == 3 and "holds 2 items" in error


def test_an_outage_reruns_no_item_for_free_once_it_may_have_had_an_effect(project, target):
    target.answer = lambda path: 502
    send = f"""
        async def main(g):
            answer = await g.http.post("{target.url}/order")
            g.queue.commit() if answer.ok else g.queue.abort(error="no luck")
    """
    project.pool("send.py", send, maxRetries=0)
    project.enqueue([1])
    assert project.drain(code=1)["dead"] == 1
    assert target.paths(502) == ["/order"]


def test_a_process_that_wakes_after_its_lease_starts_no_effect(project, target):
    code = f"""
        import os

        async def main(g):
            open("started", "w").close()
            while not os.path.exists("go"):
                await g.sleep(10)
            await g.http.post("{target.url}/0")
            g.queue.commit()
    """
    project.env["GUIDA_LEASE"] = "1s"
    project.pool("a.py", code)
    project.enqueue([0])
    frozen = project.start("workers", "start", "--drain")
    until((project.root / "started").exists)
    # Under the lock, so that it is not frozen while it holds that.
    project.workspace.db.transact(lambda tx: frozen.send_signal(signal.SIGSTOP))
    project.write("go", "")
    assert project.drain()["done"] == 1
    frozen.send_signal(signal.SIGCONT)
    frozen.wait()
    assert target.paths() == ["/0"]
