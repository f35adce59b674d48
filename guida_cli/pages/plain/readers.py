"""Reader processes, which put the other cores to work on fetched pages. They start once this process is kept busy."""

import asyncio
import itertools
import os
import pickle
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from guida_cli.guarded_process import GuardedProcess, schedule_as_batch_work
from guida_cli.pages.errors import BrowserLost
from guida_cli.pages.plain.document import Document
from guida_cli.pages.plain.reader_main import LENGTH, ReadCall, ReadResult, framed

SMALLEST_BYTES = 2000
"""A smaller page costs less to read than to send."""
LARGE_BYTES = 256 * 1024
"""A larger page would keep the event loop from other items."""

_MOST_READERS = 8
_PAGES_A_LOOK = 4
_HUGE_BYTES = 4 * 1024 * 1024
_BUSY = 0.6
_BACKLOG = 3
_FULL = 8
_MOST_GUESSES = 8
_IDLE_SECONDS = 30
_PATIENCE_SECONDS = 2
# Isolated, so that no module in the workspace can stand in for one of the library's.
_START = (
    "import socket, sys; sys.path.insert(0, sys.argv[1]); "
    "from guida_cli.pages.plain.reader_main import serve; serve(socket.socket(fileno=0))"
)

_LIBRARY = str(Path(__file__).parents[3])
_numbers = itertools.count()


class _Gone(Exception):
    """The reader has died of another page, or is held up by one."""


class _Reader(asyncio.Protocol):
    def __init__(self) -> None:
        self.is_ready = self.is_dead = False
        self.is_held_up = False
        """One page has kept it for seconds. Its other pages are read elsewhere."""
        self.load = 0
        """The bytes of the pages that it has open."""
        self.huge_pages = 0
        self.closed: list[int] = []
        """Pages that it has yet to be told to drop."""
        self.waiting: deque[asyncio.Future[Any]] = deque()
        self._answered = 0
        self._watch: asyncio.TimerHandle | None = None
        self._unsent: list[bytes] = []
        self._received = bytearray()
        self._transport: asyncio.Transport | None = None
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._child = GuardedProcess(
                [sys.executable, "-I", "-c", _START, _LIBRARY], stdin=theirs, stdout=subprocess.DEVNULL
            )
        schedule_as_batch_work(self._child.process.pid)
        self.connecting = asyncio.create_task(self._connect())

    def ask(self, *message: object) -> asyncio.Future[Any]:
        closed, self.closed = self.closed, []
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(framed((closed, *message)))
        self.waiting.append(answer := asyncio.get_running_loop().create_future())
        if not self._watch:
            self._check_progress(-1)
        return answer

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTH.size and len(received) >= (
            end := LENGTH.size + LENGTH.unpack_from(received)[0]
        ):
            outcomes = pickle.loads(received[LENGTH.size : end])
            del received[:end]
            self._answered, self.is_held_up = self._answered + 1, False
            if not self.is_ready:
                self.is_ready = True
            elif not (answer := self.waiting.popleft()).done():
                answer.set_result(outcomes)

    def connection_lost(self, _: Exception | None) -> None:
        self.kill()

    def kill(self) -> None:
        """Only the page that it was working on is blamed."""
        self.is_dead, self.is_ready = True, False
        self._child.kill()
        if self._watch:
            self._watch.cancel()
        if self._transport:
            self._transport.abort()
        error: Exception = BrowserLost("the process that was reading the page died")
        while self.waiting:
            if not (answer := self.waiting.popleft()).done():
                answer.set_exception(error)
            error = _Gone()

    def _check_progress(self, answered_before: int) -> None:
        self._watch = None
        if self.is_ready and self.waiting and self._answered == answered_before:
            self.is_held_up = True
            for answer in itertools.islice(self.waiting, 1, None):
                if not answer.done():
                    answer.set_exception(_Gone())
        elif self.waiting:
            loop = asyncio.get_running_loop()
            self._watch = loop.call_later(_PATIENCE_SECONDS, self._check_progress, self._answered)

    def _flush(self) -> None:
        if self._transport and not self.is_dead:
            self._transport.writelines(self._unsent)
            self._unsent = []

    async def _connect(self) -> None:
        self._transport, _ = await asyncio.get_running_loop().create_unix_connection(
            lambda: self, sock=self._socket
        )
        self._flush()


class _Habits:
    """The reads that both of the last two pages got. Sent along with the next, they cost no trips of their own."""

    def __init__(self) -> None:
        self.likely: list[ReadCall] = []
        self._latest: list[ReadCall] = []

    def note(self, asked: list[ReadCall]) -> None:
        if asked:
            self.likely = [call for call in asked if call in self._latest]
            self._latest = asked


class Readers:
    def __init__(self, *, only_for_huge_pages: bool = False) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._most = 0 if only_for_huge_pages else min(cores - 1, _MOST_READERS)
        self._all: list[_Reader] = []
        self._habits = _Habits()
        self._pages = 0
        self._looked_at = time.monotonic(), time.process_time()
        self._idle_check: asyncio.TimerHandle | None = None

    def place(self, document: Document) -> "RemoteDocument | None":
        """None if the page is better read here."""
        if len(document.body) < SMALLEST_BYTES or document.kind != "html":
            return None
        self._pages += 1
        if len(document.body) >= _HUGE_BYTES and (spare := self._spare()):
            return RemoteDocument(document, spare, _Habits())
        if self._most and not self._pages % _PAGES_A_LOOK:
            self._grow_if_busy()
        shared = (one for one in self._all if not (one.is_dead or one.is_held_up or one.huge_pages))
        reader = min(shared, key=lambda one: (not one.is_ready, one.load), default=None)
        if len(document.body) >= LARGE_BYTES:
            reader = reader or self._spare()
        elif not (self._most and reader and reader.is_ready and len(reader.waiting) < _FULL):
            # This process has a core too, and uses it when every reader has enough to do.
            return None
        return RemoteDocument(document, reader, self._habits) if reader else None

    async def close(self) -> None:
        if self._idle_check:
            self._idle_check.cancel()
        while self._all:
            await (reader := self._all.pop()).connecting
            reader.kill()
        await asyncio.sleep(0)

    def _spare(self) -> _Reader | None:
        """A reader with nothing to do, as for a huge page, behind which no other is to wait."""
        self._all = [one for one in self._all if not one.is_dead]
        idle = next((one for one in self._all if not (one.load or one.is_held_up)), None)
        if not idle and len(self._all) < _MOST_READERS:
            with suppress(OSError):
                self._all.append(idle := _Reader())
        if not self._idle_check:
            self._end_if_idle(-1)
        return idle

    def _grow_if_busy(self) -> None:
        (then, used), self._looked_at = self._looked_at, (time.monotonic(), time.process_time())
        if self._pages == _PAGES_A_LOOK:
            return
        self._all = [one for one in self._all if not one.is_dead]
        if self._all:
            wanted = len(self._all) + all(len(one.waiting) >= _BACKLOG for one in self._all)
        else:
            wanted = self._looked_at[1] - used > _BUSY * (self._looked_at[0] - then)
        try:
            while len(self._all) < min(wanted, self._most):
                self._all.append(_Reader())
        except OSError:
            self._most = len(self._all)
        if self._all and not self._idle_check:
            self._end_if_idle(-1)

    def _end_if_idle(self, pages_before: int) -> None:
        self._idle_check = None
        if self._pages != pages_before or any(one.load for one in self._all):
            loop = asyncio.get_running_loop()
            self._idle_check = loop.call_later(_IDLE_SECONDS, self._end_if_idle, self._pages)
        while self._all and not self._idle_check:
            self._all.pop().kill()


class RemoteDocument:
    """A page's parsed twin in a reader."""

    def __init__(self, document: Document, reader: _Reader, habits: _Habits) -> None:
        self._number, self._reader, self._size = next(_numbers), reader, len(document.body)
        self._source: tuple[Any, ...] | None = document.source
        self._answer: asyncio.Future[Any] | None = None
        self._habits = habits
        self._has_left = False
        self._asked: list[ReadCall] = []
        self._guessed: list[tuple[ReadCall, ReadResult]] = []
        reader.load += self._size
        reader.huge_pages += self._size >= _HUGE_BYTES

    async def ask(self, function: Callable[..., Any], *arguments: object) -> tuple[Any] | None:
        """The result, in a tuple. None if the reader has gone, through no fault of this page."""
        call, calls = ReadCall(function, arguments), []
        if self._source:
            calls = self._habits.likely
        elif len(self._asked) < _MOST_GUESSES and call not in self._asked:
            self._asked.append(call)
        if not (outcome := self._take_guessed(call)):
            self._has_left = self._has_left or self._reader.is_dead or self._reader.is_held_up
            if self._has_left or not self._size:
                return None
            source, self._source = self._source, None
            self._answer = self._reader.ask(self._number, source, [call, *calls])
            try:
                outcome, *others = await self._answer
            except _Gone:
                self._has_left = True
                return None
            self._guessed += zip(calls, others, strict=False)
        if outcome.error:
            raise _rebuilt(*outcome.error)
        return (outcome.value,)

    def _take_guessed(self, call: ReadCall) -> ReadResult | None:
        """Each is given once, since its caller may change it."""
        for place, (guess, _) in enumerate(self._guessed):
            if guess == call:
                return self._guessed.pop(place)[1]
        return None

    def close(self, *, is_stuck: bool = False) -> None:
        reader = self._reader
        self._habits.note(self._asked)
        reader.load -= self._size
        reader.huge_pages -= self._size >= _HUGE_BYTES
        reader.closed.append(self._number)
        self._size = 0
        if is_stuck and reader.waiting and reader.waiting[0] is self._answer:
            reader.kill()


def _rebuilt(kind: type[Exception], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind, *arguments)
    vars(error).update(attributes)
    return error
