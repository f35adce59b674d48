"""Runs a command, with its wall time, and the memory and processor time of its process tree."""

import os
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import processor

Command = Sequence[str | Path]

# PSS counts a page that Chromium's processes share once. Only Linux has it.
MEMORY_KIND = "PSS" if sys.platform == "linux" else "RSS"


class BenchmarkError(Exception):
    """A run that gives no figure worth reporting."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    readings: list[processor.Reading]
    stdout: str

    def __add__(self, later: "Measurement") -> "Measurement":
        """Two commands, one after the other. The output is that of the later one."""
        peak = max(self.peak_bytes, later.peak_bytes)
        return Measurement(self.seconds + later.seconds, peak, self.readings + later.readings, later.stdout)


def measure(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    sample_every: float = 2.0,
    exit_codes: Sequence[int] = (0,),
) -> Measurement:
    """Run a command that must succeed, with `env` added to the environment.

    A memory sample walks every process's page tables, so samples are rare by default.
    A command that ends within `sample_every` seconds has a peak of 0.
    """
    ended = threading.Event()
    started = time.perf_counter()
    with (
        subprocess.Popen(
            command,
            cwd=cwd,
            env={**environment(), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
        ThreadPoolExecutor(1) as sampler,
    ):
        samples = sampler.submit(_sample, psutil.Process(process.pid), ended, sample_every)
        try:
            stdout, stderr = process.communicate()
            seconds = time.perf_counter() - started
        finally:
            ended.set()
    if process.returncode not in exit_codes:
        last_words = stdout[-2000:] + stderr[-2000:]
        typed = shlex.join(map(str, command))
        raise BenchmarkError(f"`{typed}` exited with {process.returncode}:\n{last_words}")
    return Measurement(seconds, *samples.result(), stdout)


def environment() -> dict[str, str]:
    """The user's own settings must not reach a run: one of them names their real database."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("GUIDA_")}
    wrapper = Path(sys.prefix, "lightpanda")  # See tests/install-tools.sh.
    return own | ({"GUIDA_LIGHTPANDA": str(wrapper)} if wrapper.exists() else {})


def _sample(
    root: psutil.Process, ended: threading.Event, every: float
) -> tuple[int, list[processor.Reading]]:
    peak, readings = 0, []
    with suppress(psutil.NoSuchProcess):
        while not ended.wait(every):
            tree = [root, *root.children(recursive=True)]
            readings.append(processor.read(tree))
            peak = max(peak, sum(map(bytes_in_use, tree)))
    return peak, readings


def bytes_in_use(process: psutil.Process) -> int:
    with suppress(psutil.NoSuchProcess):
        if sys.platform == "linux":
            return process.memory_full_info().pss
        return process.memory_info().rss
    return 0
