"""Results for a script whose writes take effect at once, and which guida never runs again.

It takes a key's lock when it reads the key, and its write checks the key and ends the lock.
"""

import time
from collections.abc import Callable
from typing import TypeVar

from guida_cli.errors import PermanentError
from guida_cli.scripting.journal import RESULTS
from guida_cli.scripting.keys.access import ConflictError, KeyAccess
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.results import conflicts, results
from guida_cli.store.results.conflicts import Conflict, Guard, Scope, Seen
from guida_cli.store.results.key_locks import name_of
from guida_cli.store.results.results import Address, Increment, Put
from guida_cli.store.transaction import Tx

T = TypeVar("T")

_POLLING_SECONDS = 1.0


class ImmediateKeys(KeyAccess):
    def put(self, put: Put) -> None:
        address = put.collection, put.key
        if self._write(address, put)[0]:
            self._seen[address] = Seen.of(put.data)

    def increment(self, increment: Increment) -> None:
        address = increment.collection, increment.key
        self._seen.pop(address, None)
        self._wait_for_blind_write(address)
        self._commit(address, Guard({}, [increment]), increment)
        if listing := self._listings.get(address[0]):
            listing.shown[address[1]] = Seen(True)

    def delete(self, address: Address) -> bool:
        was_known, existed = self._write(address, lambda tx: results.delete(tx, *address))
        if was_known:
            self._seen[address] = Seen(False)
        return existed

    def clear(self, collection: str) -> int:
        listing = self._listings.get(collection)
        keys = [*(key for name, key in self._seen if name == collection), *(listing.shown if listing else ())]
        expected = {(collection, key): one for key in keys if (one := self._expectation((collection, key)))}
        guard = Guard(expected, cleared={collection: listing.last_id if listing else None})
        deleted = self._commit((collection, None), guard, lambda tx: results.clear(tx, collection))
        self._listings.pop(collection, None)
        for address in expected:
            self._seen.pop(address, None)
        return deleted

    def _read(self, scope: Scope, look: Callable[[], tuple[T, bool]]) -> T:
        # One that keeps reading a key may be waiting for someone else to write it, so it goes to the back.
        name = name_of(*scope)
        if self._locks and time.monotonic() - self._locks.held.get(name, float("inf")) > _POLLING_SECONDS:
            self._locks.release([name])
        return super()._read(scope, look)

    def _write(self, address: Address, write: Callable[[Tx], T]) -> tuple[bool, T]:
        """Returns whether the script had read the key, and the write's result."""
        expectation = self._expectation(address)
        if not expectation:
            self._wait_for_blind_write(address)
        guard = Guard({address: expectation}) if expectation else None
        return bool(expectation), self._commit(address, guard, write)

    def _wait_for_blind_write(self, address: Address) -> None:
        if self._watch.rewriting:
            self._wait_for_rewriters([address])

    def _commit(self, scope: Scope, guard: Guard | None, write: Callable[[Tx], T]) -> T:
        """Raises ConflictError, with nothing written, if the guard does not hold."""
        locks, name = self._locks, name_of(*scope)

        def checked(view: StoreView) -> tuple[T] | Conflict:
            conflict = conflicts.find(view.tx, [(guard, ())])[0] if guard else None
            if locks and name in locks.held:
                locks.release_in(view.tx, [name])
            return conflict or (write(view.tx),)

        result = self.journal.change((*RESULTS, *filter(None, scope)), checked)
        if not isinstance(result, Conflict):
            return result[0]
        if not result.changed:
            raise PermanentError(result.reason)
        self._note_conflict(result.changed, failed=True)
        raise ConflictError(
            f"{result.reason}, so this write was not made. Read it again first; to count, use g.store.increment"
        )
