"""Starts the Python API's worker processes without loading guida for each. `cli/api_starter.py` is the other end."""

import os
import socket
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from io import RawIOBase
from typing import Any

_OUTPUT_KEPT = 100_000


class Starter:
    """A process that has loaded guida, and forks one worker at a time. It reports each one's exit code."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._made_for = _circumstances(environment)
        self._socket, theirs = socket.socketpair()
        self._reports = self._socket.makefile("rb", buffering=0)
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "guida_cli.cli.api_starter", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.close = weakref.finalize(
            self, _end, os.getpid(), self._process, self._reports, self._socket, self._output
        )

    def suits(self, environment: dict[str, str]) -> bool:
        return self._made_for == _circumstances(environment) and self._process.poll() is None

    def start(self, link: socket.socket) -> None:
        """The worker gets `link`, and reads its request there."""
        self._output.seek(0)
        self._output.truncate()
        with suppress(ConnectionError):  # `wait` tells of it.
            socket.send_fds(self._socket, [b"w"], [link.fileno()])

    def wait(self) -> tuple[int, str]:
        """Returns the worker's exit code, and the end of what it has printed."""
        code = self._process.wait() if (reported := self._report()) is None else reported
        size = os.fstat(self._output.fileno()).st_size
        printed = os.pread(self._output.fileno(), _OUTPUT_KEPT, max(size - _OUTPUT_KEPT, 0))
        return code, printed.decode(errors="replace").strip()

    def _report(self) -> int | None:
        with suppress(ConnectionError, ValueError):
            return int(self._reports.readline())
        return None


class Starters:
    """Those of one connection. It keeps one between calls. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[Starter] = []

    def take(self, environment: dict[str, str]) -> Starter:
        with suppress(IndexError):
            if (starter := self._idle.pop()).suits(environment):
                return starter
            starter.close()
        return Starter(environment)

    def give_back(self, starter: Starter) -> None:
        self.close()
        self._idle.append(starter)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _circumstances(environment: dict[str, str]) -> tuple[Any, ...]:
    """What a worker would get from the starter, and must be as if it had been started now."""
    return os.getpid(), os.geteuid(), environment


def _end(owner: int, process: subprocess.Popen[bytes], *files: RawIOBase | socket.socket) -> None:
    for file in files:
        file.close()
    if os.getpid() == owner:
        # A worker that is still running stops in good order, since its link closes too.
        process.terminate()
        process.wait()
