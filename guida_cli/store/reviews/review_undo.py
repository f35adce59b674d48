"""Undoing a review decision: checking that nothing has changed since, and restoring the item."""

from msgspec import Struct

from guida_cli.store.ledger.ledger import LedgerItem
from guida_cli.store.transaction import Tx
from guida_cli.store.work import states
from guida_cli.store.work.items import Item
from guida_cli.store.work.states import State


class ItemVersion(Struct, frozen=True):
    """Enough of an item to tell whether anything has happened to it."""

    id: int
    state: State
    key: str | None
    token: int | None

    def is_like(self, other: "ItemVersion | None") -> bool:
        """Whether nothing has happened between the two. Coming due, or a hold, does not count."""
        if other is None or (self.key, self.token) != (other.key, other.token):
            return False
        return self.state == other.state or {self.state, other.state} <= set(states.WAITING)


def item_version(tx: Tx, id: int) -> ItemVersion | None:
    row = tx.row("SELECT id, state, key, token FROM items WHERE id = ?", id)
    return ItemVersion(*row) if row else None


def holder_of(tx: Tx, queue: str, key: str) -> ItemVersion | None:
    row = tx.row("SELECT id, state, key, token FROM items WHERE queue = ? AND key = ?", queue, key)
    return ItemVersion(*row) if row else None


def newest(tx: Tx, queue: str) -> ItemVersion:
    """Returns the item that this transaction has just added."""
    return ItemVersion(
        *tx.rows("SELECT id, state, key, token FROM items WHERE queue = ? ORDER BY id DESC LIMIT 1", queue)[0]
    )


def ledger_mark(tx: Tx, ledger_id: str | None) -> tuple[object, ...] | None:
    """Returns a value that changes whenever the ledger item does, or its run is ended."""
    return tx.row(
        """SELECT updated_at, (SELECT MAX(id) FROM ledger_events e WHERE e.item_id = l.id),
               (SELECT status FROM ledger_runs r WHERE r.id = l.run_id)
           FROM ledger_items l WHERE id = ?""",
        ledger_id,
    )


def restore_key(tx: Tx, twin: ItemVersion) -> None:
    tx.run("UPDATE items SET key = ?, former_key = NULL WHERE id = ?", twin.key, twin.id)
    states.move(tx, [twin.id], "superseded", "dead", "superseded_by = NULL")


def restore_item(tx: Tx, checked_out: Item, source: State) -> None:
    """Puts an item back as it was before its checkout."""
    tx.run("UPDATE items SET due_at = ? WHERE id = ?", tx.now, checked_out.id)
    changes = "attempts = ?, last_error = ?, finished_at = NULL"
    states.move(
        tx, [checked_out.id], source, "waiting", changes, checked_out.attempts - 1, checked_out.last_error
    )


def restore_ledger_item(tx: Tx, checked_out: LedgerItem) -> None:
    running = checked_out.state == "running"
    tx.run(
        "UPDATE ledger_items SET state = ?, attempts = ?, stage = ?, last_error = ?, queue_item_id = ?, "
        "updated_at = ? WHERE id = ?",
        "pending" if running else checked_out.state,
        checked_out.attempts - running,
        checked_out.stage,
        checked_out.last_error,
        checked_out.queue_item_id,
        tx.now,
        checked_out.id,
    )
