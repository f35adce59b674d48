"""Keeps a pass's records apart from the good ones, until the pass is trusted.

What a crawl extracts waits as drafts. What its script puts is stored at once, since later items may read it, and the
rows that it replaces are kept so that it can be taken back. A first pass has nothing to protect, and writes directly.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from guida_cli.rules.crawls.looks import Look
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.results import results
from guida_cli.store.results.results import Put
from guida_cli.store.transaction import Tx, chunks, indexable, marks

_RESTORED = ("data", "updated_at", "seen_at", "gone_at", "pass_id", "source", "change", "previous")
_SAME_RECORD = "collection = results.collection AND key = results.key"
_PAGE = 200


class Redraft(Struct, frozen=True):
    """A draft that differs from its record."""

    id: int
    record_id: int
    collection: str
    before: str
    after: str
    updated_at: float
    look: str | None

    @property
    def is_edited(self) -> bool:
        look = Look.unpacked(self.look)
        return bool(look and look.is_edited)


def add(tx: Tx, puts: Sequence[Put]) -> None:
    """Each has its origin."""
    rows = []
    for put in puts:
        assert put.origin
        key = indexable(put.key)
        own = put.origin.pass_id, put.origin.source, put.collection, key, None if key is put.key else put.key
        rows.append((*own, put.data, put.collection, key))
    tx.run_many(
        """INSERT INTO drafts (pass_id, source, collection, key, long_key, data)
           VALUES (?, ?, ?, ?, ?, NULLIF(?, (SELECT data FROM results WHERE collection = ? AND key = ?)))
           ON CONFLICT (pass_id, collection, key, source) DO UPDATE SET data = excluded.data""",
        rows,
    )


def keep_replaced(tx: Tx, pass_id: int, puts: Sequence[Put]) -> None:
    """Call it before the puts are applied."""
    columns = ", ".join(_RESTORED)
    tx.run_many(
        f"""INSERT INTO replaced_results (by_pass, collection, key, {columns})
            SELECT ?, ?, ?, {columns} FROM (SELECT 1) AS one LEFT JOIN results ON collection = ? AND key = ?
            WHERE TRUE ON CONFLICT DO NOTHING""",
        [(pass_id, *(put.collection, indexable(put.key)) * 2) for put in puts],
    )


def discard(tx: Tx, current: Pass, sources: Sequence[str]) -> None:
    """Takes back what these pages have given in the pass."""
    for chunk in chunks(sources):
        if current.is_guarded:
            _withdraw(tx, current.id, f"source IN ({marks(chunk)})", *chunk)
            tx.run(f"DELETE FROM drafts WHERE pass_id = ? AND source IN ({marks(chunk)})", current.id, *chunk)
        else:
            own = "pass_id + 0 = ? AND change = 'new'"
            tx.run(f"DELETE FROM results WHERE source IN ({marks(chunk)}) AND {own}", *chunk, current.id)


def withhold(tx: Tx, pass_id: int) -> None:
    """Turns all that a script has stored in the pass into drafts."""
    _withdraw(tx, pass_id, "TRUE")


def drop(tx: Tx, pass_id: int) -> None:
    tx.run("DELETE FROM drafts WHERE pass_id = ?", pass_id)
    tx.run("DELETE FROM replaced_results WHERE by_pass = ?", pass_id)


def publish(tx: Tx, current: Pass) -> None:
    """Makes the drafts records, and notes as seen the records of pages that the site called unchanged."""
    # Of the pages that have one key, the first by URL stands.
    tx.run(
        """DELETE FROM drafts WHERE pass_id = ? AND EXISTS (SELECT 1 FROM drafts d WHERE d.pass_id = drafts.pass_id
           AND d.collection = drafts.collection AND d.key = drafts.key AND d.source < drafts.source)""",
        current.id,
    )
    tx.run(
        """UPDATE results SET seen_at = ?, pass_id = ?, change = NULL, previous = NULL
           WHERE source IN (SELECT key FROM pages WHERE queue = ? AND pass_id = ? AND state = 'unchanged')
           AND gone_at IS NULL AND pass_id + 0 <> ? AND (SELECT queue FROM passes WHERE id = pass_id) = ?""",
        tx.now,
        current.id,
        current.queue,
        current.id,
        current.id,
        current.queue,
    )
    results.put_selected(
        tx,
        """SELECT ?, ?, d.collection, d.key, d.long_key, COALESCE(d.data, r.data), d.pass_id, d.source, 'new'
           FROM drafts d LEFT JOIN results r ON r.collection = d.collection AND r.key = d.key
           WHERE d.pass_id = ? AND COALESCE(d.data, r.data) IS NOT NULL ORDER BY d.id""",
        tx.now,
        tx.now,
        current.id,
    )
    drop(tx, current.id)


def data_of_page(tx: Tx, current: Pass, source: str) -> list[str]:
    """The page's records, as they would be if the pass were trusted."""
    drafted = tx.column(
        """SELECT COALESCE(d.data, r.data, 'null') FROM drafts d
           LEFT JOIN results r ON r.collection = d.collection AND r.key = d.key WHERE d.pass_id = ? AND d.source = ?""",
        current.id,
        source,
    )
    return drafted or tx.column(
        "SELECT data FROM results WHERE source = ? AND gone_at IS NULL "
        "AND (SELECT queue FROM passes WHERE id = pass_id) = ?",
        source,
        current.queue,
    )


def of_older_extractors(tx: Tx, current: Pass, extractor: int) -> Iterator[Redraft]:
    if tx.value("SELECT 1 FROM passes WHERE queue = ? AND extractor <> ?", current.queue, extractor):
        yield from differing(
            tx, current, f"(SELECT extractor FROM passes WHERE id = r.pass_id) <> {extractor}"
        )


def differing(tx: Tx, current: Pass, condition: str = "TRUE") -> Iterator[Redraft]:
    position = 0
    while rows := tx.rows(
        f"""SELECT d.id, r.id, d.collection, r.data, d.data, r.updated_at,
                (SELECT look FROM pages WHERE queue = ? AND key = d.source)
            FROM drafts d JOIN results r ON r.collection = d.collection AND r.key = d.key
            WHERE d.pass_id + 0 = ? AND d.id > ? AND d.data <> r.data AND r.gone_at IS NULL AND {condition}
            ORDER BY d.id LIMIT {_PAGE}""",
        current.queue,
        current.id,
        position,
    ):
        found = [Redraft(*row) for row in rows]
        yield from found
        position = found[-1].id


def keep_record(tx: Tx, redraft: Redraft) -> None:
    """The record keeps its text, and the pass then finds no change."""
    tx.run("UPDATE drafts SET data = NULL WHERE id = ?", redraft.id)


def take_as_base(tx: Tx, redraft: Redraft) -> None:
    """The record gets the new text, and the pass then finds no change."""
    tx.run("UPDATE results SET data = ? WHERE id = ?", redraft.after, redraft.record_id)


def _withdraw(tx: Tx, pass_id: int, condition: str, *parameters: str) -> None:
    kept = f"FROM replaced_results WHERE by_pass = {pass_id} AND {_SAME_RECORD}"
    own = f"pass_id = {pass_id} AND {condition} AND EXISTS (SELECT 1 {kept})"
    tx.run(
        f"""INSERT INTO drafts (pass_id, source, collection, key, long_key, data)
            SELECT pass_id, source, collection, key, long_key, data FROM results WHERE {own} ORDER BY id
            ON CONFLICT (pass_id, collection, key, source) DO UPDATE SET data = excluded.data""",
        *parameters,
    )
    tx.run(f"DELETE FROM results WHERE {own} AND (SELECT data {kept}) IS NULL", *parameters)
    columns = ", ".join(_RESTORED)
    tx.run(f"UPDATE results SET ({columns}) = (SELECT {columns} {kept}) WHERE {own}", *parameters)
