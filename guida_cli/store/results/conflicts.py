"""Finds the writes that would lose an update: those to a key that has changed since their script read it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from guida_cli.errors import PermanentError
from guida_cli.rules.key_locks import LockTable
from guida_cli.store.results import key_locks, results
from guida_cli.store.results.results import Address, DataWrite, Increment, Stored
from guida_cli.store.transaction import Tx

Scope = tuple[str, str | None]
"""A collection and a key. With None for the key, it is the collection as a listing or a count shows it."""


class Seen(Struct, frozen=True):
    """What a script has learnt of one key."""

    exists: bool
    digest: int | None = None
    """The hash of its data, if the script was shown that."""

    @classmethod
    def of(cls, data: str | None) -> "Seen":
        return cls(False) if data is None else cls(True, hash(data))

    def holds(self, row: Stored | None) -> bool:
        return self.exists and self.digest in (None, hash(row.data)) if row else not self.exists


class NotAdded(Struct, frozen=True):
    """What a listing or a count tells of a key that it did not show: it is no newer than the newest row."""

    last_id: int

    def holds(self, row: Stored | None) -> bool:
        return row is None or row.id <= self.last_id


Expectation = Seen | NotAdded


class Guard(Struct, frozen=True):
    """What must hold in the store for one script's writes to be saved."""

    expected: Mapping[Address, Expectation]
    increments: Sequence[Increment] = ()
    """Those that add to a stored value, and not to one that the script has put."""
    deleted: Sequence[Address] = ()
    cleared: Mapping[str, int | None] = {}
    """The collections that it clears, each with its last id if the script has listed or counted it."""
    rerun_task: int | None = None
    """The script's task, if it can run again for free. It then gives way to whoever has a key's lock."""
    on_conflict: Callable[[Scope], object] | None = None


class Conflict(Struct, frozen=True):
    reason: str
    changed: Scope | None = None
    """None if the trouble is an increment's."""
    may_rerun: bool = False

    @classmethod
    def over(cls, scope: Scope, *, may_rerun: bool) -> "Conflict":
        collection, key = scope
        what = f'the collection "{collection}"' if key is None else f'"{key:.200}" in "{collection}"'
        return cls(f"{what} was changed by someone else after this script read it", scope, may_rerun)


def find(tx: Tx, attempts: Sequence[tuple[Guard | None, Sequence[object]]]) -> list[Conflict | None]:
    """Checks guards and their writes, in the order in which this transaction is to save them."""
    guards = [guard for guard, _ in attempts if guard]
    addresses = {address for guard in guards for address in guard.expected}
    addresses.update((one.collection, one.key) for guard in guards for one in guard.increments)
    check = _Check(tx, addresses, any(guard.expected and guard.rerun_task for guard in guards))
    found = []
    for guard, writes in attempts:
        conflict = check.conflict(guard) if guard else None
        if not conflict:
            check.accept(guard, writes)
        elif guard and guard.on_conflict and conflict.changed:
            tx.on_commit.append(partial(guard.on_conflict, conflict.changed))
        found.append(conflict)
    return found


class _Check:
    """The store, and what the attempts that have been accepted so far will do to it."""

    def __init__(self, tx: Tx, addresses: set[Address], needs_table: bool) -> None:
        self._tx = tx
        self._rows = results.locked(tx, addresses)
        self._table = key_locks.table(tx) if needs_table else LockTable(())
        self._values = {address: row.data for address, row in self._rows.items()}
        self._written: set[Address] = set()
        self._cleared: set[str] = set()

    def conflict(self, guard: Guard) -> Conflict | None:
        if changed := self._changed(guard):
            return Conflict.over(changed, may_rerun=bool(guard.rerun_task))
        sums: dict[Address, str] = {}
        try:
            for one in guard.increments:
                address = one.collection, one.key
                sums[address] = one.added_to(sums.get(address, self._values.get(address)))
        except PermanentError as error:
            return Conflict(str(error))
        self._values.update(sums)
        return None

    def accept(self, guard: Guard | None, writes: Sequence[object]) -> None:
        for write in writes:
            if isinstance(write, DataWrite):
                self._written.add((write.collection, write.key))
                if isinstance(write, results.Put):
                    self._values[write.collection, write.key] = write.data
        if guard:
            self._written.update(guard.deleted)
            self._cleared.update(guard.cleared)

    def _changed(self, guard: Guard) -> Scope | None:
        for address, expectation in guard.expected.items():
            if (
                address in self._written
                or address[0] in self._cleared
                or not expectation.holds(self._rows.get(address))
                or self._must_give_way(guard, address)
            ):
                return address
        for collection, last_id in guard.cleared.items():
            if last_id is not None:
                self._tx.alone()
                is_written = any(address[0] == collection for address in self._written)
                # Any more than it knows of are someone else's.
                known = sum(address[0] == collection for address in guard.expected)
                added = results.after(self._tx, collection, last_id, known + 1)
                if is_written or any((collection, row[0]) not in guard.expected for row in added):
                    return collection, None
        return None

    def _must_give_way(self, guard: Guard, address: Address) -> bool:
        holders = (self._table.holder(key_locks.name_of(address[0], key)) for key in (address[1], None))
        return bool(guard.rerun_task) and next(filter(None, holders), guard.rerun_task) != guard.rerun_task
