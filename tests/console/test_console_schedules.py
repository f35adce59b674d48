from guida_cli.operations import dispatches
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
            await user.press("y", "Started d-", "charge running 5,000")
            await user.press("-", "pace is 80%.")
            await user.press("+", "pace is 100%.")
            await user.press("S", "charge suspended", "Resume all")
            await user.press("R", "charge running")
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
