"""The queues and dispatches that scheduled runs answer for, and how each stands.

While a run answers for one, it raises no alert of its own: the run's tells of it, so that a bad night is one message.
"""

from typing import Literal

from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.work.causes import commonest
from guida_cli.store.transaction import Tx

Kind = Literal["queue", "dispatch"]

ERRORS_READ = 1000


def add(tx: Tx, run_id: int, kind: Kind, name: str) -> None:
    tx.run(
        "INSERT INTO run_parts (run_id, kind, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        run_id,
        kind,
        name,
    )


def names(tx: Tx, run_id: int, kind: Kind) -> list[str]:
    return tx.column("SELECT name FROM run_parts WHERE run_id = ? AND kind = ? ORDER BY name", run_id, kind)


def is_answered_for(tx: Tx, kind: Kind, name: str) -> bool:
    return bool(
        tx.value(
            """SELECT 1 FROM schedule_runs r JOIN run_parts p ON p.run_id = r.id
               WHERE r.status IN ('running', 'queued') AND p.kind = ? AND p.name = ? LIMIT 1""",
            *(kind, name),
        )
    )


def of_dispatch(tx: Tx, id: str) -> Part | None:
    """Failed records that have been redone count where they are now."""
    row = tx.row("SELECT state, reason, succeeded, total - launched FROM dispatches WHERE id = ?", id)
    if not row:
        return None
    state, reason, succeeded, left = row
    unsuccessful = "FROM dispatch_records WHERE dispatch_id = ? AND state IN ('failed', 'unknown')"
    counts: dict[str, int] = dict(tx.rows(f"SELECT state, COUNT(*) {unsuccessful} GROUP BY state", id))
    errors = tx.column(f"SELECT COALESCE(error, '') {unsuccessful} LIMIT {ERRORS_READ}", id)
    running = tx.value(
        "SELECT COUNT(*) FROM dispatch_records WHERE dispatch_id = ? AND state = 'running'", id
    )
    return Part(
        *("dispatch", id, succeeded, sum(counts.values()), 0 if state == "discarded" else left + running),
        error=reason if state == "failed" else None,
        cause=commonest(errors),
        halt=reason if state == "stopped" else None,
        unknown=counts.get("unknown", 0),
    )
