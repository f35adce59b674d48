"""One execution's waiting for its turns at stored keys. The lines themselves are in `store/turns.py`."""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial

from guida_cli.rules.turns import Lines, Ticket, seconds_before_leaving
from guida_cli.scripting.store_access import StoreAccess
from guida_cli.store import turns
from guida_cli.store.transaction import Tx

_SHORTEST_POLL_SECONDS = 0.0005
_LONGEST_POLL_SECONDS = 0.05
_POLLS_A_TURN = 4


class LineWatch:
    """What a process knows of the lines. Its waiting executions share one read of the store."""

    def __init__(self) -> None:
        self.rewriting: dict[int, Collection[str]] = {}
        """By task, the names that its executions are in line for in order to rewrite them."""
        self._latest = 0.0, Lines(())

    def is_being_rewritten(self, name: str) -> bool:
        return any(name in names for names in list(self.rewriting.values()))

    def lines(self, store: StoreAccess, since: float) -> Lines:
        """The lines as they were at some time after `since`."""
        read_at, lines = self._latest
        if read_at <= since:
            self._latest = _, lines = time.monotonic(), store.read(turns.lines)
        return lines


class Turns:
    outlasts_script = False
    """A wait goes on although the script has ended."""

    def __init__(
        self, store: StoreAccess, watch: LineWatch, task_id: int, check_open: Callable[[], None]
    ) -> None:
        self.held: dict[str, float] = {}
        """The names whose turns it has, and since when."""
        self._store = store
        self._watch = watch
        self._task_id = task_id
        self._check_open = check_open
        self._rewriting: set[str] = set()
        self._taking = threading.Lock()

    def take(
        self,
        patience_by_name: Mapping[str, float],
        *,
        rewriting: Collection[str] = (),
        wanted: Callable[[], Collection[str]] | None = None,
        gives_way: bool = False,
    ) -> bool:
        """Waits for all these turns, or for those that are still `wanted` as time passes.

        Returns False, with none of them, if it is the one to end a deadlock. One that can run again `gives_way` first.
        """
        if not self._store.can_pause():
            return True
        # A script may have several calls under way.
        while not self._taking.acquire(blocking=False):
            self._pause(_LONGEST_POLL_SECONDS / 10)
        try:
            new = {name: patience for name, patience in patience_by_name.items() if name not in self.held}
            if not new:
                return True
            if rewriting:
                self._rewriting.update(rewriting)
                self._watch.rewriting[self._task_id] = self._rewriting
            self._store.commit_bookkeeping(partial(turns.join, task_id=self._task_id, patience_by_name=new))
            return self._wait(set(new), wanted or new.keys, gives_way)
        finally:
            self._taking.release()

    def release(self, names: Collection[str]) -> None:
        if names:
            self._store.commit_bookkeeping(partial(self.release_in, names=names))

    def release_in(self, tx: Tx, names: Collection[str]) -> None:
        """Ends turns along with a write."""
        turns.leave(tx, self._task_id, names)
        tx.on_commit.append(partial(self._forget, names))

    def close(self) -> None:
        """Call it when the script has ended. Its turns last until its task's end is saved."""
        self._watch.rewriting.pop(self._task_id, None)

    def _forget(self, names: Collection[str]) -> None:
        for name in names:
            self.held.pop(name, None)
            self._rewriting.discard(name)

    def _wait(self, names: set[str], wanted: Callable[[], Collection[str]], gives_way: bool) -> bool:
        deadlock: set[int] = set()
        first_seen: dict[Ticket, float] = {}
        moved_at = looked_at = deadlocked_at = time.monotonic()
        while True:
            lines = self._watch.lines(self._store, looked_at)
            looked_at = now = time.monotonic()
            blockers = lines.blockers(self._task_id)
            if not blockers:
                self.held.update(dict.fromkeys(names, now))
                return True
            if deadlock != (deadlock := lines.deadlock(self._task_id)):
                deadlocked_at = now
            if deadlock and now - deadlocked_at >= seconds_before_leaving(self._task_id, deadlock, gives_way):
                self.release(names)
                return False
            if unwanted := names.difference(wanted()):
                names -= unwanted
                self.release(unwanted)
                looked_at = time.monotonic()
                continue
            for ticket in blockers:
                if ticket not in first_seen or lines.blockers(ticket.task_id):
                    moved_at = moved_at if ticket in first_seen else now
                    first_seen[ticket] = now
                elif now - first_seen[ticket] > ticket.patience:
                    self._store.commit_bookkeeping(partial(turns.revoke, ticket=ticket))
            # Those at the front of a line that moves fast look most often.
            ahead = max(lines.places(self._task_id).values())
            interval = max((now - moved_at) / _POLLS_A_TURN, _SHORTEST_POLL_SECONDS) * ahead
            self._pause(min(interval, _LONGEST_POLL_SECONDS))

    def _pause(self, seconds: float) -> None:
        self._store.pause(seconds)
        if not self.outlasts_script:
            self._check_open()
