"""Each scheduled task's plan: when it runs next, and whether it is enabled."""

from collections.abc import Iterable

from msgspec import Struct

from guida_cli.store.transaction import Tx


class TaskPlan(Struct, frozen=True):
    name: str
    enabled: bool = True
    rule: str = ""
    days: str = ""
    next_at: float | None = None
    as_of: float = 0.0


def lock(tx: Tx) -> None:
    """Keeps other schedulers out. Call it before reading plans or unfinished runs in order to act on them."""
    tx.lock("schedules")


def plans(tx: Tx) -> dict[str, TaskPlan]:
    rows = tx.rows("SELECT name, enabled, rule, days, next_at, as_of FROM schedules")
    return {name: TaskPlan(name, bool(enabled), *rest) for name, enabled, *rest in rows}


def save(tx: Tx, changed: Iterable[TaskPlan]) -> None:
    tx.run_many(
        """INSERT INTO schedules (name, enabled, rule, days, next_at, as_of) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (name) DO UPDATE SET enabled = excluded.enabled, rule = excluded.rule,
               days = excluded.days, next_at = excluded.next_at, as_of = excluded.as_of""",
        [(plan.name, plan.enabled, plan.rule, plan.days, plan.next_at, tx.now) for plan in changed],
    )


def due(tx: Tx) -> dict[str, float]:
    """The first due time of each task that has one, the oldest first."""
    rows = tx.rows(
        "SELECT name, next_at FROM schedules WHERE enabled AND next_at <= ? ORDER BY next_at", tx.now
    )
    return dict(rows)


def next_time(tx: Tx) -> float | None:
    soonest: float | None = tx.value(
        "SELECT MIN(next_at) FROM schedules WHERE enabled AND next_at > ?", tx.now
    )
    return soonest
