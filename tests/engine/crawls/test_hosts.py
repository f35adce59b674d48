"""Many hosts in one pool: none that is down, limited or slow keeps the others waiting."""

import json
import threading
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.engine.limits import hosts
from guida_cli.rules.work.item_hosts import host_of
from guida_cli.store.work import checkouts, enqueue, lanes
from guida_cli.store.work.hosts import HostStatus
from guida_cli.store.work.states import NewItem
from tests.harness import both_stores_long, until

FETCH = "async def main(g):\n    await g.nav.navigate_to_url(g.input['url'])\n    g.queue.commit()"


def pool(project, urls, plan=None, **fields):
    project.pool("a.py", FETCH, **{"browser": {"render": "http"}, "maxRetries": 0} | fields)
    project.enqueue([{"url": url} for url in urls], **plan or {})


@pytest.mark.parametrize(
    ("store", "plan", "dequeue"),
    [
        ("sqlite", {}, "fifo"),
        ("postgres", {}, "fifo"),
        ("sqlite", {"group_by": "host"}, "round-robin"),
        ("sqlite", {"group": "all"}, "fifo"),
    ],
)
def test_the_items_of_a_host_that_is_down_stay_in_the_queue_while_others_go_on(
    project, new_site, plan, dequeue
):
    down, well = new_site(), new_site()
    down.pages, down.otherwise, well.otherwise = {"/0": "ok"}, lambda _: 521, lambda _: "ok"
    pool(
        project,
        [f"{site.url}/{n}" for site, most in ((down, 300), (well, 10)) for n in range(most)],
        plan,
        dequeue=dequeue,
    )
    process = project.start("workers", "start", "--drain")
    until(lambda: len(well.log) == 10 and "is down" in (project.status()["waitingReason"] or ""))
    with project.reading() as tx:
        assert tx.value("SELECT COUNT(*) FROM tasks WHERE status = 'deferred'") <= 3
    down.otherwise = lambda _: "ok"
    assert (process.wait(), project.counts().done) == (0, 310)


def test_slow_hosts_lend_their_workers_and_get_no_more_than_the_pool_has(project, new_site):
    slow, well, release, waiting = new_site(), new_site(), threading.Event(), []
    slow.otherwise, well.otherwise = (
        lambda path: waiting.append(path) or (release.wait(60) and "ok"),
        lambda _: "ok",
    )
    pool(project, [f"{site.url}/{n}" for site in (slow, well) for n in range(20)], concurrency=2)
    process = project.start("workers", "start", "--drain")
    until(lambda: len(well.log) == 20)
    assert len(waiting) == 2
    release.set()
    assert (process.wait(), project.counts().done) == (0, 40)


def test_host_concurrency_and_throttle_bound_each_host_and_no_other(project, new_site):
    sites, busy, most = [new_site() for _ in range(3)], [], []

    def answer(site):
        busy.append(site)
        most.append((busy.count(site), len(set(busy))))
        time.sleep(0.35)
        busy.remove(site)
        return "ok"

    for site in sites:
        site.otherwise = lambda _, site=site: answer(site)
    pool(
        project,
        [f"{site.url}/{n}" for site in sites for n in range(6)],
        concurrency=8,
        hostConcurrency=2,
        hostThrottle=600,
    )
    project.drain()
    assert [max(counts) for counts in zip(*most, strict=True)] == [2, 3]
    for site in sites:
        assert min(b - a for a, b in pairwise(sorted(at for at, _, _ in site.log))) > 0.05


@pytest.mark.parametrize("works", [r"/v1/", r"nothing else"], ids=["its folder", "other items"])
def test_one_bad_url_dies_on_a_host_with_no_front_page(project, site, works):
    site.pages, site.otherwise = {f"/v1/{n}": "ok" for n in range(6) if n != 2} | {works: 404}, lambda _: 502
    pool(project, [f"{site.url}/v1/{n}" for n in range(6)])
    summary = project.drain(code=1)
    assert (summary["done"], summary["dead"]) == (5, 1)


@pytest.mark.parametrize(
    ("refusal", "front_too"),
    [(503, False), (503, True), ((403, "", {"Retry-After": "1"}), True)],
    ids=["503", "503 all", "403"],
)
def test_a_rate_limit_in_other_words_costs_no_item(project, site, refusal, front_too):
    served = [0]

    def answer(path):
        if path == "/" and not front_too:
            return "ok"
        if time.monotonic() - served[0] < 0.03:
            return refusal
        served[0] = time.monotonic()
        return "ok"

    site.otherwise = answer
    pool(project, [f"{site.url}/{n}" for n in range(12)], concurrency=4)
    assert project.drain()["done"] == 12


def test_a_host_is_known_to_have_answered_however_many_came_after_it(monkeypatch):
    monkeypatch.setattr(hosts.HostLimiters, "follow_store", lambda _: None)
    limiters = hosts.HostLimiters(None)
    limiters.of("first").on_answer("", time.monotonic(), ok=True)
    others = [limiters.of(f"host {n}") for n in range(5000)]
    assert limiters.of("first").answered and not others[0].answered


def test_a_process_that_starts_later_goes_on_from_the_pace_that_successes_have_raised():
    shared = []
    limiter = hosts.HostLimiter("host", lambda one: shared.append(one.pace and one.pace.rate))
    limiter.apply_peer_status(HostStatus("host", 0, 1.9, None, "another process"))
    while limiter.pace:
        assert limiter.pace.rate < 2 * (shared[-1] if shared else 1.9)
        limiter.on_answer("", time.monotonic(), ok=True)
    assert shared[-1] is None and len(shared) == 15


@pytest.mark.parametrize(
    ("data", "host"),
    [
        ("https://Bücher.example:443/a", "xn--bcher-kva.example"),
        ({"image": {"url": "http://cdn.test/1"}, "URL": "http://me:pw@a.test:81?x"}, "a.test:81"),
        ({"itemId": "1", "payload": {"from": "http://b.test/", "url": "http://a.test"}}, "a.test"),
        ({"one": "http://a.test/", "other": "http://b.test/"}, ""),
        (["http://a.test/", "http://b.test/"], ""),
        ({"note": "see http://a.test/"}, ""),
    ],
)
def test_the_host_of_an_item(data, host):
    assert host_of(json.dumps(data)) == host_of(json.dumps(data).replace("/", "\\/")) == host


@both_stores_long
def test_a_checkout_fills_every_worker_that_the_hosts_have_room_for(project):
    class Rooms:
        def __init__(self, rooms, last):
            self.last_host, self.room_at = f"h{last}.test", lambda host: rooms[int(host[1])]

    @given(
        st.lists(st.tuples(st.integers(0, 4), st.sampled_from(["", "a", "b"])), max_size=30),
        st.lists(st.integers(0, 3), min_size=5, max_size=5),
        st.integers(1, 8),
        st.integers(0, 4),
        st.booleans(),
    )
    def check(items, rooms, wanted, last, round_robin):
        def take(tx):
            enqueue.add(
                tx, "q", [NewItem(f'"http://h{n}.test/"', "", group) for n, group in items], enqueue.Options()
            )
            claimant = checkouts.Claimant("me", "worker", "a.py", lanes.DequeueOrder(round_robin))
            return checkouts.take(tx, "q", wanted, claimant, Rooms(rooms, last))

        taken = [int(one.host[1]) for one in project.workspace.db.transact(take, keep=False)]
        possible = [min(room, sum(n == host for n, _ in items)) for host, room in enumerate(rooms)]
        assert len(taken) == min(wanted, sum(possible))
        assert all(taken.count(host) <= most for host, most in enumerate(possible))

    check()
