"""Rows that became no item, since an earlier row or an item with other data had their key."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.store.transaction import Tx, chunks, indexable, marks


class SkippedRow(Struct, frozen=True):
    key: str
    """That of the item that stands in its way."""
    after_key: str
    """That of the latest row before it that was not skipped so. Empty for the first."""
    reason: str
    data: str


class StoredRow(Struct, frozen=True):
    after_id: int
    reason: str
    data: str


def replace(tx: Tx, queue: str, rows: Sequence[SkippedRow]) -> None:
    """The same file may be enqueued again, so these take the place of earlier rows with their keys."""
    keys = list({indexable(key) for row in rows for key in (row.key, row.after_key)})
    ids: dict[str, int] = dict(
        tx.rows_among("SELECT key, id FROM items WHERE queue = ? AND key", keys, queue)
    )
    kept = [(ids[key], row) for row in rows if (key := indexable(row.key)) in ids]
    delete(tx, list({id for id, _ in kept}))
    tx.run_many(
        "INSERT INTO skipped_rows (item_id, after_id, queue, reason, data) VALUES (?, ?, ?, ?, ?)",
        [(id, ids.get(indexable(row.after_key), id), queue, row.reason, row.data) for id, row in kept],
    )


def of_queue(tx: Tx, queue: str) -> list[StoredRow]:
    sql = "SELECT after_id, reason, data FROM skipped_rows WHERE queue = ? ORDER BY after_id, id"
    return [StoredRow(*row) for row in tx.rows(sql, queue)]


def delete(tx: Tx, item_ids: Sequence[int]) -> None:
    for chunk in chunks(item_ids) if tx.value("SELECT 1 FROM skipped_rows LIMIT 1") else ():
        tx.run(f"DELETE FROM skipped_rows WHERE item_id IN ({marks(chunk)})", *chunk)
