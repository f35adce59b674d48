from guida_cli.operations.dispatch import dispatches
from tests.harness import until


async def test_a_scheduled_task_is_run_now_disabled_and_looked_into(project, console):
    project.write("report.py", "def main(g): g.log('region', g.input['region'])")
    project.write(
        "schedules.toml",
        """
        parameters = { region = "eu" }
        [tasks.report]
        process = "report.py"
        daily = "02:30"
        input = { region = "${param('region')}" }
        """,
    )
    async with console() as user:
        await user.press("5", "report daily 02:30 scheduled")
        await user.press("i", '"region": "eu"')
        await user.press("escape", "Run now")
        await user.click("Run now", "Run report now?")
        await user.press("y", "Started run 1", "scheduled ok")
        await user.press("d", "disabled", "e Enable")
        await user.press("e", "scheduled ok")
        await user.press("enter", "succeeded", "Enter Log")
        await user.press("enter", "region eu")


async def test_a_dispatch_is_started_steered_plotted_and_redone(project, console):
    project.write("orders.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(5000)))
    project.write(
        "charge.py",
        """
        def main(g):
            if g.input["n"] == 1 and not g.store.get("out", "mended"):
                g.store.put("out", "mended", True)
                raise ValueError("card declined")
        """,
    )
    project.write(
        "schedules.toml",
        '[dispatchers.charge]\nsource = "orders.jsonl"\nchild = "charge.py"\nrules = "manual"',
    )

    def status():
        return dispatches.status(project.workspace, "charge")

    try:
        async with console() as user:
            await user.press("6", "charge available")
            await user.press("s", "Start charge?")
            await user.press("y", "Started d-", "charge busy running 5,000")
            await user.press("-", "pace is 80%.")
            await user.press("+", "pace is 100%.")
            await user.press("S", "charge suspended", "Resume all")
            await user.press("R", "charge busy running")
            await user.press("enter", "━ waiting", "Bottleneck")
            await user.press("p", "is paused until", "e Extend")
            ends = status().pause_ends_at
            await user.press("e")
            await user.until(lambda: status().pause_ends_at > ends and not user.app.working)
            await user.press("r", "p Pause")
            await user.press("x", "is stopped", "X Discard")
            await user.until(lambda: not _has_process(project))
            await user.press("X", "has not launched?")
            await user.press("y", "is discarded. Its pace")
            await user.press("f", "card declined")
            await user.press("r", "as a new dispatch?")
            await user.press("y", "is completed", "1 of 1")
    finally:
        project.guida("dispatch", "stop", "charge", code=None)
        until(lambda: not _has_process(project))


def _has_process(project):
    with project.reading() as tx:
        return tx.value("SELECT COUNT(*) FROM processes")


async def test_a_batch_is_declared_by_form_and_mapped_against_a_real_record(project, console):
    project.write("orders.json", '[{"no": 7, "customer": {"email": "[b]ada@shop.example"}}]')
    project.write("bill.py", "def main(g): raise ValueError(g.input)")
    project.write("schedules.toml", "# Mine.\n")
    async with console() as user:
        await user.press("5", "No task is declared")
        await user.press("n", "A new task")
        await user.fill(kind="a batch", timing="daily")
        await user.fill(name="bill", origin="orders.json", consumer="bill.py", daily="25:00")
        await user.click("Save", "25:00", "tasks.bill.daily")
        await user.fill(daily="02:00")
        await user.click("Save", "record 1 of 1", 'customer.email "[b]ada@shop.example"')
        await user.press("k", "no (key)")
        await user.press("end")
        await user.press("enter", "The name in g.input")
        await user.type("to", '"to": "[b]ada@shop.example"')
        assert (project.root / "schedules.toml").read_text().startswith("# Mine.")
        await user.press("escape", "Run now")
        await user.press("r", "Run bill now?")
        await user.press("y", "failing")
        await user.press("8", "failure bill", "What to do", "guida batch failures bill")
        await user.press("enter", "bill: run 1 failed", "Cause of failure")
        await user.press("escape", "Find")
        await user.press("F", "The key of")
        await user.type("7", "batch bill failed", "{'to': '[b]ada@shop.example'}")


async def test_a_batch_s_unknown_record_is_resolved(project, console):
    project.write("orders.json", '[{"no": 7}]')
    project.write(
        "bill.py", 'async def main(g):\n    await g.server.acquire("books")\n    raise ValueError("a bug")'
    )
    batch = 'tasks.bill.batch = { source = "orders.json", consumer = "bill.py", key = "no" }'
    project.write("schedules.toml", f"servers.books.instances = 1\n{batch}")
    project.guida("batch", "run", "bill", code=1)
    async with console() as user:
        await user.press("5", "f Unresolved")
        await user.press("f", "a bug", "It had sent")
        await user.press("s", "Did record 1 have its effect?")
        await user.press("y", "bill has no unknown record")
    assert project.json("find", 7)["events"][-1]["state"] == "succeeded"


async def test_a_dead_letter_is_mended_in_a_form(project, console):
    project.pool(
        "a.py",
        "def main(g):\n    g.store.put('out', 1, g.input['cents'] + 1)\n    g.queue.commit()",
        maxRetries=0,
    )
    project.enqueue([{"id": 7, "cents": "N/A", "note": "two\nlines"}])
    project.drain(code=1)
    async with console() as user:
        await user.sees("Dead")
        await user.press("d", "TypeError")
        await user.press("e", "Mend #1")
        await user.fill(cents="5")
        await user.press("enter", "#1 is back in q")
    assert project.json("dead-letter", "show", 1)["data"] == {"id": 7, "cents": 5, "note": "two\nlines"}
