"""Adding items to a queue, and taking them out or back by hand."""

from collections.abc import Sequence

from msgspec import Struct

from guida_cli.store import ledger, states, tasks
from guida_cli.store.states import Entry, State
from guida_cli.store.transaction import Tx, chunks, indexable, marks


class Options(Struct, frozen=True):
    priority: int = 0
    delay: float = 0.0
    max_retries: int | None = None
    again: bool = False
    workflow: ledger.Fields | None = None
    """Makes or updates a ledger item for each entry that is added."""


def add(tx: Tx, queue: str, entries: Sequence[Entry], options: Options) -> int:
    """Returns how many were added. The rest had a key that the queue already knows."""
    if options.again:
        _free_finished_keys(tx, queue, [indexable(entry.key) for entry in entries if entry.key])
    added = states.insert(
        tx, queue, entries, priority=options.priority, delay=options.delay, max_retries=options.max_retries
    )
    if enveloped := ledger.links(added):
        if options.workflow:
            item_keys = {entry.ledger_id: entry.item_key for entry in entries}
            ledger.upsert(tx, options.workflow, [item_keys[id] for id, _ in enveloped])
        ledger.enqueued(tx, enveloped, queue)
    return len(added)


def remove(tx: Tx, ids: Sequence[int], sources: Sequence[State]) -> int:
    removed = states.delete(tx, ids, sources)
    tasks.delete_snapshots(tx, [row[3] for row in removed])
    waiting = [row for row in removed if row[2] in states.WAITING]
    ledger.follow(tx, ledger.links(waiting), "removed")
    return len(removed)


def revive(tx: Tx, ids: Sequence[int], source: State = "dead") -> int:
    """Gives finished items a fresh count of attempts. Their history stays."""
    revived = states.move(tx, ids, source, "waiting", "attempts = 0, crashes = 0, finished_at = NULL")
    ledger.follow(tx, ledger.links(revived), "retried")
    return len(revived)


def _free_finished_keys(tx: Tx, queue: str, keys: Sequence[str]) -> None:
    tx.counters.lock()
    for chunk in chunks(keys):
        tx.run(
            f"UPDATE items SET key = NULL WHERE queue = ? AND key IN ({marks(chunk)}) "
            "AND state IN ('done', 'dead')",
            queue,
            *chunk,
        )
