"""`guida workers run-one`: working a pool's next item, outside the pool."""

from collections.abc import Callable
from functools import partial

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.sign_in import MOST_TRIES
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.operations.crawls import passes
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.store.work import checkouts
from guida_cli.store.work.checkouts import Checkout


async def run_one(
    runtime: Runtime, executor: Executor, pool: PoolConfig, on_start: Callable[[Checkout], None]
) -> tuple[Checkout, Outcome, bool] | None:
    """Returns the item, its outcome and whether that was accepted. None if no item is eligible. A pause is ignored."""
    group = WorkerGroup(executor, item_attempt.script_of(executor, pool), QUEUE_ITEM, 1, pool.browser)
    try:
        await runtime.committer.write(partial(passes.begin_if_none, pool=pool))
        claimant = item_attempt.claimant(runtime.lease.id, pool, "manual")
        attempt: tuple[Checkout, Outcome, bool] | None = None
        # An item that finds the session expired goes back. Only this process knows that, so it takes one again.
        for _ in range(MOST_TRIES + 1):
            if attempt and not (
                group.sign_in and group.sign_in.is_due and attempt[1].task.status == "deferred"
            ):
                break
            take = partial(checkouts.take, queue=pool.queue, wanted=1, claimant=claimant)
            for checkout in await runtime.committer.write(take):
                if not attempt:
                    on_start(checkout)
                with executor.keeping_drains_open():
                    outcome = await item_attempt.run(group.workers[0], checkout, pool)
                    attempt = (
                        checkout,
                        *await runtime.committer.write(partial(outcomes.save_item, outcome=outcome)),
                    )
            if not attempt:
                break
        return attempt
    finally:
        await group.close()
