"""What a crawl's pass has made of each URL. The queue holds the work, and this the account."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct, json, msgpack, structs

from guida_cli.rules.crawls.links import LeftOut, Link, Page, Trap
from guida_cli.store.transaction import Row, Tx, indexable

State = Literal["queued", "read", "unchanged", "failed", "missing", "moved", "sitemap", "unsure", LeftOut]
"""queued: it waits, or has died before it could be read. failed: its links were read, but not its records.
unchanged: the site said so. missing: a 404 or 410. moved: it redirects to another page.
unsure: an earlier pass had it, no link led to it, and it was not opened.
"""

TAKEN = frozenset({"queued", "read", "unchanged"})
"""Some item has the page."""


class Memory(Struct, frozen=True, array_like=True):
    """What the next pass needs, to take a site's word that a page has not changed."""

    rules: str = ""
    conditions: dict[str, str] = {}
    """The headers that ask so."""
    records: str = ""
    """A hash of the keys that it stored."""
    links: Sequence[str] = ()
    unfollowed: Sequence[str] = ()
    keys: Sequence[str] = ()
    """Of the links in scope. Only under maxDepth, for when a shorter way to the page turns up."""
    hops: int = 0
    """What its links to the next of a chain got."""
    moved_to: str = ""

    def packed(self) -> bytes:
        return zlib.compress(msgpack.encode(self), 1)


class Known(Struct, gc=False):
    """A URL in the current pass."""

    state: State
    depth: int
    family: str | None


class PageVisit(Struct, kw_only=True):
    """What one item has found, to be saved with its verdict."""

    asked: str
    """The item's key."""
    page: Page
    key: str
    """That of the page that it ended on."""
    state: State
    links: Sequence[Link] = ()
    memory: bytes | None = None
    closes: tuple[Trap, str] | None = None
    """A family that has proved to be a trap."""
    max_depth: int | None = None
    max_pages: int | None = None
    has_script: bool = False
    on_saved: Callable[[], object] | None = None
    """Called, on any thread, once its links are on disk."""


def known(tx: Tx, queue: str, pass_id: int, keys: Iterable[str]) -> dict[str, Known]:
    rows = tx.rows_among(
        "SELECT key, state, depth, family, pass_id FROM pages WHERE queue = ? AND key", [*keys], queue
    )
    return {key: Known(state, depth, family) for key, state, depth, family, id in rows if id == pass_id}


def memory_of(tx: Tx, queue: str, key: str) -> Memory | None:
    packed = tx.value("SELECT memory FROM pages WHERE queue = ? AND key = ?", queue, indexable(key))
    return msgpack.decode(zlib.decompress(packed), type=Memory) if packed else None


def write(tx: Tx, queue: str, pass_id: int, rows: Iterable[tuple[str, Known, str, bytes | None]]) -> None:
    """Each row is a key, its state, its item's data and its memory. An empty item or memory keeps the old one."""
    tx.run_many(
        """INSERT INTO pages (queue, key, pass_id, state, depth, family, item, memory) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (queue, key) DO UPDATE SET pass_id = excluded.pass_id, state = excluded.state,
               depth = excluded.depth, family = excluded.family, item = COALESCE(NULLIF(excluded.item, ''), pages.item),
               memory = COALESCE(excluded.memory, pages.memory)""",
        [
            (queue, key, pass_id, one.state, one.depth, one.family, item, memory)
            for key, one, item, memory in rows
        ],
    )


def counts(tx: Tx, queue: str, pass_id: int) -> dict[State, int]:
    return dict(
        tx.rows(
            "SELECT state, COUNT(*) FROM pages WHERE queue = ? AND pass_id = ? GROUP BY state", queue, pass_id
        )
    )


def in_state(
    tx: Tx, queue: str, pass_id: int, state: State, limit: int, deepest: int | None = None
) -> list[Page]:
    """With the depth that is now known for each."""
    rows = tx.rows(
        "SELECT item, depth FROM pages WHERE queue = ? AND pass_id = ? AND state = ? AND depth <= ? LIMIT ?",
        *(queue, pass_id, state, 2**62 if deepest is None else deepest, limit),
    )
    return [_page(row) for row in rows]


def traps(tx: Tx, queue: str, pass_id: int) -> list[Row]:
    """The kind, the pattern, the count and an example of each trap that links were left out of."""
    return tx.rows(
        "SELECT MAX(state), family, COUNT(*), MIN(key) FROM pages WHERE queue = ? AND pass_id = ? "
        "AND state IN ('calendar', 'facets', 'repeats', 'endless') GROUP BY family ORDER BY 3 DESC, 2",
        *(queue, pass_id),
    )


def has_lost_access(tx: Tx, queue: str, pass_id: int) -> bool:
    """Whether the site now keeps the crawl from a page that an earlier pass has read."""
    return bool(
        tx.value(
            "SELECT 1 FROM pages WHERE queue = ? AND pass_id = ? AND state IN ('robots', 'nofollow', 'sign-in') "
            "AND memory IS NOT NULL LIMIT 1",
            *(queue, pass_id),
        )
    )


def root_of(tx: Tx, queue: str, pass_id: int, start: str) -> str:
    """The folder that a start URL has opened up in this pass, or empty text if it has not answered."""
    row = tx.row(
        "SELECT item, depth FROM pages WHERE queue = ? AND key = ? AND pass_id + 0 = ?",
        *(queue, indexable(start), pass_id),
    )
    return _page(row).root if row else ""


def take_unreached(tx: Tx, queue: str, pass_id: int, limit: int, *, again: bool) -> list[Page] | None:
    """Some of the pages of earlier passes that this one has not met. None once there are no more to look at.

    With `again`, those too that no link led to the last time either.
    """
    rows = tx.rows(
        """UPDATE pages SET state = 'unsure', pass_id = ? WHERE queue = ? AND key IN (
               SELECT key FROM pages WHERE queue = ? AND pass_id < ?
               AND state IN ('queued', 'read', 'unchanged', 'failed', 'unsure', 'sign-in') AND item NOT LIKE ? LIMIT ?)
           RETURNING item, depth, family""",
        *(pass_id, queue, queue, pass_id, "" if again else '%"recheck":true%', limit),
    )
    return [_page(row) for row in rows if row[0] and not row[2]] if rows else None


def has_read_under(tx: Tx, queue: str, pass_id: int, root: str) -> bool:
    return bool(
        tx.value(
            "SELECT 1 FROM pages WHERE queue = ? AND key >= ? AND key < ? AND pass_id + 0 = ? "
            "AND state IN ('read', 'unchanged') LIMIT 1",
            *(queue, root, f"{root}\x7f", pass_id),
        )
    )


def forget_earlier(tx: Tx, queue: str, pass_id: int) -> None:
    tx.run("DELETE FROM pages WHERE queue = ? AND pass_id < ?", queue, pass_id)


def _page(row: Row) -> Page:
    return structs.replace(json.decode(row[0], type=Page), depth=row[1])
