"""`g.workflow`: the ledger and its runs."""

import builtins
from typing import Any

from guida_cli.config.names import check_name
from guida_cli.formats.jsontext import payload
from guida_cli.operations.ledger.ledger import require_run
from guida_cli.scripting.api.arguments import Count
from guida_cli.scripting.api.workflow_items import LedgerItems
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.journal import WORK
from guida_cli.scripting.traits import Does, does
from guida_cli.store.ledger import ledger_runs
from guida_cli.store.ledger.ledger_runs import Run, Status
from guida_cli.store.overlay import ledger as overlaid
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.work import holds
from guida_cli.store.writes import Write


class Runs:
    """Runs of a workflow. Until a script ends one, its status follows from its items."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def start(self, workflow_name: str, *, source: str | None = None, metadata: Any = None) -> Run:
        """Starts a run."""
        check_name(workflow_name, "workflow")
        id, text = ledger_runs.new_id(), None if metadata is None else payload(metadata)
        source = source and self._context.clean(source)
        return self._change(id, lambda tx: ledger_runs.start(tx, id, workflow_name, source, text))

    @does(Does.READ)
    def get(self, id: str) -> Run | None:
        """A run with the count of its items by state, or null."""
        return self._context.journal.read(WORK, lambda view: overlaid.run(view, id))

    @does(Does.READ)
    def list(
        self, *, workflow_name: str | None = None, status: Status | None = None, take: Count | None = None
    ) -> builtins.list[Run]:
        """Runs, the newest first."""
        return self._context.journal.read(
            WORK, lambda view: overlaid.latest_runs(view, workflow_name, status, take)
        )

    @does(Does.WRITE)
    def finish(self, id: str) -> Run:
        """Ends a run as completed."""
        return self._change(id, lambda tx: ledger_runs.finish(tx, id, "completed"))

    @does(Does.WRITE)
    def fail(self, id: str, error: str | None = None) -> Run:
        """Ends a run as failed."""
        error = error and self._context.clean(error)
        return self._change(id, lambda tx: ledger_runs.finish(tx, id, "failed", error))

    @does(Does.WRITE)
    def cancel(self, id: str) -> Run:
        """Ends a run as cancelled, and removes its waiting items from their queues."""
        return self._change(id, lambda tx: ledger_runs.cancel(tx, id), moves_items=True)

    @does(Does.WRITE)
    def hold(self, id: str, reason: str = "held by a script") -> Run:
        """Keeps a run's items back, in every queue, until it is released."""
        reason = self._context.clean(reason)
        return self._change(id, lambda tx: holds.set_on_run(tx, id, reason), moves_items=True)

    @does(Does.WRITE)
    def release(self, id: str) -> Run:
        """Ends a hold."""
        return self._change(id, lambda tx: holds.set_on_run(tx, id, None), moves_items=True)

    def _change(self, id: str, write: Write, *, moves_items: bool = False) -> Run:
        def change(view: StoreView) -> Run:
            tx = overlaid.with_waiting_items(view, id) if moves_items else overlaid.with_run(view, id)
            write(tx)
            require_run(tx, id)
            run = overlaid.run(view, id)
            assert run
            return run

        return self._context.journal.change(WORK, change)


class Workflow:
    """The ledger: what happened to each business item."""

    runs: Runs
    items: LedgerItems

    def __init__(self, context: ExecutionContext) -> None:
        self.runs = Runs(context)
        self.items = LedgerItems(context)
