import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.console.app import READER
from guida_cli.console.table import fit
from guida_cli.console.text import progress
from guida_cli.operations.work import queues, workers
from guida_cli.store.work.items import Selection
from guida_cli.store.work.states import WAITING
from tests.harness import PATIENCE, until

WORK = """
    def main(g):
        data = g.input.get("payload", g.input)
        g.log("working on", data["n"])
        if "error" in data:
            raise ValueError(data["error"])
        g.store.put("out", data["n"], {"square": data["n"] ** 2})
        g.queue.commit()
"""


@pytest.fixture
def pool(project):
    project.pool("work.py", WORK, maxRetries=0)


def numbers(count):
    return [{"n": n} for n in range(1, count + 1)]


async def test_every_tab_of_an_empty_workspace_says_what_to_do(project, console):
    project.pools()
    advice = [
        "guida enqueue",
        "queues.json",
        "Nothing has run",
        "--workflow",
        "schedule add",
        "[dispatchers.NAME]",
        "g.store.put",
    ]
    async with console() as user:
        for key, words in enumerate(advice, 1):
            await user.press(str(key), words)
        await user.click("Help", "It waits until someone releases it")
        await user.click("Pools", "No pool is declared")
        await user.press("7", "g.store.put")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
async def test_a_dead_letter_leads_to_its_ledger_history_and_its_log_and_is_retried(project, pool, console):
    project.enqueue([{"n": 1}, {"n": 2, "error": "no stock"}], workflow="orders", key_field="n")
    project.drain(code=1)
    async with console() as user:
        await user.sees("q stopped 0 0 0 0 1 1")
        await user.press("d", "#2", "ValueError: no stock", '"n": 2')
        await user.click("Ledger", "dead, at the stage q", "checked_out", "dead_lettered")
        await user.press("i", "item #2", "Attempts that went wrong")
        await user.press("t", "q #2 worker failed")
        await user.press("enter", "working on 2")
        await user.press("1", "q stopped")
        await user.press("d", "r Retry")
        await user.press("r", "#2 is back in q", "q has no dead letters")
        await user.press("escape", "q stopped 1 0 0 0 1 0")


async def test_dead_letters_are_retried_and_deleted_by_cause_after_a_question(project, pool, console):
    project.enqueue([{"n": n, "error": "too slow" if n < 3 else "gone"} for n in range(4)])
    project.drain(code=1)
    async with console() as user:
        await user.sees("d Dead letters")
        await user.press("d", "By cause")
        await user.press("c", "too slow 3", "gone 1")
        await user.press("r", "Put 3 dead letters of q")
        await user.press("y", "Retrying 3 dead letters")
        await user.until(lambda: "too slow" not in user.text)
        await user.press("x", "Delete 1 dead letter of q")
        await user.press("enter")
        await user.click("No")
        await user.until(lambda: not user.app.is_asking)
        assert project.counts().dead == 1
        await user.press("x", "Delete 1 dead letter of q")
        await user.click("Yes", "Deleted 1 dead letter")
    assert (project.counts().eligible, project.counts().dead) == (3, 0)


async def test_items_are_paged_held_and_deleted(project, pool, console):
    project.enqueue(numbers(130))
    async with console() as user:
        await user.sees("Enter Items")
        await user.press("enter", "1 to 100", '"n": 1 ')
        await user.click("Next", "101 to 130", '"n": 101')
        await user.click("#103", '"n": 103')
        await user.press("h", "Holding #103", "#103 held", "l Release")
        await user.press("l", "Released #103", "h Hold")
        await user.press("x", "Delete item #103")
        await user.press("y", "Deleted #103", "101 to 129")
        await user.press("[", "1 to 100")
        await user.press("end", "#100 ready")
        await user.pilot.resize_terminal(80, 18)
        await user.sees("#100 ready")
        await user.press("f", "No item of q is in flight")


async def test_the_cursor_stays_on_its_item_when_the_list_moves(project, pool, console):
    project.enqueue(numbers(5))
    async with console() as user:
        await user.sees("Enter Items")
        await user.press("enter", "#5")
        await user.press("down")
        await user.press("down", '"n": 3')
        queues.remove(project.workspace, [1], WAITING)
        await user.until(lambda: "#1" not in user.text)
        await user.press("h", "Holding #3")


async def test_a_queue_is_added_to_held_cooled_and_cleared(project, pool, console):
    project.enqueue(numbers(3), group="shop")
    async with console() as user:
        await user.sees("a Add")
        await user.press("a")
        await user.type("{oops", "JSON")
        await user.press("a")
        await user.type("https://example.com/", "q stopped 4 0 0")
        await user.press("h")
        await user.type("shop", "q stopped 1 0 3", "Held groups")
        await user.press("l", "Release every")
        await user.press("y", "q stopped 4 0 0")
        await user.press("c")
        await user.type("shop", "for how long")
        await user.type("2h", "q stopped 1 3 0", "Cooling groups")
        await user.press("o")
        await user.type("out.csv", "Wrote out.csv: 4 waiting")
        assert (project.root / "out.csv").read_text().count(",waiting,") == 4
        await user.press("X", "Delete 4 items of q")
        await user.press("y", "q stopped 0 0 0")


async def test_a_pool_is_started_paused_given_one_item_and_stopped(project, pool, console):
    project.enqueue(numbers(2))
    async with console() as user:
        await user.press("2", "q stopped")
        for _ in range(2):
            user.app.press("s")
        await user.sees("q idle 0/1 0 2 0")
        assert len(workers.status(project.workspace)[0].machines) == 1
        await user.click("p Pause", "q paused")
        project.enqueue([{"n": 7}, {"n": 8}])
        await user.press("o", "succeeded", "working on 7")
        await user.press("escape", "q paused 0/1 1")
        await user.press("r", "q idle 0/1 0 3")
        await user.press("x", "q stopped")
        await user.press("o", "No item of q is eligible")
        await user.press("7", "out 4")
        await user.press("enter", '"square": 64')
        await user.press("/")
        await user.type("49", '"square": 49')


def test_a_pool_outlives_the_console_that_started_it(project, pool, console, terminal):
    screen = terminal("console")
    screen.sees("Start")
    screen.press("s")
    screen.sees("goes on after you quit")
    screen.press("q")
    assert screen.ends() == 0

    project.enqueue(numbers(1))
    until(lambda: project.counts().done)


async def test_a_pool_that_cannot_start_says_why(project, console):
    project.pool("work.py", "def main(g:")
    async with console() as user:
        await user.sees("s Start")
        await user.press("s", "work.py:1", "q stopped")


async def test_a_running_task_shows_its_log_and_is_cancelled(project, console):
    project.pool("work.py", "async def main(g):\n    g.log('dozing')\n    await g.sleep(600_000)")
    project.enqueue(numbers(1))
    project.start("workers", "start", "--drain")
    async with console() as user:
        await user.press("3", "q #1 worker running", "dozing")
        await user.press("x", "becomes a dead letter")
        await user.press("y", "q #1 worker cancelled")
        await user.press("f", "There are no failed tasks")


async def test_a_run_is_held_searched_and_reconciled(project, pool, console):
    project.enqueue(numbers(2), workflow="orders", key_field="n")
    with project.workspace.db.write() as tx:
        tx.run("UPDATE ledger_items SET state = 'running' WHERE item_key = '2'")
    async with console() as user:
        await user.press("4", "orders running 2 2 0")
        await user.press("h", "orders held")
        assert project.counts().held == 2
        await user.press("l", "orders running")
        await user.press("/")
        await user.type("9", 'no item "9"')
        await user.press("/")
        await user.type("1", "1, of orders", "enqueued")
        await user.press("escape", "Reconcile")
        await user.press("c", "running in the ledger, but waiting")
        await user.press("F", "Make every repair")
        await user.press("y", "The ledger and the queues agree")


async def test_users_text_stays_text(project, console):
    name = "[red]q[/x]"
    project.pool("work.py", WORK, queue=name, maxRetries=0)
    project.enqueue(
        [{"n": 9007199254740993, "error": "[/b] \x1b[2J \0 \ud83d [@click=app.quit]x"}], queue=name
    )
    project.drain(code=1)
    async with console() as user:
        await user.sees(f"{name} stopped")
        await user.press(
            "d", f"{name}: dead letters", "9007199254740993", r"[/b] \x1b[2J \x00 \ud83d [@click=app.quit]x"
        )
        await user.press("x", f"of {name}, which is dead")
        await user.press("n")
        await user.press("r", f"back in {name}")
        assert "\x1b" not in user.text


async def test_edits_to_the_config_show_and_a_broken_one_is_reported(project, pool, console):
    async with console() as user:
        await user.sees("q stopped", "Press a to add an item")
        project.write("queues.json", '{"pools": [{"queue": "q", "scrpt": "work.py"}]}')
        await user.sees('did you mean "script"', "q stopped")
        project.pool("work.py", WORK, queue="fresh")
        await user.sees("fresh stopped")
        await user.until(lambda: "did you mean" not in user.text)


async def test_the_screen_answers_while_the_store_is_locked(project, pool, console):
    project.enqueue(numbers(1))
    locked, release = threading.Event(), threading.Event()

    def hold_the_lock():
        with project.workspace.db.write():
            locked.set()
            release.wait()

    async with console() as user:
        await user.press("2", "Pause all")
        holder = asyncio.create_task(asyncio.to_thread(hold_the_lock))
        try:
            await user.until(locked.is_set)
            await user.press("P", "Pause all…")
            await user.press("1", "q stopped 1")
        finally:
            release.set()
        await holder
        await user.sees("Paused q")


async def test_quitting_does_not_wait_for_a_slow_read(project, pool, console, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(queues, "counts", lambda workspace: release.wait(PATIENCE) and [])
    async with console() as user:
        await user.sees("Reading…")
        readers = [thread for thread in threading.enumerate() if thread.name == READER]
    assert readers
    assert all(reader.is_alive() and reader.daemon for reader in readers)
    release.set()


async def test_every_button_is_on_a_small_screen(project, pool, console):
    project.enqueue(numbers(1), workflow="orders", key_field="n")
    queues.set_hold(project.workspace, Selection("q", [1]), "to check")
    async with console((120, 40)) as user:
        for size in [(80, 24), (60, 16)]:
            await user.pilot.resize_terminal(*size)
            for key in ["2", "4", "1", "enter"]:
                await user.press(key)
                await user.until(lambda: user.app.state.controls)
                await user.sees("q Quit", *(control.label for control in user.app.state.controls))
            await user.press("1")


def test_the_console_needs_a_terminal_and_a_workspace(project):
    assert "there is no queues.json" in project.guida("console", code=2).stderr
    project.pools()
    assert "needs a terminal" in project.guida("console", code=2).stderr


@given(st.lists(st.integers(1, 300), min_size=1, max_size=8), st.integers(64, 250))
def test_columns_fit_and_only_the_widest_are_cut(widths, room):
    fitted = fit(widths, room)
    assert min(sum(widths), room - len(widths)) <= sum(fitted) <= room
    assert all(new in (old, max(fitted)) for old, new in zip(widths, fitted, strict=True))


@given(st.tuples(*[st.integers(0, 3) | st.integers(0, 10**7)] * 3).filter(any), st.integers(50, 250))
def test_a_progress_bar_fills_its_line_and_hides_no_share(shares, width):
    bar = progress(*shares, width)
    assert bar.cell_len == width
    assert len([span for span in bar.spans if span.end > span.start]) == sum(map(bool, shares))
