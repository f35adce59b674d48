"""Holds on items, groups and workflow runs. An item in flight finishes, and is held only if it comes back."""

from collections.abc import Sequence

from guida_cli.store.transaction import Row, Tx, chunks, marks
from guida_cli.store.work import items, states
from guida_cli.store.work.items import Selection


def set_on_items(tx: Tx, selection: Selection, reason: str | None) -> int:
    """Holds items, or releases them if `reason` is None. Returns how many are unfinished. So do the next two."""
    ids = items.find(tx, selection, (*states.WAITING, "running"))
    for chunk in chunks(ids):
        tx.run(f"UPDATE items SET hold_reason = ? WHERE id IN ({marks(chunk)})", reason, *chunk)
    _reclassify(tx, ids, reason)
    return len(ids)


def set_on_group(tx: Tx, queue: str, group: str, reason: str | None) -> int:
    tx.run("DELETE FROM group_holds WHERE queue = ? AND group_key = ?", queue, group)
    if reason is not None:
        tx.run("INSERT INTO group_holds (queue, group_key, reason) VALUES (?, ?, ?)", queue, group, reason)
    return _apply(tx, Selection(queue, group=group), reason)


def set_on_run(tx: Tx, run_id: str, reason: str | None) -> int:
    tx.alone()
    tx.run("UPDATE ledger_runs SET hold_reason = ? WHERE id = ?", reason, run_id)
    return _apply(tx, Selection(run_id=run_id), reason)


def groups(tx: Tx, queue: str) -> list[Row]:
    """Each held group, with its reason."""
    return tx.rows("SELECT group_key, reason FROM group_holds WHERE queue = ? ORDER BY group_key", queue)


def first_reason(tx: Tx, queue: str) -> str | None:
    """Why the queue's oldest held item is held."""
    reason: str | None = tx.value(
        """SELECT COALESCE(i.hold_reason, g.reason, r.hold_reason)
           FROM (SELECT * FROM items WHERE state = 'held' AND queue = ? ORDER BY id LIMIT 1) AS i
           LEFT JOIN group_holds g ON g.queue = i.queue AND g.group_key = i.group_key
           LEFT JOIN ledger_runs r ON r.id = i.run_id""",
        queue,
    )
    return reason


def _apply(tx: Tx, selection: Selection, reason: str | None) -> int:
    ids = items.find(tx, selection, states.WAITING)
    _reclassify(tx, ids, reason)
    return len(ids)


def _reclassify(tx: Tx, ids: Sequence[int], reason: str | None) -> None:
    for chunk in chunks(ids):
        states.reclassify(tx, chunk, ["held"] if reason is None else ["ready", "delayed"])
