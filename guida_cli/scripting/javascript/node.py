"""A Node process, and the lines of JSON that pass to and from it. Node is the one in Playwright's wheel."""

import asyncio
import os
import socket
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, Protocol

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dump_bytes, loads
from guida_cli.guarded_process import GuardedProcess, schedule_as_batch_work
from guida_cli.scripting.errors import SetupError

_RUNNER = Path(__file__).with_name("runner.js")
_CHUNK = 120_000
"""Just below the size for which each read would have memory mapped for it."""


def command(*arguments: str) -> list[str]:
    playwright = find_spec("playwright")
    assert playwright and playwright.origin
    node = os.environ.get("PLAYWRIGHT_NODEJS_PATH") or Path(playwright.origin).parent / "driver" / "node"
    if not os.access(node, os.X_OK):
        raise SetupError(f"JavaScript needs the Node at {node}, which is missing; reinstall playwright")
    # Only with this flag does a shared process hear of a script's `import()`.
    flags = ["--experimental-vm-modules"] if arguments[:1] == ("shared",) else []
    return [str(node), "--disable-warning=ExperimentalWarning", *flags, str(_RUNNER), *arguments]


def line_of(message: Any) -> bytes:
    return dump_bytes(message) + b"\n"


class NodeJob(Protocol):
    """One execution, as a Node process sees it."""

    id: int
    node: "Node | None"
    """The process that it is in, or is in line for."""

    @property
    def is_writing(self) -> bool:
        """Whether one of its writes is on its way to the disk."""

    def start_message(self) -> Any:
        """What Node needs to begin it."""

    def receive(self, message: list[Any]) -> None: ...
    def fail(self, error: GuidaError) -> None: ...


class Node(ABC):
    """One Node process. It blocks on one socket for the answers to synchronous calls, and hears all else on another."""

    def __init__(self, mode: str, descriptor: int, cwd: Path, setup: Any) -> None:
        """`mode` names the .js file that serves, and `descriptor` is one more that it needs."""
        self.starting = True
        self._received = bytearray()
        self._loop = asyncio.get_running_loop()
        calls, their_calls = socket.socketpair()
        events, their_events = socket.socketpair()
        self._calls, self._events = _SocketWriter(calls), _SocketWriter(events)
        with their_calls, their_events:
            theirs = (their_calls.fileno(), their_events.fileno(), descriptor)
            try:
                self._child = GuardedProcess(
                    command(mode, *map(str, theirs)), cwd=cwd, stdin=DEVNULL, pass_fds=theirs
                )
            except (OSError, SetupError) as error:
                self._close()
                if isinstance(error, OSError):
                    raise SetupError(f"cannot start Node: {error.strerror}; try fewer workers") from None
                raise
        schedule_as_batch_work(self._child.process.pid)
        self._loop.add_reader(calls, self._receive)
        self._events.send(line_of(["setup", setup]))

    @property
    def is_alive(self) -> bool:
        return self._calls.is_open

    @abstractmethod
    def keeps_waiting(self, job: NodeJob) -> bool:
        """Whether the process is starting, or is busy with another execution."""

    @abstractmethod
    def finish(self, job: NodeJob, *, tainted: bool, milliseconds: float) -> None:
        """Drops an execution that has ended. One that is `tainted` has left work running."""

    @abstractmethod
    def withdraw(self, job: NodeJob) -> None:
        """Cancels an execution, whether or not it has begun."""

    def answer(self, line: bytes) -> None:
        self._calls.send(line)

    def send(self, line: bytes) -> None:
        self._events.send(line)

    def kill(self) -> None:
        if self.is_alive:
            status = self._child.kill()
            self._loop.remove_reader(self._calls.socket)
            self._on_death(
                f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            )

    @abstractmethod
    def _on_message(self, message: list[Any]) -> None:
        """A message starts with its execution's id, and then its kind."""

    @abstractmethod
    def _on_death(self, how: str) -> None:
        """Must call `_close`."""

    def _close(self) -> None:
        self._calls.close()
        self._events.close()

    def _receive(self) -> None:
        try:
            data = self._calls.socket.recv(_CHUNK)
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
                elif self.is_alive:
                    self._on_message(loads(line))


class _SocketWriter:
    """Writes at once where it can, and never blocks the loop on a Node that is busy."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self.socket = end
        self.is_open = True
        self._unsent = bytearray()
        self._waiting = False
        self._loop = asyncio.get_running_loop()

    def send(self, lines: bytes) -> None:
        self._unsent += lines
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
