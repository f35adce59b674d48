"""The part of the migration to format 2 that SQL cannot say alike on both databases.

Format 1 erased a dead letter's key when the key was enqueued again. So a dead letter with no key is taken
as superseded if a later item of its queue has its ledger item, its data, or a key that both have in one field.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

from guida_cli.config.browser import bare_address
from guida_cli.rules.work.item_hosts import host_of
from guida_cli.store.transaction import Row, Tx, indexable

_PAGE = 500
_KEYLESS = "state = 'dead' AND key IS NULL"
_DEEPEST_FIELD = 8


def drop_credentials(tx: Tx) -> None:
    """Format 1 stored a dispatcher's proxy and endpoint whole."""
    for id, text in tx.rows("SELECT id, config FROM dispatches WHERE config LIKE ?", "%://%"):
        config = json.loads(text)
        for key in ("proxy", "endpoint"):
            config["browser"][key] = bare_address(config["browser"].get(key))
        tx.run("UPDATE dispatches SET config = ? WHERE id = ?", json.dumps(config), id)


def note_hosts(tx: Tx) -> None:
    after = 0
    while rows := tx.rows(
        f"SELECT id, data FROM items WHERE id > ? AND state <> 'done' AND data LIKE ? ORDER BY id LIMIT {_PAGE}",
        after,
        "%http%",
    ):
        after = rows[-1][0]
        tx.run_many("UPDATE items SET host = ? WHERE id = ?", [(host_of(data), id) for id, data in rows])


def mark_superseded(tx: Tx) -> None:
    for queue in tx.column(f"SELECT DISTINCT queue FROM items WHERE {_KEYLESS}"):
        # The ledger knows of a later item even if that has been cleared from its queue.
        found = {
            id: (None, later)
            for id, later in tx.rows(
                f"""SELECT i.id, l.queue_item_id FROM (SELECT * FROM items WHERE {_KEYLESS} AND queue = ?) AS i
                    JOIN ledger_items l ON l.id = i.ledger_id AND l.queue_item_id > i.id AND l.run_id <> i.run_id""",
                queue,
            )
        }
        found |= _successors(tx, queue)
        tx.run_many(
            "UPDATE items SET state = 'superseded', former_key = ?, superseded_by = ? WHERE id = ?",
            [(*successor, id) for id, successor in found.items()],
        )
        tx.run(
            "UPDATE queues SET dead = dead - ?, superseded = ? WHERE name = ?", len(found), len(found), queue
        )


def _successors(tx: Tx, queue: str) -> dict[int, Row]:
    """The key and the id of the item that took each dead letter's place."""
    dead: defaultdict[Hashable, list[int]] = defaultdict(list)
    for id, _, ledger_id, data in _paged(tx, queue, _KEYLESS, "id", 0):
        for mark in _marks(ledger_id, data, None):
            dead[mark].append(id)
    found: dict[int, Row] = {}
    for later, key, ledger_id, data in _paged(tx, queue, "key IS NOT NULL", "key", ""):
        for mark in _marks(ledger_id, data, key):
            found |= {id: (key, later) for id in dead.get(mark, ()) if id < later}
    return found


def _paged(tx: Tx, queue: str, where: str, order: str, after: object) -> Iterator[Row]:
    while rows := tx.rows(
        f"SELECT {order}, id, key, ledger_id, data FROM items WHERE queue = ? AND {where} AND {order} > ? "
        f"ORDER BY {order} LIMIT {_PAGE}",
        queue,
        after,
    ):
        after = rows[-1][0]
        yield from (row[1:] for row in rows)


def _marks(ledger_id: str | None, data: str, key: str | None) -> Iterator[Hashable]:
    """What an item would share with its twin. With no key, any field may have been it."""
    yield ledger_id or hash(data)
    if not ledger_id:
        with suppress(ValueError, RecursionError):
            yield from (field for field in _fields(json.loads(data), ()) if key in (None, field[1]))


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and len(path) < _DEEPEST_FIELD:
        for name, inner in value.items():
            yield from _fields(inner, (*path, name))
    elif type(value) in (str, int, float):
        yield path, indexable(str(value).encode(errors="replace").decode())
