"""Keeps waits at their own length when the store's clock is set back.

Waits are stored as the times at which they end. The first write after the clock goes back moves them all
back by as much. The row `clock` in `meta` holds the time of a recent write, and the sum of all such moves.
"""

import time
from functools import partial

from guida_cli.store.transaction import Tx

_CHECK_SECONDS = 1.0
_TOLERANCE = 0.1
_SHIFTED_COLUMNS = {
    "lanes": ("cool_until", "served_at"),
    "hosts": ("closed_until", "changed_at"),
    "dispatches": ("pause_until",),
    "processes": ("lease_until",),
    "server_claims": ("served_at",),
    "deliveries": ("due_at",),
    "new_dead_letters": ("since",),
    "imports": ("touched_at",),
}


class ClockGuard:
    def __init__(self) -> None:
        self._last_check = (0.0, 0.0, 0.0)
        """The monotonic time, the store's time and the sum of the moves."""

    def check(self, tx: Tx, began: float) -> None:
        """Call this first in each write. `began` is the monotonic time just before `tx.now` was read.

        It runs no statement unless the clock went back or a second has passed.
        """
        checked_at, then, shifted_then = self._last_check
        expected = then + (began - checked_at) if checked_at else 0.0
        if checked_at and began - checked_at < _CHECK_SECONDS and tx.now > expected - _TOLERANCE:
            return
        written_at, shifted = map(float, tx.value("SELECT value FROM meta WHERE name = 'clock'").split())
        # The monotonic clock gives the step, less what another process has corrected already.
        # A process that started after the step has only the time of the last write to go by.
        step = max(expected - (shifted - shifted_then), written_at) - tx.now
        if step > _TOLERANCE:
            tx.alone()
            # That may be short of the real step, and no group's last turn may lie ahead.
            step = max(step, tx.value("SELECT COALESCE(MAX(served_at), 0) FROM lanes") - tx.now)
            _shift_waits(tx, step)
            shifted += step
        tx.send(
            f"UPDATE meta SET value = ? WHERE name = (SELECT name FROM meta WHERE name = 'clock' {tx.skip_locked})",
            f"{tx.now} {shifted}",
        )
        tx.on_commit.append(partial(setattr, self, "_last_check", (time.monotonic(), tx.now, shifted)))


def _shift_waits(tx: Tx, seconds: float) -> None:
    # In every state, since an item that is released or retried is delayed again if its time lies ahead.
    tx.run("UPDATE items SET due_at = due_at - ? WHERE due_at > ?", seconds, tx.now)
    for table, columns in _SHIFTED_COLUMNS.items():
        changes = ", ".join(f"{column} = {column} - ?" for column in columns)
        tx.run(f"UPDATE {table} SET {changes}", *[seconds] * len(columns))
