"""Scheduled tasks, batches and dispatches through the tools."""

SCHEDULES = """
    [tasks.-daily]
    process = "child.py"
    input = { n = 1 }
    daily = "02:30"
    timezone = "Asia/Tokyo"

    [tasks.orders.batch]
    source = "records.json"
    consumer = "child.py"

    [dispatchers.charge]
    source = "records.json"
    child = "child.py"

    [dispatchers.slow]
    source = "records.json"
    child = "child.py"
    block = 1
    pause = "1h"
"""
CHILD = """
    from pathlib import Path

    def main(g):
        if g.input["n"] == 2 and not Path("mended").exists():
            raise ValueError("declined")
        g.store.put("out", g.input["n"], True)
"""


def declare(project):
    project.write("schedules.toml", SCHEDULES)
    project.write("child.py", CHILD)
    project.write("records.json", '[{"n": 1}, {"n": 2}, {"n": 3}]')


async def test_tasks_and_batches_run_on_demand(project, connect):
    declare(project)
    async with connect() as call:
        assert [task["state"] for task in await call.every("list_schedules")] == ["scheduled", "on-demand"]
        times = (await call("get_next_runs", name="-daily", count=2))["times"]
        assert [time[10:] for time in times] == ["T02:30:00+09:00"] * 2
        assert (await call("set_schedule_enabled", name="-daily", enabled=False))["state"] == "disabled"

        first = await call("run_schedule", name="-daily")
        assert (await call("get_schedule_run", runId=first["runId"], waitSeconds=50))["status"] == "succeeded"
        assert project.results() == {"1": True}

        second = await call("run_schedule", name="orders")
        run = await call("get_schedule_run", runId=second["runId"], waitSeconds=50)
        assert (run["total"], run["succeeded"], run["failed"]) == (3, 2, 1)
        [failure] = await call.every("list_batch_failures", runId=run["id"])
        assert "declined" in failure["error"]
        assert [one["name"] for one in await call.every("list_schedule_runs", limit=1)] == [
            "orders",
            "-daily",
        ]


async def test_a_dispatch_runs_and_its_failures_are_redone(project, connect):
    declare(project)
    async with connect() as call:
        id = (await call("start_dispatch", name="charge"))["dispatchId"]
        ended = await call("get_dispatch", id=id, waitSeconds=50)
        assert (ended["state"], ended["succeeded"], ended["failed"]) == ("completed", 2, 1)
        [failure] = await call.every("list_dispatch_failures", id=id)
        assert "declined" in failure["error"]

        project.write("mended", "")
        again = (await call("redo_dispatch", id="charge"))["dispatchId"]
        assert (await call("get_dispatch", id=again, waitSeconds=50))["succeeded"] == 1
        assert [one["id"] for one in await call.every("list_dispatches", limit=1)] == [again, id]
        assert project.results().keys() == {"1", "2", "3"}


async def test_a_dispatch_is_steered_and_braked(project, connect):
    declare(project)
    async with connect("--allow-destructive") as call:
        await call("suspend_all_dispatches")
        assert "suspended" in await call.refusal("start_dispatch", name="slow")
        await call("resume_all_dispatches")

        id = (await call("start_dispatch", name="slow"))["dispatchId"]
        assert id in await call.refusal("start_dispatch", name="slow")
        assert (await call("steer_dispatch", id=id, action="slower"))["percent"] < 100
        assert any(
            "slower" in one["reason"] for one in (await call("explain_dispatch_pace", id=id))["decisions"]
        )
        for action, state in [
            ("pause", "paused"),
            ("extend", "paused"),
            ("resume", "running"),
            ("stop", "stopped"),
        ]:
            assert (await call("steer_dispatch", id=id, action=action))["state"] == state
        assert [one["state"] for one in await call.every("list_dispatchers")] == ["available", "busy"]

        await call.ended()
        assert (await call("steer_dispatch", id=id, action="resume"))["state"] == "running"
        await call("steer_dispatch", id=id, action="stop")
        while (await call.client.call_tool("discard_dispatch", {"id": id})).is_error:
            await call("get_dispatch", id=id, waitSeconds=1)
        assert (await call("get_dispatch", id=id))["state"] == "discarded"
