"""What a batch and a dispatch share: filling a list, and running and reporting one of its records."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from guida_cli.config.names import DEAD_PREFIX
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.formats.jsontext import loads
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx
from guida_cli.store.work.checkouts import Checkout
from guida_cli.store.work.states import NewRecord


async def fill(
    runtime: Runtime, records: Iterator[NewRecord], add: Callable[[list[NewRecord], Tx], None]
) -> bool:
    """Stores the records, a chunk at a time. Returns False if guida is stopping, and some are left."""
    chunk = list(islice(records, ROWS_PER_STATEMENT))
    while chunk and not runtime.lifecycle.is_stopping:
        adding = runtime.committer.write(partial(add, chunk))
        try:
            chunk = list(islice(records, ROWS_PER_STATEMENT))
        finally:
            await adding
    return not chunk


class RecordRunner:
    def __init__(self, name: str, script: str, timeout: float, *, idempotent: bool = False) -> None:
        self._name = name
        self._timeout = timeout
        # To its script, a record looks like the item of a pool that never retries.
        self._as_pool = PoolConfig(
            name.removeprefix(DEAD_PREFIX) or "records", script, max_retries=0, idempotent=idempotent
        )

    async def run(self, worker: Worker, checkout: Checkout, identity: str) -> Outcome:
        """`identity` is what the record's idempotency key follows from."""
        claimed = ClaimedItem(checkout, self._as_pool)
        if checkout.last_error:
            return outcomes.not_run(claimed, checkout.last_error)
        return await worker.run(
            checkout.token,
            f"{self._name} #{checkout.number}",
            timeout=self._timeout,
            input=loads(checkout.data),
            item=claimed,
            identity=identity,
        )


def trouble(outcome: Outcome, *, accepted: bool) -> tuple[str, str] | None:
    """For a record that is worth a line in the log: what became of it, and why."""
    transition = outcome.transition
    if not accepted:
        return "is unknown", outcomes.LEASE_LOST
    if transition and transition.fate:
        return "failed" if transition.fate == "failed" else f"is {transition.fate}", str(transition.error)
    return ("succeeded, but threw", str(outcome.task.warning)) if outcome.failed_after_commit else None
