"""What both databases offer. Every table module writes SQL that both take."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from guida_cli.errors import GuidaError
from guida_cli.store.transaction import Tx

T = TypeVar("T")


class StoreError(GuidaError):
    """The store cannot be read or written, as when the disk is full."""


class StoreFull(StoreError):
    """The disk has no room for a write, which is undone."""


class StoreLocked(StoreError):
    """Someone else kept the write lock for too long."""


class StoreInterrupted(StoreError):
    """The connection broke under a transaction, which is undone. Another try may well work."""


class Database(ABC):
    """One workspace's store. Any thread may use it."""

    name: str
    """Where it is, with no password."""

    waits_for_lock = False
    """Writes wait for the lock however long it is held. For running workers."""

    @abstractmethod
    def write(self, *, keep: bool = True) -> AbstractContextManager[Tx]:
        """A transaction with no other writer beside it, durable once the block ends. Without `keep`, it is undone.

        On SQLite it raises StoreLocked if the lock's holder stops writing, unless `waits_for_lock` is set.
        """

    @abstractmethod
    def write_at_once(self) -> AbstractContextManager[Tx]:
        """Like `write`, but raises a StoreError where that would wait."""

    def tidy(self, change: Callable[[Tx], T]) -> T | None:
        """Makes a change that can be left for later. Returns None if the store is locked or cannot be written."""
        with suppress(StoreError), self.write_at_once() as tx:
            return change(tx)
        return None

    def transact(
        self, change: Callable[[Tx], T], *, keep: bool = True, quiet: bool = False, alone: bool = False
    ) -> T:
        """For writes that a running process makes again and again.

        On PostgreSQL these run side by side, and are run again after a deadlock or a restart. So `change`
        must alter nothing but the store. A `quiet` one does not wake other processes, and one that is
        `alone` has no writer beside it, as in `write`.
        """
        with self.write(keep=keep) as tx:
            return change(tx)

    @abstractmethod
    def read(self, *, wait: bool = True) -> AbstractContextManager[Tx]:
        """One consistent snapshot. Keep it short: while it is open, the database cannot tidy up.

        Without `wait`, a broken connection raises StoreInterrupted, where otherwise the read would go on
        in a new snapshot. That is for the event loop, which running scripts' requests need meanwhile.
        """

    @abstractmethod
    def change_mark(self) -> int:
        """A number that changes when anyone commits news, and is cheap enough to poll."""

    @abstractmethod
    def verify(self) -> list[str]:
        """What is damaged."""

    def stop_waiting(self) -> None:
        """From now on, a server that is away or a lock that is stuck is an error. Safe from a signal handler."""
        self.waits_for_lock = False

    def make_room(self) -> None:  # noqa: B027
        """Frees what it can on a full disk, so that rows can be deleted."""

    def shrink(self, tx: Tx, pages: int) -> bool:
        """Drops up to so many unused pages. Returns whether more remain. PostgreSQL does that by itself."""
        return False

    def trim_files(self) -> None:  # noqa: B027
        """Returns to the disk what `shrink` has dropped."""

    @abstractmethod
    def close(self) -> None: ...
