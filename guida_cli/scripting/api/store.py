"""`g.store`: results."""

import builtins
from typing import Any

from guida_cli.config.names import check_name
from guida_cli.formats.jsontext import payload
from guida_cli.operations.results import matching, scan
from guida_cli.rules.text import key_text
from guida_cli.scripting.api.arguments import Count, Key
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.journal import RESULTS, Subject
from guida_cli.scripting.traits import Does, does
from guida_cli.store import results
from guida_cli.store.overlay import results as overlaid
from guida_cli.store.results import Direction, Result, Sort


class Store:
    """JSON values by collection and key. A number used as a key becomes its digits."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def put(self, collection: str, key: Key, data: Any) -> None:
        """Stores a value, in place of any that the key had."""
        key = key_text(key)
        self._context.journal.write(_about(collection, key), results.Put(collection, key, payload(data)))

    @does(Does.READ)
    def get(self, collection: str, key: Key) -> Result | None:
        """The value with its key and times, or null."""
        text = key_text(key)
        return self._context.journal.read(
            _about(collection, text),
            lambda view: results.get(overlaid.with_key(view, collection, text), collection, text),
        )

    @does(Does.READ)
    def list(
        self,
        collection: str,
        *,
        limit: Count | None = None,
        offset: Count = 0,
        sort: Sort = "createdAt",
        order: Direction = "asc",
    ) -> builtins.list[Result]:
        """All of a collection, or a page of it."""
        return self._context.journal.read(
            _about(collection), lambda view: overlaid.in_order(view, collection, sort, order, limit, offset)
        )

    @does(Does.READ)
    def search(self, collection: str, text: str, *, limit: Count | None = None) -> builtins.list[Result]:
        """The results whose key or data holds the text, in any letter case."""
        return self._context.journal.read(
            _about(collection),
            lambda view: [
                results.from_row(row) for row in matching(overlaid.scan(view, collection, scan), text, limit)
            ],
        )

    @does(Does.WRITE)
    def delete(self, collection: str, key: Key) -> bool:
        """Returns whether the key was there."""
        text = key_text(key)
        return self._context.journal.change(
            _about(collection, text),
            lambda view: results.delete(overlaid.with_key(view, collection, text), collection, text),
        )

    @does(Does.READ)
    def count(self, collection: str) -> int:
        """How many results a collection has."""
        return self._context.journal.read(_about(collection), lambda view: overlaid.count(view, collection))

    @does(Does.WRITE)
    def clear(self, collection: str) -> int:
        """Deletes a collection's results, and returns how many there were."""
        return self._context.journal.change(_about(collection), lambda view: overlaid.clear(view, collection))

    @does(Does.READ)
    def collections(self) -> builtins.list[str]:
        """The names of the collections that have results."""
        return self._context.journal.read(RESULTS, overlaid.collections)


def _about(collection: str, *key: str) -> Subject:
    return (*RESULTS, check_name(collection, "collection"), *key)
