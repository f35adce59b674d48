"""The `command` of a task or a notifier: a program that gets JSON on standard input, and whose output is logged."""

import asyncio
import codecs
import os
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from guida_cli import masking
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.guarded_process import GuardedProcess
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import LONGEST_MESSAGE

_POLL_SECONDS = 0.02
_SECONDS_TO_TIDY_UP = 3
_PIPE_BYTES = 64 * 1024


async def run_program(
    workspace: Workspace, argv: Sequence[str], input: Any, env: Mapping[str, str], log: Callable[[str], None]
) -> str | None:
    """Returns how it has failed, if it has. `env` is added to guida's environment."""
    masking.add_command(argv)
    masking.add_environment(env)
    child = _start(workspace, argv, input, env)
    assert child.process.stdout
    with child.process.stdout as pipe:
        output = _Output(pipe, log)
        try:
            await _exit_of(child)
        finally:
            try:
                await _ask_to_end(child)
            finally:
                status = child.kill()
                output.finish()
    if not status:
        return None
    how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"{argv[0]} {how}" + (f": {output.last_line}" if output.last_line else "")


def _start(workspace: Workspace, argv: Sequence[str], given: Any, env: Mapping[str, str]) -> GuardedProcess:
    # A file and not a pipe, so that a program may read its input late, or never.
    with tempfile.TemporaryFile(dir=workspace.private_folder()) as input:
        input.write(f"{dumps(given)}\n".encode())
        input.seek(0)
        try:
            return GuardedProcess(
                argv,
                cwd=workspace.root,
                env=environment() | dict(env),
                stdin=input,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            if " " in argv[0]:
                advice = "There is no shell, so each argument is its own member of the list"
            else:
                advice = "Give its path, from the workspace or in full; cron's PATH is short"
            raise UsageError(f'cannot start the command "{argv[0]}": {cause}. {advice}') from None


def environment() -> dict[str, str]:
    """Cron's PATH lacks the folder that guida is installed in, and a command may well be `guida`."""
    path = [*os.get_exec_path(), sysconfig.get_path("scripts")]
    return {**os.environ, "PATH": os.pathsep.join(dict.fromkeys(path))}


async def _exit_of(child: GuardedProcess, until: float = float("inf")) -> None:
    while child.process.poll() is None and time.monotonic() < until:
        await asyncio.sleep(_POLL_SECONDS)


async def _ask_to_end(child: GuardedProcess) -> None:
    if child.process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(os.getpgid(child.process.pid), signal.SIGTERM)
        await _exit_of(child, time.monotonic() + _SECONDS_TO_TIDY_UP)


class _Output:
    def __init__(self, pipe: IO[bytes], log: Callable[[str], None]) -> None:
        self.last_line = ""
        self._descriptor = pipe.fileno()
        self._write = log
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._unfinished = ""
        self._loop = asyncio.get_running_loop()
        os.set_blocking(self._descriptor, False)
        self._loop.add_reader(self._descriptor, self._read)

    def finish(self) -> None:
        self._read()
        self._loop.remove_reader(self._descriptor)
        if rest := self._unfinished + self._decoder.decode(b"", final=True):
            self._log(rest)

    def _read(self) -> None:
        try:
            data = os.read(self._descriptor, _PIPE_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._loop.remove_reader(self._descriptor)
        *lines, self._unfinished = (self._unfinished + self._decoder.decode(data)).split("\n")
        if len(self._unfinished) > 2 * LONGEST_MESSAGE:
            # The end waits, since it may be the beginning of a secret.
            masked = masking.mask(self._unfinished)
            lines, self._unfinished = [*lines, masked[:-LONGEST_MESSAGE]], masked[-LONGEST_MESSAGE:]
        for line in lines:
            self._log(line.removesuffix("\r"))

    def _log(self, line: str) -> None:
        self._write(line)
        self.last_line = line.strip() or self.last_line
