"""Turns an execution that has ended into its outcome, and saves outcomes."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from guida_cli.engine.execution.deadlines import Execution
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.errors import NavigationError
from guida_cli.pages.errors import BrowserLost
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.work import transitions
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.transitions import ItemTransition
from guida_cli.scripting.context import ClaimedItem, ExecutionContext
from guida_cli.scripting.errors import MustStartOver, RunnerDied, ScriptError
from guida_cli.scripting.runner import ScriptResult
from guida_cli.store.results import conflicts
from guida_cli.store.results.conflicts import Conflict, Guard
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, tasks
from guida_cli.store.work.checkouts import AttemptWrites, ItemUpdate

LEASE_LOST = "the lease was lost and the item went back to its queue, so nothing of this attempt landed"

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
    """None if the script returned or, for a per-item script, if its own verdict stands."""
    transition: ItemTransition | None = None
    """What becomes of a per-item script's item."""
    setup_error: UsageError | None = None
    """Set if the script could not work, whatever its input."""
    unstable: int = 0
    """How many waits ended on a page that was still changing."""
    wrote: bool = False
    """This and the next two are only for a script that failed, and that guida does not run again."""
    reached_out: bool = False
    may_have_had_effect: bool = False
    """See `Effects`. Also true of a script that was cut off, which may have done things that guida cannot see."""
    dequeued: Sequence[tuple[str, str]] = ()
    """For a script that is not run for an item: the queue and the new state of each item that it took."""
    guard: Guard | None = None
    """What must hold for its writes to be saved. See `checked`."""
    failed_after_commit: bool = False
    is_rerun: bool = False
    """Its item goes back at no cost, since what it read has changed."""

    @property
    def waits_for_host(self) -> bool:
        return bool(self.failure and self.failure.status == "deferred")


def conclude(execution: Execution, result: ScriptResult, browser_error: GuidaError | None) -> Outcome:
    """`browser_error` is what happened to the browser meanwhile, whether or not the script caught it."""
    context, item = execution.context, execution.context.item
    has_failed = result.error or execution.stopped or browser_error or context.declared_failure
    if not (has_failed or context.unstable or context.saved_states):
        # The usual cases, which none of the rules below would change.
        task, held = (
            tasks.End(context.task_id, "succeeded", None, None, context.log_lines),
            context.claimed_items,
        )
        if not held:
            return Outcome(task, value=result.value)
        if item and item.transition is transitions.COMMITTED and len(held) == 1 and not context.used_keys:
            updates = [ItemUpdate(item.checkout, item.transition)]
            return Outcome(
                task, AttemptWrites(updates, context.writes(item.transition)), transition=item.transition
            )
    error = None if execution.stopped else result.error
    if error and error.trace:
        context.log(error.trace, echo=False)
    failure = _failure_of(execution, error)
    setup_error = _setup_error(context, error, browser_error if context.policy.repeats or error else None)
    warnings = (
        [f"{count(len(context.unstable), 'wait')} ended on a changing page"] if context.unstable else []
    )
    if context.policy.repeats:
        return _conclude_attempt(execution, failure, setup_error, browser_error, warnings)
    cut_off = bool(failure and failure.status != "failed") or isinstance(browser_error, BrowserLost)
    updates = list(_dequeued_updates(context, failure, stand=True))
    return Outcome(
        _task_end(context, _status_of(failure), failure.reason if failure else None, warnings),
        AttemptWrites(updates),
        result.value,
        failure,
        setup_error=setup_error,
        unstable=len(context.unstable),
        wrote=context.wrote,
        reached_out=context.effects.reached_out,
        may_have_had_effect=context.effects.possible or cut_off,
        dequeued=[*context.saved_states, *((one.checkout.queue, one.transition.state) for one in updates)],
    )


def rejected(claimed: ClaimedItem, error: str) -> Outcome:
    """The outcome of an item that becomes a dead letter without being run."""
    transition = transitions.rejected(error)
    task = tasks.End(claimed.checkout.token, "failed", error)
    return Outcome(task, AttemptWrites([ItemUpdate(claimed.checkout, transition)]), transition=transition)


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


def _conclude_attempt(
    execution: Execution,
    failure: FailureCause | None,
    setup_error: UsageError | None,
    browser_error: GuidaError | None,
    warnings: list[str],
) -> Outcome:
    """For a per-item script: its own verdict if that stands, and otherwise what its failure calls for."""
    context, item = execution.context, execution.context.item
    assert item
    outside = _outside_cause(execution, setup_error, browser_error)
    cause = guard = None
    if transition := _standing_verdict(item, failure, outside, unfinished=bool(context.unfinished)):
        status, error, writes = task_status(transition), transition.error, context.writes(transition)
        guard = context.guard()
        warnings += [f"after its verdict: {failure.reason}"] if failure else []
        warnings += [f"the pool is on hold: {context.hold.reason}"] if context.hold else []
    else:
        cause = (failure if failure in (_SHUT_DOWN, _CANCELLED) else outside or failure) or _NO_VERDICT
        transition, status, error, writes = _transition_for(item, cause), _status_of(cause), cause.reason, []
        if status == "deferred":
            error, warnings = None, [*warnings, cause.reason]
    given = [ItemUpdate(item.checkout, transition)]
    if len(context.claimed_items) > 1:
        given += _dequeued_updates(context, failure, stand=context.keeps_all_writes(transition))
    task = _task_end(context, status, error, warnings)
    outcome = Outcome(
        task,
        AttemptWrites(given, writes),
        None,
        cause,
        transition,
        setup_error,
        len(context.unstable),
        guard=guard,
        failed_after_commit=bool(failure) and transition.state == "done",
    )
    stale = context.used_keys and context.used_keys.stale
    if not stale or failure is _CANCELLED:
        return outcome
    # Another of its calls may have had an effect since the conflict was found.
    return _refused(outcome, structs.replace(stale, may_rerun=not context.effects.possible))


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
            transition = transitions.rejected(error + (_NOT_RERUN if conflict.changed else ""))
        task = structs.replace(outcome.task, status="failed", error=transition.error)
    given = [ItemUpdate(own.checkout, transition)]
    given += [ItemUpdate(other.checkout, transitions.released(0)) for other in dequeued]
    return Outcome(task, AttemptWrites(given), transition=transition, is_rerun=conflict.may_rerun)


def _task_end(
    context: ExecutionContext, status: tasks.Status, error: str | None, warnings: list[str]
) -> tasks.End:
    return tasks.End(context.task_id, status, error, "; ".join(warnings) or None, context.log_lines)


def _status_of(failure: FailureCause | None) -> tasks.Status:
    if failure is None:
        return "succeeded"
    return "interrupted" if failure.status == "stopped" else failure.status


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


def _standing_verdict(
    item: ClaimedItem, failure: FailureCause | None, outside: FailureCause | None, *, unfinished: bool
) -> ItemTransition | None:
    # A shutdown or a crash voids the verdict. After a timeout or an exception it stands, with the writes so far.
    if item.transition is None or (failure and failure.status == "interrupted"):
        return None
    if unfinished and failure and not item.transition.error:
        return None
    # Scripts often abort on any error, also on one that should cost the item nothing.
    return None if outside and item.transition.error else item.transition


def _transition_for(item: ClaimedItem, cause: FailureCause) -> ItemTransition:
    if cause.blame == "crash":
        return transitions.crashed(cause.reason, item.checkout.crashes)
    if cause.status == "deferred":
        return transitions.deferred(cause.delay)
    if cause.blame != "work":
        return transitions.released(item.checkout.crashes)
    return item.failed(cause.reason, retry=not cause.permanent)


def _dequeued_updates(
    context: ExecutionContext, failure: FailureCause | None, *, stand: bool
) -> Iterator[ItemUpdate]:
    """For the items that a script took itself. Their verdicts `stand` only if all its writes do."""
    cause = structs.replace(failure or _NO_VERDICT, permanent=False)
    for claimed in context.claimed_items.values():
        if claimed is context.item:
            continue
        if claimed.transition is None:
            yield ItemUpdate(claimed.checkout, _transition_for(claimed, cause))
        else:
            yield ItemUpdate(claimed.checkout, claimed.transition if stand else transitions.released(0))
