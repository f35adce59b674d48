"""An execution's reads and writes of results. It notes what was read, so that a write can be checked against that.

The check, in `store/results/conflicts.py`, is what keeps updates from being lost. To make failed checks rare,
a script that is likely to write a key also locks it, from the read to the write.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.scripting.effects import Effects
from guida_cli.scripting.journal import RESULTS, Journal
from guida_cli.scripting.keys.locks import KeyLocks, LockWatch
from guida_cli.scripting.keys.predictor import Read, WritePredictor
from guida_cli.store.overlay import results as overlaid
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.results import results
from guida_cli.store.results.conflicts import Conflict, Expectation, Guard, NotAdded, Scope, Seen
from guida_cli.store.results.key_locks import name_of
from guida_cli.store.results.results import Address, Increment, Put, Result

T = TypeVar("T")

SHORT_REVOKE_SECONDS = 30.0
"""For how many seconds others wait for a lock whose holder may never write."""
_LONG_REVOKE_SECONDS = 300.0
# A script that goes through thousands of keys is not slowed by a lock for each. Its writes are still checked.
MOST_LOCKS = 64
_LAST_NUMBER = re.compile(r"(\d{1,18})\D*$")


class ConflictError(GuidaError):
    """Someone else has changed what the script read."""


class Listing(Struct):
    """What a script has learnt of a collection by listing, searching or counting it."""

    last_id: int
    shown: dict[str, Seen] = {}
    count: int | None = None

    def leads_to(self, key: str) -> bool:
        """Whether a write to the key seems to follow from it: the key was shown, or is numbered by the count."""
        size = len(self.shown) if self.count is None else self.count
        number = _LAST_NUMBER.search(key)
        return key in self.shown or bool(number and int(number[1]) - size in (0, 1))


class KeyAccess(ABC):
    """Results have their data as JSON text."""

    stale: Conflict | None = None
    """Set if the execution is to be thrown away and run again, whatever it goes on to do."""
    _taken = 0

    def __init__(
        self,
        journal: Journal,
        effects: Effects,
        predictor: WritePredictor,
        watch: LockWatch,
        new_locks: Callable[[], KeyLocks | None],
    ) -> None:
        self.journal = journal
        self._effects = effects
        self._predictor = predictor
        self._watch = watch
        self._new_locks = new_locks
        self._seen: dict[Address, Seen] = {}
        self._listings: dict[str, Listing] = {}
        self._reads: dict[Scope, Read] = {}
        self._rewritten: set[Scope] = set()
        self._locks: KeyLocks | None = None

    def get(self, address: Address) -> Result | None:
        def look() -> tuple[Result | None, bool]:
            found = self.journal.read(
                (*RESULTS, *address), lambda view: results.get(view.real, *address, str)
            )
            return found, found is not None

        found = self._read(address, look)
        self._note_seen(address, Seen.of(found.data if found else None))
        return found

    def list(self, collection: str, read: Callable[[StoreView], Sequence[Result]]) -> Sequence[Result]:
        found, listing = self._survey(collection, read)
        for result in found:
            self._note_shown(collection, listing, result)
        return found

    def count(self, collection: str) -> int:
        number, listing = self._survey(collection, lambda view: overlaid.count(view, collection))
        listing.count = number
        return number

    @abstractmethod
    def put(self, put: Put) -> None: ...

    @abstractmethod
    def increment(self, increment: Increment) -> None: ...

    @abstractmethod
    def delete(self, address: Address) -> bool: ...

    @abstractmethod
    def clear(self, collection: str) -> int: ...

    def forbid_rerun(self) -> None:  # noqa: B027
        """Call it before something that must not be done twice. Raises ConflictError if the reads are stale."""

    def guard(self, task_id: int) -> Guard | None:
        """What must hold for the held-back writes to be saved."""
        return None

    async def finish(self, *, succeeded: bool) -> None:
        """Call it once the execution has ended."""
        self._close(succeeded)

    def _close(self, succeeded: bool) -> None:
        """Learns from the execution. One that failed may not have reached its writes."""
        if self._locks:
            self._locks.close()
        if self._reads:
            rewritten = {read for scope, read in self._reads.items() if scope in self._rewritten}
            self._predictor.note_reads(self._reads.values() if succeeded else rewritten, rewritten)

    @property
    def _may_rerun(self) -> bool:
        return False

    def _read(self, scope: Scope, look: Callable[[], tuple[T, bool]]) -> T:
        """`look` gives a value, and whether the scope exists. It is called again after a wait for the lock."""
        value, exists = look()
        read = scope, exists
        if self._needs_lock(read) and self._take_locks([read]):
            value, exists = look()
            if exists != read[1] and self._locks and not self._predictor.may_rewrite((scope, exists)):
                self._locks.release(self._locks.held.keys() & {name_of(*scope)})
        self._reads.setdefault(scope, (scope, exists))
        return value

    def _survey(self, collection: str, read: Callable[[StoreView], T]) -> tuple[T, Listing]:
        def both(view: StoreView) -> tuple[T, int]:
            return read(view), results.last_id(view.real, collection)

        value, last_id = self._read(
            (collection, None), lambda: (self.journal.read((*RESULTS, collection), both), True)
        )
        listing = self._listings.setdefault(collection, Listing(last_id))
        if not self._may_rerun:
            listing.last_id = last_id
        return value, listing

    def _note_seen(self, address: Address, seen: Seen) -> None:
        """Notes the value to check against: the first read while the script can run again, and else the latest."""
        if not (self._may_rerun and address in self._seen):
            self._seen[address] = seen

    def _note_shown(self, collection: str, listing: Listing, result: Result) -> None:
        if not (self._may_rerun and result.key in listing.shown):
            listing.shown[result.key] = seen = Seen.of(result.data)
            if (collection, result.key) in self._seen:
                self._note_seen((collection, result.key), seen)

    def _expectation(self, address: Address) -> Expectation | None:
        """What the script knows of a key that it writes. None if it writes blindly."""
        if seen := self._seen.get(address):
            self._rewritten.add(address)
        listing = self._listings.get(address[0])
        if listing and listing.leads_to(address[1]):
            self._rewritten.add((address[0], None))
        if seen or not listing:
            return seen
        return listing.shown.get(address[1]) or NotAdded(listing.last_id)

    def _note_conflict(self, scope: Scope, *, failed: bool) -> None:
        if read := self._reads.get(scope) or self._reads.get((scope[0], None)):
            self._rewritten.add(read[0])
            self._predictor.note_reads([read], [read])
            self._predictor.note_contention(read, failed=failed)

    def _needs_lock(self, read: Read) -> bool:
        """A contended key always does. Others do only if the script cannot run again, and may write them."""
        if self._predictor.is_contended(read):
            return True
        return not self._may_rerun and self._has_room_for(read) and self._predictor.may_rewrite(read)

    def _has_room_for(self, read: Read) -> bool:
        return read[0] in self._reads or self._taken < MOST_LOCKS

    def _take_locks(self, reads: Collection[Read]) -> bool:
        """Returns whether it asked for any. Raises ConflictError if it is to give way in a deadlock."""
        locks = self._locks or self._new_locks()
        if not locks:
            return False
        self._locks = locks
        new = {name: read for read in reads if (name := name_of(*read[0])) not in locks.held}
        if not new:
            return False

        def wanted() -> set[str]:
            return {name for name, read in new.items() if self._is_wanted(read)}

        rewriting = [name for name, read in new.items() if self._expects_to_rewrite(read)]
        revoke_after = dict.fromkeys(wanted(), _LONG_REVOKE_SECONDS if rewriting else SHORT_REVOKE_SECONDS)
        is_taken = locks.take(revoke_after, rewriting=rewriting, wanted=wanted, gives_way=self._may_rerun)
        self._taken += len(new)
        if not is_taken and self._may_rerun:
            self._give_up(next(iter(new.values()))[0])
        return True

    def _wait_for_rewriters(self, addresses: Iterable[Address], *, ended: bool = False) -> None:
        """Has writes that follow no read wait for this process's scripts that are rewriting their keys."""
        names = (name_of(*address) for address in addresses)
        if busy := [name for name in names if self._watch.is_being_rewritten(name)]:
            self._locks = self._locks or self._new_locks()
            if self._locks:
                self._locks.outlasts_script = ended
                self._locks.take(dict.fromkeys(busy, SHORT_REVOKE_SECONDS))

    def _expects_to_rewrite(self, read: Read) -> bool:
        return self._predictor.is_rewritten(read)

    def _is_wanted(self, read: Read) -> bool:
        return read[0] in self._rewritten or self._predictor.may_rewrite(read)

    def _give_up(self, scope: Scope) -> None:
        self.stale = self.stale or Conflict.over(scope, may_rerun=True)
        self._raise_if_stale()

    def _raise_if_stale(self) -> None:
        if self.stale:
            raise ConflictError(f"{self.stale.reason}, so the item will run again")
