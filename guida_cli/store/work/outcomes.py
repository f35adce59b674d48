"""Reading what became of each row, for a queue or a list."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.rules.work.transitions import Fate
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Tx, indexable, marks, page
from guida_cli.store.work import queues
from guida_cli.store.work.states import State

_COLUMNS = """COALESCE(number, id), id, key, state, fate, COALESCE(whole, data), attempts, last_error, sent,
    hold_reason, value, COALESCE(resolved_at, finished_at), resolved_at IS NOT NULL, had_effect"""


class StoredOutcome(Struct, frozen=True, gc=False):
    position: int
    """Rises in the order of the input."""
    id: int
    key: str | None
    state: State
    fate: Fate | None
    data: str
    attempts: int
    error: str | None
    sent: str | None
    hold_reason: str | None
    value: str | None
    finished_at: float | None
    is_resolved: bool
    had_effect: bool


def of_queue(tx: Tx, queue: str, after: int) -> list[StoredOutcome]:
    """A page. A dead letter whose key was enqueued again is left out, since the later item stands for its row."""
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM items WHERE id > ? AND queue || '' = ? AND state <> 'superseded' "
        f"ORDER BY id {page(ROWS_PER_STATEMENT)}",
        after,
        queue,
    )
    return [StoredOutcome(*row) for row in rows]


def with_keys(tx: Tx, queue: str, keys: Sequence[str]) -> dict[str, StoredOutcome]:
    indexed = {indexable(key): key for key in keys}
    rows = tx.rows_among(f"SELECT {_COLUMNS} FROM items WHERE queue = ? AND key", list(indexed), queue)
    found = (StoredOutcome(*row) for row in rows)
    return {indexed[str(one.key)]: one for one in found}


def returned_values(tx: Tx, queue: str) -> list[str]:
    return tx.column("SELECT DISTINCT value FROM items WHERE queue = ? AND value IS NOT NULL", queue)


def has_items(tx: Tx, queue: str) -> bool:
    counts = queues.snapshot(tx, queue, 0).counts
    return bool(counts.pending or counts.held or counts.in_flight or counts.done or counts.dead)


def workflows(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT workflow FROM ledger_runs")


class ListFamily(Struct, frozen=True):
    """A list, and the later ones that have redone some of its records."""

    id: str
    total: int
    queues: list[str]


def list_names(tx: Tx) -> list[str]:
    return tx.column("SELECT DISTINCT name FROM lists")


def latest_list(tx: Tx, name: str) -> ListFamily | None:
    """`name` is that of a dispatcher or a batch, or one list's id."""
    latest = tx.row(
        "SELECT id, queue FROM lists WHERE id = ? OR name = ? ORDER BY created_at DESC LIMIT 1", name, name
    )
    if not latest:
        return None
    id, queue = latest
    id = tx.value("SELECT origin FROM items WHERE queue = ? AND number IS NOT NULL LIMIT 1", queue) or id
    total = tx.value("SELECT total FROM lists WHERE id = ?", id) or 0
    redone = tx.column(
        """SELECT later.queue FROM lists first JOIN lists later ON later.kind = first.kind AND later.name = first.name
           WHERE first.id = ? AND later.created_at >= first.created_at
           AND first.id = (SELECT origin FROM items WHERE queue = later.queue AND number IS NOT NULL LIMIT 1)""",
        id,
    )
    return ListFamily(id, total, list(dict.fromkeys([queues.of_list(id), *redone, queue])))


def of_list(tx: Tx, family: ListFamily, first: int, last: int) -> list[StoredOutcome]:
    """The latest item of each record with a number from `first` to `last`."""
    rows = tx.rows(
        f"SELECT {_COLUMNS} FROM items WHERE queue IN ({marks(family.queues)}) AND number BETWEEN ? AND ? "
        "ORDER BY number, id",
        *family.queues,
        first,
        last,
    )
    return list({one.position: one for one in (StoredOutcome(*row) for row in rows)}.values())


def last_number(tx: Tx, family: ListFamily) -> int:
    sql = f"SELECT MAX(number) FROM items WHERE queue IN ({marks(family.queues)}) AND number IS NOT NULL"
    return tx.value(sql, *family.queues) or 0
