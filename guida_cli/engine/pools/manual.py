"""Executions that a person asks for: a script by itself, or a pool's next item."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.engine import Engine
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.pools import item_attempt
from guida_cli.store import checkouts, tasks


class Attempt(Struct, frozen=True):
    checkout: checkouts.Checkout
    outcome: Outcome
    accepted: bool


async def run_script(
    engine: Engine, name: str, input: Any, timeout: float | None, options: BrowserOptions
) -> Outcome:
    crew = WorkerGroup(engine, engine.load(name), 1, options)
    try:
        start = tasks.Start("manual", name, name, engine.lease.id)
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
    crew = WorkerGroup(engine, engine.load(pool.script), 1, pool.browser)
    try:
        claimant = item_attempt.claimant(engine, pool, "manual")
        for checkout in await engine.committer.write(lambda tx: checkouts.take(tx, pool.queue, 1, claimant)):
            on_start(checkout)
            with engine.pools.fed():
                outcome = await item_attempt.attempt(crew.workers[0], checkout, pool)
                return Attempt(checkout, outcome, await engine.committer.submit(outcomes.land, outcome))
        return None
    finally:
        await crew.close()
