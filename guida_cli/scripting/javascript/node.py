"""A Node process, and the lines of JSON that pass to and from it. Node is the one in Playwright's wheel."""

import asyncio
import os
import socket
from collections import deque
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, Protocol

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.guarded_process import GuardedProcess, schedule_as_batch_work
from guida_cli.scripting.errors import RunnerDied, SetupError

_RUNNER = Path(__file__).with_name("runner.js")


def command(*arguments: str) -> list[str]:
    playwright = find_spec("playwright")
    assert playwright and playwright.origin
    node = os.environ.get("PLAYWRIGHT_NODEJS_PATH") or Path(playwright.origin).parent / "driver" / "node"
    if not os.access(node, os.X_OK):
        raise SetupError(f"JavaScript needs the Node at {node}, which is missing; reinstall playwright")
    return [str(node), "--disable-warning=ExperimentalWarning", str(_RUNNER), *arguments]


class NodeJob(Protocol):
    """One execution, as a Node process sees it."""

    node: "Node | None"
    """Set while it is in a process's backlog."""
    start_message: Any
    """What Node needs to begin it."""

    def receive(self, message: list[Any]) -> None: ...
    def fail(self, error: GuidaError) -> None: ...


OnFree = Callable[["Node", Sequence[NodeJob]], None]
"""Called when a process has finished its backlog or died, with the executions that it never began."""


class Node:
    """One Node process. It blocks on one socket for the answers to synchronous calls, and hears all else on another.

    It works through a backlog of executions by itself. Before each but the first it takes a ticket, which is one
    byte from a pipe. So guida can take back those that have not begun, by reading their tickets itself.
    """

    def __init__(self, cwd: Path, setup: Any, on_free: OnFree) -> None:
        self.backlog: deque[NodeJob] = deque()
        self.ended = 0
        self.starting = True
        self._on_free = on_free
        self._received = bytearray()
        self._loop = asyncio.get_running_loop()
        calls, their_calls = socket.socketpair()
        events, their_events = socket.socketpair()
        self._calls, self._events = _SocketWriter(calls), _SocketWriter(events)
        self._tickets, self._ticket_slot = os.pipe()
        os.set_blocking(self._tickets, False)
        with their_calls, their_events:
            theirs = (their_calls.fileno(), their_events.fileno(), self._tickets)
            try:
                self._child = GuardedProcess(
                    command(*map(str, theirs)), cwd=cwd, stdin=DEVNULL, pass_fds=theirs
                )
            except OSError as error:
                self._close()
                raise SetupError(f"cannot start Node: {error.strerror}; try fewer workers") from None
        schedule_as_batch_work(self._child.process.pid)
        self._loop.add_reader(calls, self._receive)
        self.send(["setup", setup])

    @property
    def is_alive(self) -> bool:
        return self._calls.is_open

    def assign(self, jobs: Sequence[NodeJob]) -> None:
        for job in jobs:
            job.node = self
        self.backlog += jobs
        if len(jobs) > 1:
            os.write(self._ticket_slot, bytes(len(jobs) - 1))
        self.send(["run", *[job.start_message for job in jobs]])

    def recall(self) -> list[NodeJob]:
        """Takes back the executions that have not begun."""
        try:
            unused = len(os.read(self._tickets, len(self.backlog)))
        except BlockingIOError:
            return []
        recalled = [self.backlog.pop() for _ in range(unused)][::-1]
        for job in recalled:
            job.node = None
        return recalled

    def finish_first(self, *, tainted: bool) -> None:
        """Drops the execution that has ended. One that left the process `tainted` was its last, so that is killed."""
        self.backlog.popleft().node = None
        self.ended += 1
        if tainted:
            self.kill()
        elif not self.backlog:
            self._on_free(self, ())

    def answer(self, message: Any) -> None:
        self._calls.send(message)

    def send(self, message: Any) -> None:
        self._events.send(message)

    def kill(self) -> None:
        if not self.is_alive:
            return
        status, unstarted = self._child.kill(), self.recall()
        self._loop.remove_reader(self._calls.socket)
        self._close()
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        while self.backlog:
            job = self.backlog.popleft()
            job.node = None
            job.fail(RunnerDied(how))
        self._on_free(self, unstarted)

    def _close(self) -> None:
        self._calls.close()
        self._events.close()
        os.close(self._tickets)
        os.close(self._ticket_slot)

    def _receive(self) -> None:
        try:
            data = self._calls.socket.recv(65536)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self.kill()
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                if self.starting:
                    self.starting = False  # Its first line only says that it is ready.
                elif self.backlog:
                    self.backlog[0].receive(loads(bytes(line)))


class _SocketWriter:
    """Writes at once where it can, and never blocks the loop on a Node that is busy."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self.socket = end
        self.is_open = True
        self._unsent = bytearray()
        self._waiting = False
        self._loop = asyncio.get_running_loop()

    def send(self, message: Any) -> None:
        self._unsent += f"{dumps(message)}\n".encode()
        if self.is_open and not self._waiting:
            self._write()

    def close(self) -> None:
        self._loop.remove_writer(self.socket)
        self.is_open = False
        self.socket.close()

    def _write(self) -> None:
        try:
            del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent.clear()  # The reader reports the death.
        if self._unsent and not self._waiting:
            self._loop.add_writer(self.socket, self._write)
        elif self._waiting and not self._unsent:
            self._loop.remove_writer(self.socket)
        self._waiting = bool(self._unsent)
