"""Queue items in an overlay."""

from collections.abc import Sequence

from guida_cli.store.overlay.memory import FIRST_PROVISIONAL_ID
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.transaction import Tx, chunks, indexable, marks
from guida_cli.store.work import enqueue, items, lanes, queues
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import NewItem, State

_ITEMS = ("items",)


def with_entry(view: StoreView, queue: str, entry: NewItem) -> Tx:
    """The item that has the entry's key, the holds that may cover it, and its ledger item."""
    if not view.is_overlay:
        return view.tx
    if entry.key:
        view.copy("items", "queue = ? AND key = ?", queue, indexable(entry.key))
    view.copy("group_holds", "queue = ? AND group_key = ?", queue, entry.group)
    view.copy_each(("ledger_runs",), [entry.run_id])
    return with_ledger_items(view, [entry.ledger_id])


def with_ledger_items(view: StoreView, ids: Sequence[str | None]) -> Tx:
    """Ledger items in all their runs, and the queue items that they belong to."""
    for chunk in chunks(list(filter(None, ids))) if view.is_overlay else ():
        view.copy_each(("ledger_items",), chunk)
        view.copy("ledger_archive", f"id IN ({marks(chunk)})", *chunk)
        linked = view.tx.column(
            f"SELECT queue_item_id FROM ledger_items WHERE id IN ({marks(chunk)})", *chunk
        )
        view.copy_each(_ITEMS, linked)
    return view.tx


def with_items(view: StoreView, ids: Sequence[int]) -> Tx:
    """Items, the holds that may cover them, and their ledger items."""
    for chunk in chunks(ids) if view.is_overlay else ():
        view.copy_each(_ITEMS, chunk)
        rows = view.tx.rows(
            f"SELECT queue, run_id, ledger_id FROM items WHERE id IN ({marks(chunk)})", *chunk
        )
        for queue in {queue for queue, _, _ in rows}:
            view.copy("group_holds", "queue = ?", queue)
        view.copy_each(("ledger_runs",), [run_id for _, run_id, _ in rows])
        with_ledger_items(view, [ledger_id for _, _, ledger_id in rows])
    return view.tx


def find(view: StoreView, selection: Selection, states: Sequence[State]) -> list[int]:
    stored = view.unchanged(_ITEMS, items.find(view.real, selection, states))
    return stored + items.find(view.tx, selection, states) if view.is_overlay else stored


def count(view: StoreView, queue: str, states: Sequence[State], stored: int) -> int:
    return max(stored + sum(view.added["items", queue][state] for state in states), 0)


def names(view: StoreView) -> set[str]:
    """The queues that the writes have touched."""
    return {
        name
        for (table, name), added in view.added.items()
        if table == "items" and added and not queues.is_of_a_list(name)
    }


def in_order(
    view: StoreView, queue: str, states: Sequence[State], limit: int | None, offset: int
) -> list[Item]:
    def read(tx: Tx, offset: int) -> list[Item]:
        return items.get(tx, items.in_order(tx, queue, states, limit, offset))

    if not view.added["items", queue]:
        return read(view.real, offset)
    cooling = "SELECT group_key, cool_until FROM lanes WHERE queue = ? AND cool_until IS NOT NULL"
    for group, until in view.real.rows(cooling, queue):
        lanes.cool(view.tx, queue, group, until - view.tx.now)
    return view.page(
        _ITEMS,
        (_ITEMS, queue, *states),
        lambda count: items.in_order(view.real, queue, states, count),
        lambda at: read(view.tx, at),
        limit,
        offset,
    )


class Clearing:
    """Empties a queue of the items that it has now. By the verdict, others may have added more, which stay."""

    def __init__(self, queue: str, states: Sequence[State]) -> None:
        self._queue = queue
        self._states = states
        self._stored: list[int] | None = None
        self._last_of_others: int | None = None

    def before_saving(self, tx: Tx) -> None:
        """Comes before all of a script's held-back writes. Its lock keeps others from adding items after it."""
        tx.counters.lock()
        self._last_of_others = tx.value("SELECT MAX(id) FROM items") or 0

    def __call__(self, view: StoreView) -> int:
        if self._stored is None:
            found = find(view, Selection(self._queue), self._states)
            self._stored = [id for id in found if id <= FIRST_PROVISIONAL_ID]
        ids = list(self._stored)
        # The script's own new items get their real ids only when they are saved.
        if (last := FIRST_PROVISIONAL_ID if view.is_overlay else self._last_of_others) is not None:
            ids += view.tx.column("SELECT id FROM items WHERE id > ? AND queue = ?", last, self._queue)
        return enqueue.remove(with_items(view, ids), ids, self._states)
