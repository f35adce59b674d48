"""What passes have found new, changed and gone among the results."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from guida_cli.store.crawls.passes import Pass
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Row, Tx, chunks, indexable, marks

Kind = Literal["new", "changed", "gone"]

_PAGE = 200
# Its parameters are the queue and the pass's id.
_UNSEEN = "pass_id IN (SELECT id FROM passes WHERE queue = ? AND id < ?) AND COALESCE(change, '') <> 'gone'"
_IS_REAL = "(change <> 'changed' OR previous <> data)"


class Evidence(Struct, frozen=True):
    """What makes a record gone that the pass has not seen, besides a 404 or 410 for its page."""

    unreached: bool
    """No link led to its page."""
    moved: bool
    """Its page redirects."""
    dropped: bool
    """Its page lacks it. Without this, that counts only if it is keyed by its page, and so cannot be on another."""
    twice: bool
    """`unreached` and `dropped` count only if the pass before did not see it either."""


def digest(addresses: Iterable[Address]) -> str:
    listed = sorted({(collection, indexable(key)) for collection, key in addresses})
    return blake2b(repr(listed).encode(), digest_size=12).hexdigest()


def records_of_page(tx: Tx, queue: str, key: str) -> list[Address]:
    """Those that it still has in the store."""
    rows = tx.rows(
        "SELECT collection, key, (SELECT queue FROM passes WHERE id = pass_id) FROM results "
        "WHERE source = ? AND gone_at IS NULL",
        indexable(key),
    )
    return [(row[0], row[1]) for row in rows if row[2] == queue]


def note_unchanged(tx: Tx, current: Pass, keys: Sequence[str]) -> None:
    for chunk in chunks([*map(indexable, keys)]):
        tx.run(
            f"""UPDATE results SET seen_at = ?, pass_id = ?, change = NULL, previous = NULL
                WHERE source IN ({marks(chunk)}) AND gone_at IS NULL AND pass_id + 0 <> ?
                AND (SELECT queue FROM passes WHERE id = pass_id) = ?""",
            *(tx.now, current.id, *chunk, current.id, current.queue),
        )


def unseen(tx: Tx, current: Pass, collection: str | None = None) -> int:
    """How many records of earlier passes this one has neither seen nor found gone."""
    found: int = tx.value(
        f"SELECT COUNT(*) FROM results WHERE {_UNSEEN} AND collection = COALESCE(?, collection)",
        *(current.queue, current.id, collection),
    )
    return found


def outside_passes(tx: Tx, collection: str) -> int:
    """Counted by subtraction, which needs only indexes."""
    found: int = tx.value(
        "SELECT (SELECT COUNT(*) FROM results WHERE collection = ?) "
        "- (SELECT COUNT(*) FROM results WHERE pass_id IN (SELECT id FROM passes) AND collection = ?)",
        *(collection, collection),
    )
    return found


def mark_gone(tx: Tx, current: Pass, evidence: Evidence) -> None:
    in_pass = f"queue IN (SELECT name FROM queues WHERE pass_id = {current.id}) AND key = results.source"
    state = f"(SELECT MAX(state) FROM pages WHERE {in_pass} AND pass_id + 0 = {current.id})"
    is_done = f"EXISTS (SELECT 1 FROM items WHERE {in_pass} AND state = 'done')"
    # Only a crawl keeps the state of every page. For a script, its item tells.
    found = f"COALESCE({state}, CASE WHEN {is_done} THEN 'read' ELSE 'unreached' END)"
    before = tx.value("SELECT MAX(id) FROM passes WHERE queue = ? AND id < ?", current.queue, current.id)
    is_due = f"pass_id < {before or 0}" if evidence.twice else "TRUE"
    is_its_page = "TRUE" if evidence.dropped else "substr(key, 1, length(source)) = source"
    is_edited = "(SELECT rules FROM passes WHERE id = results.pass_id) <> ?"
    is_enough = f"""CASE {found} WHEN 'missing' THEN TRUE WHEN 'excluded' THEN TRUE
        WHEN 'moved' THEN {evidence.moved} WHEN 'outside' THEN {evidence.moved} OR {is_edited}
        WHEN 'unreached' THEN {evidence.unreached} AND {is_due} WHEN 'read' THEN {is_its_page} AND {is_due}
        WHEN 'depth' THEN {is_edited} END"""
    tx.run(
        f"UPDATE results SET gone_at = ?, pass_id = ?, change = 'gone', previous = NULL "
        f"WHERE {_UNSEEN} AND {is_enough}",
        *(tx.now, current.id, current.queue, current.id, current.rules, current.rules),
    )


def counts(tx: Tx, pass_id: int) -> list[Row]:
    """A collection, a change or None, and how many of the pass's records have both."""
    return tx.rows(
        f"""SELECT collection, CASE WHEN {_IS_REAL} THEN change END, COUNT(*) FROM results
            WHERE pass_id = ? GROUP BY 1, 2 ORDER BY 1""",
        pass_id,
    )


def latest_passes(tx: Tx, collection: str) -> list[int]:
    """The last pass of each queue that has written to the collection."""
    return tx.column(
        """SELECT MAX(id) FROM passes WHERE queue IN (SELECT queue FROM passes p
               WHERE EXISTS (SELECT 1 FROM results WHERE pass_id = p.id AND collection = ?))
           GROUP BY queue ORDER BY 1""",
        collection,
    )


def after(tx: Tx, pass_id: int, collection: str, kind: Kind | None, position: int) -> list[Row]:
    """The key, data, previous data and position of the next such records. None is for those with no change."""
    return tx.rows(
        f"""SELECT COALESCE(long_key, key), data, previous, id FROM results WHERE pass_id = ? AND collection = ?
            AND {f"change = '{kind}' AND {_IS_REAL}" if kind else "change IS NULL"}
            AND id > ? ORDER BY id LIMIT {_PAGE}""",
        *(pass_id, collection, position),
    )


def scan(tx: Tx, pass_id: int, collection: str, kind: Kind | None) -> Iterator[Row]:
    position = 0
    while rows := after(tx, pass_id, collection, kind, position):
        yield from rows
        position = rows[-1][-1]
