"""Chooses the next ready items: by priority, then by age or round-robin, skipping groups in cooldown.

A lane is one group's ready items.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Self

from msgspec import Struct

from guida_cli.config.queues import PoolConfig
from guida_cli.store.transaction import Row, Tx
from guida_cli.store.work import states

_DUE_AT_ONCE = 10_000
_OPEN = "queue = ? AND head_id IS NOT NULL AND cool_until IS NULL"
_EMPTY = "ready = 0 AND (cool_until IS NULL OR cool_until <= ?)"
_FRONT = """SELECT id, priority, crashes, group_key, host FROM items
    WHERE state = 'ready' AND queue = ? AND group_key = ? ORDER BY priority DESC, id LIMIT ?"""


class DequeueOrder(Struct, frozen=True):
    round_robin: bool = False
    cooldown: float = 0.0

    @classmethod
    def of(cls, pool: PoolConfig) -> Self:
        return cls(pool.dequeue == "round-robin", float(pool.group_cooldown))


class Candidate(Struct, frozen=True, gc=False):
    """A ready item, with what decides whether it is next."""

    id: int
    priority: int
    crashes: int
    group: str
    host: str


def wake_and_choose(tx: Tx, queue: str, wanted: int, order: DequeueOrder) -> list[Candidate]:
    """As `next_up`, once delayed items that are due are ready, and the cooldowns that have run out are over."""
    tx.counters.save_lanes()
    due = tx.ask(
        "SELECT id FROM items WHERE state = 'delayed' AND queue = ? AND due_at <= ? ORDER BY due_at LIMIT ?",
        queue,
        tx.now,
        _DUE_AT_ONCE,
    )
    cooled = "queue = ? AND cool_until <= ?"
    any_cooled = tx.ask(f"SELECT 1 FROM lanes WHERE {cooled} LIMIT 1", queue, tx.now)
    chosen = next_up(tx, queue, wanted, order)
    if not (due() or any_cooled()):
        return chosen
    tx.counters.lock()
    states.reclassify(tx, [id for (id,) in due()], ["delayed"])
    tx.send(f"DELETE FROM lanes WHERE {cooled} AND ready = 0", queue, tx.now)
    tx.send(f"UPDATE lanes SET cool_until = NULL WHERE {cooled}", queue, tx.now)
    tx.counters.save_lanes()
    return next_up(tx, queue, wanted, order)


def next_up(tx: Tx, queue: str, wanted: int, order: DequeueOrder) -> list[Candidate]:
    """The items to check out next."""
    if order.round_robin or order.cooldown:
        tx.counters.lock()
    turn = "served_at," if order.round_robin else ""
    groups = tx.ask(
        f"SELECT group_key FROM lanes WHERE {_OPEN} ORDER BY head_priority DESC, {turn} head_id LIMIT ?",
        queue,
        wanted,
    )
    # Most queues have no groups, so that lane is read without waiting to hear that it is open.
    ungrouped = tx.ask(f"{_FRONT} {tx.skip_locked}", queue, "", wanted)
    return _merge(tx, queue, [group for (group,) in groups()], wanted, order, ungrouped)


def line_up(tx: Tx, queue: str, limit: int) -> list[int]:
    """Lists ready items as a checkout would find them: by priority and age, with groups in cooldown last."""
    tx.counters.save_lanes()
    ids: list[int] = []
    for cooling in (False, True):
        wanted = limit - len(ids)
        rows = [] if cooling else next_up(tx, queue, wanted, DequeueOrder())
        groups = tx.column(
            f"SELECT group_key FROM lanes WHERE queue = ? AND cool_until {'>' if cooling else '<='} ? "
            "AND head_id IS NOT NULL ORDER BY head_priority DESC, head_id LIMIT ?",
            queue,
            tx.now,
            wanted,
        )
        rows += _merge(tx, queue, groups, wanted, DequeueOrder())
        due = tx.rows(
            "SELECT id, priority, crashes, group_key, host FROM items "
            "WHERE state = 'delayed' AND queue = ? AND due_at <= ? "
            f"AND group_key {'IN' if cooling else 'NOT IN'} "
            "(SELECT group_key FROM lanes WHERE queue = ? AND cool_until > ?) ORDER BY priority DESC, id LIMIT ?",
            queue,
            tx.now,
            queue,
            tx.now,
            wanted,
        )
        rows += [Candidate(*row) for row in due]
        ids += [one.id for one in sorted(rows, key=by_urgency)[:wanted]]
        if len(ids) == limit:
            break
    return ids


def longest_wait(tx: Tx, queue: str) -> float:
    """The seconds for which the item that is next in line has been due."""
    ready = [
        tx.value("SELECT due_at FROM items WHERE id = ?", one.id)
        for one in next_up(tx, queue, 1, DequeueOrder())
    ]
    delayed = tx.value("SELECT MIN(due_at) FROM items WHERE state = 'delayed' AND queue = ?", queue)
    due_at: float = min([*ready, delayed or tx.now, tx.now])
    return tx.now - due_at


def served(tx: Tx, queue: str, groups: Sequence[str], order: DequeueOrder) -> None:
    """Records a checkout: its groups go last in the round-robin order, and their cooldowns start."""
    if order.round_robin:
        tx.run_many(
            "UPDATE lanes SET served_at = ? WHERE queue = ? AND group_key = ?",
            [(tx.now + rank * 1e-6, queue, group) for rank, group in enumerate(groups, 1)],
        )
    if order.cooldown:
        for group in filter(None, groups):
            cool(tx, queue, group, order.cooldown)


def cool(tx: Tx, queue: str, group: str, seconds: float) -> None:
    """Starts a group's cooldown. It never shortens an earlier one, but zero ends it."""
    tx.counters.lock()
    tx.run(
        """INSERT INTO lanes (queue, group_key, served_at, cool_until) VALUES (?, ?, ?, ?)
           ON CONFLICT (queue, group_key) DO UPDATE SET cool_until = excluded.cool_until
           WHERE ? OR lanes.cool_until IS NULL OR lanes.cool_until < excluded.cool_until""",
        queue,
        group,
        tx.now,
        tx.now + seconds,
        not seconds,
    )


def cooling(tx: Tx, queue: str, limit: int) -> list[Row]:
    """Each cooling group, with the end of its cooldown and its ready items."""
    return tx.rows(
        "SELECT group_key, cool_until, ready FROM lanes WHERE queue = ? AND cool_until > ? "
        "ORDER BY cool_until LIMIT ?",
        queue,
        tx.now,
        limit,
    )


def empty(tx: Tx) -> list[Row]:
    """The queue and group of each lane that has no ready item and no cooldown to remember."""
    return tx.rows(f"SELECT queue, group_key FROM lanes WHERE {_EMPTY}", tx.now)


def delete_empty(tx: Tx, lanes: Sequence[Row]) -> int:
    """Deletes those that are still empty. Returns how many it looked at."""
    tx.run_many(
        f"DELETE FROM lanes WHERE queue = ? AND group_key = ? AND {_EMPTY}",
        [(*lane, tx.now) for lane in lanes],
    )
    return len(lanes)


def by_urgency(one: Candidate) -> tuple[int, int]:
    return -one.priority, one.id


def _merge(
    tx: Tx,
    queue: str,
    groups: Sequence[str],
    wanted: int,
    order: DequeueOrder,
    ungrouped: Callable[[], list[Row]] | None = None,
) -> list[Candidate]:
    asked = []
    for rank, group in enumerate(groups):
        # Each lane ahead of this one supplies at least its head.
        most = 1 if order.cooldown and group else wanted - rank
        asked.append((not group and ungrouped) or tx.ask(f"{_FRONT} {tx.skip_locked}", queue, group, most))
    fronts = [[Candidate(*row) for row in rows()] for rows in asked]
    if not order.round_robin:
        return sorted(chain.from_iterable(fronts), key=by_urgency)[:wanted]
    turns = {
        (-one.priority, depth, rank): one
        for rank, front in enumerate(fronts)
        for depth, one in enumerate(front)
    }
    return [turns[turn] for turn in sorted(turns)[:wanted]]
