"""Results for a per-item script, whose writes are checked at its verdict.

Until its first effect the script can run again for free, so it reads without waiting unless a key is known to be
contended. Before that effect it takes the locks of the keys that it may rewrite, and checks that they are unchanged.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from guida_cli.scripting import suspend
from guida_cli.scripting.effects import Effects
from guida_cli.scripting.journal import RESULTS, Journal
from guida_cli.scripting.keys.access import MOST_LOCKS, KeyAccess, Listing
from guida_cli.scripting.keys.locks import KeyLocks, LockWatch
from guida_cli.scripting.keys.predictor import Read, WritePredictor
from guida_cli.store.overlay import results as overlaid
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.results import results
from guida_cli.store.results.conflicts import Expectation, Guard, Scope, Seen
from guida_cli.store.results.key_locks import name_of
from guida_cli.store.results.results import Address, Increment, Put, Result
from guida_cli.store.transaction import Tx

T = TypeVar("T")


class HeldBackKeys(KeyAccess):
    _validated = False
    """It is past the check before its first effect, so each read takes its own lock."""
    _appended = False

    def __init__(
        self,
        journal: Journal,
        effects: Effects,
        predictor: WritePredictor,
        watch: LockWatch,
        new_locks: Callable[[], KeyLocks | None],
    ) -> None:
        super().__init__(journal, effects, predictor, watch, new_locks)
        self._replaced: set[Address] = set()
        """The keys that it has put or deleted. What it reads of them afterwards is its own."""
        self._deleted: list[Address] = []
        self._cleared: dict[str, int | None] = {}
        self._increments: dict[Address, list[Increment]] = {}
        self._expected: dict[Address, Expectation] = {}
        effects.before_first = self._before_effect

    def get(self, address: Address) -> Result | None:
        if not self._is_own(address):
            found = super().get(address)
            if address not in self._increments:
                return found
            self.journal.refresh(RESULTS)
        return self.journal.read(
            (*RESULTS, *address), lambda view: results.get(overlaid.with_key(view, *address), *address, str)
        )

    def put(self, put: Put) -> None:
        self._replace(address := (put.collection, put.key))
        self.journal.write(RESULTS + address, put)

    def increment(self, increment: Increment) -> None:
        address = increment.collection, increment.key
        subject = (*RESULTS, *address)
        if self._is_own(address):
            self.journal.change(subject, lambda view: increment(overlaid.with_key(view, *address)))
            return
        # The verdict checks it too, but an error at the call is of more use. Once for a key is cheap.
        if address not in self._predictor.counters:
            found = self.journal.read(subject, lambda view: results.get(view.real, *address, str))
            increment.added_to(found.data if found else None)
            self._predictor.note_counter(address)
        self._increments.setdefault(address, []).append(increment)
        self.journal.write(subject, increment)

    def delete(self, address: Address) -> bool:
        # Its answer is a read: of two items that delete one key, only one may hear that it was there.
        if not (self._is_own(address) or address in self._seen or address[0] in self._listings):
            self._seen[address] = Seen(super().get(address) is not None)
        self._replace(address)
        self._deleted.append(address)
        return self.journal.change(
            (*RESULTS, *address), lambda view: results.delete(overlaid.with_key(view, *address), *address)
        )

    def clear(self, collection: str) -> int:
        listing = self._listings.get(collection)
        known = [key for name, key in self._seen if name == collection]
        for key in [*known, *(listing.shown if listing else ())]:
            self._replace((collection, key))
        self._cleared.setdefault(collection, listing.last_id if listing else None)
        return self.journal.change((*RESULTS, collection), lambda view: overlaid.clear(view, collection))

    def forbid_rerun(self) -> None:
        self._validate_reads()
        self._appended = True

    def guard(self, task_id: int) -> Guard | None:
        if not (self._expected or self._increments or self._deleted or self._cleared):
            return None
        may_rerun = not (self._effects.possible or self._effects.has_acted or self._appended)
        return Guard(
            self._expected,
            [one for increments in self._increments.values() for one in increments],
            self._deleted,
            self._cleared,
            task_id if may_rerun else None,
            partial(self._note_conflict, failed=not may_rerun),
        )

    async def finish(self, *, succeeded: bool) -> None:
        self._close(succeeded)
        if self._watch.rewriting and not self.stale:
            blind = {*self._replaced, *self._increments} - self._expected.keys()
            await suspend.call(partial(self._wait_for_rewriters, blind, ended=True))

    @property
    def _may_rerun(self) -> bool:
        return not (self._validated or self._effects.possible)

    def _survey(self, collection: str, read: Callable[[StoreView], T]) -> tuple[T, Listing]:
        # The listing shows these with the increments added, so what they are added to is noted first.
        for address in [address for address in self._increments if address[0] == collection]:
            self.get(address)
        return super()._survey(collection, read)

    def _note_shown(self, collection: str, listing: Listing, result: Result) -> None:
        address = collection, result.key
        if not (self._is_own(address) or address in self._increments):
            super()._note_shown(collection, listing, result)

    def _expects_to_rewrite(self, read: Read) -> bool:
        return (
            read[0] in self._rewritten or self._predictor.is_rewritten(read) or self._predictor.is_new(read)
        )

    def _is_own(self, address: Address) -> bool:
        return address in self._replaced or address[0] in self._cleared

    def _replace(self, address: Address) -> None:
        if self._reads and not self._is_own(address) and (expectation := self._expectation(address)):
            self._expected[address] = expectation
        self._replaced.add(address)

    async def _before_effect(self) -> None:
        if self._reads or self.stale:
            await suspend.call(self._validate_reads)
        self._validated = True

    def _validate_reads(self) -> None:
        """Takes the locks of what it has read and may rewrite, and gives up if any of that has changed."""
        if self._may_rerun and not self.stale:
            self._take_locks_and_check()
        # Another call of the script may have given up meanwhile.
        self._raise_if_stale()
        self._validated = True

    def _take_locks_and_check(self) -> None:
        held = set(self._locks.held if self._locks else ())
        wanted = [read for read in self._reads.values() if self._is_wanted(read)]
        wanted.sort(key=lambda read: not self._predictor.is_contended(read))
        self._take_locks(wanted[:MOST_LOCKS])
        # A key that changed during its lock has a writer who does not read it. A rerun would meet that one again.
        to_check = [
            read[0]
            for read in wanted
            if self._is_wanted(read) and (name_of(*read[0]) not in held or self._expects_to_rewrite(read))
        ]
        if self._locks and to_check:
            changed = self.journal.read(("checks",), lambda view: self._first_changed(view.real, to_check))
            if changed and self._may_rerun:
                self._predictor.note_contention(self._reads[changed])
                self._give_up(changed)

    def _first_changed(self, tx: Tx, scopes: Sequence[Scope]) -> Scope | None:
        seen: list[tuple[Scope, Address, Seen]] = []
        for scope in scopes:
            collection, key = scope
            if key is not None:
                seen.append((scope, (collection, key), self._seen[collection, key]))
            elif results.last_id(tx, collection) != (listing := self._listings[collection]).last_id:
                return scope
            else:
                seen += [(scope, (collection, shown), one) for shown, one in listing.shown.items()]
        rows = results.stored(tx, {address for _, address, _ in seen})
        return next((scope for scope, address, one in seen if not one.holds(rows.get(address))), None)
