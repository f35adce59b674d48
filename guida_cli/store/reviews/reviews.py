"""The record of what reviewers decided."""

from typing import Literal

from msgspec import Struct

from guida_cli.config.reviews import Effect
from guida_cli.formats.jsontext import dumps
from guida_cli.rules.times import iso
from guida_cli.store.ledger import ledger_events
from guida_cli.store.transaction import Row, Tx, page
from guida_cli.store.work.items import Item


class ReviewChoice(Struct, frozen=True, rename="camel"):
    action: str
    """The action's key."""
    label: str
    effect: Effect | Literal["later"]
    target: str | None
    reviewer: str
    note: str | None

    @property
    def words(self) -> str:
        return f"{self.label}, by {self.reviewer}" + (f": {self.note}" if self.note else "")


class Decision(ReviewChoice, frozen=True):
    id: int
    queue: str
    item_id: int
    item_key: str | None
    """The item's key in the ledger, else in the queue."""
    ledger_item_id: str | None
    task_id: int
    decided_at: str
    undone_at: str | None


def record(tx: Tx, item: Item, key: str | None, task_id: int, choice: ReviewChoice) -> int:
    if item.ledger_item_id:
        ledger_events.record(tx, [item.ledger_item_id], "reviewed", choice.words, dumps(choice))
    if choice.effect == "script":
        tx.run("UPDATE tasks SET script = ? WHERE id = ?", choice.target, task_id)
    id: int = tx.value(
        """INSERT INTO review_decisions (action, label, effect, target, reviewer, note,
               queue, item_id, item_key, ledger_id, task_id, decided_at)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        choice.action,
        choice.label,
        choice.effect,
        choice.target,
        choice.reviewer,
        choice.note,
        item.queue,
        item.id,
        key,
        item.ledger_item_id,
        task_id,
        tx.now,
    )
    return id


def mark_undone(tx: Tx, id: int) -> None:
    tx.run("UPDATE review_decisions SET undone_at = ? WHERE id = ?", tx.now, id)


def latest(tx: Tx, queue: str, limit: int | None, offset: int = 0) -> list[Decision]:
    rows = tx.rows(
        f"""SELECT action, label, effect, target, reviewer, note, id, queue, item_id, item_key, ledger_id,
                task_id, decided_at, undone_at
            FROM review_decisions WHERE queue = ? ORDER BY id DESC {page(limit, offset)}""",
        queue,
    )
    return list(map(_decision, rows))


def _decision(row: Row) -> Decision:
    values: Row = (*row[:-2], *map(iso, row[-2:]))
    return Decision(*values)
