"""Lists: the records of one dispatch, or of one run of a batch. They are items, in a queue that users do not see."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct, json

from guida_cli.rules.work.repeats import Terms
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.transaction import ROWS_PER_STATEMENT, Row, Tx, indexable, marks, page
from guida_cli.store.work import queues, states

Kind = Literal["batch", "dispatch"]

UNSUCCESSFUL: tuple[Fate, ...] = ("failed", "rejected", "unknown")
LEFT_OUT: tuple[Fate, ...] = ("skipped", "differs", "blocked")
COUNTS = """l.total, q.running, q.done - q.skipped, q.dead + q.superseded - q.rejected - q.unknown,
    q.rejected, q.unknown, q.skipped"""
"""In the order of `ListCounts`, given the tables of `WITH_COUNTS`."""
WITH_COUNTS = "lists l JOIN queues q ON q.name = l.queue"

_LIST = "SELECT id, kind, name, is_keyed, terms FROM lists"
_RECORDS = """SELECT i.id, l.kind, l.name, l.id, i.number, i.state, i.fate, i.record_key, i.data, i.whole, i.token,
    i.last_error, i.sent, i.value, COALESCE(i.resolved_at, i.finished_at, i.last_attempt_at, i.enqueued_at),
    i.resolved_at IS NOT NULL FROM lists l JOIN items i ON i.queue = l.queue"""
_UNKNOWN = "i.state = 'dead' AND i.fate = 'unknown'"


class RecordList(Struct, frozen=True):
    id: str
    """The dispatch's id, or the correlation id of the batch's run."""
    kind: Kind
    name: str
    """The dispatcher's or the task's."""
    is_keyed: bool
    terms: Terms

    @property
    def queue(self) -> str:
        return queues.of_list(self.id)

    @property
    def sender(self) -> str:
        """Lists with one sender share their memory of keys."""
        return f"{self.kind} {self.name}"


class ListCounts(Struct, frozen=True):
    """A record that has been redone or pruned still counts as it ended."""

    total: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    rejected: int = 0
    unknown: int = 0
    skipped: int = 0

    @property
    def launched(self) -> int:
        return self.running + self.succeeded + self.failed + self.rejected + self.unknown

    @property
    def left(self) -> int:
        """Those that have yet to start."""
        return self.total - self.launched - self.skipped


class StoredRecord(Struct, frozen=True):
    item_id: int
    kind: Kind
    name: str
    list_id: str
    number: int
    state: states.State
    fate: Fate | None
    key: str | None
    data: str
    whole: str | None
    task_id: int | None
    error: str | None
    sent: str | None
    value: str | None
    at: float
    """When it last changed."""
    is_resolved: bool

    @property
    def status(self) -> str:
        """waiting, running, succeeded, skipped, failed, rejected or unknown."""
        if self.state in states.WAITING or self.state == "running":
            return "running" if self.state == "running" else "waiting"
        return "skipped" if self.fate in LEFT_OUT else self.fate or "succeeded"


def create(tx: Tx, new: RecordList) -> None:
    queues.declare(tx, new.queue)
    tx.run(
        "INSERT INTO lists (id, queue, kind, name, is_keyed, terms, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
        new.id,
        new.queue,
        new.kind,
        new.name,
        new.is_keyed,
        json.encode(new.terms).decode(),
        tx.now,
    )


def get(tx: Tx, id: str) -> RecordList | None:
    row = tx.row(f"{_LIST} WHERE id = ?", id)
    return _list(row) if row else None


def of_queue(tx: Tx, queue: str) -> RecordList:
    [row] = tx.rows(f"{_LIST} WHERE queue = ?", queue)
    return _list(row)


def counts(tx: Tx, id: str) -> ListCounts | None:
    tx.counters.save()
    row = tx.row(f"SELECT {COUNTS} FROM {WITH_COUNTS} WHERE l.id = ?", id)
    return ListCounts(*row) if row else None


def add(tx: Tx, to: RecordList, records: Sequence[states.NewRecord]) -> None:
    states.insert_records(tx, to.queue, records)
    tx.run("UPDATE lists SET total = total + ? WHERE id = ?", len(records), to.id)
    tx.counters.save()


def ids_between(tx: Tx, of: RecordList, first: int, last: int) -> list[int]:
    """The items of the records with those numbers."""
    sql = "SELECT id FROM items WHERE queue = ? AND number BETWEEN ? AND ? ORDER BY number"
    return tx.column(sql, of.queue, first, last)


def rewrite(tx: Tx, of: RecordList, change: Callable[[str], str]) -> None:
    """Passes the text of each record through a function."""
    after = 0
    while rows := tx.rows(
        f"SELECT number, id, data, whole FROM items WHERE queue = ? AND number > ? "
        f"ORDER BY number {page(ROWS_PER_STATEMENT)}",
        of.queue,
        after,
    ):
        after = rows[-1][0]
        texts = [(id, (data, whole), (change(data), whole and change(whole))) for _, id, data, whole in rows]
        changed = [(*new, id) for id, old, new in texts if new != old]
        tx.run_many("UPDATE items SET data = ?, whole = ? WHERE id = ?", changed)


def fail_waiting(tx: Tx, id: str, error: str) -> None:
    """For a list that was refused once it was too late to say so. Its records can be redone."""
    ids = _ids(tx, id, ["ready"])
    states.move(tx, ids, "ready", "running")
    states.move(tx, ids, "running", "dead", "fate = 'failed', last_error = ?, finished_at = ?", error, tx.now)
    tx.counters.save()


def drop_waiting(tx: Tx, id: str) -> int:
    return len(states.delete(tx, _ids(tx, id, states.WAITING), states.WAITING))


def empty(tx: Tx, id: str) -> None:
    """For a list that could not be read to its end."""
    sources: list[states.State] = [*states.WAITING, "done"]
    states.delete(tx, _ids(tx, id, sources), sources)
    tx.run("UPDATE lists SET total = 0 WHERE id = ?", id)


def delete(tx: Tx, id: str) -> None:
    """Forgets a list, unless it has an unknown record."""
    queue = queues.of_list(id)
    if tx.value(f"SELECT 1 FROM items i WHERE {_UNKNOWN} AND queue = ? LIMIT 1", queue):
        return
    sources: list[states.State] = [*states.WAITING, "done", *states.DEAD_LETTERS]
    states.delete(tx, _ids(tx, id, sources), sources)
    tx.counters.save()
    tx.run("DELETE FROM lanes WHERE queue = ?", queue)
    tx.run("DELETE FROM queues WHERE name = ?", queue)
    tx.run("DELETE FROM lists WHERE id = ?", id)


def redo(tx: Tx, records: Sequence[StoredRecord], to: RecordList, leave_out: set[int]) -> int:
    """Supersedes dead records, so that none is redone twice, and adds them to another list under their numbers.

    The items in `leave_out` are only superseded. Returns how many were added.
    """
    moved = states.move(
        tx, [one.item_id for one in records], "dead", "superseded", terms=to.terms, more="origin"
    )
    origins = {id: origin for _, _, _, id, *_, origin in moved if id not in leave_out}
    again = [
        states.NewRecord(
            one.number, one.data, one.key or "", one.whole or "", origin=origins[one.item_id] or one.list_id
        )
        for one in records
        if one.item_id in origins
    ]
    add(tx, to, again)
    return len(again)


def with_fates(
    tx: Tx, kind: Kind, id: str, fates: Sequence[Fate], limit: int | None = None, offset: int = 0
) -> list[StoredRecord]:
    """Those of one list or, given its sender's name, of all its lists, the newest first. None that is redone."""
    state = "i.state = 'dead'" if fates[0] in UNSUCCESSFUL else "i.state = 'done' AND i.number IS NOT NULL"
    rows = tx.rows(
        f"{_RECORDS} WHERE (l.id = ? OR l.kind = ? AND l.name = ?) "
        f"AND {state} AND i.fate IN ({marks(fates)}) ORDER BY l.created_at DESC, l.id, i.number {page(limit, offset)}",
        id,
        kind,
        id,
        *fates,
    )
    return [StoredRecord(*row) for row in rows]


def with_key(tx: Tx, key: str) -> list[StoredRecord]:
    rows = tx.rows(f"{_RECORDS} WHERE i.record_key = ? ORDER BY i.id", indexable(key))
    return [StoredRecord(*row) for row in rows]


def unresolved(tx: Tx, kind: Kind, name: str) -> int:
    """Counts the unknown records of all the lists of a dispatcher or a batch."""
    found: int = tx.value(
        f"SELECT COUNT(*) FROM items i WHERE {_UNKNOWN} "
        "AND EXISTS (SELECT 1 FROM lists l WHERE l.queue = i.queue AND l.kind = ? AND l.name = ?)",
        kind,
        name,
    )
    return found


def unknown_without_keys(tx: Tx, of: RecordList) -> dict[str, str]:
    """The data of the sender's unknown records that have no key, each with the id of its list."""
    return dict(
        tx.rows(
            "SELECT i.data, l.id FROM items i CROSS JOIN lists l "
            f"WHERE {_UNKNOWN} AND i.record_key IS NULL AND l.queue = i.queue AND l.kind = ? AND l.name = ?",
            of.kind,
            of.name,
        )
    )


def count_blocked(tx: Tx, id: str) -> int:
    """Counts the records that a list has left out because an earlier list had left them unknown."""
    found: int = tx.value(
        "SELECT COUNT(*) FROM items WHERE fate = 'blocked' AND queue = ?", queues.of_list(id)
    )
    return found


def expired(tx: Tx, age: float) -> list[str]:
    """The lists of that age, whose run is over, that may still have records to prune."""
    return tx.column(
        """SELECT l.id FROM lists l WHERE NOT is_pruned AND created_at <= ?
           AND NOT EXISTS (SELECT 1 FROM dispatches d WHERE d.id = l.id AND COALESCE(d.finished_at, ?) > ?)
           AND l.id NOT IN (SELECT 'run-' || id FROM schedule_runs WHERE status IN ('running', 'queued'))""",
        tx.now - age,
        tx.now + 1,
        tx.now - age,
    )


def prune_some(tx: Tx, id: str) -> int:
    """Deletes some of a finished list's records that need nobody. Returns how many: 0 once none is left."""
    rows = tx.rows(
        "SELECT id, state FROM items WHERE queue = ? AND number IS NOT NULL AND state NOT IN ('dead', 'running') "
        f"LIMIT {ROWS_PER_STATEMENT}",
        queues.of_list(id),
    )
    if rows:
        states.delete(tx, [item for item, state in rows if state in states.WAITING], states.WAITING)
        states.prune(tx, [item for item, _ in rows])
    else:
        tx.run("UPDATE lists SET is_pruned = TRUE WHERE id = ?", id)
    return len(rows)


def _ids(tx: Tx, id: str, among: Sequence[states.State]) -> list[int]:
    sql = f"SELECT id FROM items WHERE queue = ? AND number IS NOT NULL AND state IN ({marks(among)})"
    return tx.column(sql, queues.of_list(id), *among)


def _list(row: Row) -> RecordList:
    id, kind, name, is_keyed, terms = row
    return RecordList(id, kind, name, bool(is_keyed), json.decode(terms, type=Terms))
