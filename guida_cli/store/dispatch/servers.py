"""Which process holds how many of a server's instances. A dead process's claim counts for nothing."""

from guida_cli.rules.dispatch.servers import Claim, share
from guida_cli.store.transaction import Tx

_ALIVE = "process_id IN (SELECT id FROM processes)"


def claims(tx: Tx, server: str, process_id: str) -> tuple[Claim, list[Claim]]:
    """Returns that process's claim, and the others'."""
    rows = tx.rows(
        f"SELECT process_id, held, wanted, served_at FROM server_claims WHERE server = ? AND {_ALIVE}", server
    )
    found = {row[0]: Claim(*row) for row in rows}
    return found.pop(process_id, Claim(process_id)), list(found.values())


def claim(tx: Tx, server: str, instances: int, process_id: str, wanted: int, keep: int) -> int:
    """Takes what is free of the process's share, and gives up all but `keep` of the rest.

    Returns how many instances it may now use.
    """
    tx.lock(f"server {server}")
    tx.run(f"DELETE FROM server_claims WHERE server = ? AND NOT {_ALIVE}", server)
    mine, others = claims(tx, server, process_id)
    due = share(instances, Claim(process_id, mine.held, wanted, mine.served_at), others)
    usable = max(min(due, instances - sum(other.held for other in others)), 0)
    tx.run(
        """INSERT INTO server_claims (server, process_id, held, wanted, served_at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (server, process_id) DO UPDATE
           SET held = excluded.held, wanted = excluded.wanted, served_at = excluded.served_at""",
        server,
        process_id,
        max(usable, keep),
        wanted,
        tx.now if usable and not mine.held else mine.served_at,
    )
    return usable
