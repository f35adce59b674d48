"""Moving ledger items from one run to another, so that the run they leave keeps its account of them."""

from collections.abc import Sequence

from guida_cli.store.transaction import Tx, chunks, marks

_SAME = """position, id, workflow, item_key, run_id, stage, priority, attempts, max_attempts, metadata,
    queue_item_id, created_at, updated_at"""
# Once such an item has left its run, nothing could finish it there. A running one still gets its verdict.
_STRANDED = """(l.state IN ('pending', 'retry_ready') OR l.state = 'running' AND l.queue_item_id IS NULL)
    AND NOT EXISTS (SELECT 1 FROM items i WHERE i.id = l.queue_item_id
        AND i.state IN ('ready', 'delayed', 'held', 'running'))"""


def move_to_run(tx: Tx, ids: Sequence[str], run_id: str) -> list[int]:
    """Moves those of the items that are in another run. Returns the dead letters that other runs left them as."""
    dead_letters = []
    for chunk in chunks(ids):
        known = tx.rows(
            f"""SELECT l.id, l.run_id, i.id FROM ledger_items l
                LEFT JOIN items i ON i.id = l.queue_item_id AND i.state = 'dead' AND i.run_id <> ?
                WHERE l.id IN ({marks(chunk)})""",
            run_id,
            *chunk,
        )
        dead_letters += [dead for *_, dead in known if dead]
        if moving := [id for id, run, _ in known if run not in (None, run_id)]:
            _move(tx, moving, run_id)
    return dead_letters


def _move(tx: Tx, ids: Sequence[str], run_id: str) -> None:
    # The lock keeps a verdict from changing an item after it is copied.
    ids = tx.column(
        f"""SELECT id FROM ledger_items WHERE id IN ({marks(ids)}) AND run_id <> ?
            AND EXISTS (SELECT 1 FROM ledger_runs WHERE id = ?) {"FOR UPDATE" if tx.concurrent else ""}""",
        *ids,
        run_id,
        run_id,
    )
    if not ids:
        return
    chosen = f"id IN ({marks(ids)})"
    tx.run(
        f"""INSERT INTO ledger_archive ({_SAME}, state, last_error)
            SELECT {_SAME}, CASE WHEN {_STRANDED} THEN 'cancelled' ELSE state END,
                CASE WHEN {_STRANDED} THEN ? ELSE last_error END
            FROM ledger_items l WHERE {chosen}""",
        f"it was unfinished when {run_id} took it over",
        *ids,
    )
    tx.run(
        f"UPDATE ledger_items SET run_id = ?, attempts = 0, last_error = NULL WHERE {chosen}", run_id, *ids
    )
    returning = f"DELETE FROM ledger_archive WHERE {chosen} AND run_id = ? RETURNING attempts, last_error, id"
    tx.run_many(
        "UPDATE ledger_items SET attempts = ?, last_error = ? WHERE id = ?", tx.rows(returning, *ids, run_id)
    )
