"""Reading the workflow ledger, holding runs, and reconciling it with the queues."""

from msgspec import Struct, structs

from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.work.enqueueing import finish_imports
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.envelopes import ledger_id
from guida_cli.rules.text import key_text, message, storable
from guida_cli.store.ledger import ledger, ledger_audit, ledger_events, ledger_runs
from guida_cli.store.ledger.ledger import LedgerItem
from guida_cli.store.ledger.ledger_audit import Difference
from guida_cli.store.ledger.ledger_runs import Run
from guida_cli.store.transaction import Tx, chunks
from guida_cli.store.work import holds


class ItemHistory(LedgerItem, frozen=True):
    events: list[ledger_events.Event]
    artifacts: list[ledger_events.Artifact]
    earlier_runs: list[LedgerItem]
    """The item as each of its other runs has it."""


class Reconciliation(Struct, frozen=True):
    differences: list[Difference]
    fixed: int
    remaining: int


def runs(
    workspace: Workspace, workflow: str | None, status: ledger_runs.Status | None, limit: int
) -> list[Run]:
    with workspace.db.read() as tx:
        return ledger_runs.latest(tx, workflow, status, limit)


def run(workspace: Workspace, id: str) -> Run:
    with workspace.db.read() as tx:
        require_run(tx, id)
        found = ledger_runs.get(tx, id)
    assert found
    return found


def items(
    workspace: Workspace, wanted: ledger.LedgerFilter, limit: int | None, offset: int
) -> list[LedgerItem]:
    with workspace.db.read() as tx:
        if wanted.run_id:
            require_run(tx, wanted.run_id)
        return ledger.query(tx, wanted, limit, offset)


def history(workspace: Workspace, name: str, key: str | None = None) -> ItemHistory:
    """`name` is a ledger item's id, or with a key, its workflow."""
    id = name if key is None else ledger_id(storable(name), key_text(key))
    with workspace.db.read() as tx:
        if (item := ledger.get(tx, id)) is None:
            what = f'item "{name}"' if key is None else f'item "{key}" in the workflow "{name}"'
            raise UsageError(f"the ledger has no {what}; `guida ledger items` lists what it has")
        return ItemHistory(
            **structs.asdict(item),
            events=ledger_events.events(tx, id),
            artifacts=ledger_events.artifacts(tx, id),
            earlier_runs=ledger.in_earlier_runs(tx, id),
        )


def set_hold(workspace: Workspace, run_id: str, reason: str | None) -> int:
    """With no reason, releases. Returns how many waiting items the run has."""
    with workspace.db.write() as tx:
        require_run(tx, run_id)
        return holds.set_on_run(tx, run_id, None if reason is None else message(reason))


def reconcile(workspace: Workspace, workflow: str | None, run_id: str | None, *, fix: bool) -> Reconciliation:
    if fix:
        leases.recover(workspace)
        finish_imports(workspace)
    else:
        leases.tidy(workspace)
    with workspace.db.read() as tx:
        if run_id:
            require_run(tx, run_id)
        # A mistyped name would otherwise come out clean.
        if workflow and not ledger.query(tx, ledger.LedgerFilter(workflow), 1):
            raise UsageError(f'the ledger has no item of a workflow "{workflow}"; see `guida ledger runs`')
        found = list(ledger_audit.differences(tx, workflow, run_id))
    for chunk in chunks([difference for difference in found if fix and difference.repair]):
        with workspace.db.write() as tx:
            for difference in chunk:
                difference.fixed = ledger_audit.repair(tx, difference)
    fixed = sum(difference.fixed for difference in found)
    return Reconciliation(found, fixed, len(found) - fixed)


def require_run(tx: Tx, id: str) -> str:
    """Returns the run's workflow."""
    if (workflow := ledger_runs.workflow_of(tx, id)) is None:
        raise UsageError(f'the ledger has no run "{id}"; `guida ledger runs` lists them')
    return workflow
