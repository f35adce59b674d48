"""A Node process, and the lines of JSON that pass to and from it. Node is the one in Playwright's wheel."""

import asyncio
import os
import socket
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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


class Node:
    """Node blocks on one socket for the answer to a synchronous call. All else reaches its event loop."""

    def __init__(self, cwd: Path, on_message: Callable[[list[Any]], None], on_death: Callable[[int], None]):
        self._on_message = on_message
        self._on_death = on_death
        self._received = bytearray()
        self._loop = asyncio.get_running_loop()
        calls, their_calls = socket.socketpair()
        events, their_events = socket.socketpair()
        self._calls, self._events = _Outlet(calls), _Outlet(events)
        with their_calls, their_events:
            theirs = (their_calls.fileno(), their_events.fileno())
            try:
                with open(os.devnull) as nothing:  # noqa: PTH123
                    self._child = Tethered(
                        command(*map(str, theirs)), cwd=cwd, stdin=nothing, pass_fds=theirs
                    )
            except OSError as error:
                raise SetupError(f"cannot start Node: {error.strerror}; try fewer workers") from None
        self._loop.add_reader(calls, self._receive)

    def answer(self, message: Any) -> None:
        self._calls.send(message)

    def send(self, message: Any) -> None:
        self._events.send(message)

    def kill(self) -> int:
        self._loop.remove_reader(self._calls.socket)
        status = self._child.kill()
        self._calls.close()
        self._events.close()
        return status

    def _receive(self) -> None:
        try:
            data = self._calls.socket.recv(65536)
        except BlockingIOError:
            return None
        except ConnectionError:
            data = b""
        if not data:
            return self._on_death(self.kill())
        self._received += data
        if b"\n" in data:
            *lines, self._received = self._received.split(b"\n")
            for line in lines:
                if self._calls.is_open:
                    self._on_message(loads(bytes(line)))
        return None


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
