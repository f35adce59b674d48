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
from pathlib import Path
from typing import Any

from guida_cli.guarded_process import GuardedProcess, schedule_as_batch_work
from guida_cli.pages.errors import BrowserLost
from guida_cli.pages.plain.document import Document
from guida_cli.pages.plain.reader_main import LENGTH, framed

SMALLEST_BYTES = 6000
"""A smaller page costs less to read than to send."""

_MOST_READERS = 8
_PAGES_A_LOOK = 4
_BUSY = 0.6
_BACKLOG = 3
_IDLE_SECONDS = 30
# Isolated, so that no module in the workspace can stand in for one of the library's.
_START = (
    "import socket, sys; sys.path.insert(0, sys.argv[1]); "
    "from guida_cli.pages.plain.reader_main import serve; serve(socket.socket(fileno=0))"
)

_LIBRARY = str(Path(__file__).parents[3])
_numbers = itertools.count()


class _Gone(Exception):
    """The reader died of another page."""


class _Reader(asyncio.Protocol):
    def __init__(self) -> None:
        self.is_ready = self.is_dead = False
        self.load = 0
        """The bytes of the pages that it has open."""
        self.closed: list[int] = []
        """Pages that it has yet to be told to drop."""
        self.waiting: deque[asyncio.Future[Any]] = deque()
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
        return answer

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTH.size and len(received) >= (
            end := LENGTH.size + LENGTH.unpack_from(received)[0]
        ):
            value, error = pickle.loads(received[LENGTH.size : end])
            del received[:end]
            if not self.is_ready:
                self.is_ready = True
            elif not (answer := self.waiting.popleft()).done():
                answer.set_exception(_rebuilt(*error)) if error else answer.set_result(value)

    def connection_lost(self, _: Exception | None) -> None:
        self.kill()

    def kill(self) -> None:
        """Only the page that it was working on is blamed."""
        self.is_dead, self.is_ready = True, False
        self._child.kill()
        if self._transport:
            self._transport.abort()
        error: Exception = BrowserLost("the process that was reading the page died")
        while self.waiting:
            if not (answer := self.waiting.popleft()).done():
                answer.set_exception(error)
            error = _Gone()

    def _flush(self) -> None:
        if self._transport and not self.is_dead:
            self._transport.writelines(self._unsent)
        self._unsent = []

    async def _connect(self) -> None:
        self._transport, _ = await asyncio.get_running_loop().create_unix_connection(
            lambda: self, sock=self._socket
        )


class Readers:
    """One to a guida process."""

    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._most = min(cores, _MOST_READERS) if cores > 1 else 0
        self._all: list[_Reader] = []
        self._pages = 0
        self._looked_at = time.monotonic(), time.process_time()
        self._idle_check: asyncio.TimerHandle | None = None

    def place(self, document: Document) -> "RemoteDocument | None":
        """None if the page is better read here."""
        if len(document.body) < SMALLEST_BYTES or document.kind != "html":
            return None
        self._pages += 1
        if not self._pages % _PAGES_A_LOOK:
            self._grow_if_busy()
        ready = [one for one in self._all if one.is_ready]
        return RemoteDocument(document, min(ready, key=lambda one: one.load)) if ready else None

    async def close(self) -> None:
        if self._idle_check:
            self._idle_check.cancel()
        while self._all:
            await (reader := self._all.pop()).connecting
            reader.kill()
        await asyncio.sleep(0)

    def _grow_if_busy(self) -> None:
        (then, used), self._looked_at = self._looked_at, (time.monotonic(), time.process_time())
        if self._pages == _PAGES_A_LOOK:
            return
        self._all = [one for one in self._all if not one.is_dead]
        if self._all:
            wanted = len(self._all) + all(len(one.waiting) >= _BACKLOG for one in self._all)
        else:
            wanted = 2 * (self._looked_at[1] - used > _BUSY * (self._looked_at[0] - then))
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

    def __init__(self, document: Document, reader: _Reader) -> None:
        self._number, self._reader, self._size = next(_numbers), reader, len(document.body)
        self._source: tuple[Any, ...] | None = document.source
        self._answer: asyncio.Future[Any] | None = None
        reader.load += self._size

    async def ask(self, function: Callable[..., Any], *arguments: object) -> tuple[Any] | None:
        """The result, in a tuple. None if the reader has gone, through no fault of this page."""
        if self._reader.is_dead or not self._size:
            return None
        source, self._source = self._source, None
        self._answer = self._reader.ask(self._number, source, function, arguments)
        try:
            return (await self._answer,)
        except _Gone:
            return None

    def close(self, *, is_stuck: bool = False) -> None:
        reader = self._reader
        reader.load -= self._size
        reader.closed.append(self._number)
        self._size = 0
        if is_stuck and reader.waiting and reader.waiting[0] is self._answer:
            reader.kill()


def _rebuilt(kind: type[Exception], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Exception:
    error = kind.__new__(kind, *arguments)
    vars(error).update(attributes)
    return error
