"""Tools for the workflow ledger."""

from typing import Annotated

from msgspec import Meta

from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import CONTROLS, READS, RUNS, RUNS_AT_A_RISK, Changed, Paged, Tool
from guida_cli.operations.ledger import ledger
from guida_cli.operations.workspace import Workspace
from guida_cli.store.ledger.ledger import LedgerFilter, LedgerItem, State
from guida_cli.store.ledger.ledger_audit import Difference
from guida_cli.store.ledger.ledger_runs import Run, Status


class ListLedgerRuns(Paged, frozen=True):
    """Workflow runs, the newest first, each with its items counted by state."""

    workflow: str | None = None
    status: Status | None = None

    def run(self, workspace: Workspace) -> Page[Run]:
        return self.page_of_first(lambda limit: ledger.runs(workspace, self.workflow, self.status, limit))


class ListLedgerItems(Paged, frozen=True):
    """What became of each business item that meets every condition given, the oldest first."""

    workflow: str | None = None
    run_id: str | None = None
    stage: str | None = None
    state: State | None = None
    key: str | None = None

    def run(self, workspace: Workspace) -> Page[LedgerItem]:
        wanted = LedgerFilter(self.workflow, self.run_id, self.stage, self.state, self.key)
        return self.page(lambda limit, offset: ledger.items(workspace, wanted, limit, offset))


class GetLedgerItem(Tool, frozen=True):
    """A ledger item with its events and artifacts."""

    effect = READS
    id: Annotated[str, Meta(description="Its id, which a queue item has as `ledgerItemId`.")]

    def run(self, workspace: Workspace) -> ledger.ItemHistory:
        return ledger.history(workspace, self.id)


class HoldLedgerRun(Tool, frozen=True):
    """Keep a run's items back, in every queue, until release_ledger_run."""

    effect = CONTROLS
    run_id: str
    reason: str = "held through MCP"

    def run(self, workspace: Workspace) -> Changed:
        return Changed(ledger.set_hold(workspace, self.run_id, self.reason))


class ReleaseLedgerRun(Tool, frozen=True):
    """Lift the hold on a run."""

    effect = RUNS
    run_id: str

    def run(self, workspace: Workspace) -> Changed:
        return Changed(ledger.set_hold(workspace, self.run_id, None))


class ReconcileLedger(Paged, frozen=True):
    """List where the ledger and the queues disagree. Items may be dead or unfinished though they agree."""

    workflow: str | None = None
    run_id: str | None = None

    def run(self, workspace: Workspace) -> Page[Difference]:
        return self.page_of_all(
            ledger.reconcile(workspace, self.workflow, self.run_id, fix=False).differences
        )


class RepairLedger(Tool, frozen=True):
    """Make each `repair` that reconcile_ledger names."""

    effect = RUNS_AT_A_RISK
    workflow: str | None = None
    run_id: str | None = None

    def run(self, workspace: Workspace) -> Changed:
        return Changed(ledger.reconcile(workspace, self.workflow, self.run_id, fix=True).fixed)
