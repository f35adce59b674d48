"""A Node process, and the lines of JSON that pass to and from it. Node is the one in Playwright's wheel."""

import asyncio
import os
import socket
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from typing import Any, Protocol

from guida_cli.formats.jsontext import dumps, loads
from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.tether import Tethered

_HOST = Path(__file__).with_name("host.js")


def command(*arguments: str) -> list[str]:
    playwright = find_spec("playwright")
    assert playwright and playwright.origin
    node = os.environ.get("PLAYWRIGHT_NODEJS_PATH") or Path(playwright.origin).parent / "driver" / "node"
    if not os.access(node, os.X_OK):
        raise SetupError(f"JavaScript needs the Node at {node}, which is missing; reinstall playwright")
    return [str(node), "--disable-warning=ExperimentalWarning", str(_HOST), *arguments]


class Listener(Protocol):
    def receive(self, message: list[Any]) -> None: ...
    def died(self, status: int) -> None: ...


class Node:
    """Node blocks on one socket for the answer to a synchronous call. All else reaches its event loop."""

    def __init__(self, cwd: Path, setup: Any) -> None:
        self.listener: Listener | None = None
        self.starting = True
        self._received = bytearray()
        self._loop = asyncio.get_running_loop()
        calls, their_calls = socket.socketpair()
        events, their_events = socket.socketpair()
        self._calls, self._events = _Outlet(calls), _Outlet(events)
        with their_calls, their_events:
            theirs = (their_calls.fileno(), their_events.fileno())
            try:
                self._child = Tethered(command(*map(str, theirs)), cwd=cwd, stdin=DEVNULL, pass_fds=theirs)
            except OSError as error:
                raise SetupError(f"cannot start Node: {error.strerror}; try fewer workers") from None
        self._loop.add_reader(calls, self._receive)
        self.send(["setup", setup])

    @property
    def is_alive(self) -> bool:
        return self._calls.is_open

    def answer(self, message: Any) -> None:
        self._calls.send(message)

    def send(self, message: Any) -> None:
        self._events.send(message)

    def kill(self) -> int:
        status = self._child.kill()
        if not self.is_alive:
            return status
        self.starting = False
        self._loop.remove_reader(self._calls.socket)
        self._calls.close()
        self._events.close()
        return status

    def _receive(self) -> None:
        try:
            data = self._calls.socket.recv(65536)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            status = self.kill()
            if self.listener:
                self.listener.died(status)
            return
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                if self.starting:
                    self.starting = False  # Its first line only says that it is ready.
                elif self.listener:
                    self.listener.receive(loads(bytes(line)))


class _Outlet:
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
