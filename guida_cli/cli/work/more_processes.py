"""`workers start --processes`: the same command in further processes, each with a share of the workers."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO

import msgspec
from msgspec import structs

from guida_cli.cli import output
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.engine import Engine
from guida_cli.guarded_process import GuardedProcess
from guida_cli.operations.work.summary import Summary, Totals

_POLL_SECONDS = 0.02


def share_of(pools: Sequence[PoolConfig], index: int, processes: int) -> list[PoolConfig]:
    """Together, the shares have each pool's workers and keep its limits for a host."""
    shares = []
    for pool in pools:
        # A Crawl-delay in robots.txt could not be shared out.
        parts = (
            1 if pool.browser.robots else min(processes, pool.concurrency, pool.host_concurrency or processes)
        )
        if index < parts:
            shares.append(
                structs.replace(
                    pool,
                    concurrency=len(range(index, pool.concurrency, parts)),
                    host_concurrency=pool.host_concurrency
                    and len(range(index, pool.host_concurrency, parts)),
                    host_throttle=pool.per_minute_and_host / parts,
                )
            )
    return shares


class MoreProcesses:
    """They end with this process, however that comes about."""

    def __init__(self, arguments: Sequence[str], indexes: Sequence[int]) -> None:
        self.exit_code = 0
        self._are_stopping = False
        self._died: set[GuardedProcess] = set()
        self._children: list[tuple[GuardedProcess, list[bytes], list[threading.Thread]]] = []
        for index in indexes:
            command = [sys.executable, "-P", "-m", "guida_cli", *arguments, "--json", "--share", str(index)]
            child = GuardedProcess(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
            )
            printed, process = list[bytes](), child.process
            readers = [
                threading.Thread(target=printed.extend, args=[process.stdout], daemon=True),
                threading.Thread(target=_pass_on, args=[process.stderr], daemon=True),
            ]
            for reader in readers:
                reader.start()
            self._children.append((child, printed, readers))

    async def watch(self, engine: Engine) -> None:
        """Tells of any that dies, and passes signals on. As for this process, a second one cuts their work off."""
        lifecycle, cut_off_at = engine.runtime.lifecycle, float("inf")
        while True:
            for child, *_ in self._children:
                if (
                    (code := child.process.poll() or 0) < 0
                    and not self._are_stopping
                    and child not in self._died
                ):
                    self._died.add(child)
                    engine.runtime.reporter.warn(
                        f"process {child.process.pid} was killed by signal {-code}. Its workers are gone, "
                        "and the account will lack its items"
                    )
            if lifecycle.cut_off_at < cut_off_at:
                cut_off_at = lifecycle.cut_off_at
                self._stop()
            await asyncio.sleep(_POLL_SECONDS)

    async def finish(self, engine: Engine) -> list[tuple[str, Totals]]:
        """Returns what each has done for each queue."""
        # One that was still starting has not heard of a stop.
        if engine.pools.error or any(pool.was_told_to_stop for pool in engine.pools.started):
            self._stop()
        worked = []
        for child, printed, readers in self._children:
            while child.process.poll() is None:
                await asyncio.sleep(_POLL_SECONDS)
            code = child.kill()
            for reader in readers:
                await asyncio.to_thread(reader.join, 1)
            try:
                summary = msgspec.json.decode(b"".join(printed), type=Summary)
            except msgspec.DecodeError:
                self.exit_code = max(self.exit_code, child in self._died or not self._are_stopping)
                continue
            self.exit_code = max(self.exit_code, code if code in (1, 2) else 0)
            worked += [(account.queue, Totals.of(account)) for account in summary.queues]
        return worked

    def _stop(self) -> None:
        self._are_stopping = True
        for child, *_ in self._children:
            child.process.terminate()


def _pass_on(lines: IO[bytes]) -> None:
    with lines:
        for line in lines:
            output.say(line.decode(errors="replace").rstrip("\n"), to=output.stderr())
