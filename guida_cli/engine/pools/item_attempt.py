"""One attempt at one queue item, as a pool's worker or `run-one` makes it."""

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker
from guida_cli.engine.runtime.runtime import Reporter
from guida_cli.formats.jsontext import loads
from guida_cli.rules import transitions
from guida_cli.rules.envelopes import missing_fields
from guida_cli.rules.times import span
from guida_cli.scripting.context import ClaimedItem
from guida_cli.store import lanes, tasks
from guida_cli.store.checkouts import Checkout, Claimant


def claimant(process_id: str, pool: PoolConfig, channel: tasks.Channel) -> Claimant:
    return Claimant(process_id, channel, pool.script, lanes.DequeueOrder.of(pool))


async def run(worker: Worker, checkout: Checkout, pool: PoolConfig) -> Outcome:
    claimed = ClaimedItem(checkout, pool)
    if pool.requires_workflow_envelope and (missing := missing_fields(loads(checkout.data))):
        return outcomes.rejected(
            claimed, f"the pool needs a workflow envelope, and the item lacks {', '.join(missing)}"
        )
    return await worker.run(checkout.token, _label(checkout), timeout=pool.timeout, item=claimed)


def report(reporter: Reporter, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
    """Logs an attempt that was not a plain success."""
    transition = outcome.transition
    if accepted and transition is transitions.COMMITTED and not outcome.task.warning:
        return
    if not accepted:
        reporter.warn(f"{_label(checkout)}: {outcomes.LEASE_LOST}")
    elif transition and transition.state == "dead":
        reporter.warn(f"{_label(checkout)} is a dead letter: {transition.error}")
    elif transition and transition.is_retry:
        reporter.warn(
            f"{_label(checkout)} failed attempt {checkout.attempts}, "
            f"next in {span(transition.delay)}: {transition.error}"
        )
    elif transition and transition.error:
        reporter.warn(f"{_label(checkout)} goes back with no attempt lost: {transition.error}")
    if outcome.task.warning and not (outcome.waits_for_host or outcome.is_rerun):
        reporter.warn(f"{_label(checkout)}: {outcome.task.warning}")


def _label(checkout: Checkout) -> str:
    return f"{checkout.queue} #{checkout.id}"
