"""One attempt at one queue item, as a pool's worker or `run-one` makes it."""

from msgspec import structs

from guida_cli.config.queues import FILE_NAME, NO_WORK, PoolConfig
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, url_in
from guida_cli.engine.runtime.runtime import Reporter
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.rules.crawls.links import CrawlTarget
from guida_cli.rules.envelopes import missing_fields
from guida_cli.rules.times import span
from guida_cli.rules.work import transitions
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.errors import Source
from guida_cli.scripting.runner import Script
from guida_cli.store.crawls.pages import PageVisit
from guida_cli.store.work import lanes, tasks
from guida_cli.store.work.checkouts import Checkout, Claimant


def claimant(process_id: str, pool: PoolConfig, channel: tasks.Channel) -> Claimant:
    return Claimant(process_id, channel, pool.work, lanes.DequeueOrder.of(pool))


def script_of(executor: Executor, pool: PoolConfig) -> Script:
    """Raises UsageError if the script, or the crawl's config, is unusable."""
    root = executor.runtime.workspace.root
    if pool.form:
        from guida_cli.engine.forms.script import FormScript

        return FormScript(pool, Source(root / pool.work, root))
    if not (pool.script or pool.crawl):
        raise UsageError(f'{FILE_NAME}: the pool of "{pool.queue}": {NO_WORK}')
    if not pool.crawl:
        return executor.load(pool.script)
    from guida_cli.engine.crawls.script import CrawlScript

    return CrawlScript(
        pool, Source(root / pool.work, root), executor.load(pool.script) if pool.script else None
    )


async def run(worker: Worker, checkout: Checkout, pool: PoolConfig) -> Outcome:
    claimed = ClaimedItem(checkout, pool)
    if pool.requires_workflow_envelope and (missing := missing_fields(loads(checkout.data))):
        return outcomes.not_run(
            claimed, f"the pool needs a workflow envelope, and the item lacks {', '.join(missing)}"
        )
    outcome = await worker.run(checkout.token, _label(checkout), timeout=pool.timeout, item=claimed)
    return _with_visit(outcome, claimed) if claimed.visit or outcome.failure else outcome


def report(reporter: Reporter, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
    """Logs an attempt that was not a plain success."""
    transition = outcome.transition
    if accepted and transition is transitions.COMMITTED and not outcome.task.warning:
        return
    if not accepted:
        reporter.warn(f"{_label(checkout)}: {outcomes.LEASE_LOST}")
    elif transition and transition.fate == "unknown":
        reporter.warn(
            f"{_label(checkout)} is unknown, since it had sent {transition.sent}: {transition.error}"
        )
    elif transition and transition.fate == "rejected":
        reporter.warn(f"{_label(checkout)} is rejected: {transition.error}")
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


def _with_visit(outcome: Outcome, claimed: ClaimedItem) -> Outcome:
    """Adds what a pass needs to know of the item's page. A dead letter's links are followed too."""
    visit, key, state = claimed.visit, claimed.checkout.key, outcome.transition and outcome.transition.state
    missing = outcome.failure.missing_url if outcome.failure else None
    if missing and key and not claimed.pool.crawl and missing == url_in(loads(claimed.checkout.data)):
        visit = PageVisit(asked=key, key=key, page=CrawlTarget(missing), state="missing")
    if not visit or state == "waiting":
        return outcome
    if state == "dead" and visit.state == "read":
        visit = structs.replace(visit, state="failed", memory=None)
    return structs.replace(outcome, writes=structs.replace(outcome.writes, visit=visit))


def _label(checkout: Checkout) -> str:
    return f"{checkout.queue} #{checkout.id}"
