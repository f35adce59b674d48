"""Locks on stored keys, for the tasks of all processes. They are granted in the order of their requests.

A request counts only while its task is running. So a verdict ends its task's locks in the same transaction, and
the locks of a dead or frozen process end when its work is taken back. Locks only make conflicts rare: what keeps
an update from being lost is the check in `conflicts.py`.
"""

from collections.abc import Collection, Mapping

from guida_cli.rules.key_locks import LockRequest, LockTable
from guida_cli.store.transaction import Tx, chunks, indexable, marks

_IS_RUNNING = "EXISTS (SELECT 1 FROM tasks WHERE tasks.id = key_locks.task_id AND status = 'running')"


def name_of(collection: str, key: str | None) -> str:
    """The lock's name for a key, or with None for a listing of the collection."""
    return f"{collection}/{indexable(key or '')}"


def join(tx: Tx, task_id: int, revoke_after_by_name: Mapping[str, float]) -> None:
    """Asks for all these locks at once, so that two tasks are in the same order for each."""
    # Under the counters' lock, ids are in the order of their commits.
    tx.counters.lock()
    tx.run(f"DELETE FROM key_locks WHERE NOT {_IS_RUNNING}")
    tx.run_many(
        "INSERT INTO key_locks (name, task_id, revoke_after) VALUES (?, ?, ?)",
        [(name, task_id, revoke_after) for name, revoke_after in revoke_after_by_name.items()],
    )


def leave_all(tx: Tx, task_id: int) -> None:
    tx.run("DELETE FROM key_locks WHERE task_id = ?", task_id)


def leave(tx: Tx, task_id: int, names: Collection[str]) -> None:
    for chunk in chunks(list(names)):
        tx.counters.lock()
        tx.run(f"DELETE FROM key_locks WHERE task_id = ? AND name IN ({marks(chunk)})", task_id, *chunk)


def revoke(tx: Tx, request: LockRequest) -> None:
    tx.counters.lock()
    tx.run("DELETE FROM key_locks WHERE id = ?", request.id)


def table(tx: Tx) -> LockTable:
    rows = tx.rows(f"SELECT id, name, task_id, revoke_after FROM key_locks WHERE {_IS_RUNNING} ORDER BY id")
    return LockTable(LockRequest(*row) for row in rows)
