"""How a crawl's pages look now, and how they looked when they were last trusted."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import structs

from guida_cli.rules.crawls.comparing import Altered, Twin
from guida_cli.rules.crawls.looks import UNKNOWN, Look
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx, indexable

_IN_PASS = "queue = ? AND pass_id = ?"
_IS_STORED = """EXISTS (SELECT 1 FROM results r WHERE r.source = pages.key AND r.gone_at IS NULL
    AND (r.pass_id + 0 <> pages.pass_id OR COALESCE(r.change, '') <> 'new')
    AND (SELECT queue FROM passes WHERE id = r.pass_id) = pages.queue)"""


def altered(tx: Tx, current: Pass) -> list[Altered]:
    """The pages that were read or redirect, and are not as they were. Of new ones, only those that may stand in."""
    rows = tx.rows(
        f"""SELECT key, look, trusted_look, trusted_look IS NULL AND {_IS_STORED} FROM pages
            WHERE {_IN_PASS} AND state IN ('read', 'noindex', 'moved') AND look <> COALESCE(trusted_look, '')
            AND (state = 'read' OR trusted_look IS NOT NULL OR {_IS_STORED}) AND (? OR look LIKE ?)""",
        current.queue,
        current.id,
        current.is_guarded,
        '%"has_password"%',
    )
    found = []
    for key, look, trusted, is_stored in rows:
        now, earlier = Look.unpacked(look), UNKNOWN if is_stored else Look.unpacked(trusted)
        if now and not (earlier and earlier.likeness == now.likeness):
            found.append(Altered(key, now, earlier if earlier and not earlier.leads_to else None))
    return found


def twins(tx: Tx, current: Pass) -> Iterator[list[Twin]]:
    """Each group of pages with one content. A stored page that has failed keeps its place in its group."""
    counts = f"""{_IN_PASS} AND content <> ''
        AND (state IN ('read', 'unchanged') OR (state IN ('queued', 'failed') AND {_IS_STORED}))"""
    rows = tx.rows(
        f"""SELECT content, key, look, {_IS_STORED} FROM pages WHERE {counts} AND content IN (
                SELECT content FROM pages WHERE {counts} GROUP BY content HAVING COUNT(*) > 1) ORDER BY content""",
        *(current.queue, current.id) * 2,
    )
    for _, group in groupby(rows, lambda row: row[0]):
        yield [
            Twin(key, (Look.unpacked(look) or UNKNOWN).canonical, bool(stored))
            for _, key, look, stored in group
        ]


def with_another_canonical(tx: Tx, current: Pass) -> list[tuple[str, str]]:
    """Each such page that stores something, and the page that it names."""
    rows = tx.rows(
        f"SELECT key, look FROM pages WHERE {_IN_PASS} AND state IN ('read', 'unchanged') AND content <> '' "
        "AND look LIKE ?",
        current.queue,
        current.id,
        '%"canonical"%',
    )
    return [(key, indexable((Look.unpacked(look) or UNKNOWN).canonical)) for key, look in rows]


def of_family(tx: Tx, current: Pass, family: str) -> list[tuple[str, Look]]:
    rows = tx.rows(
        "SELECT key, look FROM pages WHERE queue = ? AND family = ? AND pass_id + 0 = ? AND state = 'read'",
        current.queue,
        family,
        current.id,
    )
    return [(key, Look.unpacked(look) or UNKNOWN) for key, look in rows]


def mark_copies(tx: Tx, queue: str, keys: Sequence[str]) -> None:
    tx.run_many(
        "UPDATE pages SET state = 'copy' WHERE queue = ? AND key = ? AND state IN ('read', 'unchanged')",
        [(queue, key) for key in keys],
    )


def mark_alike(tx: Tx, queue: str, pages: Iterable[Altered]) -> None:
    tx.run_many(
        "UPDATE pages SET state = 'failed', look = ?, content = NULL WHERE queue = ? AND key = ?",
        [(structs.replace(page.now, doubt="alike").packed(), queue, page.key) for page in pages],
    )


def doubted(tx: Tx, current: Pass) -> list[tuple[str, Look]]:
    rows = tx.rows(
        f"SELECT key, look FROM pages WHERE {_IN_PASS} AND state = 'failed' AND look LIKE ? ORDER BY key",
        current.queue,
        current.id,
        '%"doubt"%',
    )
    return [(key, Look.unpacked(look) or UNKNOWN) for key, look in rows]


def remarked(tx: Tx, current: Pass) -> list[tuple[str, Look]]:
    rows = tx.rows(
        f"SELECT key, look FROM pages WHERE {_IN_PASS} AND state IN ('read', 'unchanged', 'file') AND look LIKE ?",
        current.queue,
        current.id,
        '%"remarks"%',
    )
    return [(key, Look.unpacked(look) or UNKNOWN) for key, look in sorted(rows)]


def trust_pass(tx: Tx, current: Pass) -> None:
    tx.run(
        f"""UPDATE pages SET trusted_look = look WHERE {_IN_PASS}
            AND state IN ('read', 'noindex', 'copy', 'moved') AND look <> COALESCE(trusted_look, '')""",
        current.queue,
        current.id,
    )


def trust(tx: Tx, queue: str, pages: Sequence[tuple[str, Look]]) -> None:
    """For doubted pages that someone vouches for."""
    tx.run_many(
        "UPDATE pages SET trusted_look = ? WHERE queue = ? AND key = ?",
        [(structs.replace(look, doubt=None).packed(), queue, key) for key, look in pages],
    )
    tx.run_many(
        "DELETE FROM stand_ins WHERE queue = ? AND likeness = ?",
        [(queue, look.likeness) for _, look in pages],
    )


def stand_ins(tx: Tx, queue: str) -> set[str]:
    return set(tx.column("SELECT likeness FROM stand_ins WHERE queue = ?", queue))


def note_stand_ins(tx: Tx, queue: str, likenesses: Iterable[str]) -> None:
    tx.run_many(
        "INSERT INTO stand_ins (queue, likeness) VALUES (?, ?) ON CONFLICT DO NOTHING",
        [(queue, likeness) for likeness in likenesses],
    )
