"""Up to where each scheduled task has answered for a queue, so that some run reports every dead letter."""

from guida_cli.store.transaction import Tx


def finished_since(tx: Tx, name: str, queue: str, run_started_at: float) -> tuple[int, int]:
    """Counts the commits and the dead letters since the task's mark, whichever process made them."""
    tx.counters.save()
    committed, marked_at = tx.row(
        "SELECT committed, marked_at FROM queue_marks WHERE name = ? AND queue = ?", name, queue
    ) or (0, 0.0)
    now = tx.value("SELECT committed FROM queues WHERE name = ?", queue) or 0
    return max(now - committed, 0), dead_since(tx, queue, min(marked_at, run_started_at))


def dead_since(tx: Tx, queue: str, since: float) -> int:
    found: int = tx.value(
        "SELECT COUNT(*) FROM items WHERE state = 'dead' AND queue = ? AND finished_at > ?", queue, since
    )
    return found


def advance(tx: Tx, name: str, queue: str) -> None:
    tx.run(
        """INSERT INTO queue_marks (name, queue, committed, marked_at)
           SELECT ?, name, committed, ? FROM queues WHERE name = ?
           ON CONFLICT (name, queue) DO UPDATE SET committed = excluded.committed, marked_at = excluded.marked_at""",
        *(name, tx.now, queue),
    )
