"""Hosts' rate limits and outages, shared between processes."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.rules.work.host_limits import LONGEST_WAIT
from guida_cli.store.transaction import Tx

_REMEMBERED = 600


class HostStatus(Struct, frozen=True):
    host: str
    closed_for: float
    """Seconds from now until requests may resume. It is relative, since machines' clocks differ."""
    rate: float | None
    outage: str | None
    process_id: str
    changed_at: float = 0.0


def save(tx: Tx, statuses: Sequence[HostStatus]) -> list[None]:
    """Saves hosts' statuses, as a committer step. One process's short wait never cuts another's long one."""
    tx.run("DELETE FROM hosts WHERE changed_at < ?", tx.now - LONGEST_WAIT - _REMEMBERED)
    tx.run_many(
        """INSERT INTO hosts (host, closed_until, rate, outage, process_id, changed_at) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (host) DO UPDATE SET rate = excluded.rate, outage = excluded.outage,
               process_id = excluded.process_id, changed_at = excluded.changed_at,
               closed_until = CASE WHEN hosts.outage IS NULL AND hosts.closed_until > excluded.closed_until
                   THEN hosts.closed_until ELSE excluded.closed_until END""",
        [
            (one.host, tx.now + one.closed_for, one.rate, one.outage, one.process_id, tx.now)
            for one in sorted(statuses, key=lambda one: one.host)
        ],
    )
    return [None] * len(statuses)


def changed_since(tx: Tx, instant: float) -> list[HostStatus]:
    rows = tx.rows(
        "SELECT host, closed_until, rate, outage, process_id, changed_at FROM hosts "
        "WHERE changed_at > ? AND closed_until > ?",
        instant,
        tx.now - _REMEMBERED,
    )
    # A change lies in the future if the clock was set back and no write has corrected for that yet.
    return [
        HostStatus(host, closed_until - max(tx.now, changed_at), rate, outage, process_id, changed_at)
        for host, closed_until, rate, outage, process_id, changed_at in rows
    ]
