"""A ledger item's events and artifacts. Both lists only grow."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.store.transaction import Tx, chunks, indexable, marks


class Event(Struct, frozen=True, rename="camel"):
    event_type: str
    message: str | None
    data: Any
    idempotency_key: str | None
    created_at: str


class Artifact(Struct, frozen=True, rename="camel"):
    kind: str
    ref: str
    metadata: Any
    created_at: str


def record(
    tx: Tx,
    item_ids: Sequence[str],
    event_type: str,
    message: str | None,
    data: str | None = None,
    idempotency_key: str | None = None,
) -> int:
    """Adds an event to each item. Returns how many were new."""
    idempotency_key = idempotency_key and indexable(idempotency_key)
    return sum(
        tx.run(
            "INSERT INTO ledger_events (item_id, event_type, message, data, idempotency_key, at) "
            f"SELECT id, ?, ?, ?, ?, ? FROM ledger_items WHERE id IN ({marks(chunk)}) ON CONFLICT DO NOTHING",
            event_type,
            message,
            data,
            idempotency_key,
            tx.now,
            *chunk,
        )
        for chunk in chunks(item_ids)
    )


def events(tx: Tx, item_id: str) -> list[Event]:
    rows = tx.rows(
        "SELECT event_type, message, data, idempotency_key, at FROM ledger_events WHERE item_id = ? ORDER BY id",
        item_id,
    )
    return [Event(kind, message, data and loads(data), key, iso(at)) for kind, message, data, key, at in rows]


def attach(tx: Tx, item_id: str, kind: str, ref: str, metadata: str | None) -> bool:
    """Adds an artifact. Returns False if the item has it already, as it may after a retry."""
    return bool(
        tx.run(
            "INSERT INTO ledger_artifacts (item_id, identity, kind, ref, metadata, at) VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            item_id,
            indexable(f"{kind}\n{ref}"),
            kind,
            ref,
            metadata,
            tx.now,
        )
    )


def artifacts(tx: Tx, item_id: str) -> list[Artifact]:
    rows = tx.rows(
        "SELECT kind, ref, metadata, at FROM ledger_artifacts WHERE item_id = ? ORDER BY id", item_id
    )
    return [Artifact(kind, ref, metadata and loads(metadata), iso(at)) for kind, ref, metadata, at in rows]
