"""An item's states, and the only statements that change them.

An item is any record: of a queue, a crawl, a batch or a dispatch.

    enqueue ─▶ waiting ─ checkout ─▶ running ─ commit ─▶ done ◀─ resolve ─┐
                ▲   ▲                 │   │                               │
                │   └─────────────────┘   └─▶ dead: failed, rejected or unknown
                │    abort, defer, release      │        │
                └───────────── retry ───────────┘        └─ redo, or key enqueued again ─▶ superseded

A waiting item is `held` if a hold covers it, else `delayed` until it is due, else `ready`. A list's record whose key
has been sent goes straight from ready to done, as `skipped`.

A finished item's `fate` says how it ended. An item keeps it while it is retried, until it finishes anew.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import Any, Literal, Protocol, TypeVar

from msgspec import Struct

from guida_cli.rules.work import repeats
from guida_cli.rules.work.item_hosts import host_of
from guida_cli.rules.work.repeats import NO_REPEATS, Terms
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.transaction import Row, Tx, chunks, id_list, indexable, marks

State = Literal["ready", "delayed", "held", "running", "done", "dead", "superseded"]
Target = Literal["waiting", "running", "done", "dead", "superseded"]

Resolution = Literal["succeeded", "failed"]

WAITING: tuple[State, ...] = ("ready", "delayed", "held")
DEAD_LETTERS: tuple[State, ...] = ("dead", "superseded")
TRANSITIONS: dict[State, tuple[Target, ...]] = {
    "ready": ("running", "waiting", "done"),
    "delayed": ("waiting",),
    "held": ("waiting",),
    "running": ("done", "dead", "waiting"),
    # Dead, when the end of a crawl's pass shows that the item did not get its page.
    "done": ("waiting", "dead"),
    "dead": ("waiting", "superseded"),
    # Only by the undo of a review, which takes the later item away.
    "superseded": ("dead",),
}

STATE = "state || ''"
"""The state of an item that is found by id. Given the bare column, PostgreSQL may read that state's whole index."""

NEWEST = "(SELECT id, group_key, state, ledger_id, run_id FROM items ORDER BY id DESC LIMIT ?) AS newest"
"""The items that this transaction has just added, given their number. Its lock keeps others from adding any."""

# Its one parameter is the time.
_WAITING_STATE = """CASE
    WHEN items.hold_reason IS NOT NULL
        OR EXISTS (SELECT 1 FROM group_holds h WHERE h.queue = items.queue AND h.group_key = items.group_key)
        OR EXISTS (SELECT 1 FROM ledger_runs r WHERE r.id = items.run_id AND r.hold_reason IS NOT NULL)
    THEN 'held' WHEN items.due_at > ? THEN 'delayed' ELSE 'ready' END"""
_CHANGED = "queue, group_key, state, id, ledger_id, run_id, fate"
_FINISHED = ("done", *DEAD_LETTERS)
_lane_of = attrgetter("queue", "group_key")
_counted_by = itemgetter(0, 1, 2, 6)


class RunningItem(Protocol):
    id: int
    queue: str
    group_key: str


Held = TypeVar("Held", bound=RunningItem)


class NewItem(Struct, array_like=True, omit_defaults=True, gc=False):
    """An item to be. Empty text stands for none, which is far quicker to hand to the database."""

    data: str
    key: str = ""
    group: str = ""
    ledger_id: str = ""
    run_id: str = ""
    item_key: str = ""


class NewRecord(Struct, gc=False):
    """A record of a list, to be. Empty text stands for none."""

    number: int
    """Its place in the list, from 1."""
    data: str
    key: str = ""
    whole: str = ""
    """The record before the map, if there is one."""
    error: str = ""
    """Why it cannot run."""
    origin: str = ""
    """For a record that is redone, the list that first had it."""


def insert(
    tx: Tx, queue: str, entries: Sequence[NewItem], *, priority: int, delay: float, max_retries: int | None
) -> int:
    """Skips entries whose key the queue has. Returns how many it has added, which `NEWEST` then finds."""
    tx.counters.lock()
    added = 0
    for chunk in chunks(_without_known_keys(tx, queue, entries) if tx.concurrent else entries):
        table, values = tx.table(
            [
                (e.data, e.key and indexable(e.key), e.group, e.ledger_id, e.run_id, host_of(e.data))
                for e in chunk
            ]
        )
        added += tx.run(
            f"""INSERT INTO items (state, priority, max_retries, enqueued_at,
                    queue, due_at, hold_reason, data, key, group_key, ledger_id, run_id, host)
                SELECT {_WAITING_STATE}, ?, ?, ?, items.* FROM (
                    SELECT ? AS queue, ? AS due_at, NULL AS hold_reason, column1, NULLIF(column2, ''),
                        column3 AS group_key, NULLIF(column4, ''), NULLIF(column5, '') AS run_id, column6
                    FROM {table} AS entries
                ) AS items WHERE TRUE
                ON CONFLICT DO NOTHING""",
            tx.now,
            priority,
            max_retries,
            tx.now,
            queue,
            tx.now + delay,
            *values,
        )
    # A RETURNING clause would be a fifth of an import's time.
    sql = f"SELECT group_key, state, COUNT(*) FROM {NEWEST} GROUP BY group_key, state"
    for group, state, number in tx.rows(sql, added) if added else ():
        tx.counters.add(queue, group, state, number)
    return added


def insert_records(tx: Tx, queue: str, records: Sequence[NewRecord]) -> None:
    tx.counters.lock()
    for chunk in chunks(records):
        table, values = tx.table(
            [(r.number, r.data, r.key and indexable(r.key), r.whole, r.error, r.origin) for r in chunk]
        )
        tx.run(
            f"""INSERT INTO items (queue, enqueued_at, due_at, state, priority, group_key,
                    number, data, record_key, whole, last_error, origin)
                SELECT ?, ?, ?, 'ready', 0, '', column1, column2,
                    NULLIF(column3, ''), NULLIF(column4, ''), NULLIF(column5, ''), NULLIF(column6, '')
                FROM {table} AS records""",
            queue,
            tx.now,
            tx.now,
            *values,
        )
    tx.counters.add(queue, "", "ready", len(records))


def may_repeat(terms: Terms) -> str:
    """The condition that a finished item must meet to run again, to give up its key, or to be deleted."""
    return "COALESCE(fate, '') <> 'unknown'" if repeats.obstacle(repeats.UNKNOWN, terms) else "TRUE"


def move(
    tx: Tx,
    ids: Sequence[int],
    source: State,
    target: Target,
    also: str = "",
    *parameters: Any,
    more: str = "",
    terms: Terms = NO_REPEATS,
) -> list[Row]:
    """Moves those of `ids` that are in `source`, and sets the columns in `also`.

    Returns a row of queue, group, new state, id, ledger id, run id, fate and `more` columns for each that moved.
    An unknown dead letter stays, unless the `terms` allow a repeat.
    """
    assert target in TRANSITIONS[source], f"an item cannot go from {source} to {target}"
    state, values = (_WAITING_STATE, (tx.now,)) if target == "waiting" else (f"'{target}'", ())
    allowed = may_repeat(terms) if source == "dead" else "TRUE"
    moved: list[Row] = []
    for chunk in chunks(ids):
        moved += tx.rows(
            f"UPDATE items SET state = {state}{also and ', '}{also} "
            f"WHERE id IN ({marks(chunk)}) AND {STATE} = '{source}' AND {allowed} "
            f"RETURNING {_CHANGED}{more and ', '}{more}",
            *values,
            *parameters,
            *chunk,
        )
    _count(tx, moved, 1, source)
    return moved


def start(
    tx: Tx, ids: Sequence[int], make: Callable[..., Held], columns: str, also: str, *parameters: Any
) -> list[Held]:
    """As `move`, from ready to running. Returns what `make` makes of each item's `columns`."""
    sql = f"UPDATE items SET state = 'running', {also} WHERE id {tx.in_ids} AND {STATE} = 'ready' RETURNING {columns}"
    started = [make(*row) for row in tx.rows(sql, *parameters, id_list(ids))]
    for (queue, group), number in Counter(map(_lane_of, started)).items():
        tx.counters.add(queue, group, "running", number)
        tx.counters.add(queue, group, "ready", -number)
    return started


def finish(
    tx: Tx,
    held: Sequence[RunningItem],
    target: Literal["done", "dead"],
    fate: Fate | None,
    also: str,
    *parameters: Any,
) -> None:
    """As `move`, for running items that the caller is sure to hold. It need not wait to hear which have moved."""
    ids = id_list([item.id for item in held])
    tx.send(
        f"UPDATE items SET state = '{target}', fate = ?, {also} WHERE id {tx.in_ids}", fate, *parameters, ids
    )
    for (queue, group), number in Counter(map(_lane_of, held)).items():
        tx.counters.add(queue, group, target, number, fate)
        tx.counters.add(queue, group, "running", -number)


def reclassify(tx: Tx, ids: Sequence[int], sources: Iterable[State] = WAITING) -> None:
    """Sorts waiting items afresh into held, delayed and ready."""
    for source in sources:
        move(tx, ids, source, "waiting")


def resolve(tx: Tx, ids: Sequence[int], fate: Fate, result: Resolution) -> list[Row]:
    """Gives dead letters of that fate the result that a person found out. Returns them as `move` does."""
    changes = (
        "state = 'done', fate = NULL, had_effect = TRUE, is_outdated = FALSE"
        if result == "succeeded"
        else "fate = 'failed', had_effect = FALSE"
    )
    resolved: list[Row] = []
    for chunk in chunks(ids):
        resolved += tx.rows(
            f"UPDATE items SET {changes}, sent = NULL, resolved_at = ? "
            f"WHERE id IN ({marks(chunk)}) AND {STATE} = 'dead' AND fate = ? RETURNING {_CHANGED}",
            tx.now,
            *chunk,
            fate,
        )
    for (queue, group, state, _), number in Counter(map(_counted_by, resolved)).items():
        tx.counters.add(queue, group, "dead", -number, fate)
        tx.counters.add(queue, group, state, number)
    return resolved


def delete(tx: Tx, ids: Sequence[int], sources: Sequence[State], terms: Terms = NO_REPEATS) -> list[Row]:
    """Deletes those of `ids` that are in one of `sources`. Returns them, and keeps unknown ones, as `move` does."""
    assert "running" not in sources, "an item in flight belongs to its worker"
    deleted: list[Row] = []
    for chunk in chunks(ids):
        deleted += tx.rows(
            f"DELETE FROM items WHERE id IN ({marks(chunk)}) AND {STATE} IN ({marks(sources)}) "
            f"AND (state <> 'dead' OR {may_repeat(terms)}) RETURNING {_CHANGED}",
            *chunk,
            *sources,
        )
    _count(tx, deleted, -1)
    return deleted


def prune(tx: Tx, ids: Sequence[int]) -> None:
    """Deletes a list's records that need nothing more. The list goes on counting them."""
    tx.run(f"DELETE FROM items WHERE id IN ({marks(ids)}) AND state IN ('done', 'superseded')", *ids)


def known_keys(tx: Tx, queue: str, keys: Iterable[str], condition: str = "") -> set[str]:
    """Those that the queue has, as they are indexed."""
    where = f"queue = ? {condition} AND key"
    return {
        row[0]
        for row in tx.rows_among(f"SELECT key FROM items WHERE {where}", [*map(indexable, keys)], queue)
    }


def _without_known_keys(tx: Tx, queue: str, entries: Sequence[NewItem]) -> Sequence[NewItem]:
    """ON CONFLICT would wait for whoever is changing the twin, who in turn is waiting for our lock."""
    known = known_keys(tx, queue, (entry.key for entry in entries if entry.key))
    return [entry for entry in entries if indexable(entry.key) not in known]


def _count(tx: Tx, changed: list[Row], sign: int, source: State | None = None) -> None:
    for (queue, group, state, fate), number in Counter(map(_counted_by, changed)).items():
        tx.counters.add(queue, group, state, sign * number, fate if state in _FINISHED else None)
        if source:
            tx.counters.add(queue, group, source, -number, fate if source in _FINISHED else None)
