"""What an execution comes to: its task's record, and the verdicts and writes that land with it."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, structs

from guida_cli.browser.errors import BrowserLost
from guida_cli.engine.deadlines import Execution
from guida_cli.errors import GuidaError, UsageError
from guida_cli.rules import verdicts
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.rules.verdicts import Fate
from guida_cli.scripting.errors import Failure, HostDied
from guida_cli.scripting.hosts import Ended
from guida_cli.scripting.scope import Loan, Scope
from guida_cli.store import checkouts, tasks
from guida_cli.store.checkouts import Landing, Verdict
from guida_cli.store.transaction import Tx

LEASE_LOST = "the lease was lost and the item went back to its queue, so nothing of this attempt landed"


class Outcome(Struct, frozen=True):
    task: tasks.End
    landing: Landing = Landing(())
    value: Any = None
    fate: Fate | None = None
    """What became of a per-item script's item."""
    setup_error: UsageError | None = None
    """Set if the script could not work, whatever its input."""
    unstable: int = 0
    put_off: bool = False
    """The item went back to wait for its host."""
    wrote: bool = False
    in_doubt: bool = False
    """Something was cut off that may have had its effect."""


class Mishap(Struct, frozen=True):
    """Why a script did not simply return."""

    status: tasks.Status
    error: str
    crash: bool = False
    blameless: bool = False
    permanent: bool = False
    delay: float = 0.0

    def fate_of(self, loan: Loan) -> Fate:
        if self.crash:
            return verdicts.crashed(self.error, loan.checkout.crashes)
        if self.status == "deferred":
            return verdicts.deferred(self.delay)
        if self.blameless:
            return verdicts.released(loan.checkout.crashes)
        return loan.failed(self.error, retry=not self.permanent)


_NO_VERDICT = Mishap("failed", "the script ended without a verdict; call g.queue.commit, abort or defer")
_SHUT_DOWN = Mishap("interrupted", "guida stopped before the script had ended", blameless=True)
_CANCELLED = Mishap("cancelled", "the task was cancelled", permanent=True)
_HELD_UP = Mishap("interrupted", "another item's script held up the process", blameless=True)


def conclude(execution: Execution, ended: Ended, browser_trouble: GuidaError | None) -> Outcome:
    """`browser_trouble` is what befell the browser meanwhile, whether or not the script caught it."""
    scope, item = execution.scope, execution.scope.item
    failure = None if execution.stopped else ended.failure
    if failure and failure.trace:
        scope.log(failure.trace, echo=False)
    mishap = _mishap(execution, failure)
    setup_error = _setup_error(scope, failure, browser_trouble if item or failure else None)
    warnings = [f"{count(len(scope.unstable), 'wait')} ended on a changing page"] if scope.unstable else []
    status: tasks.Status
    if item is None:
        status, error = (mishap.status, mishap.error) if mishap else ("succeeded", None)
        task = tasks.End(scope.task_id, status, error, "; ".join(warnings) or None, scope.log_lines)
        landing = Landing(list(_dequeued(scope, mishap, verdicts_stand=True)))
        in_doubt = scope.traffic.in_doubt or isinstance(browser_trouble, BrowserLost)
        return Outcome(
            task, landing, ended.value, None, setup_error, len(scope.unstable), False, scope.wrote, in_doubt
        )
    excuse = _excuse(execution, setup_error, browser_trouble)
    fate = _standing_verdict(item, mishap, excuse)
    put_off = False
    if fate:
        status, error, writes = _status_of(fate), fate.error, scope.writes(fate)
        warnings += [f"after its verdict: {mishap.error}"] if mishap else []
        warnings += [f"the pool is on hold: {scope.hold.reason}"] if scope.hold else []
    else:
        cause = mishap if mishap in (_SHUT_DOWN, _CANCELLED) else excuse or mishap
        cause = cause or _NO_VERDICT
        fate, status, error, writes = cause.fate_of(item), cause.status, cause.error, []
        if put_off := status == "deferred":
            error, warnings = None, [*warnings, cause.error]
    given = [Verdict(item.checkout, fate)]
    if len(scope.loans) > 1:
        given += _dequeued(scope, mishap, verdicts_stand=scope.lands_whole(fate))
    task = tasks.End(scope.task_id, status, error, "; ".join(warnings) or None, scope.log_lines)
    return Outcome(task, Landing(given, writes), None, fate, setup_error, len(scope.unstable), put_off)


def unrun(loan: Loan, error: str) -> Outcome:
    fate = verdicts.rejected(error)
    task = tasks.End(loan.checkout.token, "failed", error)
    return Outcome(task, Landing([Verdict(loan.checkout, fate)]), fate=fate)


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


def _mishap(execution: Execution, failure: Failure | None) -> Mishap | None:
    if execution.stopped == "timeout":
        return Mishap("timeout", f"the script timed out after {span(execution.timeout or 0)}")
    if execution.stopped:
        return _CANCELLED if execution.stopped == "cancelled" else _SHUT_DOWN
    if failure is None:
        return None
    if isinstance(failure.error, HostDied):
        return Mishap("interrupted", failure.message, crash=True)
    return Mishap("failed", execution.scope.clean(failure.message), permanent=failure.is_permanent)


def _setup_error(scope: Scope, failure: Failure | None, trouble: GuidaError | None) -> UsageError | None:
    if isinstance(trouble, UsageError):
        return trouble
    return UsageError(scope.clean(failure.message)) if failure and failure.is_setup else None


def _excuse(
    execution: Execution, setup_error: UsageError | None, trouble: GuidaError | None
) -> Mishap | None:
    """A reason for failing that is not the item's doing."""
    if setup_error:
        return Mishap("failed", str(setup_error), blameless=True)
    if trouble:
        return Mishap("interrupted", str(trouble), crash=True)
    if put_off := execution.scope.traffic.put_off:
        return Mishap("deferred", put_off[0], delay=put_off[1])
    return _HELD_UP if execution.held_up else None


def _standing_verdict(item: Loan, mishap: Mishap | None, excuse: Mishap | None) -> Fate | None:
    # A script that was cut off may have had more to write after its verdict.
    if item.fate is None or (mishap and mishap.status == "interrupted"):
        return None
    # Scripts often abort on any error, also on one that should cost the item nothing.
    return None if excuse and item.fate.error else item.fate


def _status_of(fate: Fate) -> tasks.Status:
    return "succeeded" if fate.state == "done" else "deferred" if fate.refund else "failed"


def _dequeued(scope: Scope, mishap: Mishap | None, *, verdicts_stand: bool) -> Iterator[Verdict]:
    """For the items that a script took itself. Their verdicts stand only if all its writes do."""
    unsettled = structs.replace(mishap or _NO_VERDICT, permanent=False)
    for loan in scope.loans.values():
        if loan is scope.item:
            continue
        if loan.fate is None:
            yield Verdict(loan.checkout, unsettled.fate_of(loan))
        else:
            yield Verdict(loan.checkout, loan.fate if verdicts_stand else verdicts.released(0))
