"""Reading items."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.rules.times import iso
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import NO_LIMIT, Row, Tx, chunks, conditions, indexable, marks, page
from guida_cli.store.work import lanes
from guida_cli.store.work.states import DEAD_LETTERS, State

Parse = Callable[[str], Any]

COLUMNS = """id, queue, state, COALESCE(key, former_key), data, priority, group_key, attempts, max_retries,
    enqueued_at, due_at, last_attempt_at, finished_at, last_error, hold_reason, ledger_id, superseded_by"""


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


class Selection(Struct, frozen=True):
    """The items that meet every condition given."""

    queue: str | None = None
    ids: Sequence[int] = ()
    key: str | None = None
    group: str | None = None
    run_id: str | None = None


def from_row(row: Row, parse: Parse = loads, default_retries: int | None = None) -> Item:
    """Its data must have been `checked`, as that of a checkout has."""
    id, queue, state, key, data, priority, group, attempts, retries, enqueued, due = row[:11]
    attempted, finished, error, hold_reason, ledger_id, superseded_by = row[11:17]
    dead = state in DEAD_LETTERS
    # By position, which for so many fields is several times as quick.
    return Item(
        id,
        queue,
        state,
        key,
        parse(data),
        priority,
        group or None,
        attempts,
        default_retries if retries is None else retries,
        iso(enqueued),
        iso(due) if state == "delayed" else None,
        iso(attempted),
        error,
        hold_reason,
        ledger_id,
        id if dead else None,
        iso(finished) if dead else None,
        superseded_by,
    )


def get(tx: Tx, ids: Sequence[int], parse: Parse = loads) -> list[Item]:
    """Those that exist, in the order asked for. A delayed item that is due is given as ready."""

    def read(row: Row) -> Item:
        checked(row[4], "item", row[0])
        return from_row(_woken(row, tx.now), parse)

    found = {
        row[0]: read(row)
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
                *(queue, tx.now),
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
        }
    )
    ids: list[int] = []
    for state in states:
        sql = f"SELECT id FROM items WHERE state = '{state}' AND {where}"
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
    """A page of dead letters' ids and last errors."""
    return tx.rows(
        f"SELECT id, last_error FROM items WHERE state = '{state}' AND queue = ? AND id > ? ORDER BY id LIMIT ?",
        queue,
        after,
        limit,
    )


def _woken(row: Row, now: float) -> Row:
    return (*row[:2], "ready", *row[3:]) if row[2] == "delayed" and row[10] <= now else row
