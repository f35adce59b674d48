"""The guida processes that are working this store, and their leases."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.store.transaction import Tx, marks

_DIED = "its worker process died or stopped answering"


class ProcessRow(Struct, frozen=True):
    id: str
    host: str
    pid: int


def renew(tx: Tx, process: ProcessRow, lease: float) -> None:
    tx.send(
        """INSERT INTO processes (id, host, pid, lease_until) VALUES (?, ?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until""",
        process.id,
        process.host,
        process.pid,
        tx.now + lease,
    )


def leases(tx: Tx) -> dict[str, bool]:
    """Each process's id, and whether its lease still runs."""
    return {id: until > tx.now for id, until in tx.rows("SELECT id, lease_until FROM processes")}


def remove(tx: Tx, ids: Sequence[str]) -> int:
    """Forgets processes and takes back whatever they still hold. Returns how many items that was."""
    # Nearly every command looks at the leases, and these would be a sixth of a short one's time.
    from guida_cli.store.work import checkouts, tasks

    tx.run(f"DELETE FROM processes WHERE id IN ({marks(ids)})", *ids)
    tasks.interrupt_orphans(tx, _DIED)
    return checkouts.recover(tx, _DIED)
