"""Results: JSON values by collection and key."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from guida_cli.errors import PermanentError
from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import Row, Tx, chunks, indexable, marks, page
from guida_cli.store.work.items import Parse

Sort = Literal["createdAt", "updatedAt", "key"]
Direction = Literal["asc", "desc"]
Address = tuple[str, str]
"""A collection and a key."""

_COLUMNS = "COALESCE(long_key, key), data, created_at, updated_at, seen_at, gone_at, id"
_REPLACE = """UPDATE SET data = excluded.data, seen_at = excluded.updated_at, gone_at = NULL, source = excluded.source,
    updated_at = CASE WHEN results.data = excluded.data THEN results.updated_at ELSE excluded.updated_at END"""
_REPLACE_OUTSIDE_A_PASS = f"{_REPLACE}, change = NULLIF(results.change, 'gone')"
_NOTED_IN_THIS_PASS = "results.pass_id = excluded.pass_id AND results.change IN ('new', 'changed')"
_REPLACE_IN_A_PASS = f"""{_REPLACE}, pass_id = excluded.pass_id,
    change = CASE WHEN {_NOTED_IN_THIS_PASS} THEN results.change
        WHEN results.change = 'gone' AND results.pass_id <> excluded.pass_id THEN 'new'
        WHEN results.data <> excluded.data THEN 'changed' END,
    previous = CASE WHEN {_NOTED_IN_THIS_PASS} THEN results.previous
        WHEN results.data <> excluded.data THEN results.data END"""
_INTO_A_PASS = (
    "INSERT INTO results (created_at, updated_at, collection, key, long_key, data, pass_id, source, change)"
)
_UNLESS_IT_YIELDS = f"""ON CONFLICT (collection, key) DO {_REPLACE_IN_A_PASS}
    WHERE NOT COALESCE(? AND results.pass_id = excluded.pass_id AND results.gone_at IS NULL
        AND results.source < excluded.source, FALSE)"""
_SORTS = {"createdAt": "id {0}", "updatedAt": "updated_at {0}, id {0}", "key": "key {0}"}
_DIRECTIONS = {"asc": "ASC", "desc": "DESC"}


class Result(Struct, frozen=True, rename="camel"):
    """`updatedAt` is when its data last changed, `seenAt` when it was last put, and `goneAt` when a pass missed it."""

    key: str
    data: Any
    created_at: str
    updated_at: str
    seen_at: str
    gone_at: str | None


class Collection(Struct, frozen=True):
    collection: str
    count: int


class Origin(Struct, frozen=True):
    pass_id: int
    source: str
    """The key of the item or page that a result came from."""
    yields: bool
    """Of the pages that have one key in a pass, the first by URL stands, whichever is read first."""


class Put(Struct, frozen=True):
    """A write that is plain data, so that many can share a statement."""

    collection: str
    key: str
    data: str
    origin: Origin | None = None

    def __call__(self, tx: Tx) -> None:
        put_all(tx, [self])


class Increment(Struct, frozen=True):
    """Adds to whatever number the key holds when it is saved. A missing key counts as 0."""

    collection: str
    key: str
    by: int | float

    def __call__(self, tx: Tx) -> None:
        put_all(tx, [self])

    def added_to(self, data: str | None) -> str:
        """The new JSON text. Raises PermanentError if the old one is not a number."""
        number = 0 if data is None else json.loads(data)
        problem = f"it holds {data!s:.80}, which is not a number; put a number there, or delete the key"
        if type(number) in (int, float):
            problem = "the sum is too large for a number with a fraction"
            with suppress(OverflowError):
                if type(total := number + self.by) is int or math.isfinite(total):
                    return repr(total)
        raise PermanentError(f'cannot increment "{self.key:.200}" in "{self.collection}": {problem}')


DataWrite = Put | Increment


class Stored(Struct, frozen=True):
    id: int
    data: str


def put_all(tx: Tx, writes: Sequence[DataWrite]) -> None:
    """Applies the writes in order, with one statement for many."""
    counters = {(write.collection, write.key) for write in writes if type(write) is Increment}
    before = {address: row.data for address, row in locked(tx, counters).items()} if counters else {}
    latest: dict[Address, str] = {}
    origins: dict[Address, Origin] = {}
    for write in writes:
        address = write.collection, write.key
        if isinstance(write, Put):
            if origin := write.origin:
                if origin.yields and origins.get(address, origin).source < origin.source:
                    continue
                origins[address] = origin
            latest[address] = write.data
        else:
            latest[address] = write.added_to(latest.get(address, before.get(address)))
    if origins:
        _put_in_passes(tx, [(address, latest.pop(address), origin) for address, origin in origins.items()])
    _insert(tx, latest, _REPLACE_OUTSIDE_A_PASS)


def stored(tx: Tx, addresses: Iterable[Address], lock: str = "") -> dict[Address, Stored]:
    """Those of the keys that exist."""
    by_collection: dict[str, list[str]] = {}
    for collection, key in addresses:
        by_collection.setdefault(collection, []).append(indexable(key))
    return {
        (collection, key): Stored(id, data)
        for collection, keys in by_collection.items()
        for chunk in chunks(keys)
        for key, id, data in tx.rows(
            "SELECT COALESCE(long_key, key), id, data FROM results "
            f"WHERE collection = ? AND key IN ({marks(chunk)}) {lock}",
            collection,
            *chunk,
        )
    }


def locked(tx: Tx, addresses: set[Address]) -> dict[Address, Stored]:
    """As `stored`, and no other writer can change, delete or add these keys until the transaction ends."""
    if not tx.concurrent:
        return stored(tx, addresses)
    tx.counters.lock()
    found = stored(tx, addresses, "FOR UPDATE")
    if missing := addresses - found.keys():
        # A missing row cannot be locked, but whoever inserts a key waits for a transaction that has done so.
        ids = _insert(tx, dict.fromkeys(missing, "null"), "NOTHING RETURNING id")
        for chunk in chunks(ids):
            delete_by_id(tx, chunk)
        if len(ids) < len(missing):
            return locked(tx, addresses)
    return found


def last_id(tx: Tx, collection: str) -> int:
    """Keys that are added to the collection from now on get a higher id."""
    return tx.value("SELECT MAX(id) FROM results WHERE collection = ?", collection) or 0


def _insert(tx: Tx, data_by_address: dict[Address, str], on_conflict: str) -> list[int]:
    """Returns the ids that a RETURNING clause in `on_conflict` gives."""
    ids: list[int] = []
    for chunk in chunks(list(data_by_address.items())):
        table, values = tx.table(
            [
                (collection, indexed := indexable(key), "" if indexed is key else key, data)
                for (collection, key), data in chunk
            ]
        )
        sql = f"""INSERT INTO results (created_at, updated_at, collection, key, long_key, data)
                  SELECT ?, ?, column1, column2, NULLIF(column3, ''), column4
                  FROM {table} AS puts WHERE TRUE
                  ON CONFLICT (collection, key) DO {on_conflict}"""
        if "RETURNING" in on_conflict:
            ids += tx.column(sql, tx.now, tx.now, *values)
        else:
            tx.send(sql, tx.now, tx.now, *values)
    return ids


def put_selected(tx: Tx, select: str, *parameters: Any) -> None:
    """Puts records of a pass that a SELECT gives, in the columns of `_INTO_A_PASS`. Each yields."""
    tx.run(f"{_INTO_A_PASS} {select} {_UNLESS_IT_YIELDS}", *parameters, True)


def _put_in_passes(tx: Tx, puts: Sequence[tuple[Address, str, Origin]]) -> None:
    tx.run_many(
        f"{_INTO_A_PASS} VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'new') {_UNLESS_IT_YIELDS}",
        [
            (
                tx.now,
                tx.now,
                collection,
                indexed := indexable(key),
                None if indexed is key else key,
                data,
                origin.pass_id,
                origin.source,
                origin.yields,
            )
            for (collection, key), data, origin in puts
        ],
    )


def get(tx: Tx, collection: str, key: str, parse: Parse = loads) -> Result | None:
    row = tx.row(
        f"SELECT {_COLUMNS} FROM results WHERE collection = ? AND key = ?", collection, indexable(key)
    )
    return from_row(row, parse) if row else None


def in_order(
    tx: Tx,
    collection: str,
    sort: Sort,
    order: Direction,
    limit: int | None,
    offset: int,
    parse: Parse = loads,
) -> list[Result]:
    by = order_by(sort, order)
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM results WHERE collection = ? ORDER BY {by} {page(limit, offset)}", collection
    )
    return [from_row(row, parse) for row in rows]


def order_by(sort: Sort, order: Direction) -> str:
    return _SORTS[sort].format(_DIRECTIONS[order])


def after(tx: Tx, collection: str, position: int, limit: int) -> list[Row]:
    """The rows that follow a position, oldest first. A row's last column is its own position."""
    return tx.rows(
        f"SELECT {_COLUMNS} FROM results WHERE collection = ? AND id > ? ORDER BY id LIMIT ?",
        collection,
        position,
        limit,
    )


def from_row(row: Row, parse: Parse = loads) -> Result:
    key, data, created_at, updated_at, seen_at, gone_at, *_ = row
    created = iso(created_at)
    updated = created if updated_at == created_at else iso(updated_at)
    return Result(
        key, parse(checked(data, "result", key)), created, updated, iso(seen_at) or updated, iso(gone_at)
    )


def delete(tx: Tx, collection: str, key: str) -> bool:
    return bool(tx.run("DELETE FROM results WHERE collection = ? AND key = ?", collection, indexable(key)))


def clear(tx: Tx, collection: str) -> int:
    return tx.run("DELETE FROM results WHERE collection = ?", collection)


def ids(tx: Tx, collection: str) -> list[int]:
    return tx.column("SELECT id FROM results WHERE collection = ? ORDER BY id", collection)


def delete_by_id(tx: Tx, ids: Sequence[int]) -> int:
    return tx.run(f"DELETE FROM results WHERE id IN ({marks(ids)})", *ids)


def count(tx: Tx, collection: str) -> int:
    number: int = tx.value("SELECT COUNT(*) FROM results WHERE collection = ?", collection)
    return number


def collection_names(tx: Tx) -> Iterator[str]:
    """It jumps from one to the next, and so costs the same for any number of results."""
    name = ""
    while name := tx.value("SELECT MIN(collection) FROM results WHERE collection > ?", name):
        yield name


def collections(tx: Tx) -> list[Collection]:
    rows = tx.rows("SELECT collection, COUNT(*) FROM results GROUP BY collection ORDER BY collection")
    return [Collection(*row) for row in rows]
