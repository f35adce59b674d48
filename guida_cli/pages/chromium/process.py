"""One Chromium with its driver, from launch to death. For a remote one, that is a connection's life."""

import asyncio
import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from guida_cli.config.browser import BrowserOptions
from guida_cli.pages.chromium.devtools import DevTools, Relayed
from guida_cli.pages.chromium.driver import Driver
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.chromium.flags import flags
from guida_cli.pages.chromium.locate import find_browser, has_display
from guida_cli.pages.chromium.scratch import Scratch, clear_abandoned
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Page

LAUNCH_SECONDS = 60
ANSWER_SECONDS = 10
CLOSE_SECONDS = 4


class Kind(NamedTuple):
    """The options that are a whole browser's, so that pools which differ in them cannot share one."""

    images: bool = True
    endpoint: str | None = None

    @classmethod
    def of(cls, options: BrowserOptions) -> "Kind":
        return cls(endpoint=options.endpoint) if options.endpoint else cls(options.images)


class BrowserProcess:
    browser: "Browser"
    devtools: "CDPSession"

    def __init__(self, kind: Kind, *, headed: bool, on_death: Callable[["BrowserProcess"], None]) -> None:
        self.kind = kind
        self.headed = headed and not kind.endpoint
        self.dead = False
        self.pid: int | None = None
        self.pages_loaded = 0
        self.profiles = 0
        self.unheard_answers = 0
        self.exit_callbacks: set[Callable[[], None]] = set()
        self._on_death = on_death
        self._source = Endpoint(kind.endpoint) if kind.endpoint else find_browser(headed=headed)
        self.has_curtain = isinstance(self._source, Path) and "headless" in self._source.name and not headed
        if self.headed and not has_display():
            raise BrowserUnavailable("there is no display to show windows on. Leave out --headed.")
        self._scratch = Scratch()
        self.driver = Driver(self._scratch.path, self._died)

    async def launch(self) -> None:
        try:
            async with asyncio.timeout(LAUNCH_SECONDS):
                await asyncio.to_thread(clear_abandoned)
                await self._launch()
        except Exception as error:
            if isinstance(self._source, Endpoint):
                raise self._source.unavailable(error) from None
            raise BrowserUnavailable(f"{self._source} cannot start: {_diagnose(error)}") from None

    async def answers(self) -> bool:
        """Whether the browser still works. One that has frozen is given up for dead."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.devtools.send("Browser.getVersion")
        except Exception:
            self._died()
        return not self.dead

    async def devtools_of(self, page: "Page") -> DevTools:
        session = await page.context.new_cdp_session(page)
        return (
            Relayed(session) if self.kind.endpoint else await (await self.driver.line()).divert(session, page)
        )

    async def wake_playwright(self) -> None:
        """From now on it knows all that happens in pages. It has caught up when this returns."""
        await self.devtools.send("Browser.getVersion" if self.kind.endpoint else "guida.wake")

    def loss(self) -> BrowserLost:
        if isinstance(self._source, Endpoint):
            return BrowserLost(f"the connection to the browser at {self._source} dropped")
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
        playwright = await self.driver.start(suppressor=self.has_curtain)
        if isinstance(self._source, Endpoint):
            # Its id stays unknown, so nothing here can kill it. It drops guida's profiles with the connection.
            await self._attach(await self._source.connect(playwright))
            return
        if not self.headed:
            self.driver.favour_throughput()
        browser = await playwright.chromium.launch(
            executable_path=self._source,
            headless=not self.headed,
            args=flags(headed=self.headed, images=self.kind.images),
            chromium_sandbox=os.geteuid() != 0,
            handle_sigint=False,
            handle_sigterm=False,
            handle_sighup=False,
        )
        await self._attach(browser)
        processes = (await self.devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        self.pid = next(process["id"] for process in processes if process["type"] == "browser")

    async def _attach(self, browser: "Browser") -> None:
        self.browser = browser
        browser.on("disconnected", lambda _: self._died())
        self.devtools = await browser.new_browser_cdp_session()

    def _died(self) -> None:
        if not self.dead:
            self.dead = True
            for callback in list(self.exit_callbacks):
                callback()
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
