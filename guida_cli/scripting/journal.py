"""A script's writes: held back until its verdict, or made at once."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from guida_cli.scripting.store_access import StoreAccess
from guida_cli.store.overlay.queues import with_entry
from guida_cli.store.overlay.results import with_key
from guida_cli.store.overlay.rows import Overlay, StoreView
from guida_cli.store.results.results import DataWrite
from guida_cli.store.transaction import Tx
from guida_cli.store.work.enqueue import Add
from guida_cli.store.writes import Write

T = TypeVar("T")
Subject = tuple[str, ...]
"""What a read or a write is about, as a path. Writes never bear on reads whose path starts differently."""
Change = DataWrite | Add | Callable[[StoreView], object]

RESULTS: Subject = ("results",)
"""Followed by the collection and the key."""
WORK: Subject = ("work",)
"""Queues and the ledger, which move each other."""

_PLAIN_DATA = DataWrite | Add
_WRITES_AT_A_TIME = 200
_LEAST_AGE_SECONDS = 0.05
_AGE_IN_BUILD_TIMES = 10


class Journal(ABC):
    def __init__(self, store: StoreAccess) -> None:
        self._store = store

    @abstractmethod
    def write(self, subject: Subject, write: Change, *, new_work: bool = False) -> None: ...

    @abstractmethod
    def change(self, subject: Subject, write: Callable[[StoreView], T], *, new_work: bool = False) -> T:
        """A write whose result, or whose error, the script needs now."""

    def read(self, subject: Subject, read: Callable[[StoreView], T]) -> T:
        return self._store.read(lambda tx: read(StoreView(tx)), subject)

    def before_saving(self, write: Write) -> None:  # noqa: B027
        """Has a step run ahead of all held-back writes, in the transaction that saves them."""

    def refresh(self, subject: Subject) -> None:  # noqa: B027
        """Has the next read apply the held-back writes to the store as it is then."""

    def held_back(self, *, new_work: bool) -> list[Write]:
        return []

    def release(self) -> None:  # noqa: B027
        """Frees the overlays, for the next script to use."""


class Immediate(Journal):
    """Each write is on disk when its call returns."""

    def write(self, subject: Subject, write: Change, *, new_work: bool = False) -> None:
        self._store.commit(_as_write(write), subject)

    def change(self, subject: Subject, write: Callable[[StoreView], T], *, new_work: bool = False) -> T:
        return self._store.commit(lambda tx: write(StoreView(tx)), subject)


class HeldBack(Journal):
    """Keeps writes in a list. They are applied to an overlay only when the script reads something they bear on."""

    def __init__(self, store: StoreAccess) -> None:
        super().__init__(store)
        self._writes: list[tuple[Write, bool]] = []
        self._subjects: set[Subject] = set()
        self._changes: dict[str, list[Change]] = {}
        """This and the next are by the start of their subjects. Most scripts never need a replay."""
        self._replays: dict[str, _Replay] = {}

    def write(self, subject: Subject, write: Change, *, new_work: bool = False) -> None:
        self._changes.setdefault(subject[0], []).append(write)
        self._hold(subject, write, new_work)

    def change(self, subject: Subject, write: Callable[[StoreView], T], *, new_work: bool = False) -> T:
        result = self._replay_of(subject).run(self._store, write, keep=True)
        self._hold(subject, write, new_work)
        return result

    def read(self, subject: Subject, read: Callable[[StoreView], T]) -> T:
        is_one_result = len(subject) == 3 and subject[:1] == RESULTS
        if subject[0] not in self._changes or (is_one_result and not self._subjects & {subject, subject[:2]}):
            return super().read(subject, read)
        return self._replay_of(subject).run(self._store, read, keep=False)

    def before_saving(self, write: Write) -> None:
        self._writes.insert(0, (write, False))

    def refresh(self, subject: Subject) -> None:
        self._replay_of(subject).expire()

    def held_back(self, *, new_work: bool) -> list[Write]:
        return [write for write, is_new_work in self._writes if new_work or not is_new_work]

    def release(self) -> None:
        self._changes.clear()
        self._replays.clear()

    def _replay_of(self, subject: Subject) -> "_Replay":
        kind = subject[0]
        return self._replays.get(kind) or self._replays.setdefault(
            kind, _Replay(self._changes.setdefault(kind, []))
        )

    def _hold(self, subject: Subject, write: Change, new_work: bool) -> None:
        self._writes.append((_as_write(write), new_work))
        self._subjects.add(subject)


class _Replay:
    """A list of writes, and an overlay that has the first so many of them applied."""

    def __init__(self, writes: list[Change]) -> None:
        self.writes = writes
        self._overlay: Overlay | None = None
        self._applied = 0
        self._expires_at = 0.0
        self._lock = threading.Lock()

    def expire(self) -> None:
        with self._lock:
            self._overlay = None

    def run(self, store: StoreAccess, step: Callable[[StoreView], T], *, keep: bool) -> T:
        """Runs a step after all the writes. With `keep`, it joins them."""
        # Others may since have changed the rows that the writes met, so the overlay is made anew now and then.
        with self._lock:
            if time.monotonic() > self._expires_at:
                self._overlay = None
        while not (result := store.read(partial(self._advance, step, keep))):
            store.let_others_run()
        return result[0]

    def _advance(self, step: Callable[[StoreView], T], keep: bool, tx: Tx) -> tuple[T] | None:
        with self._lock:
            began = time.monotonic()
            if self._overlay is None or self._overlay.is_broken:
                self._overlay, self._applied, self._expires_at = Overlay(tx), 0, began + _LEAST_AGE_SECONDS
            if writes := self.writes[self._applied : self._applied + _WRITES_AT_A_TIME]:
                self._overlay.step(tx, partial(_apply, writes), keep=True)
                self._applied += len(writes)
                self._expires_at += (time.monotonic() - began) * _AGE_IN_BUILD_TIMES
            if self._applied < len(self.writes):
                return None
            began = time.monotonic()
            result = self._overlay.step(tx, step, keep=keep)
            if keep:
                self.writes.insert(self._applied, step)
                self._applied += 1
                self._expires_at += (time.monotonic() - began) * _AGE_IN_BUILD_TIMES
            return (result,)


def _apply(writes: list[Change], view: StoreView) -> None:
    for write in writes:
        if isinstance(write, DataWrite):
            write(with_key(view, write.collection, write.key))
        elif isinstance(write, Add):
            for entry in write.entries:
                with_entry(view, write.queue, entry)
            write(view.tx)
        else:
            write(view)


def _as_write(write: Change) -> Write:
    """A write that is plain data stays as it is, so that many can share a statement."""
    return write if isinstance(write, _PLAIN_DATA) else lambda tx: write(StoreView(tx))
