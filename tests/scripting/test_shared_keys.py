"""Scripts that read and then write one key lose no update, and repeat no effect."""

import json
import random
import threading
from contextlib import closing

import pytest

from guida_cli.store.results import results
from tests.engine.dispatch.target import Target, every_path
from tests.harness import both_stores_long, until

COUNT = {
    "a.js": """
        async function main() {
          const seen = g.store.get("out", "n")?.data ?? 0;
          await BETWEEN;
          g.store.put("out", "n", seen + 1);
          g.queue.commit();
        }
    """,
    "a.py": """
        async def main(g):
            seen = g.store.get("out", "n")
            await BETWEEN
            g.store.put("out", "n", (seen.data if seen else 0) + 1)
            g.queue.commit()
    """,
}
languages = pytest.mark.parametrize("script", list(COUNT))


@pytest.fixture
def target():
    with closing(Target()) as made:
        yield made


def drain_in_two_processes(project):
    for process in [project.start("workers", "start", "--drain") for _ in range(2)]:
        assert process.wait() == 0, process.output()


@both_stores_long
@languages
def test_a_counter_is_exact_across_processes_and_costs_no_attempt(project, script):
    project.pool(script, COUNT[script].replace("BETWEEN", "g.sleep(1)"), concurrency=4, maxRetries=0)
    project.enqueue(range(120))
    drain_in_two_processes(project)
    assert project.results() == {"n": 120}


@both_stores_long
def test_no_effect_is_repeated_to_keep_it_exact(project, target):
    code = COUNT["a.py"].replace("BETWEEN", f"g.http.post(f'{target.url}/{{g.input}}')")
    project.pool("a.py", code, concurrency=4)
    project.enqueue(range(60))
    drain_in_two_processes(project)
    assert (project.results(), target.paths()) == ({"n": 60}, every_path(60))


def test_a_change_after_an_effect_makes_a_dead_letter_that_names_the_key(project, target):
    release = target.holds()
    project.pool("a.py", COUNT["a.py"].replace("BETWEEN", f"g.http.post('{target.url}/0')"))
    project.enqueue([0])
    pool = project.start("workers", "start", "--drain")
    until(lambda: target.busy)
    project.workspace.db.transact(results.Put("out", "n", "100"))
    release.set()
    assert pool.wait() == 1
    assert '"n" in "out" was changed by someone else' in project.dead()[0]["lastError"]
    assert (project.results(), target.paths()) == ({"n": 100}, ["/0"])


def test_an_effect_that_was_already_waiting_rules_a_free_rerun_out(project, target):
    code = f"""
        import asyncio, os

        async def count(g):
            seen = g.store.get("out", "n")
            open("read", "w").close()
            while not os.path.exists("changed"):
                await g.sleep(10)
            try:
                await g.http.post("{target.url}/1")
            finally:
                open("refused", "w").close()
            g.store.put("out", "n", seen.data + 1)

        async def main(g):
            steps = g.http.get("{target.url}/"), g.http.post("{target.url}/0"), count(g)
            await asyncio.gather(*steps, return_exceptions=True)
            g.queue.commit()
    """
    release = target.holds()
    project.write("schedules.toml", f'[servers.one]\nurl = "{target.url}"\ninstances = 1')
    project.pool("a.py", code)
    project.enqueue([0])
    pool = project.start("workers", "start", "--drain")
    until((project.root / "read").exists)
    project.workspace.db.transact(results.Put("out", "n", "100"))
    project.write("changed", "")
    until((project.root / "refused").exists)
    release.set()
    assert (pool.wait(), target.paths()) == (1, ["/0"])


def test_items_run_in_parallel_once_one_has_only_read_the_key(project, target):
    code = f"""
        async def main(g):
            rate = g.store.get("out", "rate").data
            await g.http.post(f"{target.url}/{{g.input}}")
            g.store.put("prices", g.input, rate)
            g.queue.commit()
    """
    everyone = threading.Barrier(6, timeout=30)
    target.answer = lambda path: 200 + 0 * (len(target.calls) and everyone.wait())
    project.workspace.db.transact(results.Put("out", "rate", "2"))
    project.pool("a.py", code, concurrency=6, maxRetries=0)
    project.enqueue(range(7))
    assert project.drain()["done"] == 7


def test_a_write_under_another_name_is_as_safe(project, target):
    code = f"""
        async def main(g):
            seen, save = g.store.get("out", "n"), getattr(g.store, "pu" + "t")
            await g.http.post(f"{target.url}/{{g.input}}")
            save("out", "n", (seen.data if seen else 0) + 1)
            g.queue.commit()
    """
    target.takes(0.01)
    project.pool("a.py", code, concurrency=8)
    project.enqueue(range(24))
    assert project.drain()["done"] == project.results()["n"] == 24


@both_stores_long
def test_transfers_between_several_keys_keep_every_balance(project):
    code = """
        async def main(g):
            for account, change in g.input:
                seen = g.store.get("out", account)
                await g.sleep(1)
                g.store.put("out", account, (seen.data if seen else 0) + change)
            g.queue.commit()
    """
    chance, balances = random.Random(1), dict.fromkeys("abcd", 0)
    transfers = [list(zip(chance.sample("abcd", 2), (-n, n), strict=True)) for n in range(80)]
    for account, change in (step for transfer in transfers for step in transfer):
        balances[account] += change
    project.pool("a.py", code, concurrency=4, maxRetries=0)
    project.enqueue(transfers)
    drain_in_two_processes(project)
    assert project.results() == balances


def test_dispatch_children_count_exactly_too(project):
    project.write("a.py", COUNT["a.py"].replace("BETWEEN", "g.sleep(1)").replace("g.queue.commit()", ""))
    project.write("list.json", json.dumps(list(range(40))))
    project.write("schedules.toml", '[dispatchers.d]\nchild = "a.py"\nsource = "list.json"\npause = "10ms"')
    assert project.json("dispatch", "start", "d")["succeeded"] == 40
    assert project.results() == {"n": 40}


@both_stores_long
def test_an_increment_lands_once_with_its_verdict(project):
    code = """
        async function main() {
          g.store.increment("out", "n");
          g.store.increment("out", "sum", g.input / 2);
          if (g.input % 10 === 0 && g.worker.getContext().item.attempts === 1) throw new Error("once");
          g.queue.commit();
        }
    """
    project.pool("a.js", code, concurrency=4)
    project.enqueue(range(200))
    drain_in_two_processes(project)
    assert project.results() == {"n": 200, "sum": sum(range(200)) / 2}


def test_an_increment_of_what_is_no_number_says_so(project):
    project.workspace.db.transact(results.Put("out", "n", '"seven"'))
    project.pool("a.py", "def main(g):\n    g.store.increment('out', 'n')\n    g.queue.commit()")
    project.enqueue([1])
    project.drain(code=1)
    assert "number" in project.dead()[0]["lastError"]
    assert project.results() == {"n": "seven"}
