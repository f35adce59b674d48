"""Mending a dead letter's data, and what it was before."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct

from guida_cli.rules.times import iso
from guida_cli.rules.work.item_hosts import host_of
from guida_cli.store.transaction import Tx, chunks, marks


class Edit(Struct, frozen=True):
    at: str
    before: Any


def replace_data(tx: Tx, id: int, data: str) -> None:
    tx.run(
        "INSERT INTO item_edits (item_id, at, data) SELECT id, ?, data FROM items WHERE id = ?", tx.now, id
    )
    tx.run("UPDATE items SET data = ?, host = ? WHERE id = ?", data, host_of(data), id)


def of_item(tx: Tx, id: int) -> list[Edit]:
    rows = tx.rows("SELECT at, data FROM item_edits WHERE item_id = ? ORDER BY id", id)
    return [Edit(iso(at), Raw(data)) for at, data in rows]


def delete(tx: Tx, item_ids: Sequence[int]) -> None:
    for chunk in chunks(item_ids) if tx.value("SELECT 1 FROM item_edits LIMIT 1") else ():
        tx.run(f"DELETE FROM item_edits WHERE item_id IN ({marks(chunk)})", *chunk)
