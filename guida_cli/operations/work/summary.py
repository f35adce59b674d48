"""The account of a run of pools: what it did, what is left, and what the ledger says."""

from collections.abc import Sequence

from msgspec import UNSET, Struct, UnsetType, field

from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.dispatch.dispatches import DispatchStatus
from guida_cli.operations.work.queues import unattended
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.page_kinds import Rendering
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.text import count
from guida_cli.rules.work.transitions import ItemTransition
from guida_cli.store.crawls import passes
from guida_cli.store.ledger import ledger_audit, ledger_runs
from guida_cli.store.ledger.ledger_runs import Run
from guida_cli.store.work import queues
from guida_cli.store.work.accounts import dead_since


class Totals(Struct):
    done: int = 0
    dead: int = 0
    retried: int = 0
    unstable: int = 0
    failed_after_commit: int = 0
    run_ids: set[str] = field(default_factory=set)
    rendering: Rendering | None = None
    rejected: int = 0
    unknown: int = 0

    @classmethod
    def of(cls, account: "QueueAccount") -> "Totals":
        """Those of another process."""
        rendering = account.rendering or None
        done = account.done + (rendering.redone if rendering else 0)
        return cls(
            done,
            account.dead,
            account.retried,
            account.unstable,
            account.failed_after_commit,
            set(),
            rendering,
            account.rejected,
            account.unknown,
        )

    def count(self, transition: ItemTransition | None, run_id: str | None = None) -> None:
        assert transition
        self.done += transition.state == "done"
        self.dead += transition.state == "dead"
        self.retried += transition.is_retry
        self.rejected += transition.fate == "rejected"
        self.unknown += transition.fate == "unknown"
        if run_id:
            self.run_ids.add(run_id)


class QueueAccount(Struct, frozen=True, rename="camel"):
    """The counts up to `failed_after_commit` are this run's. The others are the queue's at its end."""

    queue: str
    done: int
    dead: int
    rejected: int
    """This and the next are among `dead`."""
    unknown: int
    retried: int
    unstable: int
    failed_after_commit: int
    """Items that are done, though their script then threw or timed out."""
    held: int
    remaining: int
    paused: bool
    hold_reason: str | None
    total_done: int
    total_dead: int
    total_unknown: int
    other_dead: int
    """The dead letters made meanwhile by another process, or by repeated crashes."""
    rendering: Rendering | UnsetType = UNSET
    """Only under `render: "auto"`."""

    @property
    def has_failed(self) -> bool:
        return Part(
            "queue",
            self.queue,
            failed=self.dead + self.other_dead,
            unknown=self.total_unknown,
            failed_after_commit=self.failed_after_commit,
        ).has_failed


class Summary(Struct, frozen=True, rename="camel", omit_defaults=True):
    done: int
    dead: int
    held: int
    remaining: int
    queues: list[QueueAccount]
    ledger_runs: list[Run]
    ledger_differences: int
    warnings: list[str] = []
    """One for each other queue whose items wait with no pool or review to take them."""
    dispatches: list[DispatchStatus] = []
    """Those that the same process ran, or that its scripts started."""
    passes: list[PassReport] = []
    """Those of the queues that are under way, or have ended meanwhile."""
    failed_after_commit: int = 0
    """The children of those dispatches that have succeeded, though their script then threw."""

    @property
    def exit_code(self) -> int:
        codes = {dispatch.exit_code for dispatch in self.dispatches}
        if (
            any(one.has_failed for one in self.queues)
            or self.failed_after_commit
            or self.ledger_differences
            or 1 in codes
        ):
            return 1
        if any(one.problem or one.alerts or one.shortfall for one in self.passes):
            return 1
        unchecked = any(one.rendering and one.rendering.unchecked for one in self.queues)
        return 3 if self.remaining or unchecked or 3 in codes else 0


def summarise(workspace: Workspace, worked: Sequence[tuple[str, Totals]], since: float) -> Summary:
    accounts, run_ids = [], set[str]()
    with workspace.db.read() as tx:
        for queue in dict(worked):
            now = queues.snapshot(tx, queue)
            mine = [totals for name, totals in worked if name == queue]
            run_ids.update(ledger_runs.touching(tx, queue), *(totals.run_ids for totals in mine))
            dead = sum(totals.dead for totals in mine)
            other_dead = max(dead_since(tx, queue, since) - dead, 0)
            # The end of a crawl's pass makes dead letters of items that were done.
            undone = min(other_dead, pass_reports.failed_at_its_end(tx, queue)) if other_dead else 0
            rendering = Rendering.total(totals.rendering for totals in mine)
            redone = rendering.redone if rendering else 0
            accounts.append(
                QueueAccount(
                    queue=queue,
                    done=max(sum(totals.done for totals in mine) - redone - undone, 0),
                    rendering=rendering or UNSET,
                    dead=dead + undone,
                    rejected=sum(totals.rejected for totals in mine),
                    unknown=sum(totals.unknown for totals in mine),
                    retried=sum(totals.retried for totals in mine),
                    unstable=sum(totals.unstable for totals in mine),
                    failed_after_commit=sum(totals.failed_after_commit for totals in mine),
                    held=now.counts.held,
                    remaining=now.counts.pending,
                    paused=now.paused,
                    hold_reason=now.hold_reason,
                    total_done=now.counts.done,
                    total_dead=now.counts.dead,
                    total_unknown=now.counts.unknown,
                    other_dead=other_dead - undone,
                )
            )
        others = (
            [
                (name, queues.snapshot(tx, name, 0).counts.pending)
                for name in queues.names(tx)
                if name not in dict(worked)
            ]
            if worked
            else []
        )
        runs = sorted(
            filter(None, (ledger_runs.get(tx, id) for id in run_ids)), key=lambda run: run.started_at
        )
        in_passes = {one.id: one for queue in dict(worked) if (one := passes.current(tx, queue))}.values()
        differences = sum(1 for run in runs for _ in ledger_audit.differences(tx, run.workflow_name, run.id))
    return Summary(
        done=sum(account.done for account in accounts),
        dead=sum(account.dead for account in accounts),
        held=sum(account.held for account in accounts),
        remaining=sum(account.remaining for account in accounts),
        queues=accounts,
        ledger_runs=runs,
        ledger_differences=differences,
        passes=[pass_reports.of(one) for one in in_passes if (one.finished_at or since) >= since],
        warnings=[
            f"{count(pending, 'item')} pending, but {why}"
            for name, pending in others
            if pending and (why := unattended(workspace, name))
        ],
    )
