"""Sends what Python scripts print to their task's log, which keeps standard output for results."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

from guida_cli import masking
from guida_cli.scripting.python.running import RUNNING


class _Router(io.TextIOWrapper):
    def __init__(self, otherwise: TextIO) -> None:
        super().__init__(open(os.dup(2), "wb", 0), "utf-8", "backslashreplace")  # noqa: PTH123, SIM115
        self._otherwise = otherwise

    def write(self, text: str) -> int:
        running = RUNNING.get()
        if running is None:
            self._otherwise.write(masking.mask(text))
        else:
            running.print(text)
        return len(text)


@contextmanager
def captured() -> Iterator[None]:
    """Redirects the process's output. Programs that scripts start write their standard output to standard error."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with _Router(sys.stderr) as router, redirect_stdout(router), redirect_stderr(router):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
