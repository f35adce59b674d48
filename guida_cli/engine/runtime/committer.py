"""Group commit: whatever is waiting to be written shares one transaction, and so one flush to disk."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, TypeVar

from guida_cli.store.database import Database, StoreError
from guida_cli.store.transaction import Tx

A = TypeVar("A")
R = TypeVar("R")
Step = Callable[[Tx, list[A]], Sequence[R]]
"""Handles a list of requests at once, and returns an answer for each."""

_LONGEST_LINGER_SECONDS = 0.005
_Requests = dict[Step[Any, Any], list[tuple[Any, asyncio.Future[Any]]]]


class Committer:
    """Writes on its own thread, so that a slow disk or another process's lock never stalls the loop."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._loop = asyncio.get_running_loop()
        self._first: _Requests = {}
        self._last: _Requests = {}
        self._busy = False
        self._began = 0.0
        self._expected = 0
        self._lingering: asyncio.TimerHandle | None = None
        self._groups: SimpleQueue[_Requests | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._write_groups, name="committer", daemon=True)
        self._thread.start()

    def submit(self, step: Step[A, R], request: A, *, last: bool = False) -> asyncio.Future[R]:
        """The answer comes once it is durable. Checkouts go `last`, to see what verdicts have added."""
        answer: asyncio.Future[R] = self._loop.create_future()
        (self._last if last else self._first).setdefault(step, []).append((request, answer))
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._hand_over)
        elif self._lingering:
            self._expected -= 1
            if not self._expected:
                self._lingering.cancel()
                self._loop.call_soon(self._hand_over)
        return answer

    def write(self, change: Callable[[Tx], R]) -> asyncio.Future[R]:
        """For a write that has no others like it."""
        return self.submit(_each, change, last=True)

    async def close(self) -> None:
        try:
            await self.write(lambda tx: None)
        finally:
            self._groups.put(None)

    def _hand_over(self) -> None:
        group, self._first, self._last = self._first | self._last, {}, {}
        self._busy, self._lingering, self._began = bool(group), None, time.monotonic()
        if group:
            self._groups.put(group)

    def _write_groups(self) -> None:
        while group := self._groups.get():
            self._loop.call_soon_threadsafe(self._answer, self._write(group))

    def _write(self, group: _Requests) -> list[tuple[asyncio.Future[Any], Any]]:
        def run_steps(tx: Tx) -> list[tuple[asyncio.Future[Any], Any]]:
            answers: list[tuple[asyncio.Future[Any], Any]] = []
            for step, requests in group.items():
                results = step(tx, [request for request, _ in requests])
                answers += zip([answer for _, answer in requests], results, strict=True)
            return answers

        try:
            return self._db.transact(run_steps)
        except Exception as error:
            alone = [{step: [request]} for step, requests in group.items() for request in requests]
            if len(alone) == 1 or isinstance(error, StoreError):
                return [(answer, error) for requests in group.values() for _, answer in requests]
            # One bad request must not take its neighbours with it.
            return [answer for one in alone for answer in self._write(one)]

    def _answer(self, answers: list[tuple[asyncio.Future[Any], Any]]) -> None:
        for answer, result in answers:
            if answer.cancelled():
                continue
            if isinstance(result, Exception):
                answer.set_exception(result)
            else:
                answer.set_result(result)
        # Quick workers are back in a moment. One group for them all costs half of what two do.
        self._expected = len(answers)
        moment = min(3 * (time.monotonic() - self._began), _LONGEST_LINGER_SECONDS)
        self._lingering = self._loop.call_later(moment, self._hand_over)


def _each(tx: Tx, changes: list[Callable[[Tx], R]]) -> list[R]:
    return [change(tx) for change in changes]
