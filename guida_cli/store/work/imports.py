"""Large imports: all or nothing, without a long transaction.

Entries are staged in chunks that nobody reads. One small transaction accepts the lot. From then on any
process may unpack the chunks into items, one transaction each, so an importer's death loses nothing.
"""

from collections.abc import Sequence

import msgspec

from guida_cli.errors import GuidaError
from guida_cli.store.transaction import Tx
from guida_cli.store.work import enqueue, queues
from guida_cli.store.work.states import NewItem

_FORGOTTEN_AFTER = 86400


def begin(tx: Tx, queue: str, options: enqueue.Options) -> int:
    tx.run(
        "DELETE FROM imports WHERE touched_at < ? AND (waiting = 0 OR NOT accepted)",
        tx.now - _FORGOTTEN_AFTER,
    )
    id: int = tx.value(
        "INSERT INTO imports (queue, options, touched_at) VALUES (?, ?, ?) RETURNING id",
        queue,
        msgspec.json.encode(options, enc_hook=float).decode(),  # The delay may be a Duration.
        tx.now,
    )
    return id


def stage(tx: Tx, id: int, entries: Sequence[NewItem]) -> None:
    if not tx.run(
        "UPDATE imports SET waiting = waiting + ?, touched_at = ? WHERE id = ?", len(entries), tx.now, id
    ):
        raise GuidaError("the import got no input for a day, and was dropped; nothing was enqueued")
    tx.run(
        "INSERT INTO import_chunks (import_id, entries) VALUES (?, ?)", id, msgspec.msgpack.encode(entries)
    )


def accept(tx: Tx, id: int) -> None:
    queues.declare(tx, tx.value("UPDATE imports SET accepted = TRUE WHERE id = ? RETURNING queue", id))


def unpack_chunk(tx: Tx, id: int) -> int:
    """Returns how many entries are still waiting."""
    chunk = tx.value(
        "DELETE FROM import_chunks WHERE id = (SELECT MIN(id) FROM import_chunks WHERE import_id = ?) "
        "RETURNING entries",
        id,
    )
    if chunk is None:
        return 0
    [(queue, options)] = tx.rows("SELECT queue, options FROM imports WHERE id = ?", id)
    entries = msgspec.msgpack.decode(chunk, type=list[NewItem])
    added = enqueue.add(tx, queue, entries, msgspec.json.decode(options, type=enqueue.Options))
    waiting: int = tx.value(
        "UPDATE imports SET waiting = waiting - ?, added = added + ?, touched_at = ? WHERE id = ? "
        "RETURNING waiting",
        len(entries),
        added,
        tx.now,
        id,
    )
    return waiting


def end(tx: Tx, id: int) -> int:
    """Returns how many items the import added."""
    added: int = tx.value("DELETE FROM imports WHERE id = ? RETURNING added", id)
    return added


def unfinished(tx: Tx, idle_for: float = 0.0, queue: str | None = None) -> list[int]:
    """Accepted imports that nobody has worked on for a while."""
    return tx.column(
        "SELECT id FROM imports WHERE accepted AND waiting > 0 AND touched_at <= ? "
        "AND queue = COALESCE(?, queue) ORDER BY id",
        tx.now - idle_for,
        queue,
    )


def waiting_chunks(tx: Tx, queue: str) -> list[int]:
    return tx.column(
        "SELECT id FROM import_chunks WHERE import_id IN (SELECT id FROM imports WHERE queue = ? AND accepted)",
        queue,
    )


def drop_chunks(tx: Tx, ids: Sequence[int]) -> int:
    """Deletes chunks without unpacking them. Returns how many entries they had."""
    dropped = 0
    for id in ids:
        for owner, chunk in tx.rows(
            "DELETE FROM import_chunks WHERE id = ? RETURNING import_id, entries", id
        ):
            entries = len(msgspec.msgpack.decode(chunk, type=list[msgspec.Raw]))
            tx.run("UPDATE imports SET waiting = waiting - ? WHERE id = ?", entries, owner)
            dropped += entries
    return dropped
