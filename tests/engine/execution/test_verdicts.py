"""Commit, abort and defer, and what lands with each, in both languages."""

import pytest

from tests.harness import both_stores_long

SAME_IN_BOTH = {
    "work.js": """
        async function main() {
          const { item } = g.worker.getContext();
          const { how } = item.data;
          g.store.put("out", how, item.attempts);
          g.queue.enqueue("children", { of: how });
          if (how === "commit") g.queue.commit(item.id);
          if (how === "abort") g.store.put("dies", item.attempts, g.queue.abort(item.id, "no good"));
          if (how === "reject") g.queue.abort(item.id, "never", { retry: false });
          if (how === "throw") throw new Error("boom");
          if (how === "late throw") { g.queue.commit(item.id); throw new Error("late"); }
          if (how === "defer") g.store.get("seen", 1) ? g.queue.commit(item.id) : g.queue.defer(item.id, 50);
          if (how === "defer") g.store.put("seen", 1, true);
        }
    """,
    "work.py": """
        async def main(g):
            item = g.worker.get_context().item
            how = item.data["how"]
            g.store.put("out", how, item.attempts)
            g.queue.enqueue("children", {"of": how})
            if how == "commit": g.queue.commit(item.id)
            if how == "abort": g.store.put("dies", item.attempts, g.queue.abort(item.id, "no good"))
            if how == "reject": g.queue.abort(item.id, "never", retry=False)
            if how == "throw": raise RuntimeError("boom")
            if how == "late throw": g.queue.commit(item.id); raise RuntimeError("late")
            if how == "defer": g.queue.commit(item.id) if g.store.get("seen", 1) else g.queue.defer(item.id, 50)
            if how == "defer": g.store.put("seen", 1, True)
    """,
}
SAME_IN_BOTH["blocking.py"] = SAME_IN_BOTH["work.py"].replace("async def", "def")


@pytest.mark.parametrize("script", SAME_IN_BOTH)
@both_stores_long
def test_writes_land_with_the_verdict_and_only_with_one(project, script):
    project.pool(script, SAME_IN_BOTH[script], concurrency=2)
    ways = ["commit", "abort", "reject", "throw", "late throw", "defer", "nothing"]
    project.enqueue([{"how": how} for how in ways])

    summary = project.drain(code=1)

    assert (summary["done"], summary["dead"], summary["remaining"]) == (3, 4, 0)
    assert project.results() == {"commit": 1, "abort": 4, "reject": 1, "late throw": 1, "defer": 1}
    assert project.results("dies") == {"1": False, "2": False, "3": False, "4": True}
    children = sorted(item["data"]["of"] for item in project.json("queue", "peek", "children"))
    assert children == ["abort", "commit", "defer", "defer", "late throw", "reject"]
    dead = {item["data"]["how"]: item for item in project.dead()}
    assert {how: item["attempts"] for how, item in dead.items()} == {
        "abort": 4,
        "reject": 1,
        "throw": 4,
        "nothing": 4,
    }
    assert "without a verdict" in dead["nothing"]["lastError"]
    line, kind = (9, "Error") if script.endswith(".js") else (9, "RuntimeError")
    assert dead["throw"]["lastError"] == f"{script}:{line}: {kind}: boom"


@both_stores_long
def test_a_script_reads_its_own_writes_and_nobody_else_does(project):
    project.pool(
        "own.py",
        """
        import json, subprocess, sys

        def main(g):
            g.store.put("c", "old", "replaced")
            g.store.put("c", "new", {"word": "Größe"})
            g.store.delete("c", "doomed")
            g.queue.enqueue("next", 1, key="k")
            g.queue.enqueue("next", 2, key="k")
            outside = subprocess.check_output([sys.executable, "-m", "guida_cli", "store", "list", "c", "--json"])
            g.store.put("out", "seen", [
                g.store.get("c", "old").data, g.store.get("c", "doomed"), g.store.count("c"),
                [r.key for r in g.store.list("c", sort="key", order="desc")],
                [r.key for r in g.store.search("c", "GRÖßE")],
                g.queue.count("next"), g.queue.peek("next").data,
                {r["key"]: r["data"] for r in json.loads(outside)},
            ])
            g.queue.commit()
        """,
    )
    project.run("seed.js", 'g.store.put("c", "old", 1); g.store.put("c", "doomed", 2)')
    project.enqueue([{}])
    project.drain()
    seen = ["replaced", None, 2, ["old", "new"], ["new"], 1, 1, {"old": 1, "doomed": 2}]
    assert project.results()["seen"] == seen
    assert project.results("c") == {"old": "replaced", "new": {"word": "Größe"}}


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ('g.store.put("out", undefined, 1)', "g.store.put: key: expected"),
        ('g.store.put("out", "k", g.sleep(1))', "is an await missing?"),
        ('g.queue.enqueue("q", {}, { priorty: 1 })', 'unknown key "priorty"; did you mean "priority"?'),
        ("g.queue.commit(999)", "has not checked out an item 999"),
    ],
)
def test_a_refused_call_fails_the_attempt_at_its_line_though_a_commit_follows(project, call, error):
    project.pool("bad.js", f'g.store.put("out", "before", 1);\n{call};\ng.queue.commit();', maxRetries=0)
    project.enqueue([{}])
    project.drain(code=1)
    [dead] = project.dead()
    assert dead["lastError"].startswith("bad.js:2: ") and error in dead["lastError"]
    assert project.results() == {}


@both_stores_long
def test_a_drain_waits_for_what_its_items_add_and_for_their_retries(project):
    project.write(
        "parent.py",
        """
        async def main(g):
            await g.sleep(300)
            for n in range(20):
                g.queue.enqueue("children", n)
            g.queue.commit()
        """,
    )
    project.write(
        "child.py",
        """
        async def main(g):
            item = g.worker.get_context().item
            g.queue.abort() if (item.data, item.attempts) == (7, 1) else g.queue.commit()
        """,
    )
    project.pools(
        {"queue": "q", "script": "parent.py"}, {"queue": "children", "script": "child.py", "retryDelay": 0.3}
    )
    project.enqueue([{}])
    summary = project.drain()
    assert [(q["queue"], q["done"], q["retried"]) for q in summary["queues"]] == [
        ("q", 1, 0),
        ("children", 20, 1),
    ]


@both_stores_long
def test_items_that_a_script_dequeues_need_verdicts_too(project):
    project.enqueue(["a", "b", "c"])
    taken = project.run(
        "take.js",
        """
        async function main() {
          const [a, b] = [g.queue.dequeue("q"), await g.queue.waitForItem("q")];
          g.queue.commit(a.id);
          const died = g.queue.abort(b.id, new Error("no"), { retry: false });
          return [a.data, died, g.queue.dequeue("q").data, await g.queue.waitForItem("q", { timeout: 30 })];
        }
        """,
    )
    assert taken == ["a", True, "c", None]
    counts = project.counts()
    assert (counts.done, counts.dead, counts.pending, counts.in_flight) == (1, 1, 1, 0)
    [left] = project.json("queue", "peek", "q")
    assert left["attempts"] == 1 and "without a verdict" in left["lastError"]


def test_the_summary_counts_scripts_that_fail_after_their_commit(project):
    project.pool("a.py", "def main(g):\n    g.queue.commit()\n    g.store.put('out', 'k', 1 / g.input)")
    project.enqueue([0, 1])
    [account] = project.drain(code=1)["queues"]
    assert (account["done"], account["failedAfterCommit"]) == (2, 1)
