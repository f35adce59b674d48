"""One attempt at one queue item, as a pool's worker or `run-one` makes it."""

from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine import outcomes
from guida_cli.engine.outcomes import Outcome
from guida_cli.engine.runner import Worker
from guida_cli.formats.jsontext import loads
from guida_cli.rules.envelopes import missing_fields
from guida_cli.rules.times import span
from guida_cli.scripting.scope import Loan
from guida_cli.store import lanes, tasks
from guida_cli.store.checkouts import Borrower, Checkout

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine, Reporter


def borrower(engine: "Engine", pool: PoolConfig, channel: tasks.Channel) -> Borrower:
    return Borrower(engine.presence.id, channel, pool.script, lanes.Order.of(pool))


async def attempt(worker: Worker, checkout: Checkout, pool: PoolConfig) -> Outcome:
    loan = Loan(checkout, pool)
    if pool.requires_workflow_envelope and (missing := missing_fields(loads(checkout.data))):
        return outcomes.unrun(
            loan, f"the pool needs a workflow envelope, and the item lacks {', '.join(missing)}"
        )
    return await worker.run(checkout.token, _label(checkout), timeout=pool.timeout, item=loan)


def tell(reporter: "Reporter", checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
    """Says whatever was not plain success."""
    fate = outcome.fate
    if not accepted:
        reporter.warn(f"{_label(checkout)}: {outcomes.LEASE_LOST}")
    elif fate and fate.state == "dead":
        reporter.warn(f"{_label(checkout)} is a dead letter: {fate.error}")
    elif fate and fate.is_retry:
        reporter.warn(
            f"{_label(checkout)} failed attempt {checkout.attempts}, next in {span(fate.delay)}: {fate.error}"
        )
    elif fate and fate.error:
        reporter.warn(f"{_label(checkout)} goes back with no attempt lost: {fate.error}")
    if outcome.task.warning and not outcome.put_off:
        reporter.warn(f"{_label(checkout)}: {outcome.task.warning}")


def _label(checkout: Checkout) -> str:
    return f"{checkout.queue} #{checkout.id}"
