"""Results in an overlay."""

import heapq
from collections.abc import Callable, Iterator

from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.results import results
from guida_cli.store.results.results import Direction, Result, Sort
from guida_cli.store.transaction import Row, Tx, indexable, page
from guida_cli.store.work.items import Parse


def with_key(view: StoreView, collection: str, key: str) -> Tx:
    return (
        view.tx if collection in view.cleared else view.copy_each(("results", collection), [indexable(key)])
    )


def in_order(
    view: StoreView,
    collection: str,
    sort: Sort,
    order: Direction,
    limit: int | None,
    offset: int,
    parse: Parse,
) -> list[Result]:
    def first(count: int) -> list[str]:
        by = results.order_by(sort, order)
        sql = f"SELECT key FROM results WHERE collection = ? ORDER BY {by} {page(count)}"
        return view.real.column(sql, collection)

    def read(tx: Tx, offset: int) -> list[Result]:
        return results.in_order(tx, collection, sort, order, limit, offset, parse)

    scope = ("results", collection)
    if collection in view.cleared:
        return read(view.tx, offset)
    if not view.changed[scope]:
        return read(view.real, offset)
    return view.page(scope, (scope, sort, order), first, lambda at: read(view.tx, at), limit, offset)


def scan(view: StoreView, collection: str, scan: Callable[[Tx, str], Iterator[Row]]) -> Iterator[Row]:
    """Merges what `scan` gives in memory and in the store, which is rows as from `results.after`."""
    if not view.is_overlay:
        return scan(view.real, collection)
    changed = view.changed["results", collection]
    stored = () if collection in view.cleared else scan(view.real, collection)
    unchanged = (row for row in stored if indexable(row[0]) not in changed)
    return heapq.merge(unchanged, scan(view.tx, collection), key=lambda row: row[-1])


def count(view: StoreView, collection: str) -> int:
    return _count(view, collection, results.count(view.real, collection))


def clear(view: StoreView, collection: str) -> int:
    if not view.is_overlay:
        return results.clear(view.tx, collection)
    deleted = count(view, collection)
    results.clear(view.tx, collection)
    view.cleared.add(collection)
    view.added["results", collection].clear()
    return deleted


def collections(view: StoreView) -> list[str]:
    stored = {found.collection: found.count for found in results.collections(view.real)}
    names = {*stored, *(name for table, name in view.added if table == "results")}
    return sorted(name for name in names if _count(view, name, stored.get(name, 0)))


def _count(view: StoreView, collection: str, stored: int) -> int:
    added = view.added["results", collection].total()
    return added if collection in view.cleared else max(stored + added, 0)
