"""What a crawl's pass has made of each URL. The queue holds the work, and this the account."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, get_args

from msgspec import Struct, json, msgpack, structs

from guida_cli.rules.crawls.actions import ACTIONS, Mark
from guida_cli.rules.crawls.links import CrawlTarget, LeftOut, Link, Trap
from guida_cli.rules.crawls.looks import Look
from guida_cli.store.transaction import Tx, indexable
from guida_cli.store.work import states

Opened = Literal["read", "unchanged", "noindex", "copy"]
"""unchanged: the site said so. noindex: it asks not to be stored. copy: another page has its content."""
Unread = Literal["queued", "failed", "broken", "missing", "blank", "moved", "diverted", "sitemap", "unsure"]
"""queued: it waits, or has died before it could be read. failed: it answered, but gave no records to trust.
broken: it died in the pass before too. missing: a 404, a 410 or the site's "not found" page.
blank: it shows nothing, and never has. moved: it redirects. diverted: it redirects to a link that may act.
unsure: an earlier pass had it, no link led to it, and it was not opened.
"""
State = Literal[Opened, Unread, LeftOut]

OPENED: tuple[Opened, ...] = get_args(Opened)
TAKEN = frozenset({"queued", *OPENED})
"""Some item has the page."""
KEPT_FROM = ", ".join(f"'{state}'" for state in ("robots", "nofollow", "diverted", *ACTIONS))
"""As SQL, the states of pages that the crawl may not open."""


class PageMemory(Struct, frozen=True, array_like=True):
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
    marks: dict[str, Mark] = {}
    look: str = ""
    """The content and the likeness that it was read with."""

    def packed(self) -> bytes:
        # Setting up zlib's usual tables takes longer than packing a page's links.
        packer = zlib.compressobj(1, wbits=12, memLevel=4)
        return packer.compress(msgpack.encode(self)) + packer.flush()


class Known(Struct, gc=False):
    """A URL in the current pass."""

    state: State
    depth: int
    family: str | None


class Remembered(Struct, frozen=True):
    memory: PageMemory | None = None
    look: Look | None = None
    trusted_look: Look | None = None


class Update(Struct, gc=False):
    """To a row. What is empty stays as it is."""

    item: str = ""
    memory: bytes | None = None
    look: Look | None = None


class TrapCount(Struct, frozen=True):
    kind: Trap
    family: str
    links: int
    example: str


class PageVisit(Struct, kw_only=True):
    """What one item has found, to be saved with its verdict."""

    asked: str
    """The item's key."""
    page: CrawlTarget
    key: str
    """That of the page that it ended on."""
    state: State
    links: Sequence[Link] = ()
    memory: bytes | None = None
    look: Look | None = None
    closes: tuple[Trap, str] | None = None
    """A family that has proved to be a trap."""
    max_depth: int | None = None
    max_pages: int | None = None
    has_script: bool = False
    keeps_state: bool = False
    """Its script has read the store. What it puts may then say what it has done, and is never taken back."""
    on_saved: Callable[[], object] | None = None
    """Called, on any thread, once its links are on disk."""


def known(tx: Tx, queue: str, pass_id: int, keys: Iterable[str]) -> dict[str, Known]:
    rows = tx.rows_among(
        "SELECT key, state, depth, family, pass_id FROM pages WHERE queue = ? AND key", [*keys], queue
    )
    return {key: Known(state, depth, family) for key, state, depth, family, id in rows if id == pass_id}


def remembered(tx: Tx, queue: str, key: str) -> Remembered:
    row = tx.row(
        "SELECT memory, look, trusted_look FROM pages WHERE queue = ? AND key = ?", queue, indexable(key)
    )
    packed, look, trusted_look = row or (None, None, None)
    memory = msgpack.decode(zlib.decompress(packed), type=PageMemory) if packed else None
    return Remembered(memory, Look.unpacked(look), Look.unpacked(trusted_look))


def write(tx: Tx, queue: str, pass_id: int, rows: Iterable[tuple[str, Known, Update]]) -> None:
    tx.run_many(
        """INSERT INTO pages (queue, key, pass_id, state, depth, family, item, memory, look, content)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (queue, key) DO UPDATE SET pass_id = excluded.pass_id, state = excluded.state,
               depth = excluded.depth, family = excluded.family, item = COALESCE(NULLIF(excluded.item, ''), pages.item),
               memory = COALESCE(excluded.memory, pages.memory), look = COALESCE(excluded.look, pages.look),
               content = COALESCE(excluded.content, pages.content)""",
        [
            (
                queue,
                key,
                pass_id,
                one.state,
                one.depth,
                one.family,
                new.item,
                new.memory,
                new.look and new.look.packed(),
                new.look.content if new.look and one.state == "read" else None,
            )
            for key, one, new in rows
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
) -> list[CrawlTarget]:
    """With the depth that is now known for each."""
    rows = tx.rows(
        "SELECT item, depth FROM pages WHERE queue = ? AND pass_id = ? AND state = ? AND depth <= ? LIMIT ?",
        queue,
        pass_id,
        state,
        2**62 if deepest is None else deepest,
        limit,
    )
    return [_page(*row) for row in rows]


def keys_in_state(tx: Tx, queue: str, pass_id: int, state: State) -> Iterator[str]:
    sql = "SELECT key FROM pages WHERE queue = ? AND pass_id = ? AND state = ?"
    return iter(sorted(tx.column(sql, queue, pass_id, state)))


def traps(tx: Tx, queue: str, pass_id: int) -> list[TrapCount]:
    """Each that links were left out of, the largest first."""
    rows = tx.rows(
        "SELECT MAX(state), family, COUNT(*), MIN(key) FROM pages WHERE queue = ? AND pass_id = ? "
        "AND state IN ('calendar', 'facets', 'sorted', 'repeats', 'endless') GROUP BY family ORDER BY 3 DESC, 2",
        queue,
        pass_id,
    )
    return [TrapCount(*row) for row in rows]


def mark_broken(tx: Tx, queue: str, pass_id: int, most: int) -> None:
    """Marks the pages that have died in two passes in a row, if there are no more than `most`."""
    again = tx.column(
        """SELECT p.key FROM items i JOIN pages p ON p.queue = i.queue AND p.key = i.key
           WHERE i.queue = ? AND i.state = 'dead' AND p.pass_id + 0 = ? AND p.state = 'queued'
           AND p.key IN (SELECT former_key FROM items WHERE queue = ? AND state = 'superseded')""",
        queue,
        pass_id,
        queue,
    )
    if len(again) <= most:
        set_state(tx, queue, again, "broken")


def has_lost_access(tx: Tx, queue: str, pass_id: int) -> bool:
    """Whether the pass is kept from a page that an earlier one has read."""
    return bool(
        tx.value(
            f"""SELECT 1 FROM pages WHERE queue = ? AND pass_id = ? AND state IN ('sign-in', {KEPT_FROM})
               AND (trusted_look IS NOT NULL OR (memory IS NOT NULL AND look IS NULL)) LIMIT 1""",
            queue,
            pass_id,
        )
    )


def set_state(tx: Tx, queue: str, keys: Iterable[str], state: State) -> None:
    tx.run_many(
        "UPDATE pages SET state = ? WHERE queue = ? AND key = ?", [(state, queue, key) for key in keys]
    )


def root_of(tx: Tx, queue: str, pass_id: int, start: str) -> str:
    """The folder that a start URL has opened up in this pass, or empty text if it has not answered."""
    row = tx.row(
        "SELECT item, depth FROM pages WHERE queue = ? AND key = ? AND pass_id + 0 = ?",
        queue,
        indexable(start),
        pass_id,
    )
    return _page(*row).root if row else ""


def take_unreached(tx: Tx, queue: str, pass_id: int, limit: int, *, again: bool) -> list[CrawlTarget] | None:
    """Some of the pages of earlier passes that this one has not met. None once there are no more to look at.

    With `again`, those too that no link led to the last time either. A wiki marks its links to a deleted page
    nofollow, so a stored page that has only such links left is among them too.
    """
    is_stored = "EXISTS (SELECT 1 FROM results WHERE source = pages.key AND gone_at IS NULL)"
    rows = tx.rows(
        f"""UPDATE pages SET state = 'unsure', pass_id = ? WHERE queue = ? AND key IN (
                SELECT key FROM pages WHERE queue = ? AND pass_id < ? AND item NOT LIKE ?
                AND (state IN ('queued', 'read', 'unchanged', 'failed', 'broken', 'unsure', 'sign-in')
                    OR (state IN ('noindex', 'copy', 'missing', 'moved', 'diverted') AND {is_stored}))
                UNION ALL SELECT key FROM pages WHERE queue = ? AND pass_id = ? AND state = 'nofollow' AND {is_stored}
                LIMIT ?)
            RETURNING item, depth, family""",
        pass_id,
        queue,
        queue,
        pass_id,
        "" if again else '%"recheck":true%',
        queue,
        pass_id,
        limit,
    )
    return [_page(item, depth) for item, depth, family in rows if item and not family] if rows else None


def unqueue_linked(tx: Tx, queue: str, pass_id: int) -> list[CrawlTarget]:
    """Takes the waiting pages out of a pass, and also the pages whose links led to them. Returns the latter.

    A link may then queue any of them again.
    """
    rows = tx.rows(
        """SELECT p.key, p.item FROM pages p JOIN items i ON i.queue = p.queue AND i.key = p.key
           WHERE p.queue = ? AND p.state = 'queued' AND i.state IN ('ready', 'delayed', 'held')""",
        queue,
    )
    waiting = {key: indexable(_page(item, 0).source) for key, item in rows}
    sources = {
        key: _page(item, depth)
        for key, item, depth in tx.rows_among(
            "SELECT key, item, depth FROM pages WHERE queue = ? AND state IN ('read', 'unchanged', 'failed') AND key",
            [*set(waiting.values())],
            queue,
        )
    }
    linked = [key for key, source in waiting.items() if source in sources]
    ids = tx.rows_among("SELECT id FROM items WHERE queue = ? AND key", [*linked, *sources], queue)
    states.delete(tx, [id for (id,) in ids], [*states.WAITING, "done", "dead"])
    set_state(tx, queue, [*linked, *sources], "unsure")
    tx.run("UPDATE passes SET admitted = admitted - ? WHERE id = ?", len(linked) + len(sources), pass_id)
    return list(sources.values())


def has_answered_under(tx: Tx, queue: str, pass_id: int, root: str) -> bool:
    return bool(
        tx.value(
            "SELECT 1 FROM pages WHERE queue = ? AND key >= ? AND key < ? AND pass_id + 0 = ? "
            "AND state IN ('read', 'unchanged', 'noindex', 'failed') LIMIT 1",
            queue,
            root,
            f"{root}\x7f",
            pass_id,
        )
    )


def forget_earlier(tx: Tx, queue: str, pass_id: int) -> None:
    tx.run("DELETE FROM pages WHERE queue = ? AND pass_id < ?", queue, pass_id)


def _page(item: str, depth: int) -> CrawlTarget:
    return structs.replace(json.decode(item, type=CrawlTarget), depth=depth)
