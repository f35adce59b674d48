"""Playwright, which acts on pages. Its driver, a Node process, starts only when a script first needs it."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from guida_cli.pages.chromium import sources
from guida_cli.pages.chromium.devtools import DevToolsConnection
from guida_cli.pages.chromium.relay import Relay
from guida_cli.pages.errors import BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, CDPSession, Playwright

START_SECONDS = 60

_starting: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class Driver:
    def __init__(
        self,
        connection: DevToolsConnection,
        folder: Path,
        on_exit: Callable[[], None],
        *,
        ca: str | None,
        is_local: bool,
    ) -> None:
        self.relay = Relay(connection, self._on_disconnect)
        self.pid: int | None = None
        self._folder = folder
        self._on_exit = on_exit
        self._ca = ca
        self._is_local = is_local
        self._playwright: Playwright | None = None
        self._browser: asyncio.Task[Browser] | None = None
        self._session: CDPSession | None = None
        self._adopting = asyncio.Lock()

    async def adopt(
        self, context_id: str, pages: Iterable[str], settings: dict[str, Any]
    ) -> "BrowserContext":
        """Gives Playwright one of guida's contexts, with the pages that are open in it by then."""
        self._browser = self._browser or asyncio.create_task(self._start())
        browser = await asyncio.shield(self._browser)
        async with self._adopting:
            self.relay.offered = context_id
            try:
                context = await browser.new_context(**settings)
            finally:
                self.relay.offered = None
        for target_id in pages:
            self.relay.show(target_id)
        return context

    async def catch_up(self) -> None:
        """When this returns, Playwright has heard all that the browser had said."""
        if self._session:
            await self._session.send("Browser.getVersion")

    async def stop(self, patience: float) -> None:
        if not self._browser:
            return
        # A driver that is cut off halfway through its start cannot be told to stop.
        await asyncio.wait([self._browser], timeout=3)
        self._browser.cancel()
        if self._playwright:
            pid, stopping = self.pid, asyncio.ensure_future(self._playwright.stop())
            await asyncio.wait([stopping], timeout=patience or 0.1)
            if not stopping.done() and pid:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                await asyncio.wait([stopping], timeout=3)
        await self.relay.close()

    async def _start(self) -> "Browser":
        try:
            async with asyncio.timeout(START_SECONDS):
                playwright = self._playwright = await self._spawn()
                await playwright.selectors.register("guida", sources.selector_engine(), content_script=True)
                browser = await playwright.chromium.connect_over_cdp(
                    await self.relay.listen(),
                    artifacts_dir=self._folder / "downloads",
                    is_local=self._is_local,
                    no_defaults=True,
                )
                self._session = await browser.new_browser_cdp_session()
                return browser
        except Exception as error:
            raise BrowserUnavailable(
                f"Playwright, which acts on pages, cannot start: {reason(error)}"
            ) from None

    def _on_disconnect(self) -> None:
        """A driver that gives up as it starts is no crash. The browser goes on, and the start says why."""
        if self._session:
            self._on_exit()

    async def _spawn(self) -> "Playwright":
        from playwright.async_api import async_playwright

        # The driver keeps little for long, so a small young generation spares 30 MB at no cost.
        preload = json.dumps(str(sources.FOLDER / "driver.js"), ensure_ascii=False)
        settings = {"NODE_OPTIONS": f"--max-semi-space-size=1 --require {preload}"}
        settings |= {"GUIDA_DRIVER_FOLDER": str(self._folder), "no_proxy": _with_loopback("no_proxy")}
        if self._ca:
            settings["NODE_EXTRA_CA_CERTS"] = self._ca
        async with _starting.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            with _environment(settings):
                playwright = await async_playwright().start()
        self.pid = int((self._folder / "driver.pid").read_text())
        return playwright


def _with_loopback(name: str) -> str:
    """The relay's address must not be given to a proxy."""
    return ",".join(filter(None, [os.environ.get(name) or os.environ.get(name.upper()), "127.0.0.1"]))


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    """Playwright gives its driver this process's environment, and has no other way to configure it."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
