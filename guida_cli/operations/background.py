"""Running a guida command in a process that outlives its caller."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from select import select
from typing import Any

from msgspec import Struct, json

from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import storable

_READY_PIPE = "GUIDA_READY_PIPE"
_LOGS_KEPT = 50


class Ready(Struct, frozen=True, tag=True):
    """Sent by the background process once its work is under way."""

    exit_code: int = 0
    result: Any = None


class Failed(Struct, frozen=True, tag=True):
    """Sent in place of `Ready`, when the work could not start."""

    error: str


class Detached(Struct, frozen=True):
    pid: int
    log: Path
    exit_code: int
    ready: Ready | None
    """None if the process ended first."""
    error: str | None
    """Why it did, if it could say."""
    reaper: threading.Thread
    """It ends when the process does. Without it, a caller that lives on would collect zombies."""


class Caller:
    """In the background process, whoever is waiting to hear that it is under way."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._pipe = os.fdopen(descriptor, "wb")

    def release(self, answer: Ready | Failed) -> None:
        """Sends the answer, if it is the first. The work goes on even if the caller has gone."""
        if not self._pipe.closed:
            with suppress(BrokenPipeError), self._pipe:
                self._pipe.write(json.encode(answer) + b"\n")


@cache
def caller() -> Caller | None:
    """Whoever started this process in the background, if anyone did."""
    descriptor = os.environ.pop(_READY_PIPE, None)
    return Caller(int(descriptor)) if descriptor else None


def report_failure(error: str) -> None:
    """Tells a caller that is still waiting why the work did not start."""
    if waiting := caller():
        waiting.release(Failed(storable(error)))


def detach(workspace: Workspace, arguments: Sequence[str], relay: Callable[[str], object]) -> Detached:
    """Runs `guida ARGUMENTS`, and passes its log to `relay` until it is under way or has ended."""
    log = _new_log(workspace)
    listening, telling = os.pipe()
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "guida_cli", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=workspace.environment() | {_READY_PIPE: str(telling)},
            pass_fds=[telling],
            start_new_session=True,
        )
    os.close(telling)
    with os.fdopen(listening, "rb") as pipe, log.open(encoding="utf-8", errors="replace") as written:
        try:
            while not select([pipe], [], [], 0.05)[0]:
                relay(written.read())
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)
            raise
        line = pipe.readline()
        answer = json.decode(line, type=Ready | Failed) if line else None
        ready, error = (None, answer.error) if isinstance(answer, Failed) else (answer, None)
        exit_code = ready.exit_code if ready else process.wait()
        relay(written.read())
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    return Detached(process.pid, log, exit_code, ready, error, reaper)


def _new_log(workspace: Workspace) -> Path:
    folder = workspace.private_folder("logs")
    month_ago = time.time() - 30 * 86400
    for old in sorted(folder.iterdir())[:-_LOGS_KEPT]:
        if old.stat().st_mtime < month_ago:
            old.unlink(missing_ok=True)
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.log"
