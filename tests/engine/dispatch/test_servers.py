"""Instances: never more calls than a server has, whoever makes them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.config.dispatch import ServerConfig
from guida_cli.rules.dispatch.servers import Claim, server_of, share, url_parts
from tests.engine.dispatch.target import every_path
from tests.harness import both_stores_long, until

FETCH = """
async def main(g):
    await g.http.get(g.input["url"])
    g.queue.commit()
"""
HOLDERS = {
    "child.py": """
import urllib.request
def main(g):
    g.server.acquire("pay")
    urllib.request.urlopen(f"URL/{g.input['n']}").close()
    g.server.release("pay")
""",
    "child.js": """
async function main() {
  await g.server.acquire("pay");
  await Promise.all([fetch(`URL/${g.input.n}`).then(() => g.http.get("URL/")), g.sleep(1)]);
}
""",
}


@pytest.mark.parametrize(
    ("url", "server"),
    [
        ("https://pay.example.com/v2/charge?x=1", "new"),
        ("https://user@PAY.example.com:443/v2", "new"),
        ("https://pay.example.com/v22", "all"),
        ("https://pay.example.com", "all"),
        ("https://pay.example.com.evil.test/v2", None),
        ("https://pay.example.com:8443/v2", None),
    ],
)
def test_a_url_belongs_to_the_server_with_the_longest_url_over_it(url, server):
    urls = {"all": "https://pay.example.com", "new": "https://pay.example.com/v2/", "database": None}
    assert (
        server_of(url_parts(url), {name: ServerConfig(url=u, instances=1) for name, u in urls.items()})
        == server
    )


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(1, 20), st.floats(0, 9)), min_size=2, max_size=6))
def test_shares_use_every_instance_that_is_wanted_and_no_more(instances, wants):
    claims = [Claim(str(n), 0, wanted, at) for n, (wanted, at) in enumerate(wants)]
    shares = {one: share(instances, one, [other for other in claims if other is not one]) for one in claims}
    assert sum(shares.values()) == min(instances, sum(one.wanted for one in claims))
    assert all(got == one.wanted or got >= max(shares.values()) - 1 for one, got in shares.items())


@pytest.mark.parametrize(("template", "most"), [("careful", 2), ("balanced", 3), ("agile", 4)])
def test_a_template_leaves_part_of_a_server_to_others(charge, target, template, most):
    release = target.holds()
    charge.declare(20, instances=4, template=template)
    process = charge.start()
    until(lambda: target.busy >= most and charge.do("monitor")["ticks"])
    release.set()
    assert (process.wait(), target.most_busy) == (0, most)


@both_stores_long
@pytest.mark.parametrize("instances", [1, 3])
def test_instances_hold_across_processes_and_each_gets_its_turn(project, charge, target, instances):
    target.takes(0.02)
    charge.declare(100_000, instances=instances, template="agile", rules="manual")
    project.pool("fetch.py", FETCH, concurrency=6)
    project.enqueue([{"url": f"{target.url}/item-{n}"} for n in range(40)])
    charge.start()
    until(lambda: target.calls)
    pools = [project.start("workers", "start", "--drain") for _ in range(2)]
    assert [pool.wait() for pool in pools] == [0, 0]
    assert sum("item" in path for path in target.paths()) == 40
    assert target.most_busy == instances


def test_a_dead_process_gives_its_instances_up(project, charge, target):
    release = target.holds()
    charge.declare(5, instances=1)
    project.pool("fetch.py", FETCH)
    project.enqueue([{"url": f"{target.url}/item"}])
    holder = charge.start()
    until(lambda: target.busy)
    pool = project.start("workers", "start", "--drain")
    until(lambda: project.status()["waitingReason"] == "1 waiting for an instance of pay")
    holder.kill()
    release.set()
    assert pool.wait() == 0


@pytest.mark.parametrize("child", HOLDERS)
def test_a_script_holds_an_instance_around_other_work(charge, target, child):
    target.takes(0.03)
    charge.declare(12, HOLDERS[child], child, instances=2, template="agile")
    assert charge.run()["succeeded"] == 12
    assert (target.paths(), target.most_busy) == (every_path(12), 2)


def test_waiting_children_stay_bounded_under_manual_rules(charge, target):
    release = target.holds()
    charge.declare(5000, instances=2, rules="manual", max_running=1000, block=5, pause="50ms")
    charge.start()
    until(lambda: len(charge.do("monitor")["ticks"]) >= 8)
    assert charge.status.launched <= 30
    assert (charge.status.percent, charge.decisions()) == (100, [])
    release.set()
