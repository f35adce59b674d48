"""Ledger items: what happened to each business item, and how its queue item moves it."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, structs

from guida_cli.formats.jsontext import loads
from guida_cli.rules.envelopes import ledger_id
from guida_cli.rules.times import iso
from guida_cli.store.ledger import ledger_archive, ledger_events
from guida_cli.store.transaction import Row, Tx, chunks, conditions, marks, page

State = Literal["pending", "running", "retry_ready", "completed", "failed", "dead", "skipped", "cancelled"]
QueueEvent = Literal[
    "checked_out", "committed", "aborted", "released", "dead_lettered", "retried", "resolved", "removed"
]
Link = tuple[str, int, str]
"""A ledger item's id, a queue item's, and the run that the queue item was enqueued in."""

UNFINISHED: tuple[State, ...] = ("pending", "running", "retry_ready")

# For each event, the states that it moves a ledger item from, the state that it moves it to, and the
# change in attempts. Verdicts move only a running item, so a state that the script has set stands.
_MOVES: dict[QueueEvent, tuple[tuple[State, ...], State, int]] = {
    "checked_out": ((*UNFINISHED, "failed", "dead"), "running", 1),
    "committed": (("running",), "completed", 0),
    "aborted": (("running",), "retry_ready", 0),
    "released": (("running",), "pending", -1),
    "dead_lettered": (("running",), "dead", 0),
    "retried": ((*UNFINISHED, "failed", "dead"), "retry_ready", 0),
    "resolved": ((*UNFINISHED, "failed", "dead"), "completed", 0),
    "removed": (UNFINISHED, "cancelled", 0),
}
_COLUMNS = """id, workflow, item_key, run_id, stage, state, priority, attempts, max_attempts, metadata,
    last_error, queue_item_id, created_at, updated_at"""
IN_EVERY_RUN = f"""(SELECT position, {_COLUMNS} FROM ledger_items
    UNION ALL SELECT position, {_COLUMNS} FROM ledger_archive)"""
"""A subquery with one row for each run that an item has been in."""


class LedgerItem(Struct, frozen=True, rename="camel"):
    id: str
    workflow_name: str
    item_key: str
    run_id: str | None
    stage: str | None
    state: State
    priority: int
    attempts: int
    max_attempts: int | None
    metadata: Any
    last_error: str | None
    queue_item_id: int | None
    created_at: str
    updated_at: str


class Fields(Struct, frozen=True):
    """What to set on ledger items. None keeps an item's value, or gives a new item the default."""

    workflow: str
    run_id: str | None = None
    stage: str | None = None
    state: State | None = None
    priority: int | None = None
    max_attempts: int | None = None
    metadata: str | None = None


class LedgerFilter(Struct, frozen=True):
    workflow: str | None = None
    run_id: str | None = None
    stage: str | None = None
    state: State | None = None
    item_key: str | None = None

    def where(self) -> tuple[str, list[Any]]:
        return conditions(
            {
                "workflow = ?": self.workflow,
                "run_id = ?": self.run_id,
                "stage = ?": self.stage,
                "state = ?": self.state,
                "item_key = ?": self.item_key,
            }
        )


def links(changed: Sequence[Row]) -> list[Link]:
    """Picks the items that have a ledger item from the rows that `states` returns."""
    return [(ledger_id, id, run_id) for _, _, _, id, ledger_id, run_id, *_ in changed if ledger_id]


def upsert(tx: Tx, fields: Fields, item_key: str) -> None:
    if fields.run_id:
        ledger_archive.move_to_run(tx, [ledger_id(fields.workflow, item_key)], fields.run_id)
    _upsert(tx, fields, [(item_key, 0)])


def upsert_queued(tx: Tx, fields: Fields, new: Sequence[tuple[str, int]]) -> None:
    """Upserts items by key, and links each to its new queue item. They must have left any other run."""
    _upsert(tx, structs.replace(fields, state="pending"), new)


def link(tx: Tx, new: Sequence[Link]) -> None:
    """Links ledger items to new queue items. Their earlier queue items no longer change them."""
    tx.run_many(
        "UPDATE ledger_items SET queue_item_id = ?, state = 'pending', updated_at = ? WHERE id = ?",
        [(queue_item_id, tx.now, id) for id, queue_item_id, _ in new],
    )


def follow(tx: Tx, changed: Sequence[Link], event: QueueEvent, error: str | None = None) -> None:
    """Records what happened to queue items, and moves the ledger items that still belong to them."""
    sources, target, attempts = _MOVES[event]
    for chunk in chunks(changed):
        ids, queue_item_ids, _ = zip(*chunk, strict=True)
        change = f"""SET state = ?, attempts = attempts + ?, last_error = COALESCE(?, last_error), updated_at = ?
            WHERE id IN ({marks(ids)}) AND queue_item_id IN ({marks(ids)}) AND state IN ({marks(sources)})"""
        values = (target, attempts, error, tx.now, *ids, *queue_item_ids, *sources)
        moved = tx.rows(f"UPDATE ledger_items {change} RETURNING id, queue_item_id, run_id", *values)
        # A later run may have taken an item while its queue item was unfinished.
        if set(moved) != set(chunk):
            tx.run(f"UPDATE ledger_archive {change}", *values)
        ledger_events.record(tx, ids, event, error)


def set_state(
    tx: Tx,
    id: str,
    state: State | None,
    stage: str | None = None,
    note: str | None = None,
    earlier_run: str | None = None,
) -> None:
    """With `earlier_run`, changes that run's account of the item."""
    error = note if state in ("failed", "dead", "retry_ready") else None
    where, values = conditions({"id = ?": id, "run_id = ?": earlier_run})
    tx.run(
        f"""UPDATE {"ledger_archive" if earlier_run else "ledger_items"} SET state = COALESCE(?, state),
            stage = COALESCE(?, stage), last_error = COALESCE(?, last_error), updated_at = ? WHERE {where}""",
        state,
        stage,
        error,
        tx.now,
        *values,
    )
    said = [stage and f"stage {stage}", note]
    ledger_events.record(tx, [id], state or "stage_changed", ": ".join(filter(None, said)) or None)


def in_earlier_runs(tx: Tx, id: str) -> list[LedgerItem]:
    """An item as each of its other runs has it, the oldest first."""
    rows = tx.rows(f"SELECT {_COLUMNS} FROM ledger_archive WHERE id = ? ORDER BY updated_at, run_id", id)
    return [_item(row) for row in rows]


def get(tx: Tx, id: str) -> LedgerItem | None:
    row = tx.row(f"SELECT {_COLUMNS} FROM ledger_items WHERE id = ?", id)
    return _item(row) if row else None


def with_key(tx: Tx, key: str) -> list[LedgerItem]:
    sql = f"SELECT {_COLUMNS} FROM ledger_items WHERE substr(item_key, 1, 200) = ? AND item_key = ?"
    return [_item(row) for row in tx.rows(sql, key[:200], key)]


def query(tx: Tx, wanted: LedgerFilter, limit: int | None, offset: int = 0) -> list[LedgerItem]:
    """With a run, gives the items as that run has them. Otherwise each is as its latest run has it."""
    where, values = wanted.where()
    source = IN_EVERY_RUN if wanted.run_id else "ledger_items"
    sql = f"SELECT {_COLUMNS} FROM {source} AS l WHERE {where} ORDER BY position {page(limit, offset)}"
    return [_item(row) for row in tx.rows(sql, *values)]


def _upsert(tx: Tx, fields: Fields, keyed: Sequence[tuple[str, int]]) -> None:
    """Each key comes with the id of its queue item, or with 0 to keep the one that it has."""
    kept = ("run_id", "stage", "max_attempts", "metadata", "queue_item_id")
    for chunk in chunks(keyed):
        tx.run(
            f"""INSERT INTO ledger_items (id, item_key, workflow, {", ".join(kept)}, state, priority,
                    created_at, updated_at)
                SELECT column1, column2, ?, ?, ?, ?, ?, NULLIF(column3, 0), ?, ?, ?, ?
                FROM (VALUES {",".join(["(?,?,?)"] * len(chunk))}) AS keys WHERE TRUE
                ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at,
                    {", ".join(f"{c} = COALESCE(excluded.{c}, ledger_items.{c})" for c in kept)},
                    state = COALESCE(?, ledger_items.state), priority = COALESCE(?, ledger_items.priority)""",
            fields.workflow,
            fields.run_id,
            fields.stage,
            fields.max_attempts,
            fields.metadata,
            fields.state or "pending",
            fields.priority or 0,
            tx.now,
            tx.now,
            *[value for key, queued in chunk for value in (ledger_id(fields.workflow, key), key, queued)],
            fields.state,
            fields.priority,
        )


def _item(row: Row) -> LedgerItem:
    *head, metadata, last_error, queue_item_id, created_at, updated_at = row
    tail = metadata and loads(metadata), last_error, queue_item_id, iso(created_at), iso(updated_at)
    return LedgerItem(*head, *tail)  # type: ignore[call-arg]
