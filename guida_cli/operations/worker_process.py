"""Runs scripts for the Python API, in a child process. `cli/api_worker.py` is the other end.

Scripts need a process that guida owns: their timeouts use signals, their output is captured, and they run in the
workspace's folder. The two processes exchange lines of JSON over a socket, and the child stops if that closes.
"""

import asyncio
import logging
import socket
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Generic, TypeVar

from msgspec import Raw, Struct, json

from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations.worker_starter import Starters
from guida_cli.operations.workspace import Workspace

T = TypeVar("T")

logger = logging.getLogger("guida")
SIZE_DIGITS = 10
"""A request begins with its size."""
_STOP = b"s"


class Crawl(Struct, frozen=True, tag=True):
    name: str
    accept: bool = False


class Drain(Struct, frozen=True, tag=True):
    queues: list[str]


class RunTask(Struct, frozen=True, tag=True):
    name: str


class LogMessage(Struct, frozen=True, tag=True):
    level: int
    text: str


class Returned(Struct, frozen=True, tag=True):
    value: Raw


class Raised(Struct, frozen=True, tag=True):
    message: str
    is_usage_error: bool


Request = Crawl | Drain | RunTask
Message = LogMessage | Returned | Raised


class WorkerProcess(Generic[T]):
    """One request, carried out by a process of its own. Call `wait` or `wait_async` once."""

    def __init__(self, workspace: Workspace, starters: Starters, request: Request, returns: type[T]) -> None:
        self._returns, self._starters = returns, starters
        self._ending: Returned | Raised | None = None
        self._starter = starters.take(workspace.environment())
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._starter.start(theirs)
        text = json.encode(request)
        self._send(b"%0*d%s" % (SIZE_DIGITS, len(text), text))

    def wait(self) -> T:
        """Returns the result. On KeyboardInterrupt, it first lets the running items finish."""
        with self._socket, self._socket.makefile("rb") as lines:
            try:
                self._relay(lines)
            except BaseException:
                self._send(_STOP)
                self._relay(lines)
                self._starter.wait()
                self._starter.close()
                raise
            return self._result()

    async def wait_async(self) -> T:
        """As `wait`, and a cancellation lets the running items finish."""
        # A thread of its own, since a long drain must not take one of the loop's few.
        thread = ThreadPoolExecutor(1, "guida")
        waiting = asyncio.wrap_future(thread.submit(copy_context().run, self.wait))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(waiting)
        except asyncio.CancelledError:
            self._send(_STOP)
            with suppress(GuidaError):
                await waiting
            raise

    def _relay(self, lines: Iterable[bytes]) -> None:
        """Logs the child's messages until it ends."""
        while not self._ending and (line := _next_line(lines)).endswith(b"\n"):
            message = json.decode(line, type=Message)
            if isinstance(message, LogMessage):
                logger.log(message.level, "%s", message.text)
            else:
                self._ending = message

    def _send(self, data: bytes) -> None:
        with suppress(OSError):  # The worker has ended.
            self._socket.sendall(data)

    def _result(self) -> T:
        code, output = self._starter.wait()
        self._starters.give_back(self._starter)
        if not self._ending:
            raise GuidaError(
                f"guida's worker process ended early, with code {code}. "
                f"The next run takes up its unfinished items.\n{output[-2000:]}".strip()
            )
        if output:
            logger.info("%s", output)
        if isinstance(self._ending, Raised):
            raise (UsageError if self._ending.is_usage_error else GuidaError)(self._ending.message)
        return json.decode(self._ending.value, type=self._returns)


def _next_line(lines: Iterable[bytes]) -> bytes:
    # A worker that dies with bytes unread resets the link.
    with suppress(ConnectionError):
        return next(iter(lines), b"")
    return b""
