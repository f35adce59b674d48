"""What became of each record of a batch or a dispatcher that names a `key`."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from guida_cli import masking
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.rules.text import LONGEST_MESSAGE
from guida_cli.store.transaction import Tx, chunks, indexable, marks

State = Literal["running", "succeeded", "failed", "unknown"]

_PRUNED_A_STEP = 5000
# A record whose process has died stays `running` in its row.
_STATE = """CASE WHEN state = 'running' AND NOT EXISTS (
    SELECT 1 FROM tasks t WHERE t.id = keyed_records.id AND t.status = 'running') THEN 'unknown' ELSE state END"""


class Entry(Struct, gc=False):
    task_id: int
    key: str
    number: int
    state: State = "running"
    error: str = ""
    value: str = ""
    """What its script returned, as JSON."""


class Kept(Struct, frozen=True):
    task_id: int
    name: str
    run: str
    number: int
    state: State
    at: float
    error: str | None
    value: str | None


def value_text(value: Any) -> str:
    """Secrets are masked. A value that is no JSON, or is long, is kept as the beginning of its text."""
    try:
        text = "" if value is None else dumps(value)
    except (TypeError, RecursionError):
        text = dumps(f"<{type(value).__name__}>")
    if masking.mask(text) != text:
        text = dumps(masking.mask_all(loads(text)))
    return text if len(text) <= LONGEST_MESSAGE else dumps(f"{text[:LONGEST_MESSAGE]}…")


def save(tx: Tx, name: str, run: str, entries: Sequence[Entry]) -> None:
    for chunk in chunks(entries):
        values: list[object] = [name, run, tx.now]
        for one in chunk:
            values += (one.task_id, indexable(one.key), one.number, one.state, one.error, one.value)
        tx.run(
            f"""INSERT INTO keyed_records (name, run, at, id, key, number, state, error, value)
                SELECT ?, ?, ?, column1, column2, column3, column4, NULLIF(column5, ''), NULLIF(column6, '')
                FROM (VALUES {",".join(["(?,?,?,?,?,?)"] * len(chunk))}) AS entries WHERE TRUE ON CONFLICT (id)
                DO UPDATE SET state = excluded.state, at = excluded.at,
                    error = excluded.error, value = excluded.value""",
            *values,
        )


def forget(tx: Tx, task_ids: Sequence[int]) -> None:
    for chunk in chunks(task_ids):
        tx.run(f"DELETE FROM keyed_records WHERE id IN ({marks(chunk)})", *chunk)


def resolve(tx: Tx, task_ids: Sequence[int], state: State) -> None:
    for chunk in chunks(task_ids):
        tx.run(
            f"""UPDATE keyed_records SET state = ?, at = ?,
                error = 'resolved by hand' || COALESCE(', after: ' || error, '') WHERE id IN ({marks(chunk)})""",
            *(state, tx.now, *chunk),
        )


def of_key(tx: Tx, key: str) -> list[Kept]:
    rows = tx.rows(
        f"SELECT id, name, run, number, {_STATE}, at, error, value FROM keyed_records WHERE key = ? ORDER BY id",
        indexable(key),
    )
    return [Kept(*row) for row in rows]


def expired(tx: Tx, age: float) -> list[int]:
    """Some of them. Ids rise with time, so only the first need be looked at."""
    return tx.column(
        f"SELECT id FROM (SELECT id, at FROM keyed_records ORDER BY id LIMIT {_PRUNED_A_STEP}) AS oldest WHERE at <= ?",
        tx.now - age,
    )
