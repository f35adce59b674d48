"""A script's writes: held back until its verdict, or made at once."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from guida_cli.scripting.store_access import StoreAccess
from guida_cli.store.checkouts import Write
from guida_cli.store.transaction import Tx

T = TypeVar("T")
Subject = tuple[str, ...]
"""What a read or a write is about, as a path: ("results", collection, key) lies under ("results",)."""

RESULTS: Subject = ("results",)
WORK: Subject = ("work",)
QUEUES: Subject = (*WORK, "queues")
LEDGER: Subject = (*WORK, "ledger")


class Immediate:
    """Each write is on disk when its call returns."""

    def __init__(self, store: StoreAccess) -> None:
        self._store = store

    def write(self, subject: Subject, write: Write, *, new_work: bool = False) -> None:
        self.change(subject, write)

    def change(self, subject: Subject, write: Callable[[Tx], T], *, new_work: bool = False) -> T:
        """A write whose result, or whose error, the script needs now."""
        return self._store.commit(write, subject)

    def read(self, subject: Subject, read: Callable[[Tx], T]) -> T:
        return self._store.read(read, subject)

    def held_back(self, *, new_work: bool) -> list[Write]:
        return []


class HeldBack(Immediate):
    """To let a script read its own writes, those that bear on the read are rehearsed and then undone."""

    def __init__(self, store: StoreAccess) -> None:
        self._store = store
        self._writes: list[tuple[Subject, Write, bool]] = []
        self._indexed = 0
        self._at: dict[Subject, list[int]] = defaultdict(list)
        self._under: dict[Subject, list[int]] = defaultdict(list)

    def write(self, subject: Subject, write: Write, *, new_work: bool = False) -> None:
        self._writes.append((subject, write, new_work))

    def change(self, subject: Subject, write: Callable[[Tx], T], *, new_work: bool = False) -> T:
        result = self._rehearse(self._bearing_on(subject), write)
        self.write(subject, write, new_work=new_work)
        return result

    def read(self, subject: Subject, read: Callable[[Tx], T]) -> T:
        earlier = self._bearing_on(subject)
        return self._rehearse(earlier, read) if earlier else super().read(subject, read)

    def held_back(self, *, new_work: bool) -> list[Write]:
        return [write for _, write, is_new_work in self._writes if new_work or not is_new_work]

    def _rehearse(self, earlier: list[Write], then: Callable[[Tx], T]) -> T:
        def dry_run(tx: Tx) -> T:
            for write in earlier:
                write(tx)
            return then(tx)

        db = self._store._db
        return self._store.run(lambda: db.transact(dry_run, keep=False))

    def _bearing_on(self, subject: Subject) -> list[Write]:
        for index in range(self._indexed, len(self._writes)):
            path = self._writes[index][0]
            self._at[path].append(index)
            for length in range(1, len(path) + 1):
                self._under[path[:length]].append(index)
        self._indexed = len(self._writes)
        above = [index for length in range(1, len(subject)) for index in self._at[subject[:length]]]
        return [self._writes[index][1] for index in sorted(above + self._under[subject])]
