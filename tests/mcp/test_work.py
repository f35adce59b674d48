"""Work done from start to end through the tools."""

import asyncio

import pytest

from tests.harness import until

DOUBLE = """
    from pathlib import Path

    def main(g):
        print("doubling", g.input["n"])
        if g.input["n"] == 2 and not Path("mended").exists():
            raise ValueError("two is unlucky")
        g.store.put("out", g.input["n"], g.input["n"] * 2)
        g.queue.commit()
"""


def numbers(*values):
    return [{"n": n} for n in values]


@pytest.mark.parametrize(("mode", "store"), [("auto", "sqlite"), ("legacy", "sqlite"), ("auto", "postgres")])
async def test_a_client_enqueues_drains_reads_results_and_retries_a_dead_letter(project, connect, mode):
    project.pool("a.py", DOUBLE, maxRetries=1)
    async with connect(mode=mode) as call:
        assert await call("enqueue", queue="q", items=numbers(1, 2, 3, 3), key="n") == {
            "added": 3,
            "skipped": 1,
        }
        pool = await call.drain()
        assert (pool["remaining"], pool["failed"]) == (0, 1)
        assert {r["key"]: r["data"] for r in await call.every("list_results", collection="out")} == {
            "1": 2,
            "3": 6,
        }

        [cause] = await call.every("list_dead_letter_causes", queue="q")
        [dead] = await call.every("list_dead_letters", queue="dead_q", match="unlucky")
        assert (cause["count"], dead["data"]) == (1, {"n": 2})
        errors = (await call("get_item", id=dead["id"]))["errors"]
        assert await call.every("list_tasks", status="failed", limit=1) == errors[::-1]
        assert (await call.every("read_task_log", id=errors[0]["id"]))[0]["text"] == "doubling 2"

        project.write("mended", "")
        assert "say which" in await call.refusal("retry_dead_letters", queue="q")
        assert await call("retry_dead_letters", queue="q", ids=[dead["id"]]) == {"count": 1}
        await call.drain()
        assert (await call("get_result", collection="out", key="2"))["data"] == 4
        assert await call.every("list_collections") == [{"collection": "out", "count": 3}]
        assert [(q["done"], q["dead"]) for q in await call.every("list_queues")] == [(3, 0)]


async def test_a_pool_starts_once_is_steered_and_outlives_the_server(project, connect):
    project.pool("a.py", DOUBLE)
    async with connect() as call:
        both = await asyncio.gather(*(call("start_pools", drain=False) for _ in "ab"), return_exceptions=True)
        [started] = (one for one in both if isinstance(one, dict))
        assert [one["pid"] for one in (await call.pool())["machines"]] == [started["pid"]]
        assert await call.refusal("start_pools") == "already running: q"
        assert await call("steer_pools", action="pause") == {"queues": ["q"]}
        await call("enqueue", queue="q", items=numbers(1))
        assert (await call.pool(waitSeconds=50))["state"] == "paused"
        await call("steer_pools", action="resume")
        assert (await call.pool(waitSeconds=50))["remaining"] == 0
        assert project.results() == {"1": 2}
    project.enqueue(numbers(3))
    until(lambda: "3" in project.results())
    async with connect() as call:
        await call("steer_pools", action="stop", queue="q")
        assert (await call.pool(waitSeconds=50))["state"] == "stopped"


async def test_one_item_runs_in_the_background_and_can_be_cancelled(project, connect):
    project.pool("a.py", "async def main(g):\n    await g.sleep(600_000)")
    async with connect("--allow-destructive") as call:
        assert "No item of q is eligible" in await call.refusal("run_one_item", queue="q")
        await call("enqueue", queue="q", items=numbers(1))
        started = await call("run_one_item", queue="q")
        task = await call("get_task", id=started["taskId"])
        assert (task["status"], task["itemId"]) == ("running", started["itemId"])
        await call("cancel_task", id=task["id"])
        assert (await call("get_task", id=task["id"], waitSeconds=50))["status"] == "cancelled"


async def test_a_name_that_looks_like_an_option_stays_a_name(project, connect):
    project.write("a.py", DOUBLE)
    project.pools({"queue": "--help", "script": "a.py"}, {"queue": "other", "script": "broken.py"})
    project.write("broken.py", "def main(:")
    async with connect() as call:
        await call("enqueue", queue="--help", items=numbers(1))
        await call.drain("--help")
        assert project.results() == {"1": 2}
        assert (await call.refusal("start_pools", queues=["other"])).startswith("broken.py:1: SyntaxError")


async def test_holds_and_the_ledger(project, connect):
    project.pool("a.py", "def main(g):\n    g.queue.commit()")
    async with connect("--allow-destructive") as call:
        run = (await call("enqueue", queue="q", items=numbers(1, 2), key="n", workflow="w", groupBy="n"))[
            "runId"
        ]
        assert await call("hold_ledger_run", runId=run) == {"count": 2}
        await call("hold_items", queue="q", group="2", reason="later")
        await call("release_ledger_run", runId=run)
        assert (await call("get_queue", queue="q"))["heldGroups"] == [{"group": "2", "reason": "later"}]
        assert (await call.drain())["heldItemCount"] == 1
        [pending] = await call.every("list_ledger_items", runId=run, state="pending")
        assert (await call("get_ledger_item", id=pending["id"]))["itemKey"] == "2"
        await call("release_items", queue="q", group="2")
        await call.drain()
        assert [one["status"] for one in await call.every("list_ledger_runs")] == ["completed"]
        assert await call.every("reconcile_ledger") == []
        assert await call("repair_ledger") == {"count": 0}
