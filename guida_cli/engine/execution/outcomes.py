"""What an execution comes to: its task's record, and the verdicts and writes that land with it."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from guida_cli.engine.execution.deadlines import Execution
from guida_cli.errors import GuidaError, UsageError
from guida_cli.pages.errors import BrowserLost
from guida_cli.rules import verdicts
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.verdicts import ItemTransition
from guida_cli.scripting.context import ClaimedItem, ExecutionContext
from guida_cli.scripting.errors import Failure, RunnerDied
from guida_cli.scripting.scripts import ScriptResult
from guida_cli.store import checkouts, tasks
from guida_cli.store.checkouts import AttemptWrites, Verdict
from guida_cli.store.transaction import Tx

LEASE_LOST = "the lease was lost and the item went back to its queue, so nothing of this attempt landed"


class Outcome(Struct, frozen=True):
    task: tasks.End
    landing: AttemptWrites = AttemptWrites(())
    value: Any = None
    transition: ItemTransition | None = None
    """What became of a per-item script's item."""
    setup_error: UsageError | None = None
    """Set if the script could not work, whatever its input."""
    unstable: int = 0
    put_off: bool = False
    """The item went back to wait for its host."""
    wrote: bool = False
    in_doubt: bool = False
    """Something was cut off that may have had its effect."""


class FailureCause(Struct, frozen=True):
    """Why a script did not simply return."""

    status: tasks.Status
    error: str
    crash: bool = False
    blameless: bool = False
    permanent: bool = False
    delay: float = 0.0

    def transition_for(self, claimed: ClaimedItem) -> ItemTransition:
        if self.crash:
            return verdicts.crashed(self.error, claimed.checkout.crashes)
        if self.status == "deferred":
            return verdicts.deferred(self.delay)
        if self.blameless:
            return verdicts.released(claimed.checkout.crashes)
        return claimed.failed(self.error, retry=not self.permanent)


_NO_VERDICT = FailureCause(
    "failed", "the script ended without a verdict; call g.queue.commit, abort or defer"
)
_SHUT_DOWN = FailureCause("interrupted", "guida stopped before the script had ended", blameless=True)
_CANCELLED = FailureCause("cancelled", "the task was cancelled", permanent=True)
_HELD_UP = FailureCause("interrupted", "another item's script held up the process", blameless=True)


def conclude(execution: Execution, ended: ScriptResult, browser_trouble: GuidaError | None) -> Outcome:
    """`browser_trouble` is what befell the browser meanwhile, whether or not the script caught it."""
    context, item = execution.context, execution.context.item
    failure = None if execution.stopped else ended.failure
    if failure and failure.trace:
        context.log(failure.trace, echo=False)
    mishap = _mishap(execution, failure)
    setup_error = _setup_error(context, failure, browser_trouble if item or failure else None)
    warnings = (
        [f"{count(len(context.unstable), 'wait')} ended on a changing page"] if context.unstable else []
    )
    status: tasks.Status
    if item is None:
        status, error = (mishap.status, mishap.error) if mishap else ("succeeded", None)
        task = tasks.End(context.task_id, status, error, "; ".join(warnings) or None, context.log_lines)
        landing = AttemptWrites(list(_dequeued(context, mishap, verdicts_stand=True)))
        in_doubt = context.requests.in_doubt or isinstance(browser_trouble, BrowserLost)
        return Outcome(
            task,
            landing,
            ended.value,
            None,
            setup_error,
            len(context.unstable),
            False,
            context.wrote,
            in_doubt,
        )
    excuse = _excuse(execution, setup_error, browser_trouble)
    transition = _standing_verdict(item, mishap, excuse)
    put_off = False
    if transition:
        status, error, writes = _status_of(transition), transition.error, context.writes(transition)
        warnings += [f"after its verdict: {mishap.error}"] if mishap else []
        warnings += [f"the pool is on hold: {context.hold.reason}"] if context.hold else []
    else:
        cause = mishap if mishap in (_SHUT_DOWN, _CANCELLED) else excuse or mishap
        cause = cause or _NO_VERDICT
        transition, status, error, writes = cause.transition_for(item), cause.status, cause.error, []
        if put_off := status == "deferred":
            error, warnings = None, [*warnings, cause.error]
    given = [Verdict(item.checkout, transition)]
    if len(context.claimed_items) > 1:
        given += _dequeued(context, mishap, verdicts_stand=context.lands_whole(transition))
    task = tasks.End(context.task_id, status, error, "; ".join(warnings) or None, context.log_lines)
    return Outcome(
        task, AttemptWrites(given, writes), None, transition, setup_error, len(context.unstable), put_off
    )


def unrun(claimed: ClaimedItem, error: str) -> Outcome:
    transition = verdicts.rejected(error)
    task = tasks.End(claimed.checkout.token, "failed", error)
    return Outcome(task, AttemptWrites([Verdict(claimed.checkout, transition)]), transition=transition)


def land(tx: Tx, outcomes: Sequence[Outcome]) -> list[bool]:
    """A step for the committer. Returns whether each outcome was accepted."""
    accepted = checkouts.land(tx, [outcome.landing for outcome in outcomes])
    ends = [
        outcome.task if stands else structs.replace(outcome.task, status="interrupted", error=LEASE_LOST)
        for outcome, stands in zip(outcomes, accepted, strict=True)
    ]
    tasks.end(tx, ends)
    if not all(accepted):
        checkouts.recover(tx, LEASE_LOST)
    return accepted


def _mishap(execution: Execution, failure: Failure | None) -> FailureCause | None:
    if execution.stopped == "timeout":
        return FailureCause("timeout", f"the script timed out after {span(execution.timeout or 0)}")
    if execution.stopped:
        return _CANCELLED if execution.stopped == "cancelled" else _SHUT_DOWN
    if failure is None:
        return None
    if isinstance(failure.error, RunnerDied):
        return FailureCause("interrupted", failure.message, crash=True)
    return FailureCause("failed", execution.context.clean(failure.message), permanent=failure.is_permanent)


def _setup_error(
    context: ExecutionContext, failure: Failure | None, trouble: GuidaError | None
) -> UsageError | None:
    if isinstance(trouble, UsageError):
        return trouble
    return UsageError(context.clean(failure.message)) if failure and failure.is_setup else None


def _excuse(
    execution: Execution, setup_error: UsageError | None, trouble: GuidaError | None
) -> FailureCause | None:
    """A reason for failing that is not the item's doing."""
    if setup_error:
        return FailureCause("failed", str(setup_error), blameless=True)
    if trouble:
        return FailureCause("interrupted", str(trouble), crash=True)
    if put_off := execution.context.requests.put_off:
        return FailureCause("deferred", put_off[0], delay=put_off[1])
    return _HELD_UP if execution.held_up else None


def _standing_verdict(
    item: ClaimedItem, mishap: FailureCause | None, excuse: FailureCause | None
) -> ItemTransition | None:
    # A script that was cut off may have had more to write after its verdict.
    if item.transition is None or (mishap and mishap.status == "interrupted"):
        return None
    # Scripts often abort on any error, also on one that should cost the item nothing.
    return None if excuse and item.transition.error else item.transition


def _status_of(transition: ItemTransition) -> tasks.Status:
    return "succeeded" if transition.state == "done" else "deferred" if transition.refund else "failed"


def _dequeued(
    context: ExecutionContext, mishap: FailureCause | None, *, verdicts_stand: bool
) -> Iterator[Verdict]:
    """For the items that a script took itself. Their verdicts stand only if all its writes do."""
    unsettled = structs.replace(mishap or _NO_VERDICT, permanent=False)
    for claimed in context.claimed_items.values():
        if claimed is context.item:
            continue
        if claimed.transition is None:
            yield Verdict(claimed.checkout, unsettled.transition_for(claimed))
        else:
            yield Verdict(claimed.checkout, claimed.transition if verdicts_stand else verdicts.released(0))
