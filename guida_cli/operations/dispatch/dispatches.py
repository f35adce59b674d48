"""Looking at dispatchers and their dispatches, from any process."""

from typing import Literal

from msgspec import Struct, structs

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.dispatch import DispatcherConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work import records
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.rules.dispatch import regulator
from guida_cli.rules.schedules.run_status import Part, SkippedRecords
from guida_cli.rules.text import storable
from guida_cli.rules.times import iso
from guida_cli.store.dispatch import dispatch_history, dispatches
from guida_cli.store.dispatch.dispatch_history import LoggedDecision, Tick
from guida_cli.store.dispatch.dispatches import Dispatch
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts, lists

SUSPENDED = "all dispatchers are suspended; `guida dispatch resume-all` lifts that"


class FailedRecord(Struct, frozen=True, rename="camel"):
    """A record whose child did not succeed."""

    dispatch_id: str
    number: int
    state: str
    """failed, rejected or unknown."""
    task_id: int | None
    error: str | None
    data: object
    key: str | None
    sent: str | None
    """What an unknown child had sent."""


class DispatchStatus(Struct, frozen=True, rename="camel"):
    """A dispatch's progress. `launched` is the sum of the five counts that follow it."""

    id: str
    dispatcher: str
    state: str
    """loading, running, paused, suspended, interrupted, stopped, completed, discarded or failed."""
    total: int
    launched: int
    running: int
    succeeded: int
    failed: int
    rejected: int
    unknown: int
    skipped: int
    """Those that were left out, since their keys had been sent or are unknown."""
    blocked: int
    """Those among the skipped that are unknown from an earlier dispatch."""
    once: str | None
    """If keys were left out, the dispatcher's setting. Without one, that is a failure."""
    unresolved: int
    """The unknown records of all this dispatcher's dispatches that have been neither resolved nor redone."""
    percent: int
    """The pace, with 100 as configured."""
    reason: str | None
    block: int
    pause: float
    """The seconds from one block to the next, at this pace."""
    seconds_left: float | None
    pause_ends_at: str | None
    correlation_id: str | None
    started_at: str
    finished_at: str | None

    @property
    def is_live(self) -> bool:
        """Some process is working on it."""
        return bool(self.running) or self.state in ("loading", "running", "paused", "suspended")

    @property
    def left(self) -> int:
        return self.total - self.launched - self.skipped

    @property
    def exit_code(self) -> int:
        part = Part(
            "dispatch",
            self.id,
            failed=self.failed,
            rejected=self.rejected,
            unknown=self.unknown,
            error=(self.reason or self.state) if self.state == "failed" else None,
            left_out=SkippedRecords(self.skipped - self.blocked, self.blocked, is_meant=bool(self.once)),
        )
        return 1 if part.has_failed else 0 if self.state == "completed" else 3


class DispatcherStatus(Struct, frozen=True, rename="camel"):
    name: str
    state: Literal["available", "busy", "suspended"]
    dispatch_id: str | None
    """The dispatch that keeps it busy."""
    unresolved: int
    """As in a dispatch's status."""


class Overview(Struct, frozen=True):
    suspended: bool
    dispatchers: list[DispatcherStatus]
    dispatches: list[DispatchStatus]


class Monitor(Struct, frozen=True, rename="camel"):
    status: DispatchStatus
    base_rate: float
    """Children a second at 100%."""
    bottleneck: str | None
    ticks: list[Tick]
    decisions: list[LoggedDecision]


def declared(workspace: Workspace, name: str) -> DispatcherConfig:
    known = workspace.schedules.dispatchers
    if name not in known:
        hint = suggest(name, known) or "; declare one as [dispatchers.NAME]"
        raise UsageError(f'{SCHEDULES_FILE} has no dispatcher "{name}"{hint}')
    return known[name]


def browser_options(workspace: Workspace, dispatch: Dispatch) -> BrowserOptions:
    """The options that a dispatch began with. Addresses with credentials are not stored, so those are today's."""
    options = dispatch.config.browser
    for key in options.withheld:
        if not (address := getattr(declared(workspace, dispatch.dispatcher).browser, key)):
            raise UsageError(
                f"{dispatch.id} began with a browser.{key} whose credentials are not stored, and "
                f"{SCHEDULES_FILE} no longer has one; put it back, and resume the dispatch"
            )
        options = structs.replace(options, **{key: address})
    return options


def recover(workspace: Workspace) -> None:
    """Brings the store up to date with processes that have died and pauses that have timed out."""
    leases.recover(workspace)
    if _needs_recovery(workspace):
        workspace.db.transact(dispatches.recover)


def tidy(workspace: Workspace) -> None:
    """Does `recover` for those who only look: it is left for later if the store cannot be written at once."""
    leases.tidy(workspace)
    if _needs_recovery(workspace):
        workspace.db.tidy(dispatches.recover)


def find(tx: Tx, id: str) -> Dispatch:
    """A dispatcher's name stands for its latest dispatch."""
    id = storable(id)
    found = dispatches.get(tx, id) or next(iter(dispatches.latest(tx, id, 1)), None)
    if found is None:
        raise UsageError(
            f'there is no dispatch "{id}"; `guida dispatch status` lists them, and `start` begins one'
        )
    return found


def status(workspace: Workspace, id: str) -> DispatchStatus:
    tidy(workspace)
    with workspace.db.read() as tx:
        return status_of(tx, find(tx, id))


def overview(workspace: Workspace, limit: int | None = 20) -> Overview:
    tidy(workspace)
    with workspace.db.read() as tx:
        suspended = dispatches.suspended(tx)
        busy = {dispatch.dispatcher: dispatch.id for dispatch in dispatches.open_ones(tx)}
        latest = [status_of(tx, dispatch) for dispatch in dispatches.latest(tx, None, limit)]
        declared = workspace.schedules.dispatchers
        unresolved = {
            name: lists.unresolved(tx, "dispatch", name) for name in (*declared, *dispatches.names(tx))
        }
    dispatchers = [
        DispatcherStatus(
            name,
            "suspended" if suspended else "busy" if name in busy else "available",
            busy.get(name),
            unknown,
        )
        for name, unknown in unresolved.items()
        if name in declared or name in busy or unknown
    ]
    return Overview(suspended, dispatchers, latest)


def monitor(workspace: Workspace, id: str, decisions: int | None = None) -> Monitor:
    tidy(workspace)
    with workspace.db.read() as tx:
        dispatch = find(tx, id)
        ticks = dispatch_history.ticks(tx, dispatch.id, dispatch_history.TICKS_KEPT)
        decided = dispatch_history.decisions(tx, dispatch.id, decisions)
        return Monitor(
            status_of(tx, dispatch), dispatch.base_rate, _bottleneck(dispatch, ticks), ticks, decided
        )


def failed_records(workspace: Workspace, id: str, limit: int | None, offset: int = 0) -> list[FailedRecord]:
    """The failed, rejected and unknown records that have not been redone. A name gives those of all its dispatches."""
    tidy(workspace)
    with workspace.db.read() as tx:
        find(tx, id)
        return [
            FailedRecord(
                one.list_id,
                one.number,
                one.status,
                one.task_id,
                one.error,
                records.data_of(one),
                one.key,
                one.sent,
            )
            for one in lists.with_fates(tx, "dispatch", id, lists.UNSUCCESSFUL, limit, offset)
        ]


def skipped_records(
    workspace: Workspace, id: str, limit: int | None, offset: int = 0
) -> list[records.SkippedRecord]:
    with workspace.db.read() as tx:
        return records.skipped(tx, "dispatch", find(tx, id).id, limit, offset)


def left_out(workspace: Workspace, id: str) -> SkippedRecords:
    with workspace.db.read() as tx:
        return accounts.left_out(tx, id)


def status_of(tx: Tx, dispatch: Dispatch) -> DispatchStatus:
    state, reason = str(dispatch.state), dispatch.reason
    if state == "running" and dispatch.process_id is None:
        state = "interrupted"
        reason = f"no process is running it; `guida dispatch resume {dispatch.id}` or `guida up` goes on"
    elif state == "running" and dispatches.suspended(tx):
        state, reason = "suspended", SUSPENDED
    counts = dispatch.counts
    return DispatchStatus(
        id=dispatch.id,
        dispatcher=dispatch.dispatcher,
        state=state,
        total=counts.total,
        launched=counts.launched,
        running=counts.running,
        succeeded=counts.succeeded,
        failed=counts.failed,
        rejected=counts.rejected,
        unknown=counts.unknown,
        skipped=counts.skipped,
        blocked=lists.count_blocked(tx, dispatch.id) if counts.skipped else 0,
        once=dispatch.config.once if counts.skipped else None,
        unresolved=lists.unresolved(tx, "dispatch", dispatch.dispatcher),
        percent=dispatch.percent,
        reason=reason,
        block=dispatch.block,
        pause=round(dispatch.block / dispatch.rate, 3),
        seconds_left=round(counts.left / dispatch.rate, 1) if state == "running" else None,
        pause_ends_at=iso(dispatch.pause_until),
        correlation_id=dispatch.correlation_id,
        started_at=iso(dispatch.started_at),
        finished_at=iso(dispatch.finished_at),
    )


def _needs_recovery(workspace: Workspace) -> bool:
    with workspace.db.read() as tx:
        return bool(dispatches.needing_recovery(tx))


def _bottleneck(dispatch: Dispatch, ticks: list[Tick]) -> str | None:
    if not ticks:
        return None
    rate = dispatch.base_rate * ticks[-1].percent / 100
    return regulator.bottleneck(ticks[-1].seen, rate, dispatch.config.max_running)
