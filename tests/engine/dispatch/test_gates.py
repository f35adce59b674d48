"""Pools against hosts that refuse or go down."""

import time
from email.utils import formatdate

import pytest

from guida_cli.operations.work import workers
from tests.engine.dispatch.target import DROP, every_path
from tests.harness import both_stores_long, until

SCRIPTS = {
    "fetch.py": """
async def main(g):
    answer = await g.http.request(g.input.get("method", "GET"), g.input["url"])
    g.queue.commit() if answer.ok else g.queue.abort(error=f"status {answer.status}")
""",
    "nav.js": """
async function main() {
  try {
    await g.nav.navigateToUrl(g.input.url);
    g.queue.commit();
  } catch (error) {
    g.queue.abort(null, error.message);
  }
}
""",
    "any_status.py": """
async def main(g):
    assert (await g.nav.navigate_to_url(g.input["url"], allow_error_status=True)).status == 200
    g.queue.commit()
""",
}


def pool(project, target, number, script="fetch.py", method="GET", **fields):
    project.pool(script, SCRIPTS[script], **{"maxRetries": 0} | fields)
    project.enqueue([{"url": f"{target.url}/{n}", "method": method} for n in range(number)])


def answers_in_turn(target, *answers):
    left = list(answers)
    target.answer = lambda path: left.pop(0) if left and path not in ("/", "/favicon.ico") else 200


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("status", [429, 503])
def test_a_refused_request_is_sent_again_after_the_wait_at_no_cost(project, target, script, status):
    answers_in_turn(target, (status, "2"))
    pool(project, target, 1, script, **({"timeout": 1.5} if script == "fetch.py" else {}))
    assert project.drain()["done"] == 1
    (refused, _, _), (served, _, _) = target.calls[:2]
    assert served - refused >= 2


def test_a_date_is_honoured(project, target):
    target.answer = lambda path: 200 if target.calls else (429, formatdate(time.time() + 3, usegmt=True))
    pool(project, target, 1)
    project.drain()
    assert target.calls[1][0] - target.calls[0][0] > 1.9


def test_a_pool_with_no_throttle_gets_everything_from_a_host_with_a_limit(project, target):
    def limit(path):
        recent = sum(status == 200 and at > time.monotonic() - 1 for at, _, status in list(target.calls))
        return 200 if recent < 30 else (429, "1")

    target.answer = limit
    pool(project, target, 120, concurrency=8)
    assert project.drain()["done"] == 120
    assert target.paths() == every_path(120)
    assert 0 < len(target.paths(429)) <= 24


@pytest.mark.parametrize(
    ("path", "answer", "calls"),
    [
        ("/x", (429, "0.1"), 2),
        ("/x", (503, "0.1"), 2),
        ("/x", (502, "0.1"), 1),
        ("/redirect/x", (429, "0.1"), 2),
    ],
)
def test_a_post_is_sent_again_only_if_it_surely_had_no_effect(project, target, path, answer, calls):
    answers_in_turn(target, answer)
    code = "async def main(g):\n    return (await g.http.post(g.input)).status"
    status = project.run("post.py", code, "--input", f'"{target.url}{path}"')
    assert len(target.calls) == calls
    assert status == (200 if (path, calls) == ("/x", 2) else answer[0])


def test_resends_are_bounded(project, target):
    target.answer = lambda path: (429, "0.1")
    pool(project, target, 1)
    assert project.drain(code=1)["dead"] == 1
    assert len(target.calls) == 6


@both_stores_long
def test_a_long_wait_sends_items_back_and_holds_for_other_processes(project, target):
    target.answer = lambda path: (429, "9999999")
    pool(project, target, 1)
    first = project.start("workers", "start")
    assert (
        "refused, and is left alone for"
        in until(
            lambda: (
                (now := project.status())["delayedItemCount"] and "refused" in now["waitingReason"] and now
            )
        )["waitingReason"]
    )
    first.terminate()
    first.wait()
    project.enqueue([{"url": f"{target.url}/other"}])
    project.env["GUIDA_OUTAGE_LIMIT"] = "0"
    assert project.drain(code=3)["remaining"] == 2
    assert len(target.calls) == 1
    with project.reading() as tx:
        assert tx.column("SELECT attempts FROM items") == [0, 0]


@pytest.mark.parametrize(
    ("script", "outage"),
    [("fetch.py", "closed"), ("fetch.py", 502), ("fetch.py", 503), ("fetch.py", DROP), ("nav.js", "closed")],
)
def test_an_outage_makes_no_dead_letters(project, target, script, outage):
    def fail_after_five(path):
        if len(target.paths()) < 5:
            return 200
        return (target.close() or DROP) if outage == "closed" else outage

    target.answer = fail_after_five
    pool(project, target, 20, script)
    process = project.start("workers", "start", "--drain")
    until(lambda: "is down" in (project.status()["waitingReason"] or ""))
    assert len(target.calls) < 12
    target.takes(0)
    if outage == "closed":
        target.open()
    assert process.wait() == 0
    assert project.counts().done == 20


def test_other_hosts_go_on_and_a_drain_gives_up_on_the_one_that_is_down(project, target):
    target.answer = lambda path: 200 if "other" in path or not target.calls else 502
    pool(project, target, 5)
    project.enqueue([{"url": f"http://localhost:{target.port}/other-{n}"} for n in range(5)])
    project.env["GUIDA_OUTAGE_LIMIT"] = "1s"
    summary = project.drain(code=3)
    assert (summary["done"], summary["dead"], summary["remaining"]) == (6, 0, 4)


@pytest.mark.parametrize("broken", [DROP, 502, 503])
def test_broken_pages_on_a_host_that_is_up_are_no_outage(project, target, broken):
    target.answer = lambda path: 200 if path in ("/", "/0") else broken
    pool(project, target, 4)
    assert project.drain(code=1)["dead"] == 3


def test_a_silent_host_that_the_items_name_is_a_wrong_address(project, target):
    target.close()
    pool(project, target, 10, maxRetries=1)
    assert project.drain(code=1)["dead"] == 10


def test_a_host_that_never_refuses_is_never_written_to_the_store(project, target):
    pool(project, target, 10)
    project.drain()
    with project.reading() as tx:
        assert tx.value("SELECT COUNT(*) FROM hosts") == 0


def test_a_throttled_pool_saves_nothing_up_during_a_pause(project, target):
    pool(project, target, 8, throttle=120)
    process = project.start("workers", "start", "--drain")
    until(lambda: target.calls)
    workers.set_paused(project.workspace, "q", True)
    time.sleep(1.5)
    before = len(target.calls)
    project.guida("workers", "resume")
    process.wait()
    times = [at for at, _, _ in target.calls[before:]]
    assert times[-1] - times[0] > 0.25 * (len(times) - 1)


@pytest.mark.parametrize(
    ("declared", "calls", "state"), [("", 1, "unknown"), ("refusals = [503]", 2, "succeeded")]
)
def test_a_post_that_gets_a_bare_503_is_sent_again_only_if_its_server_says_so(
    project, charge, target, declared, calls, state
):
    answers_in_turn(target, 503)
    charge.declare(1)
    with (project.root / "schedules.toml").open("a") as file:
        file.write(f'[servers.pay]\nurl = "{target.url}"\ninstances = 1\n{declared}\n')
    assert (charge.run(code=None)[state], len(target.calls)) == (1, calls)


def test_a_bare_503_to_a_post_slows_the_pace(project, target):
    answers_in_turn(target, 503)
    code = "async def main(g):\n    return [(await g.http.post(g.input)).status for _ in range(2)]"
    assert project.run("post.py", code, "--input", f'"{target.url}/x"') == [503, 200]
    assert target.calls[1][0] - target.calls[0][0] >= 1


def test_records_wait_for_a_target_that_is_down_from_the_start(project, charge, target):
    target.close()
    charge.declare(3)
    process = charge.start()
    charge.reaches(state="paused")
    target.open()
    assert process.wait() == 0
    assert target.paths() == every_path(3)


def test_items_wait_for_a_target_that_is_down_from_the_start(project, target):
    target.close()
    code = f'async def main(g):\n    await g.http.get(f"{target.url}/{{g.input}}")\n    g.queue.commit()'
    project.pool("get.py", code, maxRetries=0)
    project.enqueue([0, 1])
    process = project.start("workers", "start", "--drain")
    until(lambda: "is down" in (project.status()["waitingReason"] or ""))
    target.open()
    assert (process.wait(), target.paths()) == (0, every_path(2))
