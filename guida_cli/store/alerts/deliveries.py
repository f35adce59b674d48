"""Alerts on their way to notifiers. Each arrives at least once, and one process at a time sends it."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from guida_cli.config.notify import Event
from guida_cli.rules.text import message
from guida_cli.store.transaction import Tx, marks

_SINCE = "notifying since"
_OLDEST_SECONDS = 7 * 86400
_QUICK_ATTEMPTS = 20
"""For so many, the waits are short, and later alerts that have failed too keep behind."""
_SLOW_SECONDS = 300
_IS_HELD = "process_id IN (SELECT id FROM processes)"


class Delivery(Struct, frozen=True):
    alert_id: int
    notifier: str
    attempts: int


class Backlog(Struct, frozen=True):
    notifier: str
    alerts: int
    error: str | None


def any_unrouted(tx: Tx) -> bool:
    """True also until the first notifier has been noted."""
    has_begun = tx.value("SELECT 1 FROM meta WHERE name = ?", _SINCE)
    return bool(not has_begun or tx.value("SELECT 1 FROM alerts WHERE NOT is_routed LIMIT 1"))


def route(tx: Tx, wanted: Mapping[str, Collection[Event]], declared_at: float) -> None:
    """Addresses new alerts to the notifiers that want them. The first notifier does not hear of all the past."""
    tx.run(
        "INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING",
        _SINCE,
        str(min(declared_at, tx.now)),
    )
    since = max(float(tx.value("SELECT value FROM meta WHERE name = ?", _SINCE)), tx.now - _OLDEST_SECONDS)
    new = tx.rows("UPDATE alerts SET is_routed = TRUE WHERE NOT is_routed RETURNING id, events, raised_at")
    tx.run_many(
        "INSERT INTO deliveries (alert_id, notifier, due_at) VALUES (?, ?, ?)",
        [
            (id, name, tx.now)
            for id, events, raised_at in new
            for name in wanted
            if raised_at >= since and set(events.split()).intersection(wanted[name])
        ],
    )


def due(tx: Tx, notifiers: Collection[str], *, at_once: bool = False) -> list[Delivery]:
    """For each notifier that nobody is sending to, its next alert. `at_once` cuts the wait after a failure short."""
    is_busy = f"SELECT 1 FROM deliveries WHERE notifier = ? AND {_IS_HELD}"
    found = [_next_for(tx, name, at_once) for name in notifiers if not tx.value(is_busy, name)]
    return [delivery for delivery in found if delivery]


def _next_for(tx: Tx, notifier: str, at_once: bool) -> Delivery | None:
    """They go in order. But when the oldest has just failed, a new one is tried, in case only that is refused."""
    first = "SELECT alert_id, attempts, due_at FROM deliveries WHERE notifier = ? AND {} ORDER BY alert_id LIMIT 1"
    in_line = first.format("(attempts < ? OR due_at <= ?)")
    for id, attempts, due_at in tx.rows(in_line, notifier, _QUICK_ATTEMPTS, tx.now + at_once * _SLOW_SECONDS):
        if at_once or not attempts:
            return Delivery(id, notifier, attempts)
        for new_id, _, raised_at in tx.rows(first.format("attempts = 0"), notifier):
            has_just_failed = raised_at <= due_at - _wait_after(attempts) and tx.now < due_at
            return Delivery(new_id, notifier, 0) if has_just_failed else Delivery(id, notifier, attempts)
        if due_at <= tx.now:
            return Delivery(id, notifier, attempts)
    return None


def _wait_after(attempts: int) -> int:
    return min(1 << (attempts - 1), 15) if attempts <= _QUICK_ATTEMPTS else _SLOW_SECONDS


def claim(tx: Tx, delivery: Delivery, process_id: str) -> None:
    _update(tx, delivery, "process_id = ?", process_id)


def note_sent(tx: Tx, delivery: Delivery) -> None:
    tx.run("DELETE FROM deliveries WHERE alert_id = ? AND notifier = ?", delivery.alert_id, delivery.notifier)
    # The notifier works, so earlier alerts that it lacks were refused. Each gets one more quick try.
    tx.run(
        "UPDATE deliveries SET attempts = ?, due_at = ? WHERE alert_id < ? AND notifier = ? AND attempts < ?",
        _QUICK_ATTEMPTS,
        tx.now,
        delivery.alert_id,
        delivery.notifier,
        _QUICK_ATTEMPTS,
    )


def note_failure(tx: Tx, delivery: Delivery, error: str) -> None:
    changes = "process_id = NULL, attempts = attempts + 1, due_at = ?, error = ?"
    _update(tx, delivery, changes, tx.now + _wait_after(delivery.attempts + 1), message(error))


def backlogs(tx: Tx) -> list[Backlog]:
    rows = tx.rows(
        "SELECT notifier, COUNT(*), MAX(error) FROM deliveries GROUP BY notifier ORDER BY notifier"
    )
    return [Backlog(*row) for row in rows]


def unsent(tx: Tx, ids: list[int]) -> list[tuple[int, str]]:
    """Each is an alert's id, and a notifier that has yet to get it."""
    sql = f"SELECT alert_id, notifier FROM deliveries WHERE alert_id IN ({marks(ids)}) ORDER BY notifier"
    return [(id, name) for id, name in tx.rows(sql, *ids)] if ids else []


def _update(tx: Tx, delivery: Delivery, changes: str, *values: object) -> None:
    tx.run(
        f"UPDATE deliveries SET {changes} WHERE alert_id = ? AND notifier = ?",
        *values,
        delivery.alert_id,
        delivery.notifier,
    )
