"""Quick items are claimed before they are asked for, and nobody can tell."""

from guida_cli.store.work import tasks
from tests.harness import both_stores, until

STALLING = """
    import asyncio, os

    async def main(g):
        while g.input == 1500 and not os.path.exists("go"):
            open("stalled", "w").close()
            await asyncio.sleep(0.01)
        g.store.put("out", g.input, g.worker.get_context().item.attempts)
        g.queue.commit()
"""


@both_stores
def test_an_item_that_turns_slow_keeps_no_other_and_costs_none_an_attempt(project):
    project.pool("a.py", STALLING, concurrency=1)
    project.enqueue(range(3000))
    drain = project.start("workers", "start", "--drain")
    until((project.root / "stalled").exists)
    until(lambda: (project.counts().in_flight, project.counts().done) == (1, 1500))
    project.write("go", "")
    assert drain.wait() == 0
    assert list(project.results().items()) == [(str(n), 1) for n in range(3000)]
    with project.reading() as tx:
        assert len(tasks.latest(tx, tasks.TaskFilter(), None)) == 3000


def test_an_urgent_item_that_a_script_adds_is_still_next(project):
    code = """
        async def main(g):
            if g.input == 1500:
                g.queue.enqueue("q", "urgent", priority=1)
            g.store.put("out", g.input, 1)
            g.queue.commit()
    """
    project.pool("a.py", code, concurrency=1)
    project.enqueue(range(3000))
    project.drain()
    assert list(project.results())[1500:1503] == ["1500", "urgent", "1501"]
