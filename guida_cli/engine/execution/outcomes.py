"""Turns an execution that has ended into its outcome, and saves outcomes."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from guida_cli.engine.execution.deadlines import Execution
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import BrowserLost
from guida_cli.rules.text import LONGEST_MESSAGE, count, masked_json
from guida_cli.rules.times import span
from guida_cli.rules.work import transitions
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.transitions import COMMITTED, ItemTransition
from guida_cli.scripting.claimed_item import ClaimedItem
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import MustStartOver, RunnerDied, ScriptError
from guida_cli.scripting.runner import ScriptResult
from guida_cli.store.results import conflicts
from guida_cli.store.results.conflicts import Conflict, Guard
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, tasks
from guida_cli.store.work.checkouts import UNSEEN, AttemptWrites, Checkout, ItemUpdate

LEASE_LOST = "the lease was lost and another process took the item back, so nothing of this attempt landed"

_NOT_RERUN = (
    ", and it was not run again, since it may have had an effect. Check that before you retry it. "
    "To count, use g.store.increment"
)
_NO_VERDICT = FailureCause(
    "failed", "the script ended without a verdict; call g.queue.commit, abort or defer"
)
_SHUT_DOWN = FailureCause("interrupted", "guida stopped before the script had ended", "nobody")
_CANCELLED = FailureCause("cancelled", "the task was cancelled", permanent=True)
_STARVED = FailureCause("interrupted", "another item's script held up the process", "nobody")


class Outcome(Struct, frozen=True):
    """All that an execution leaves: its task's record, and the verdicts and writes to save with it."""

    task: tasks.End
    writes: AttemptWrites = AttemptWrites(())
    value: Any = None
    """What the script returned."""
    failure: FailureCause | None = None
    """None if the script returned or, if it was run for an item, if its own verdict stands."""
    transition: ItemTransition | None = None
    """What becomes of the item that it was run for."""
    setup_error: UsageError | None = None
    """Set if the script could not work, whatever its input."""
    unstable: int = 0
    """How many waits ended on a page that was still changing."""
    wrote: bool = False
    """It may have changed the store or a file before it ended."""
    reached_out: bool = False
    """See `Effects`."""
    found_nothing: bool = False
    """Its last request got a 404 or a 410."""
    looked_at_queues: bool = False
    dequeued: Sequence[tuple[str, str]] = ()
    """The queue, and the fate or else the state, of each item that the script took itself."""
    guard: Guard | None = None
    """What must hold for its writes to be saved. See `checked`."""
    failed_after_commit: bool = False
    hold_reason: str | None = None
    """Why a record has asked for its list to stop."""
    is_rerun: bool = False
    """Its item goes back at no cost, since what it read has changed."""

    @property
    def waits_for_host(self) -> bool:
        return bool(self.failure and self.failure.status == "deferred")


def conclude(execution: Execution, result: ScriptResult, browser_error: GuidaError | None) -> Outcome:
    """`browser_error` is what happened to the browser meanwhile, whether or not the script caught it."""
    context, error = execution.context, None if execution.stopped else result.error
    if error and error.trace:
        context.log(error.trace, echo=False)
    # A script that is never retried has succeeded if it returns, whatever became of the browser.
    browser_error = browser_error if error or execution.stopped or context.policy.retries else None
    failure, setup_error = _failure_of(execution, error), _setup_error(context, error, browser_error)
    warnings = (
        [f"{count(len(context.unstable), 'wait')} ended on a changing page"] if context.unstable else []
    )
    own, cause, stands, writes = None, failure, True, []
    if item := context.own:
        outside = _outside_cause(execution, setup_error, browser_error) if context.policy.retries else None
        transition, cause = _verdict(context, item, failure, outside)
        own = item.update(transition, context.effects, value_text(result.value))
        if context.policy.is_wary and cause and not own.sent and _was_cut_off(cause, browser_error):
            own = ItemUpdate(item.checkout, transition, UNSEEN)
        if not cause:
            writes = context.writes(transition)
            warnings += [f"after its verdict: {failure.reason}"] if failure else []
            warnings += [f"the pool is on hold: {context.hold.reason}"] if context.hold else []
        stands = not context.policy.retries or context.keeps_all_writes(transition)
    dequeued = list(_dequeued_updates(context, failure, stand=stands)) if context.dequeued else []
    outcome = Outcome(
        _task_end(context, cause, own.transition if own else None, warnings),
        AttemptWrites([own, *dequeued] if own else dequeued, writes),
        result.value,
        cause,
        own.transition if own else None,
        setup_error,
        len(context.unstable),
        context.wrote,
        context.effects.reached_out,
        execution.requests.found_nothing,
        context.looked_at_queues,
        context.saved_states
        + [(one.checkout.queue, one.transition.fate or one.transition.state) for one in dequeued],
        context.guard() if context.item and not cause else None,
        bool(failure and own and own.transition.state == "done"),
        context.hold_reason,
    )
    stale = context.item and context.used_keys and context.used_keys.stale
    if not stale or failure is _CANCELLED:
        return outcome
    # Another of its calls may have had an effect since the conflict was found.
    return _refused(outcome, structs.replace(stale, may_rerun=not context.effects.possible))


def not_run(claimed: ClaimedItem, error: str) -> Outcome:
    """The outcome of an item that becomes a dead letter without being run."""
    return settled_as(
        claimed.checkout, tasks.End(claimed.checkout.token, "failed", error), transitions.failed(error)
    )


def settled_as(checkout: Checkout, task: tasks.End, transition: ItemTransition) -> Outcome:
    """The outcome of an item whose script has sent nothing."""
    return Outcome(task, AttemptWrites([ItemUpdate(checkout, transition)]), transition=transition)


def checked(tx: Tx, outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """Replaces each outcome whose writes would lose another's update. Pass the result to `save`."""
    if not any(outcome.guard for outcome in outcomes):
        return outcomes
    found = conflicts.find(tx, [(outcome.guard, outcome.writes.writes) for outcome in outcomes])
    return [
        _refused(outcome, conflict) if conflict else outcome
        for outcome, conflict in zip(outcomes, found, strict=True)
    ]


def save_item(tx: Tx, outcome: Outcome) -> tuple[Outcome, bool]:
    """Checks and saves a per-item script's outcome. Returns it as saved, and whether it was accepted."""
    [final] = checked(tx, [outcome])
    return final, save(tx, [final])[0]


def save(tx: Tx, outcomes: Sequence[Outcome]) -> list[bool]:
    """A bulk write for the committer. Returns whether each was accepted: one whose lease was lost is not."""
    accepted = checkouts.save_attempts(tx, [outcome.writes for outcome in outcomes])
    ends = [
        outcome.task if stands else structs.replace(outcome.task, status="interrupted", error=LEASE_LOST)
        for outcome, stands in zip(outcomes, accepted, strict=True)
    ]
    tasks.end(tx, ends)
    if not all(accepted):
        checkouts.recover(tx, LEASE_LOST)
    return accepted


def task_status(transition: ItemTransition) -> tasks.Status:
    """The status of a task whose item got this verdict."""
    return "succeeded" if transition.state == "done" else "deferred" if transition.refund else "failed"


def value_text(value: Any) -> str | None:
    """What a script returned, as JSON with its secrets masked. One that is no JSON, or is long, is kept as text."""
    if value is None:
        return None
    try:
        text = masked_json(dumps(value))
    except (TypeError, ValueError, RecursionError):
        text = dumps(f"<{type(value).__name__}>")
    return text if len(text) <= LONGEST_MESSAGE else dumps(f"{text[:LONGEST_MESSAGE]}…")


def _verdict(
    context: ExecutionContext, item: ClaimedItem, failure: FailureCause | None, outside: FailureCause | None
) -> tuple[ItemTransition, FailureCause | None]:
    """The script's own verdict if that stands. Otherwise what its failure calls for, and that failure."""
    retries = context.policy.retries
    verdict = item.transition or (None if retries or failure else COMMITTED)
    if verdict and _stands(verdict, failure, outside, unfinished=bool(context.unfinished)):
        return verdict, None
    cause = (failure if failure in (_SHUT_DOWN, _CANCELLED) else outside or failure) or _NO_VERDICT
    if retries:
        return _transition_for(item, cause), cause
    return transitions.failed(cause.reason, is_deliberate=context.declared_failure is not None), cause


def _stands(
    verdict: ItemTransition, failure: FailureCause | None, outside: FailureCause | None, *, unfinished: bool
) -> bool:
    # A shutdown or a crash voids the verdict. After a timeout or an exception it stands, with the writes so far.
    if failure and (failure.status == "interrupted" or (unfinished and not verdict.error)):
        return False
    # Scripts often abort on any error, also on one that should cost the item nothing.
    return not (outside and verdict.error and verdict.fate != "rejected")


def _transition_for(item: ClaimedItem, cause: FailureCause) -> ItemTransition:
    if cause.blame == "crash":
        return transitions.crashed(cause.reason, item.checkout.crashes)
    if cause.status == "deferred":
        return transitions.deferred(cause.delay)
    if cause.blame != "work":
        return transitions.released(item.checkout.crashes, cause.reason)
    return transitions.failed(cause.reason) if cause.permanent else item.failed(cause.reason)


def _was_cut_off(failure: FailureCause, browser_error: GuidaError | None) -> bool:
    return failure.status != "failed" or isinstance(browser_error, BrowserLost)


def _refused(outcome: Outcome, conflict: Conflict) -> Outcome:
    """A per-item script's outcome without its writes. The item runs again only if that repeats no effect."""
    own, *dequeued = outcome.writes.updates
    if conflict.may_rerun:
        transition = transitions.released(own.checkout.crashes)
        task = structs.replace(
            outcome.task, status="deferred", error=None, warning=f"{conflict.reason}, so the item runs again"
        )
    else:
        error = f"{conflict.reason}. Nothing that it wrote was saved"
        if own.transition.is_retry:
            # The script has asked for another attempt itself.
            transition = structs.replace(own.transition, error=f"{own.transition.error}; {error}")
        else:
            transition = transitions.failed(error + (_NOT_RERUN if conflict.changed else ""))
        task = structs.replace(outcome.task, status="failed", error=transition.error)
    given = [ItemUpdate(own.checkout, transition, own.sent, own.had_effect)]
    given += [ItemUpdate(one.checkout, transitions.released(0), one.sent, one.had_effect) for one in dequeued]
    return Outcome(task, AttemptWrites(given), transition=given[0].transition, is_rerun=conflict.may_rerun)


def _task_end(
    context: ExecutionContext,
    failure: FailureCause | None,
    transition: ItemTransition | None,
    warnings: list[str],
) -> tasks.End:
    status: tasks.Status
    if failure and failure.status == "deferred":
        status, error, warnings = "deferred", None, [*warnings, failure.reason]
    elif failure:
        status, error = "interrupted" if failure.status == "stopped" else failure.status, failure.reason
    else:
        status, error = (task_status(transition), transition.error) if transition else ("succeeded", None)
    return tasks.End(context.task_id, status, error, "; ".join(warnings) or None, context.log_lines)


def _failure_of(execution: Execution, error: ScriptError | None) -> FailureCause | None:
    if execution.stopped == "timeout":
        reason = f"the script timed out after {span(execution.timeout or 0)}"
        if place := execution.context.unfinished:
            reason += f": main had returned, but work that it started at {place} had not ended; await it or cancel it"
        return FailureCause("timeout", reason)
    if execution.stopped:
        return _CANCELLED if execution.stopped == "cancelled" else _SHUT_DOWN
    if error is None:
        declared = execution.context.declared_failure
        return None if declared is None else FailureCause("failed", declared)
    if isinstance(error.exception, RunnerDied):
        return FailureCause("interrupted", error.message, "crash")
    if isinstance(error.exception, MustStartOver):
        return FailureCause("interrupted", error.message, "nobody")
    cause = error.exception
    missing = cause.url if isinstance(cause, NavigationError) and cause.is_missing else None
    reason = execution.context.clean(error.message)
    return FailureCause("failed", reason, permanent=error.is_permanent, missing_url=missing)


def _setup_error(
    context: ExecutionContext, error: ScriptError | None, browser_error: GuidaError | None
) -> UsageError | None:
    if isinstance(browser_error, UsageError):
        return browser_error
    return UsageError(context.clean(error.message)) if error and error.is_setup else None


def _outside_cause(
    execution: Execution, setup_error: UsageError | None, browser_error: GuidaError | None
) -> FailureCause | None:
    """A reason for failing that is not the item's fault, and so costs it no attempt.

    After an effect only a crash is free, since every other cause could have the effect repeated without end.
    """
    if browser_error and not setup_error:
        return FailureCause("interrupted", str(browser_error), "crash")
    if execution.context.effects.possible:
        return None
    if setup_error:
        return FailureCause("failed", str(setup_error), "setup")
    return execution.requests.deferral or (_STARVED if execution.starved else None)


def _dequeued_updates(
    context: ExecutionContext, failure: FailureCause | None, *, stand: bool
) -> Iterator[ItemUpdate]:
    """For the items that a script took itself. Their verdicts `stand` only if all its writes do."""
    cause = structs.replace(failure or _NO_VERDICT, permanent=False)
    for claimed in context.dequeued.values():
        if claimed.transition is None:
            transition = _transition_for(claimed, cause)
        else:
            transition = claimed.transition if stand else transitions.released(0)
        yield claimed.update(transition, context.effects)
