"""Playwright's driver: a Node process that must outlive Ctrl-C, and whose death must be noticed."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from guida_cli.pages.chromium.devtools import Line

if TYPE_CHECKING:
    from playwright.async_api import Playwright

_PRELOAD = Path(__file__).with_name("driver.js")


class Driver:
    def __init__(self, folder: Path, on_exit: Callable[[], None]) -> None:
        self._folder = folder
        self._on_exit = on_exit
        self._playwright: Playwright | None = None
        self._line: asyncio.Future[Line] = asyncio.get_running_loop().create_future()
        self.pid: int | None = None

    async def start(self, *, suppressor: bool) -> "Playwright":
        """Only one driver may be starting at a time, since it is set up through the environment."""
        from playwright.async_api import async_playwright

        # The driver keeps little for long, so a small young generation spares 30 MB at no cost.
        options = f"--max-semi-space-size=1 --require {json.dumps(str(_PRELOAD), ensure_ascii=False)}"
        settings = {
            "GUIDA_DRIVER_FOLDER": str(self._folder),
            "GUIDA_DRIVER_CURTAIN": "on" if suppressor else "",
        }
        lifeline = await asyncio.start_unix_server(self._watch, self._folder / "lifeline", limit=2**30)
        try:
            with _environment(NODE_OPTIONS=options, **settings):
                self._playwright = await async_playwright().start()
        finally:
            lifeline.close()
        return self._playwright

    async def line(self) -> Line:
        return await asyncio.shield(self._line)

    def favour_throughput(self) -> None:
        """For the driver, and a browser that it has yet to start. Their share of the processor stays the same.

        A page wakes their threads over and over. As batch work, a woken thread lets the running one finish
        first, which saves a tenth of a page's cost.
        """
        if sys.platform == "linux" and self.pid:
            with suppress(OSError):
                os.sched_setscheduler(self.pid, os.SCHED_BATCH, os.sched_param(0))

    async def stop(self) -> None:
        """Ends the driver, which first closes its browser."""
        if self._playwright:
            await self._playwright.stop()

    def kill(self) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    async def _watch(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError, ValueError):
                self.pid = int(await reader.readline())
                self._line.set_result(line := Line(writer))
                await line.listen(reader)
            self.pid = None
            self._on_exit()
        finally:
            writer.close()


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    """Playwright gives its driver this process's environment, and has no other way to configure it."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
