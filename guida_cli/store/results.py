"""Results: JSON values by collection and key."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.store.items import Parse
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import Row, Tx, chunks, indexable, marks, page

Sort = Literal["createdAt", "updatedAt", "key"]
Direction = Literal["asc", "desc"]

_COLUMNS = "COALESCE(long_key, key), data, created_at, updated_at, id"
_SORTS = {"createdAt": "id {0}", "updatedAt": "updated_at {0}, id {0}", "key": "key {0}"}
_DIRECTIONS = {"asc": "ASC", "desc": "DESC"}


class Result(Struct, frozen=True, rename="camel"):
    key: str
    data: Any
    created_at: str
    updated_at: str


class Collection(Struct, frozen=True):
    collection: str
    count: int


class Put(Struct, frozen=True):
    """A write that is plain data, so that many can share a statement."""

    collection: str
    key: str
    data: str

    def __call__(self, tx: Tx) -> None:
        put_all(tx, [self])


def put_all(tx: Tx, puts: Iterable[Put]) -> None:
    latest = {(put.collection, put.key): put.data for put in puts}
    for chunk in chunks(list(latest.items())):
        values: list[str] = []
        for (collection, key), data in chunk:
            indexed = indexable(key)
            values += (collection, indexed, "" if indexed is key else key, data)
        tx.run(
            f"""INSERT INTO results (created_at, updated_at, collection, key, long_key, data)
                SELECT ?, ?, column1, column2, NULLIF(column3, ''), column4
                FROM (VALUES {",".join(["(?,?,?,?)"] * len(chunk))}) AS puts WHERE TRUE
                ON CONFLICT (collection, key) DO UPDATE SET data = excluded.data, updated_at = excluded.updated_at""",
            *(tx.now, tx.now, *values),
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
        *(collection, position, limit),
    )


def from_row(row: Row, parse: Parse = loads) -> Result:
    created = iso(row[2])
    data = parse(checked(row[1], "result", row[0]))
    return Result(row[0], data, created, created if row[2] == row[3] else iso(row[3]))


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


def collections(tx: Tx) -> list[Collection]:
    rows = tx.rows("SELECT collection, COUNT(*) FROM results GROUP BY collection ORDER BY collection")
    return [Collection(*row) for row in rows]
