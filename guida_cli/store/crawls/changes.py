"""What passes have found new, changed and gone among the results."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from guida_cli.store.crawls.pages import KEPT_FROM
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Row, Tx, indexable

Kind = Literal["new", "changed", "gone"]

_PAGE = 200
# Its parameters are the queue and the pass's id.
_UNSEEN = "pass_id IN (SELECT id FROM passes WHERE queue = ? AND id < ?) AND COALESCE(change, '') <> 'gone'"
_IS_REAL = "(change <> 'changed' OR previous <> data)"


class Evidence(Struct, frozen=True):
    """What makes a record gone that the pass has not seen, besides its page being missing, a redirect or a copy."""

    unreached: bool
    """No link led to its page."""
    dropped: bool
    """Its page lacks it. Without this, that counts only if it is keyed by its page, and so cannot be on another."""
    twice: bool
    """`unreached` and `dropped` count only if the pass before did not see it either."""


class Tally(Struct, frozen=True):
    """Of the records of earlier passes."""

    unseen: int
    kept: int
    is_edited: bool
    """Some were stored under other rules."""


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


def unseen(tx: Tx, current: Pass, collection: str | None = None) -> int:
    """How many records of earlier passes this one has neither seen nor found gone."""
    found: int = tx.value(
        f"SELECT COUNT(*) FROM results WHERE {_UNSEEN} AND collection = COALESCE(?, collection)",
        current.queue,
        current.id,
        collection,
    )
    return found


def some_unseen(tx: Tx, current: Pass, limit: int) -> list[str]:
    sql = f"SELECT COALESCE(long_key, key) FROM results WHERE {_UNSEEN} LIMIT ?"
    return tx.column(sql, current.queue, current.id, limit)


def tally(tx: Tx, current: Pass) -> Tally:
    """For a pass whose drafts are not published yet."""
    [(earlier, met, edited)] = tx.rows(
        f"""SELECT COUNT(*), COUNT(CASE WHEN {_state_of_page(current)} = 'unchanged' OR EXISTS (SELECT 1 FROM drafts d
                WHERE d.pass_id = {current.id} AND d.collection = results.collection AND d.key = results.key
                ) THEN 1 END),
                COUNT(CASE WHEN {_is_edited(current)} THEN 1 END)
            FROM results WHERE {_UNSEEN}""",
        current.queue,
        current.id,
    )
    stored = sum(number for _, kind, number in counts(tx, current.id) if kind in (None, "changed"))
    return Tally(earlier - met, met + stored, bool(edited))


def out_of_bounds(tx: Tx, current: Pass) -> int:
    """How many of the records that the pass has not seen are explained by its own options."""
    found: int = tx.value(
        f"""SELECT COUNT(*) FROM results WHERE {_UNSEEN} AND {_is_edited(current)}
            AND {_state_of_page(current)} IN ('excluded', 'outside', 'depth', 'unmatched', 'unreached')""",
        current.queue,
        current.id,
    )
    return found


def outside_passes(tx: Tx, collection: str) -> int:
    """Counted by subtraction, which needs only indexes."""
    found: int = tx.value(
        "SELECT (SELECT COUNT(*) FROM results WHERE collection = ?) "
        "- (SELECT COUNT(*) FROM results WHERE pass_id IN (SELECT id FROM passes) AND collection = ?)",
        collection,
        collection,
    )
    return found


def mark_gone(tx: Tx, current: Pass, evidence: Evidence) -> None:
    before = tx.value("SELECT MAX(id) FROM passes WHERE queue = ? AND id < ?", current.queue, current.id)
    is_due = f"pass_id < {before or 0}" if evidence.twice else "TRUE"
    is_its_page = "TRUE" if evidence.dropped else "substr(key, 1, length(source)) = source"
    is_edited, is_accepted = _is_edited(current), bool(current.is_accepted)
    # Options of one command do not say that a page is no longer wanted.
    is_cut_off = f"({bool(current.is_saved) or is_accepted} AND {is_edited})"
    is_comparable = f"({is_cut_off} OR NOT {is_edited})"
    is_enough = f"""CASE {_state_of_page(current)}
        WHEN 'missing' THEN TRUE WHEN 'copy' THEN TRUE WHEN 'moved' THEN TRUE WHEN 'sorted' THEN TRUE
        WHEN 'excluded' THEN {is_comparable} WHEN 'depth' THEN {is_cut_off}
        WHEN 'outside' THEN {is_comparable}
        WHEN 'unreached' THEN {evidence.unreached} AND {is_due} AND {is_comparable}
        WHEN 'read' THEN {is_its_page} AND {is_due}
        WHEN 'unmatched' THEN {is_its_page} AND {is_due} AND {is_comparable}
        ELSE {is_accepted} AND {_state_of_page(current)} IN ('noindex', {KEPT_FROM}) END"""
    tx.run(
        f"UPDATE results SET gone_at = ?, pass_id = ?, change = 'gone', previous = NULL "
        f"WHERE {_UNSEEN} AND {is_enough}",
        tx.now,
        current.id,
        current.queue,
        current.id,
    )


def _state_of_page(current: Pass) -> str:
    """SQL for what the pass has made of a record's page. It is `unmatched` if it was read, and stores nothing."""
    in_pass = f"queue IN (SELECT name FROM queues WHERE pass_id = {current.id}) AND key = results.source"
    own = "CASE WHEN state = 'read' AND content = '' THEN 'unmatched' ELSE state END"
    state = f"(SELECT MAX({own}) FROM pages WHERE {in_pass} AND pass_id + 0 = {current.id})"
    # Only a crawl keeps the state of every page. For a script, its item tells.
    is_done = f"EXISTS (SELECT 1 FROM items WHERE {in_pass} AND state = 'done')"
    return f"COALESCE({state}, CASE WHEN {is_done} THEN 'read' ELSE 'unreached' END)"


def _is_edited(current: Pass) -> str:
    """SQL for whether a record was stored under other rules."""
    own_rules = f"SELECT rules FROM passes WHERE id = {current.id}"
    return f"results.pass_id NOT IN (SELECT id FROM passes WHERE rules = ({own_rules}))"


def counts(tx: Tx, pass_id: int) -> list[Row]:
    """A collection, a change or None, and how many of the pass's records have both."""
    return tx.rows(
        f"""SELECT collection, CASE WHEN {_IS_REAL} THEN change END, COUNT(*) FROM results
            WHERE pass_id = ? GROUP BY 1, 2 ORDER BY 1""",
        pass_id,
    )


def latest_passes(tx: Tx, collection: str) -> list[int]:
    """The last pass of each queue that has written to the collection, of those whose findings are in it."""
    return tx.column(
        """SELECT MAX(id) FROM passes WHERE NOT is_withheld AND queue IN (SELECT queue FROM passes p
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
        pass_id,
        collection,
        position,
    )


def scan(tx: Tx, pass_id: int, collection: str, kind: Kind | None) -> Iterator[Row]:
    position = 0
    while rows := after(tx, pass_id, collection, kind, position):
        yield from rows
        position = rows[-1][-1]
