"""A dispatch's records. Each is committed as running before its child starts, so that none starts twice."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import Tx, chunks, indexable, marks, page
from guida_cli.store.work import keyed_records, tasks
from guida_cli.store.work.keyed_records import Entry

RecordState = Literal["succeeded", "failed", "unknown", "waiting"]
"""`waiting` is for a child that a stop held back before it had done anything."""
New = tuple[str, str | None]
"""The JSON text of a child's input, and its key."""
Unsuccessful = Literal["failed", "unknown"]
Resolution = Literal["succeeded", "failed"]

_UNSUCCESSFUL = """FROM dispatches d JOIN dispatch_records r ON r.dispatch_id = d.id
    WHERE (d.id = ? OR d.dispatcher = ?) AND r.state IN ('failed', 'unknown')"""


class Launch(Struct, frozen=True):
    number: int
    data: str
    origin: str
    """The dispatch that first had the record."""
    task_id: int
    key: str | None


class FailedRecord(Struct, frozen=True, rename="camel"):
    """A record whose child did not succeed."""

    dispatch_id: str
    number: int
    state: Unsuccessful
    task_id: int | None
    error: str | None
    data: object


class Unfinished(Struct, frozen=True):
    """A record that has not succeeded, as it stands now."""

    dispatcher: str
    dispatch_id: str
    since: float
    number: int
    state: str
    task_id: int | None
    error: str | None


class SentSince(Struct, frozen=True):
    """A record whose key another dispatch has sent since, and may have had its effect."""

    number: int
    key: str
    by: str
    state: keyed_records.State


def add(tx: Tx, id: str, records: Sequence[New], failure: str | None = None) -> None:
    """Appends records to a dispatch. With a `failure`, they count as failed from the start."""
    state, failed = ("failed", len(records)) if failure else ("waiting", 0)
    total = tx.value(
        "UPDATE dispatches SET total = total + ?, launched = launched + ?, failed = failed + ? WHERE id = ? "
        "RETURNING total",
        *(len(records), failed, failed, id),
    )
    tx.run_many(
        "INSERT INTO dispatch_records (dispatch_id, number, state, data, key, error) VALUES (?, ?, ?, ?, ?, ?)",
        [
            (id, number, state, data, key and indexable(key), failure)
            for number, (data, key) in enumerate(records, total - len(records) + 1)
        ],
    )


def launch(tx: Tx, id: str, most: int, task: tasks.Start) -> list[Launch]:
    rows = tx.rows(
        "SELECT number, data, COALESCE(origin, dispatch_id), key FROM dispatch_records "
        "WHERE dispatch_id = ? AND state = 'waiting' ORDER BY number LIMIT ?",
        *(id, most),
    )
    for number, data, *_ in rows:
        checked(data, "dispatch record", number)
    task_ids = tasks.start(tx, [task] * len(rows))
    launches = [
        Launch(number, data, origin, task_id, key)
        for (number, data, origin, key), task_id in zip(rows, task_ids, strict=True)
    ]
    keyed_records.save(
        tx, task.name, id, [Entry(one.task_id, one.key, one.number) for one in launches if one.key]
    )
    tx.run_many(
        "UPDATE dispatch_records SET state = 'running', task_id = ? WHERE dispatch_id = ? AND number = ?",
        [(one.task_id, id, one.number) for one in launches],
    )
    tx.run("UPDATE dispatches SET launched = launched + ? WHERE id = ?", len(launches), id)
    return launches


def end(tx: Tx, id: str, endings: Sequence[tuple[int, RecordState, str | None]]) -> None:
    """Records how children ended. One that was marked unknown meanwhile stays unknown."""
    mine = "WHERE dispatch_id = ? AND number = ? AND state = 'running'"
    ended = Counter[RecordState]()
    for number, result, error in endings:
        if result == "succeeded":
            ended[result] += tx.run(f"DELETE FROM dispatch_records {mine}", id, number)
        else:
            ended[result] += tx.run(
                f"UPDATE dispatch_records SET state = ?, error = ? {mine}", result, error, id, number
            )
    tx.run(
        "UPDATE dispatches SET succeeded = succeeded + ?, failed = failed + ?, unknown = unknown + ?, "
        "launched = launched - ? WHERE id = ?",
        *(ended["succeeded"], ended["failed"], ended["unknown"], ended["waiting"], id),
    )


def mark_running_unknown(tx: Tx, id: str, error: str) -> None:
    lost = tx.run(
        "UPDATE dispatch_records SET state = 'unknown', error = ? WHERE dispatch_id = ? AND state = 'running'",
        *(error, id),
    )
    tx.run("UPDATE dispatches SET unknown = unknown + ? WHERE id = ?", lost, id)


def drop_waiting(tx: Tx, id: str) -> int:
    return tx.run("DELETE FROM dispatch_records WHERE dispatch_id = ? AND state = 'waiting'", id)


def transfer(tx: Tx, source: str, target: str, states: Sequence[Unsuccessful]) -> int:
    """Moves records to another dispatch, under their old numbers, so that none can be redone twice."""
    moved = tx.run(
        "UPDATE dispatch_records SET origin = COALESCE(origin, dispatch_id), dispatch_id = ?, "
        "state = 'waiting', task_id = NULL, error = NULL "
        f"WHERE dispatch_id = ? AND state IN ({marks(states)})",
        *(target, source, *states),
    )
    tx.run("UPDATE dispatches SET total = ? WHERE id = ?", moved, target)
    return moved


def sent_since(tx: Tx, id: str, states: Sequence[Unsuccessful]) -> list[SentSince]:
    rows = tx.rows(
        f"""SELECT r.number, r.key, k.run, k.state FROM dispatches d
            JOIN dispatch_records r ON r.dispatch_id = d.id JOIN keyed_records k ON k.key = r.key
            WHERE d.id = ? AND r.state IN ({marks(states)}) AND k.name = d.dispatcher AND k.run <> d.id
            AND k.state <> 'failed' AND k.id + 0 > COALESCE(r.task_id, 0) AND k.at >= d.started_at
            ORDER BY r.number, k.id""",
        *(id, *states),
    )
    return [*{row[0]: SentSince(*row) for row in rows}.values()]


def drop(tx: Tx, id: str, numbers: Sequence[int]) -> None:
    for chunk in chunks(numbers):
        tx.run(
            f"DELETE FROM dispatch_records WHERE dispatch_id = ? AND number IN ({marks(chunk)})", id, *chunk
        )


def resolve(tx: Tx, id: str, numbers: Sequence[int], state: Unsuccessful, result: Resolution) -> int:
    """Gives records that are in `state` the result that a person found out. Returns how many there were."""
    change = (
        "DELETE FROM dispatch_records"
        if result == "succeeded"
        else "UPDATE dispatch_records SET state = 'failed'"
    )
    task_ids = [
        task_id or 0
        for chunk in chunks(numbers)
        for task_id in tx.column(
            f"{change} WHERE dispatch_id = ? AND state = ? AND number IN ({marks(chunk)}) RETURNING task_id",
            *(id, state, *chunk),
        )
    ]
    keyed_records.resolve(tx, task_ids, result)
    moved = len(task_ids)
    tx.run(
        f"UPDATE dispatches SET {state} = {state} - ?, {result} = {result} + ? WHERE id = ?", moved, moved, id
    )
    return moved


def failed_records(tx: Tx, id: str, limit: int | None, offset: int = 0) -> list[FailedRecord]:
    """Those of one dispatch or, given a dispatcher's name, of all its dispatches, the newest first."""
    rows = tx.rows(
        f"SELECT d.id, r.number, r.state, r.task_id, r.error, r.data {_UNSUCCESSFUL} "
        f"ORDER BY d.started_at DESC, d.id, r.number {page(limit, offset)}",
        *(id, id),
    )
    return [
        FailedRecord(id, number, state, task_id, error, loads(checked(data, "dispatch record", number)))
        for id, number, state, task_id, error, data in rows
    ]


def numbers(tx: Tx, id: str) -> list[tuple[str, int, Unsuccessful]]:
    """The dispatch, number and state of each record that `failed_records` would list."""
    return [(*row,) for row in tx.rows(f"SELECT d.id, r.number, r.state {_UNSUCCESSFUL}", id, id)]


def unresolved(tx: Tx, dispatcher: str) -> int:
    """Counts the unknown records of all of a dispatcher's dispatches."""
    found: int = tx.value(
        "SELECT COUNT(*) FROM dispatches d JOIN dispatch_records r ON r.dispatch_id = d.id "
        "WHERE d.dispatcher = ? AND d.unknown > 0 AND r.state = 'unknown'",
        dispatcher,
    )
    return found


def with_key(tx: Tx, key: str) -> list[Unfinished]:
    rows = tx.rows(
        """SELECT d.dispatcher, d.id, d.started_at, r.number, r.state, r.task_id, r.error
           FROM dispatch_records r JOIN dispatches d ON d.id = r.dispatch_id WHERE r.key = ?""",
        indexable(key),
    )
    return [Unfinished(*row) for row in rows]
