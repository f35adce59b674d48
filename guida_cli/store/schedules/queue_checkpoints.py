"""How far each scheduled task has reported on a queue. Its next run goes on from there, so no dead letter is missed."""

from guida_cli.rules.schedules.run_status import Part
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts, queues

# A site's broken link is the site's affair, and would otherwise fail its crawl every night.
_NO_BROKEN_LINK = """NOT EXISTS (SELECT 1 FROM pages p JOIN passes s ON s.id = p.pass_id
    WHERE p.queue = items.queue AND p.key = items.key AND p.state IN ('missing', 'broken') AND s.rules <> '')"""


def account_since(tx: Tx, name: str, queue: str, run_started_at: float) -> Part:
    """The commits and the dead letters since the task's checkpoint, whichever process made them."""
    tx.counters.save()
    committed, marked_at = tx.row(
        "SELECT committed, marked_at FROM queue_checkpoints WHERE name = ? AND queue = ?", name, queue
    ) or (0, 0.0)
    now = tx.value("SELECT committed FROM queues WHERE name = ?", queue) or 0
    stands = queues.snapshot(tx, queue, 0)
    left = stands.counts.pending + stands.counts.in_flight
    part = Part("queue", queue, max(now - committed, 0), left=left, halt=stands.hold_reason)
    new = f"finished_at > ? AND {_NO_BROKEN_LINK}"
    return accounts.with_dead_letters(tx, part, queue, new, min(marked_at, run_started_at))


def advance(tx: Tx, name: str, queue: str) -> None:
    tx.run(
        """INSERT INTO queue_checkpoints (name, queue, committed, marked_at)
           SELECT ?, name, committed, ? FROM queues WHERE name = ?
           ON CONFLICT (name, queue) DO UPDATE SET committed = excluded.committed, marked_at = excluded.marked_at""",
        name,
        tx.now,
        queue,
    )
