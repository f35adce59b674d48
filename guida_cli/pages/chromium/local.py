"""A Chromium that guida starts. DevTools runs over a socket pair, so no other process can reach it."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from guida_cli.guarded_process import schedule_as_batch_work
from guida_cli.pages.chromium import nss
from guida_cli.pages.chromium.devtools import DevToolsConnection
from guida_cli.pages.chromium.flags import flags, launch_flags
from guida_cli.pages.errors import BrowserUnavailable, reason

MOST_BYTES = 4 * 1024**3
"""For each of Chromium's processes, on Linux. A page that wants more crashes its own tab."""

# Chromium takes DevTools on the descriptors 3 and 4, and ends when they close.
_START = 'ulimit -c 0; exec "$@" 3<&0 4<&0 </dev/null'
_CAP = f"ulimit -d {MOST_BYTES >> 10} 2>/dev/null; " if sys.platform == "linux" else ""
_COMPLAINT_BYTES = 8192


class LocalBrowser(asyncio.Protocol):
    def __init__(self, program: Path, folder: Path, *, headed: bool, images: bool, ca: str | None) -> None:
        self.pid: int | None = None
        self._program = program
        self._folder = folder
        self._headed = headed
        self._ca = ca
        self._flags = [
            *launch_flags(headed=headed, sandbox=os.geteuid() != 0),
            *flags(headed=headed, images=images),
            f"--user-data-dir={folder / 'profile'}",
        ]
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: asyncio.Transport | None = None
        self._connection = DevToolsConnection(self._write)
        self._unread: list[bytes] = []
        self._complaints = b""
        self._on_close: Callable[[], None] = lambda: None

    async def connect(self, on_close: Callable[[], None]) -> DevToolsConnection:
        self._on_close = on_close
        loop, environment = asyncio.get_running_loop(), {**os.environ, "TMPDIR": str(self._folder)}
        if self._ca and sys.platform == "linux":
            environment |= await asyncio.to_thread(nss.home_trusting, self._ca, self._folder)
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, since a signal to guida's group is meant to let running items finish.
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _CAP + _START, "sh", str(self._program), *self._flags],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                start_new_session=True,
            )
        self.pid = self._process.pid
        if not self._headed:
            # A page wakes Chromium's threads over and over, so this saves a tenth of its cost.
            schedule_as_batch_work(self.pid)
        assert self._process.stdout
        os.set_blocking(self._process.stdout.fileno(), False)
        loop.add_reader(self._process.stdout.fileno(), self._read_complaints)
        self._pipe, _ = await loop.create_unix_connection(lambda: self, sock=ours)
        return self._connection

    def data_received(self, data: bytes) -> None:
        first, *rest = data.split(b"\0")
        self._unread.append(first)
        if rest:
            messages, self._unread = [b"".join(self._unread), *rest[:-1]], rest[-1:]
            for message in messages:
                self._connection.receive(message)

    def connection_lost(self, _: Exception | None) -> None:
        self._on_close()

    async def close(self) -> None:
        """It is killed, since it holds nothing that outlasts it."""
        if self._pipe:
            self._pipe.abort()
        if (process := self._process) and process.stdout:
            # Until it is waited for, its id cannot be another process's.
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            asyncio.get_running_loop().remove_reader(process.stdout.fileno())
            process.stdout.close()
            await asyncio.to_thread(process.wait)

    def unavailable(self, error: Exception) -> BrowserUnavailable:
        if self._process:
            self._read_complaints()
        return BrowserUnavailable(
            f"{self._program} cannot start: {_diagnose(error, self._complaints.decode(errors='replace'))}"
        )

    def _write(self, messages: list[str]) -> None:
        if self._pipe and not self._pipe.is_closing():
            self._pipe.write("\0".join([*messages, ""]).encode())

    def _read_complaints(self) -> None:
        assert self._process and self._process.stdout
        with suppress(BlockingIOError, ValueError):
            if not (said := os.read(descriptor := self._process.stdout.fileno(), 65536)):
                asyncio.get_running_loop().remove_reader(descriptor)
            self._complaints = (self._complaints + said)[-_COMPLAINT_BYTES:]


def _diagnose(error: Exception, log: str) -> str:
    advice = "Run `guida browser install`, or set GUIDA_BROWSER to another browser."
    if isinstance(error, TimeoutError):
        return f"it did not answer in time. {advice}"
    if library := re.search(r"error while loading shared libraries: ([^:\s]+)", log):
        return f"it needs the library {library[1]}. {advice}"
    if re.search(r"sandboxing failed|No usable sandbox|SUID sandbox|Failed to move to new namespace", log):
        return (
            "its sandbox does not work here. Allow unprivileged user namespaces, or set GUIDA_BROWSER to "
            "a browser that brings its own sandbox, such as Google Chrome or Debian's with chromium-sandbox."
        )
    if "path too long" in log:
        return "the temporary folder's path is too long for a socket. Set TMPDIR to a shorter one."
    if re.search(r"Missing X server|XServer", log):
        return "it cannot reach the display. Check DISPLAY, or leave out --headed."
    complaint = log.strip().rpartition("\n")[2] or (
        "it ended at once" if "closed" in str(error) else reason(error)
    )
    return f"{complaint.rstrip('.')}. {advice}"
