"""The ledger in an overlay."""

from collections import Counter

from guida_cli.store.ledger import ledger, ledger_runs
from guida_cli.store.ledger.ledger import UNFINISHED, LedgerFilter, LedgerItem
from guida_cli.store.ledger.ledger_runs import Run, Status
from guida_cli.store.overlay import queues
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.transaction import Tx, conditions, indexable, page
from guida_cli.store.work.items import Selection
from guida_cli.store.work.states import WAITING

_ITEMS = ("ledger_items",)


def with_item(view: StoreView, id: str, run_id: str | None = None) -> Tx:
    with_run(view, run_id)
    return view.copy_each(_ITEMS, [id])


def with_item_in_every_run(view: StoreView, id: str, run_id: str | None = None) -> Tx:
    with_run(view, run_id)
    return queues.with_ledger_items(view, [id])


def with_queue_item(view: StoreView, id: str) -> Tx:
    item = ledger.get(with_item(view, id), id) if view.is_overlay else None
    return queues.with_items(view, [item.queue_item_id] if item and item.queue_item_id else [])


def with_event(view: StoreView, id: str, idempotency_key: str | None) -> Tx:
    if idempotency_key:
        view.copy("ledger_events", "item_id = ? AND idempotency_key = ?", id, indexable(idempotency_key))
    return with_item(view, id)


def with_events(view: StoreView, id: str) -> Tx:
    return view.copy("ledger_events", "item_id = ?", id)


def with_artifacts(view: StoreView, id: str) -> Tx:
    view.copy("ledger_artifacts", "item_id = ?", id)
    return with_item(view, id)


def with_run(view: StoreView, id: str | None) -> Tx:
    return view.copy_each(("ledger_runs",), [id])


def with_waiting_items(view: StoreView, run_id: str) -> Tx:
    if view.is_overlay:
        queues.with_items(view, queues.find(view, Selection(run_id=run_id), WAITING))
    return with_run(view, run_id)


def query(view: StoreView, wanted: LedgerFilter, limit: int | None, offset: int) -> list[LedgerItem]:
    archive_changed = wanted.run_id and view.changed["ledger_archive", wanted.run_id]
    if not (view.changed[_ITEMS] or archive_changed):
        return ledger.query(view.real, wanted, limit, offset)
    where, values = wanted.where()
    if archive_changed or view.real.value(
        "SELECT 1 FROM ledger_archive WHERE run_id = ? LIMIT 1", wanted.run_id
    ):
        # A run that has lost items to another is spread over two tables, so all that matches is copied.
        view.copy("ledger_archive", where, *values)
        return ledger.query(view.copy("ledger_items", where, *values), wanted, limit, offset)
    ids = f"SELECT id FROM ledger_items WHERE {where} ORDER BY position"
    return view.page(
        _ITEMS,
        wanted,
        lambda count: view.real.column(f"{ids} {page(count)}", *values),
        lambda at: ledger.query(view.tx, wanted, limit, at),
        limit,
        offset,
    )


def run(view: StoreView, id: str) -> Run | None:
    return ledger_runs.get(with_run(view, id), id, lambda _, id: _count_items(view, id))


def latest_runs(view: StoreView, workflow: str | None, status: Status | None, limit: int | None) -> list[Run]:
    where, values = conditions({"workflow = ?": workflow})
    view.copy("ledger_runs", f"{where} ORDER BY started_at DESC {page(None if status else limit)}", *values)
    return ledger_runs.latest(view.tx, workflow, status, limit, lambda _, id: _count_items(view, id))


def _count_items(view: StoreView, run_id: str) -> dict[str, int]:
    counts = Counter(ledger_runs.count_items(view.real, run_id))
    counts.update(view.added["ledger_items", run_id])
    counts.update(view.added["ledger_archive", run_id])
    present = {state: count for state, count in sorted(counts.items()) if count > 0}
    if view.is_overlay and present and not present.keys() & UNFINISHED:
        _copy_last_updated(view, run_id)
    return present


def _copy_last_updated(view: StoreView, run_id: str) -> None:
    """Its time is when a run ended, if no script ended it."""
    most = len(view.changed["ledger_archive", run_id]) + 1
    view.copy("ledger_archive", f"run_id = ? ORDER BY updated_at DESC {page(most)}", run_id)
    newest = "SELECT id FROM ledger_items WHERE run_id = ? ORDER BY updated_at DESC"
    view.page(
        _ITEMS,
        (_ITEMS, run_id),
        lambda count: view.real.column(f"{newest} {page(count)}", run_id),
        lambda _: view.tx.column(f"{newest} LIMIT 1", run_id),
        1,
    )
