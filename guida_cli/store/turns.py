"""Lines in which tasks wait for a stored key, whichever process runs them.

A ticket counts only while its task is running. So a verdict ends its task's turns in the same transaction, and
the turns of a dead or frozen process end when its work is taken back. Turns only make conflicts rare: what keeps
an update from being lost is the check in `conflicts.py`.
"""

from collections.abc import Collection, Mapping

from guida_cli.rules.turns import Lines, Ticket
from guida_cli.store.transaction import Tx, chunks, indexable, marks

_IS_RUNNING = "EXISTS (SELECT 1 FROM tasks WHERE tasks.id = turns.task_id AND status = 'running')"


def name_of(collection: str, key: str | None) -> str:
    """The line for a key, or with None for a listing of the collection."""
    return f"{collection}/{indexable(key or '')}"


def join(tx: Tx, task_id: int, patience_by_name: Mapping[str, float]) -> None:
    """Joins all these lines at once, so that two tasks stand in the same order in each."""
    # Under the lock, ids are in the order of their commits.
    tx.counters.lock()
    tx.run(f"DELETE FROM turns WHERE NOT {_IS_RUNNING}")
    tx.run_many(
        "INSERT INTO turns (name, task_id, patience) VALUES (?, ?, ?)",
        [(name, task_id, patience) for name, patience in patience_by_name.items()],
    )


def leave(tx: Tx, task_id: int, names: Collection[str]) -> None:
    for chunk in chunks(list(names)):
        tx.counters.lock()
        tx.run(f"DELETE FROM turns WHERE task_id = ? AND name IN ({marks(chunk)})", task_id, *chunk)


def revoke(tx: Tx, ticket: Ticket) -> None:
    tx.counters.lock()
    tx.run("DELETE FROM turns WHERE id = ?", ticket.id)


def lines(tx: Tx) -> Lines:
    rows = tx.rows(f"SELECT id, name, task_id, patience FROM turns WHERE {_IS_RUNNING} ORDER BY id")
    return Lines(Ticket(*row) for row in rows)
