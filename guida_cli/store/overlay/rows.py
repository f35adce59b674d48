"""The rows that unsaved writes have changed, on top of the real store.

Each step copies the rows that it needs from the store into memory, and runs the store's own functions there.
Only the rows that it changed stay, and hide the store's. So everything else is always read afresh.
"""

import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from guida_cli.store.overlay.memory import IDENTITY, MemoryDatabase, columns
from guida_cli.store.sqlite.sqlite_tx import SqliteTx
from guida_cli.store.transaction import NO_LIMIT, Row, Tx, chunks, marks

T = TypeVar("T")
Scope = tuple[str, ...]
"""A table, and all but the last value of its rows' identity: ("items",) or ("results", collection)."""

# A listing that begins with more changed rows than this is remembered, so as not to step over them again.
_SKIPPED_AFRESH = 32


class StoreView:
    """The store as a script sees it. This base class has no unsaved writes, so it is the store itself."""

    is_overlay = False

    def __init__(self, real: Tx) -> None:
        self.real = real
        self.tx = real
        """Where to write, and to read what has been copied in."""

    @cached_property
    def changed(self) -> defaultdict[Scope, set[Any]]:
        """The rows that were added, updated or deleted, by the last value of their identity."""
        return defaultdict(set)

    @cached_property
    def added(self) -> defaultdict[Row, Counter[str]]:
        """What to add to the store's counts, by (table, queue or run or collection), and then by state."""
        return defaultdict(Counter)

    @cached_property
    def cleared(self) -> set[str]:
        """The collections whose stored results are all deleted."""
        return set()

    def copy(self, table: str, where: str, *parameters: Any) -> Tx:
        """Brings in the store's rows that meet a condition, except those that are changed. Returns `tx`."""
        return self.tx

    def copy_each(self, scope: Scope, keys: Iterable[Any]) -> Tx:
        """As `copy`, by identity, or by id in a table that has none. Empty keys are left out."""
        return self.tx

    def page(
        self,
        scope: Scope,
        listing: Hashable,
        first: Callable[[int], Sequence[Any]],
        read: Callable[[int], list[T]],
        limit: int | None,
        offset: int = 0,
    ) -> list[T]:
        """A page of an ordered listing, with the changed rows in their places.

        `first(n)` gives the keys of the store's first n rows, and `read(offset)` reads the page from `tx`.
        """
        return read(offset)

    def unchanged(self, scope: Scope, keys: Iterable[T]) -> list[T]:
        changed = self.changed[scope]
        return [key for key in keys if key not in changed]


class Overlay(StoreView):
    """A view whose writes go to a database in memory. Not safe for two threads at once."""

    is_overlay = True

    def __init__(self, real: Tx) -> None:
        super().__init__(real)
        self.is_broken = False
        """A write failed half-way, so `changed` and `added` are wrong."""
        # All writes bear one time, as they will when they are saved.
        self._now = real.now
        self._memory = MemoryDatabase.take()
        self._copies: list[tuple[str, int, Row, tuple[str, str, str] | None]] = []
        self._listings: dict[Hashable, tuple[deque[Any], bool]] = {}
        weakref.finalize(self, self._memory.give_back).atexit = False

    def step(self, real: Tx, run: Callable[[StoreView], T], *, keep: bool) -> T:
        """Runs one write, or without `keep` one read, on top of a snapshot of the store."""
        self.real, self.tx = real, SqliteTx(self._memory.connection, self._now)
        self.tx.run("SAVEPOINT step")
        self._memory.on_change = self._note if keep else None
        try:
            result = run(self)
            if keep:
                self._memory.on_change = None
                self._drop_unchanged_copies()
                self.tx.run("RELEASE step")
                self.is_broken = False
            return result
        except BaseException:
            keep = False
            raise
        finally:
            self._memory.on_change = None
            self._copies.clear()
            if not keep:
                self.tx.run("ROLLBACK TO step")
                self.tx.run("RELEASE step")

    def copy(self, table: str, where: str, *parameters: Any) -> Tx:
        names = columns(table)
        listed = ", ".join(names)
        insert = f"INSERT OR IGNORE INTO {table} ({listed}) VALUES ({marks(names)}) RETURNING rowid"
        noting, self._memory.on_change = self._memory.on_change, None
        for values in self.real.rows(f"SELECT {listed} FROM {table} WHERE {where}", *parameters):
            row = dict(zip(names, values, strict=True))
            identity = tuple(row[column] for column in IDENTITY.get(table, ()))
            if identity and self._is_changed(table, identity):
                continue
            if (rowid := self.tx.value(insert, *values)) is not None:
                # The lanes in memory must stay true to the items in memory.
                lane = (row["queue"], row["group_key"], row["state"]) if table == "items" else None
                if lane:
                    self.tx.counters.add(*lane, 1)
                self._copies.append((table, rowid, identity or (rowid,), lane))
        self._memory.on_change = noting
        return self.tx

    def copy_each(self, scope: Scope, keys: Iterable[Any]) -> Tx:
        table, *values = scope
        *fixed, last = IDENTITY.get(table, ("id",))
        for chunk in chunks(self.unchanged(scope, set(filter(None, keys)))):
            where = [*(f"{column} = ?" for column in fixed), f"{last} IN ({marks(chunk)})"]
            self.copy(table, " AND ".join(where), *values, *chunk)
        return self.tx

    def page(
        self,
        scope: Scope,
        listing: Hashable,
        first: Callable[[int], Sequence[Any]],
        read: Callable[[int], list[T]],
        limit: int | None,
        offset: int = 0,
    ) -> list[T]:
        wanted = NO_LIMIT if limit is None else min(offset + limit, NO_LIMIT)
        # These come before the page even if every changed row comes before them.
        before = max(offset - len(self.changed[scope]), 0)
        while True:
            remembered = listing in self._listings
            keys, is_whole = self._listings.get(listing) or self._list(scope, listing, first, wanted)
            front: list[Any] = []
            while keys and len(front) < wanted:
                if (key := keys.popleft()) not in self.changed[scope]:
                    front.append(key)
            keys.extendleft(reversed(front))
            if is_whole or len(front) == wanted:
                self.copy_each(scope, front[before:])
                found = read(offset - min(before, len(front)))
                # A short page may mean that others have since taken the remembered rows.
                if is_whole or not remembered or len(found) == limit:
                    return found
            del self._listings[listing]

    def _list(
        self, scope: Scope, listing: Hashable, first: Callable[[int], Sequence[Any]], wanted: int
    ) -> tuple[deque[Any], bool]:
        """The keys of at least `wanted` unchanged rows, and whether the store has no others."""
        asked = wanted + min(len(self.changed[scope]), _SKIPPED_AFRESH)
        while True:
            keys = first(min(asked, NO_LIMIT))
            found = deque(self.unchanged(scope, keys)), len(keys) < asked
            skipped = len(keys) - len(found[0])
            if skipped <= _SKIPPED_AFRESH and (found[1] or len(found[0]) >= wanted):
                return found
            # With as many to spare as were skipped, the reads that follow pay for this one.
            if found[1] or len(found[0]) >= wanted + skipped:
                self._listings[listing] = found
                return found
            asked *= 2

    def _note(self, table: str, sign: int, identity: Row, counted_by: Row) -> None:
        self.is_broken = True
        self.changed[table, *identity[:-1]].add(identity[-1])
        if counted_by:
            self.added[table, counted_by[0]][counted_by[1] if counted_by[1:] else ""] += sign

    def _is_changed(self, table: str, identity: Row) -> bool:
        return identity[-1] in self.changed[table, *identity[:-1]]

    def _drop_unchanged_copies(self) -> None:
        for table, rowid, identity, lane in self._copies:
            if not self._is_changed(table, identity):
                self.tx.run(f"DELETE FROM {table} WHERE rowid = ?", rowid)
                if lane:
                    self.tx.counters.add(*lane, -1)
        self.tx.counters.save_lanes()
