"""Reading items."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.rules.work.repeats import NO_REPEATS
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import NO_LIMIT, Row, Tx, chunks, conditions, indexable, marks, page
from guida_cli.store.work import lanes
from guida_cli.store.work.states import DEAD_LETTERS, State, may_repeat

Parse = Callable[[str], Any]

COLUMNS = """id, queue, state, COALESCE(key, former_key, record_key), data, priority, group_key, attempts,
    max_retries, enqueued_at, due_at, last_attempt_at, finished_at, last_error, hold_reason, ledger_id,
    superseded_by, fate, sent"""


class ItemRow(Struct, gc=False):
    """An item as it is stored, in the order of `COLUMNS`."""

    id: int
    queue: str
    state: State
    key: str | None
    data: str
    priority: int
    group_key: str
    attempts: int
    max_retries: int | None
    enqueued_at: float
    due_at: float
    last_attempt_at: float | None = None
    finished_at: float | None = None
    last_error: str | None = None
    hold_reason: str | None = None
    ledger_id: str | None = None
    superseded_by: int | None = None
    fate: Fate | None = None
    sent: str | None = None


class Item(Struct, frozen=True, rename="camel"):
    id: int
    queue: str
    state: State
    key: str | None
    data: Any
    priority: int
    group_key: str | None
    attempts: int
    max_retries: int | None
    enqueued_at: str
    due_at: str | None
    last_attempt_at: str | None
    last_error: str | None
    hold_reason: str | None
    ledger_item_id: str | None
    dead_letter_id: int | None
    dead_lettered_at: str | None
    superseded_by: int | None
    fate: str | None
    """For a dead letter: failed, rejected, or unknown if it may have had its effect."""
    sent: str | None
    """What an unknown dead letter had sent."""


class Selection(Struct, frozen=True):
    """The items that meet every condition given."""

    queue: str | None = None
    ids: Sequence[int] = ()
    key: str | None = None
    group: str | None = None
    run_id: str | None = None
    fate: Fate | None = None


def from_row(row: ItemRow, parse: Parse = loads, default_retries: int | None = None) -> Item:
    """Its data must have been `checked`, as that of a checkout has."""
    dead = row.state in DEAD_LETTERS
    # By position, which for so many fields is several times as quick.
    return Item(
        row.id,
        row.queue,
        row.state,
        row.key,
        parse(row.data),
        row.priority,
        row.group_key or None,
        row.attempts,
        default_retries if row.max_retries is None else row.max_retries,
        iso(row.enqueued_at),
        iso(row.due_at) if row.state == "delayed" else None,
        iso(row.last_attempt_at),
        row.last_error,
        row.hold_reason,
        row.ledger_id,
        row.id if dead else None,
        iso(row.finished_at) if dead else None,
        row.superseded_by,
        row.fate if dead else None,
        row.sent if dead else None,
    )


def get(tx: Tx, ids: Sequence[int], parse: Parse = loads) -> list[Item]:
    """Those that exist, in the order asked for. A delayed item that is due is given as ready."""

    def read(row: ItemRow) -> Item:
        checked(row.data, "item", row.id)
        if row.state == "delayed" and row.due_at <= tx.now:
            row.state = "ready"
        return from_row(row, parse)

    found = {
        row[0]: read(ItemRow(*row))
        for chunk in chunks(ids)
        for row in tx.rows(f"SELECT {COLUMNS} FROM items WHERE id IN ({marks(chunk)})", *chunk)
    }
    return [found[id] for id in ids if id in found]


def in_order(tx: Tx, queue: str, states: Sequence[State], limit: int | None, offset: int = 0) -> list[int]:
    """A page of ids: state after state, each in the order that its items will be worked.

    A delayed item that is due counts as ready, though it stays delayed in the store until a checkout.
    """
    end = NO_LIMIT if limit is None else min(offset + limit, NO_LIMIT)
    ids: list[int] = []
    for state in states:
        if state == "ready":
            ids += lanes.line_up(tx, queue, end - len(ids))
        elif state == "delayed":
            ids += tx.column(
                "SELECT id FROM items WHERE state = 'delayed' AND queue = ? AND due_at > ? "
                f"ORDER BY due_at, id {page(end - len(ids))}",
                queue,
                tx.now,
            )
        else:
            ids += tx.column(
                f"SELECT id FROM items WHERE state = '{state}' AND queue = ? ORDER BY id {page(end - len(ids))}",
                queue,
            )
    return ids[offset:]


def find(tx: Tx, selection: Selection, states: Sequence[State]) -> list[int]:
    where, values = conditions(
        {
            "queue = ?": selection.queue,
            "key = ?": selection.key and indexable(selection.key),
            "group_key = ?": selection.group,
            "run_id = ?": selection.run_id,
            "fate = ?": selection.fate,
        }
    )
    ids: list[int] = []
    for state in states:
        sql = f"SELECT id FROM items WHERE state = '{state}' AND {where} AND number IS NULL"
        if not selection.ids:
            ids += tx.column(sql, *values)
        for chunk in chunks(selection.ids):
            ids += tx.column(f"{sql} AND id IN ({marks(chunk)})", *values, *chunk)
    return ids


def ids_with_key(tx: Tx, key: str, queues: Sequence[str] = ()) -> set[int]:
    """In those queues or in any, and the dead letters too that have been superseded under it."""
    ids = tx.column("SELECT id FROM items WHERE former_key = ?", key := indexable(key))
    # One at a time, since PostgreSQL might join the two by reading the whole index.
    for queue in queues or tx.column("SELECT name FROM queues"):
        ids += tx.column("SELECT id FROM items WHERE queue = ? AND key = ?", queue, key)
    return set(ids)


def finished_at(tx: Tx, id: int) -> str | None:
    at: float | None = tx.value("SELECT finished_at FROM items WHERE id = ?", id)
    return iso(at)


def dead_errors(tx: Tx, queue: str, state: State, after: int, limit: int) -> list[Row]:
    """A page of dead letters' ids, last errors and fates."""
    return tx.rows(
        f"SELECT id, last_error, fate FROM items WHERE state = '{state}' AND queue = ? AND id > ? "
        "ORDER BY id LIMIT ?",
        queue,
        after,
        limit,
    )


def with_effects(tx: Tx, ids: Sequence[int]) -> int:
    """How many of these have a key, and have had an effect or may have."""
    return sum(
        tx.value(
            f"SELECT COUNT(*) FROM items WHERE id IN ({marks(chunk)}) AND had_effect AND key IS NOT NULL",
            *chunk,
        )
        for chunk in chunks(ids)
    )


def keys_with_effects(tx: Tx, queue: str, keys: Sequence[str] | None) -> int:
    """How many of these keys, or of all, belong to items that had an effect, and would be freed for a repeat."""
    freed = f"state IN ('done', 'dead') AND {may_repeat(NO_REPEATS)}"
    sql = f"SELECT COUNT(*) FROM items WHERE queue = ? AND had_effect AND {freed} AND key"
    rows = (
        tx.rows(f"{sql} IS NOT NULL", queue)
        if keys is None
        else tx.rows_among(sql, [*map(indexable, keys)], queue)
    )
    return sum(number for (number,) in rows)
