"""What `render: "auto"` has learned, and the items that it would redo if a check failed."""

from collections.abc import Callable, Sequence

from msgspec import Struct, json

from guida_cli.rules.crawls.page_kinds import REDONE_BEFORE_A_CHECK, WAYS, PageKind, Way
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Row, Tx, indexable, page
from guida_cli.store.work import states

_KEPT_SECONDS = 30 * 24 * 3600
_MOST_KINDS = 10_000
_TRUSTED = "item_id, token, saved_at, page, addresses"
_AS_IT_LEFT_IT = "collection = ? AND key = ? AND COALESCE(seen_at, updated_at) = ?"


class Trusted(Struct, frozen=True):
    """The write that notes an item as taken on trust. It comes after the item's others."""

    queue: str
    kind: str
    render: Way
    item_id: int
    token: int
    process_id: str
    page: str | None
    addresses: Sequence[Address]
    on_redone: Callable[[PageKind], None]
    """Called, on any thread, if its kind has moved up meanwhile."""

    def __call__(self, tx: Tx) -> None:
        row = self.item_id, self.token, tx.now, self.page, json.encode(self.addresses).decode()
        if (moved := _above(tx, self.queue, self.kind, self.render)) and _redo(tx, self.queue, [row]):
            tx.on_commit.append(lambda: self.on_redone(moved))
            return
        tx.run(
            f"""INSERT INTO trusted (queue, kind, process_id, {_TRUSTED}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (item_id) DO UPDATE SET kind = excluded.kind, process_id = excluded.process_id,
                    token = excluded.token, saved_at = excluded.saved_at, addresses = excluded.addresses""",
            self.queue,
            self.kind,
            self.process_id,
            *row,
        )


def known_kinds(tx: Tx, queue: str, rules: str) -> list[PageKind]:
    """Forgets those that are old, or were learned under other rules."""
    tx.run(
        "DELETE FROM page_kinds WHERE queue = ? AND (rules <> ? OR learned_at < ?)",
        queue,
        rules,
        tx.now - _KEPT_SECONDS,
    )
    sql = f"SELECT learned FROM page_kinds WHERE queue = ? ORDER BY learned_at DESC {page(_MOST_KINDS, 0)}"
    return [json.decode(text, type=PageKind) for text in tx.column(sql, queue)]


def save_kind(tx: Tx, queue: str, rules: str, kind: PageKind, *, has_moved: bool) -> int:
    """If it `has_moved` up, what was taken on trust goes back into the queue. Returns how many items did."""
    if has_moved:
        tx.alone()
    tx.counters.lock()
    if not _above(tx, queue, kind.key, kind.render):
        tx.run(
            """INSERT INTO page_kinds (queue, kind, rules, render, learned, learned_at) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT (queue, kind) DO UPDATE SET rules = excluded.rules, render = excluded.render,
                   learned = excluded.learned, learned_at = excluded.learned_at""",
            queue,
            kind.key,
            rules,
            kind.render,
            json.encode(kind).decode(),
            tx.now,
        )
    own = "FROM trusted WHERE queue = ? AND kind = ?"
    if has_moved:
        return _redo(tx, queue, tx.rows(f"DELETE {own} RETURNING {_TRUSTED}", queue, kind.key))
    oldest = f"SELECT token {own} ORDER BY token DESC {page(1, REDONE_BEFORE_A_CHECK)}"
    tx.run(f"DELETE {own} AND token <= ({oldest})", *(queue, kind.key) * 2)
    return 0


def close(tx: Tx, queue: str, process_id: str) -> None:
    """After a run's last checks. No later run redoes its items."""
    tx.run("DELETE FROM trusted WHERE queue = ? AND process_id = ?", queue, process_id)


def take_over(tx: Tx, queue: str, process_id: str) -> set[str]:
    """For runs that ended before their last checks. Queues each kind's last item again, and returns those kinds."""
    running = "SELECT process_id FROM pools WHERE queue = ? AND state <> 'stopped' AND process_id <> ?"
    tx.run(
        f"UPDATE trusted SET process_id = ? WHERE queue = ? AND process_id NOT IN ({running})",
        process_id,
        queue,
        queue,
        process_id,
    )
    last = tx.rows(
        "SELECT kind, MAX(token) FROM trusted WHERE queue = ? AND process_id = ? GROUP BY kind",
        queue,
        process_id,
    )
    for kind, token in last:
        one = f"DELETE FROM trusted WHERE queue = ? AND kind = ? AND token = ? RETURNING {_TRUSTED}"
        _redo(tx, queue, tx.rows(one, queue, kind, token))
    return {kind for kind, _ in last}


def _above(tx: Tx, queue: str, key: str, render: Way) -> PageKind | None:
    """Returns the page kind if it has moved to a costlier renderer."""
    row = tx.row("SELECT render, learned FROM page_kinds WHERE queue = ? AND kind = ?", queue, key)
    return json.decode(row[1], type=PageKind) if row and WAYS.index(row[0]) > WAYS.index(render) else None


def _redo(tx: Tx, queue: str, rows: Sequence[Row]) -> int:
    """Queues items again, and takes back the results that they made: the right ones may have other keys."""
    pass_id = tx.value("SELECT pass_id FROM queues WHERE name = ?", queue)
    redone = 0
    for id, token, saved_at, key, addresses in rows:
        is_as_it_was = tx.value("SELECT 1 FROM items WHERE id = ? AND token = ?", id, token)
        if not (
            is_as_it_was
            and states.move(tx, [id], "done", "waiting", "attempts = attempts - 1, finished_at = NULL")
        ):
            continue
        redone += 1
        for collection, result in json.decode(addresses):
            _take_back(tx, (collection, indexable(result), saved_at), pass_id)
        if key:
            tx.run("DELETE FROM drafts WHERE pass_id = ? AND source = ?", pass_id, indexable(key))
            # Not `read`, or an item that is redirected to the page would leave it to another.
            tx.run("UPDATE pages SET state = 'failed' WHERE queue = ? AND key = ?", queue, indexable(key))
    return redone


def _take_back(tx: Tx, result: tuple[str, str, float], pass_id: int | None) -> None:
    """Outside a pass, the value that it replaced is not known. That key stays, until the item puts it again."""
    if (
        tx.run(f"DELETE FROM results WHERE {_AS_IT_LEFT_IT} AND created_at = ?", *result, result[2])
        or not pass_id
    ):
        return
    tx.run(
        f"""UPDATE results SET data = COALESCE(previous, data), previous = NULL,
                gone_at = CASE WHEN change = 'new' THEN updated_at END,
                change = CASE WHEN change = 'new' THEN 'gone' END,
                pass_id = (SELECT MAX(id) FROM passes WHERE id < ? AND queue = (SELECT queue FROM passes WHERE id = ?))
            WHERE {_AS_IT_LEFT_IT} AND pass_id = ?""",
        pass_id,
        pass_id,
        *result,
        pass_id,
    )
