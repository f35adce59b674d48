"""One running Chromium with its driver, from launch to death."""

import asyncio
import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from guida_cli.browser.driver import Driver
from guida_cli.browser.errors import BrowserLost, BrowserUnavailable, reason
from guida_cli.browser.flags import flags
from guida_cli.browser.locate import find_browser
from guida_cli.browser.scratch import Scratch, clear_abandoned

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession

LAUNCH_SECONDS = 60
ANSWER_SECONDS = 10
CLOSE_SECONDS = 4


class BrowserProcess:
    browser: "Browser"
    devtools: "CDPSession"

    def __init__(self, *, headed: bool, images: bool, on_death: Callable[["BrowserProcess"], None]) -> None:
        self.headed = headed
        self.images = images
        self.dead = False
        self.pid: int | None = None
        self.pages_loaded = 0
        self.profiles = 0
        self.mourners: set[Callable[[], None]] = set()
        self._on_death = on_death
        self._executable = find_browser(headed=headed)
        self.has_curtain = "headless" in self._executable.name and not headed
        if headed and sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            raise BrowserUnavailable("there is no display to show windows on. Leave out --headed.")
        self._scratch = Scratch()
        self.driver = Driver(self._scratch.path, self._died)

    async def launch(self) -> None:
        try:
            async with asyncio.timeout(LAUNCH_SECONDS):
                await asyncio.to_thread(clear_abandoned)
                await self._launch()
        except Exception as error:
            raise BrowserUnavailable(f"{self._executable} cannot start: {_diagnose(error)}") from None

    async def answers(self) -> bool:
        """Whether the browser still works. One that has frozen is given up for dead."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.devtools.send("Browser.getVersion")
        except Exception:
            self._died()
        return not self.dead

    def loss(self) -> BrowserLost:
        return BrowserLost("the browser died while the tab was in use")

    async def close(self) -> None:
        if self.dead:
            self._kill()
        self._died()
        stopping = asyncio.ensure_future(self.driver.stop())
        await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
        if not stopping.done() or self.driver.pid:
            self._kill()
            await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
        await asyncio.to_thread(self._scratch.remove)

    async def _launch(self) -> None:
        playwright = await self.driver.start(curtain=self.has_curtain)
        self.browser = await playwright.chromium.launch(
            executable_path=self._executable,
            headless=not self.headed,
            args=flags(headed=self.headed, images=self.images),
            chromium_sandbox=os.geteuid() != 0,
            handle_sigint=False,
            handle_sigterm=False,
            handle_sighup=False,
        )
        self.browser.on("disconnected", lambda _: self._died())
        self.devtools = await self.browser.new_browser_cdp_session()
        processes = (await self.devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        self.pid = next(process["id"] for process in processes if process["type"] == "browser")

    def _died(self) -> None:
        if not self.dead:
            self.dead = True
            for mourn in list(self.mourners):
                mourn()
            self._on_death(self)

    def _kill(self) -> None:
        # Playwright gives Chromium a process group of its own. The id may be another's by now, or
        # belong to a container's numbering, so it counts only while the connection is up.
        if self.pid and self.browser.is_connected():
            with suppress(OSError):
                if (group := os.getpgid(self.pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
        self.driver.kill()


def _diagnose(error: Exception) -> str:
    log = str(error)
    advice = "Run `guida browser install`, or set GUIDA_BROWSER to another browser."
    if isinstance(error, TimeoutError):
        return f"it did not answer within {LAUNCH_SECONDS} s. {advice}"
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
    complaints = re.findall(r"\[err\] (.+)", log)
    return f"{(complaints[-1] if complaints else reason(error)).rstrip('.')}. {advice}"
