"""Takes and releases one execution's locks on stored keys. The lock table is in `store/results/key_locks.py`."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial

from guida_cli.rules.key_locks import LockRequest, LockTable, seconds_before_leaving
from guida_cli.scripting.store_access import StoreAccess
from guida_cli.store.results import key_locks
from guida_cli.store.transaction import Tx

_SHORTEST_POLL_SECONDS = 0.0005
_LONGEST_POLL_SECONDS = 0.05
_POLLS_A_HOLDER = 4


class LockWatch:
    """A process's cached view of the lock table. Its waiting executions share one read of the store."""

    def __init__(self) -> None:
        self.rewriting: dict[int, Collection[str]] = {}
        """By task, the names that its executions have asked to lock in order to rewrite them."""
        self._latest = 0.0, LockTable(())

    def is_being_rewritten(self, name: str) -> bool:
        return any(name in names for names in list(self.rewriting.values()))

    def table(self, store: StoreAccess, since: float) -> LockTable:
        """The table as it was at some time after `since`."""
        read_at, table = self._latest
        if read_at <= since:
            self._latest = _, table = time.monotonic(), store.read(key_locks.table)
        return table


class KeyLocks:
    outlasts_script = False
    """A wait goes on although the script has ended."""

    def __init__(
        self, store: StoreAccess, watch: LockWatch, task_id: int, check_open: Callable[[], None]
    ) -> None:
        self.held: dict[str, float] = {}
        """The names whose locks it has, and since when."""
        self._store = store
        self._watch = watch
        self._task_id = task_id
        self._check_open = check_open
        self._rewriting: set[str] = set()
        self._taking = threading.Lock()

    def take(
        self,
        revoke_after_by_name: Mapping[str, float],
        *,
        rewriting: Collection[str] = (),
        wanted: Callable[[], Collection[str]] | None = None,
        gives_way: bool = False,
    ) -> bool:
        """Waits for all these locks, or for those that are still `wanted` as time passes.

        Returns False, with none of them, if it is the one to end a deadlock. One that can run again `gives_way` first.
        """
        if not self._store.can_pause():
            return True
        # A script may have several calls under way.
        while not self._taking.acquire(blocking=False):
            self._pause(_LONGEST_POLL_SECONDS / 10)
        try:
            new = {
                name: revoke_after
                for name, revoke_after in revoke_after_by_name.items()
                if name not in self.held
            }
            if not new:
                return True
            if rewriting:
                self._rewriting.update(rewriting)
                self._watch.rewriting[self._task_id] = self._rewriting
            self._store.commit_bookkeeping(
                partial(key_locks.join, task_id=self._task_id, revoke_after_by_name=new)
            )
            return self._wait(set(new), wanted or new.keys, gives_way)
        finally:
            self._taking.release()

    def release(self, names: Collection[str]) -> None:
        if names:
            self._store.commit_bookkeeping(partial(self.release_in, names=names))

    def release_in(self, tx: Tx, names: Collection[str]) -> None:
        """Releases locks along with a write."""
        key_locks.leave(tx, self._task_id, names)
        tx.on_commit.append(partial(self._forget, names))

    def close(self) -> None:
        """Call it when the script has ended. Its locks last until its task's end is saved."""
        self._watch.rewriting.pop(self._task_id, None)

    def _forget(self, names: Collection[str]) -> None:
        for name in names:
            self.held.pop(name, None)
            self._rewriting.discard(name)

    def _wait(self, names: set[str], wanted: Callable[[], Collection[str]], gives_way: bool) -> bool:
        deadlock: set[int] = set()
        first_seen: dict[LockRequest, float] = {}
        moved_at = looked_at = deadlocked_at = time.monotonic()
        while True:
            table = self._watch.table(self._store, looked_at)
            looked_at = now = time.monotonic()
            blockers = table.blockers(self._task_id)
            if not blockers:
                self.held.update(dict.fromkeys(names, now))
                return True
            if deadlock != (deadlock := table.deadlock(self._task_id)):
                deadlocked_at = now
            if deadlock and now - deadlocked_at >= seconds_before_leaving(self._task_id, deadlock, gives_way):
                self.release(names)
                return False
            if unwanted := names.difference(wanted()):
                names -= unwanted
                self.release(unwanted)
                looked_at = time.monotonic()
                continue
            for request in blockers:
                if request not in first_seen or table.blockers(request.task_id):
                    moved_at = moved_at if request in first_seen else now
                    first_seen[request] = now
                elif now - first_seen[request] > request.revoke_after:
                    self._store.commit_bookkeeping(partial(key_locks.revoke, request=request))
            # Those near the front poll most often, and more so if the lock changes hands quickly.
            ahead = max(table.places(self._task_id).values())
            interval = max((now - moved_at) / _POLLS_A_HOLDER, _SHORTEST_POLL_SECONDS) * ahead
            self._pause(min(interval, _LONGEST_POLL_SECONDS))

    def _pause(self, seconds: float) -> None:
        self._store.pause(seconds)
        if not self.outlasts_script:
            self._check_open()
