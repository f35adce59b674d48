"""Group commit: all writes that are waiting share one transaction, and so one flush to disk."""

import asyncio
import concurrent.futures
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, TypeVar

from guida_cli.scripting import suspend
from guida_cli.store.database import Database, StoreError
from guida_cli.store.transaction import Tx

A = TypeVar("A")
R = TypeVar("R")
BulkWrite = Callable[[Tx, list[A]], Sequence[R]]
"""Writes a list of requests at once, and returns a result for each."""

_LONGEST_LINGER_SECONDS = 0.005
_Future = asyncio.Future[Any] | concurrent.futures.Future[Any]
_Group = dict[BulkWrite[Any, Any], list[tuple[Any, _Future]]]
_Results = list[tuple[_Future, Any]]


class Committer:
    """Writes on its own thread, so that a slow disk or another process's lock never stalls the event loop.

    A write may be run twice, so it must change nothing but the store.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._loop = asyncio.get_running_loop()
        self._first: _Group = {}
        self._last: _Group = {}
        self._busy = False
        self._began = 0.0
        self._expected = 0
        self._lingering: asyncio.TimerHandle | None = None
        self._groups: SimpleQueue[_Group | None] = SimpleQueue()
        self._from_threads: deque[tuple[Any, _Future]] = deque()
        threading.Thread(target=self._write_groups, name="committer", daemon=True).start()

    def submit(self, write: BulkWrite[A, R], request: A, *, last: bool = False) -> asyncio.Future[R]:
        """Adds a request to the next transaction, where `write` is called once with all of its requests.

        The result comes once that is on disk. Checkouts go `last`, to see the items that verdicts have added.
        """
        result: asyncio.Future[R] = self._loop.create_future()
        (self._last if last else self._first).setdefault(write, []).append((request, result))
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._send_group)
        elif self._lingering:
            self._expected -= 1
            if not self._expected:
                self.hurry()
        return result

    def hurry(self) -> None:
        """Starts the next transaction without waiting for more requests."""
        if self._lingering:
            self._lingering.cancel()
            self._lingering = None
            self._loop.call_soon(self._send_group)

    def write(self, change: Callable[[Tx], R]) -> asyncio.Future[R]:
        """As `submit`, for a write that has no bulk form."""
        return self.submit(_one_by_one, change, last=True)

    def write_and_wait(self, change: Callable[[Tx], R]) -> R:
        """As `write`, for a script's synchronous call, on the event loop or on any thread."""
        if suspend.is_possible():
            return suspend.wait(self.write(change))
        # Not through the loop, which may be waiting for this very thread.
        result: concurrent.futures.Future[R] = concurrent.futures.Future()
        self._from_threads.append((change, result))
        self._groups.put({})
        return result.result()

    async def flush(self) -> None:
        """Waits until all that has been submitted is on disk."""
        await self.write(lambda tx: None)

    async def close(self) -> None:
        try:
            await self.flush()
        finally:
            self._groups.put(None)

    def _send_group(self) -> None:
        group, self._first, self._last = self._first | self._last, {}, {}
        self._busy, self._lingering, self._began = bool(group), None, time.monotonic()
        if group:
            self._groups.put(group)

    def _write_groups(self) -> None:
        while (group := self._groups.get()) is not None:
            if group:
                self._loop.call_soon_threadsafe(self._on_written, self._write(group))
            if waiting := [self._from_threads.popleft() for _ in range(len(self._from_threads))]:
                _resolve(self._write({_one_by_one: waiting}))

    def _write(self, group: _Group) -> _Results:
        def write_all(tx: Tx) -> _Results:
            results: _Results = []
            for write, requests in group.items():
                values = write(tx, [request for request, _ in requests])
                results += zip([future for _, future in requests], values, strict=True)
            return results

        try:
            return self._db.transact(write_all)
        except Exception as error:
            singles = [{write: [request]} for write, requests in group.items() for request in requests]
            if len(singles) == 1 or isinstance(error, StoreError):
                return [(future, error) for requests in group.values() for _, future in requests]
            # One bad request must not fail the others.
            return [result for single in singles for result in self._write(single)]

    def _on_written(self, results: _Results) -> None:
        _resolve(results)
        # Quick workers are back in a moment, so wait briefly for them: one group costs half of what two do.
        self._expected = len(results)
        moment = min(3 * (time.monotonic() - self._began), _LONGEST_LINGER_SECONDS)
        self._lingering = self._loop.call_later(moment, self._send_group)


def _one_by_one(tx: Tx, changes: list[Callable[[Tx], R]]) -> list[R]:
    return [change(tx) for change in changes]


def _resolve(results: _Results) -> None:
    for future, result in results:
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
