"""Executions that a person asks for: a script by itself, or a pool's next item."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.queues import PoolConfig
from guida_cli.engine import item_work, outcomes
from guida_cli.engine.engine import Engine
from guida_cli.engine.outcomes import Outcome
from guida_cli.engine.runner import Crew
from guida_cli.store import checkouts, tasks


class Attempt(Struct, frozen=True):
    checkout: checkouts.Checkout
    outcome: Outcome
    accepted: bool


async def run_script(
    engine: Engine, name: str, input: Any, timeout: float | None, options: BrowserOptions
) -> Outcome:
    crew = Crew(engine, engine.load(name), 1, options)
    try:
        start = tasks.Start("manual", name, name, engine.presence.id)
        task_id = await engine.committer.submit(tasks.start, start)
        with engine.pools.fed():
            outcome = await crew.workers[0].run(task_id, "", timeout=timeout, input=input)
            await engine.committer.submit(outcomes.land, outcome)
        return outcome
    finally:
        await crew.close()


async def run_one(
    engine: Engine, pool: PoolConfig, on_start: Callable[[checkouts.Checkout], None]
) -> Attempt | None:
    """Works the next eligible item, even of a paused pool. None if there is none."""
    crew = Crew(engine, engine.load(pool.script), 1, pool.browser)
    try:
        borrower = item_work.borrower(engine, pool, "manual")
        for checkout in await engine.committer.write(lambda tx: checkouts.take(tx, pool.queue, 1, borrower)):
            on_start(checkout)
            with engine.pools.fed():
                outcome = await item_work.attempt(crew.workers[0], checkout, pool)
                return Attempt(checkout, outcome, await engine.committer.submit(outcomes.land, outcome))
        return None
    finally:
        await crew.close()
