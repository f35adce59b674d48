"""`g.store`: results."""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import structs

from guida_cli.config.names import check_name
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads, payload
from guida_cli.masking import excerpt
from guida_cli.operations.results.results import matching, scan
from guida_cli.rules.text import key_text
from guida_cli.scripting.api.arguments import Count, Key
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.journal import RESULTS
from guida_cli.scripting.traits import Does, does
from guida_cli.store.overlay import results as overlaid
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.results import results
from guida_cli.store.results.results import Address, Direction, Result, Sort


class Store:
    """JSON values by collection and key. A number used as a key becomes its digits."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def put(self, collection: str, key: Key, data: Any) -> None:
        """Stores a value, in place of any that the key had."""
        self._context.keys.put(results.Put(*_address(collection, key), payload(data)))

    @does(Does.WRITE)
    def increment(self, collection: str, key: Key, by: int | float = 1) -> None:
        """Adds to a stored number, which starts at 0. Any number of scripts may do so at once."""
        if not (type(by) is int or (isinstance(by, float) and math.isfinite(by))):
            raise UsageError(f"g.store.increment adds a number, not {excerpt(by)}")
        amount = by if type(by) is int else float(by)
        self._context.keys.increment(results.Increment(*_address(collection, key), amount))

    @does(Does.READ)
    def get(self, collection: str, key: Key) -> Result | None:
        """The value with its key and times, or null."""
        found = self._context.keys.get(_address(collection, key))
        return found and _parsed(found)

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
        return self._listed(
            collection, lambda view: overlaid.in_order(view, collection, sort, order, limit, offset, str)
        )

    @does(Does.READ)
    def search(self, collection: str, text: str, *, limit: Count | None = None) -> builtins.list[Result]:
        """The results whose key or data holds the text, in any letter case."""
        return self._listed(
            collection,
            lambda view: [
                results.from_row(row, str)
                for row in matching(overlaid.scan(view, collection, scan), text, limit)
            ],
        )

    @does(Does.WRITE)
    def delete(self, collection: str, key: Key) -> bool:
        """Returns whether the key was there."""
        return self._context.keys.delete(_address(collection, key))

    @does(Does.READ)
    def count(self, collection: str) -> int:
        """How many results a collection has."""
        return self._context.keys.count(_checked(collection))

    @does(Does.WRITE)
    def clear(self, collection: str) -> int:
        """Deletes a collection's results, and returns how many there were."""
        return self._context.keys.clear(_checked(collection))

    @does(Does.READ)
    def collections(self) -> builtins.list[str]:
        """The names of the collections that have results."""
        return self._context.journal.read(RESULTS, overlaid.collections)

    def _listed(
        self, collection: str, read: Callable[[StoreView], Sequence[Result]]
    ) -> builtins.list[Result]:
        return [_parsed(result) for result in self._context.keys.list(_checked(collection), read)]


def _checked(collection: str) -> str:
    return check_name(collection, "collection")


def _address(collection: str, key: Key) -> Address:
    return _checked(collection), key_text(key)


def _parsed(result: Result) -> Result:
    return structs.replace(result, data=loads(result.data))
