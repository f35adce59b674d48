"""What the tasks of a stretch of time show: their pace, and why they failed."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from guida_cli.store.transaction import Row, Tx, marks

_PAGE = 5000
_SLACK_SECONDS = 5
"""Ids rise with time, except that a batch reserves some ahead."""


class Stretch(Struct, frozen=True):
    names: Sequence[str]
    """The queues, tasks and dispatchers whose work counts."""
    start: float
    end: float


def pace(tx: Tx, stretch: Stretch, step: float) -> list[Row]:
    """The number of a step of time, and how many items or records succeeded in it, and how many attempts failed."""
    where, values = _within(tx, stretch)
    return tx.rows(
        f"""SELECT CAST((finished_at - ?) * 1000 AS BIGINT) / ?, SUM(CASE WHEN status = 'succeeded' THEN 1 ELSE 0 END),
                COUNT(error) FROM tasks WHERE {where} AND channel IN ('worker', 'batch') AND finished_at IS NOT NULL
            GROUP BY 1""",
        stretch.start,
        max(round(step * 1000), 1),
        *values,
    )


def failures(tx: Tx, stretch: Stretch) -> Iterator[Row]:
    """The id, channel and error of each attempt that went wrong, and whether its page was saved."""
    where, values = _within(tx, stretch)
    after = 0
    while rows := tx.rows(
        f"""SELECT id, channel, error, EXISTS (SELECT 1 FROM snapshots WHERE task_id = tasks.id) FROM tasks
            WHERE {where} AND id > ? AND error IS NOT NULL ORDER BY id LIMIT {_PAGE}""",
        *values,
        after,
    ):
        yield from rows
        after = rows[-1][0]


def _within(tx: Tx, stretch: Stretch) -> tuple[str, list[object]]:
    ids = [_first_from(tx, at) for at in (stretch.start - _SLACK_SECONDS, stretch.end + _SLACK_SECONDS)]
    where = f"id >= ? AND id < ? AND started_at BETWEEN ? AND ? AND name IN ({marks(stretch.names)})"
    # A run's times are read back to the millisecond.
    return where, [*ids, stretch.start - 0.001, stretch.end + 0.001, *stretch.names]


def _first_from(tx: Tx, instant: float) -> int:
    """By bisection, since an index of times would slow every item."""
    low, high = 0, (tx.value("SELECT MAX(id) FROM tasks") or 0) + 1
    while low < high:
        middle = (low + high) // 2
        if tx.value("SELECT started_at FROM tasks WHERE id >= ? ORDER BY id LIMIT 1", middle) < instant:
            low = middle + 1
        else:
            high = middle
    return low
