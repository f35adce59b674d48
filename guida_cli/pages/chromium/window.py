"""One Playwright page with its DevTools session, and the translation of its failures."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING, Self

from guida_cli.errors import GuidaError
from guida_cli.pages.chromium.devtools import DevTools
from guida_cli.pages.chromium.extra_headers import ExtraHeaders, RedirectGuard
from guida_cli.pages.chromium.frame import MainFrame
from guida_cli.pages.chromium.process import CLOSE_SECONDS
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.render_suppressor import RenderSuppressor
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.errors import BrowserLost, PageError, reason

if TYPE_CHECKING:
    from playwright.async_api import Download, Page

BLANK_SECONDS = 3
PAGES_PER_SWEEP = 16


class Shows(Enum):
    OWN = auto()
    """A blank page, or one that the current item opened."""
    ERROR = auto()
    """An error page that the current item ran into: fit for a snapshot, and not for a result."""
    LEFTOVER = auto()
    """A page that the current item did not ask for, or not last."""


class Window:
    def __init__(
        self,
        profile: Profile,
        supervisor: Supervisor,
        page: "Page",
        devtools: DevTools,
        owns_profile: bool,
    ) -> None:
        self.profile = profile
        self.supervisor = supervisor
        self.page = page
        self.devtools = devtools
        self.frame = MainFrame(devtools, self._on_navigated)
        self.suppressor = RenderSuppressor(devtools, supervisor)
        self.shows = Shows.OWN
        self.status = 200
        self.loss: BrowserLost | None = None
        self.in_use = False
        self.lent = False
        self.inherited = False
        self.errors_allowed = False
        self.awaits_download = False
        self.pages_loaded = self._swept_at = 0
        self.owns_profile = owns_profile
        self._redirects = RedirectGuard(devtools, profile.extra_headers, ExtraHeaders(page))
        self._popups: list[Page] = []
        self._calls: set[asyncio.Timeout] = set()
        profile.process.exit_callbacks.add(self._on_browser_death)
        page.on("crash", self._on_crash)
        page.on("close", lambda _: self.frame.give_up("the tab was closed"))
        page.on("popup", self._on_popup)
        page.on("download", self._on_download)

    @classmethod
    async def open(cls, profile: Profile, supervisor: Supervisor, *, owns_profile: bool) -> Self:
        try:
            page = await profile.new_page()
            devtools = await profile.process.devtools_of(page)
        except Exception as error:
            if owns_profile:
                await profile.close()
            await profile.process.answers()
            raise BrowserLost(f"the browser could not open a tab: {reason(error)}") from None
        return cls(profile, supervisor, page, devtools, owns_profile)

    @property
    def usable(self) -> bool:
        return self.profile.usable and not self.loss and not self.page.is_closed()

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        """Ends a call when the renderer dies, since DevTools never would, and words its failure."""
        try:
            async with asyncio.timeout(None) as call:
                self._calls.add(call)
                try:
                    yield
                finally:
                    self._calls.discard(call)
        except Exception as error:
            # A call can fail a moment before the news of the death that made it fail.
            if not self.loss:
                await self.profile.process.answers()
            if self.loss:
                raise self.loss from None
            if isinstance(error, GuidaError):
                raise
            raise PageError(reason(error)) from None

    async def blank(self) -> bool:
        """Leaves the page. False if it would not let go."""
        from playwright.async_api import Error

        try:
            await self.page.goto("about:blank", timeout=BLANK_SECONDS * 1000)
            await self.forget_earlier_items()
        except Error:
            return False
        self.shows = Shows.OWN
        return True

    async def forget_earlier_items(self) -> None:
        """Puts their pages out of reach of going back."""
        if self.inherited:
            await self.devtools.send("Page.resetNavigationHistory")
            self.inherited = False

    def end_item(self) -> None:
        self.shows = Shows.LEFTOVER
        self.inherited = True
        self.in_use = self.errors_allowed = False
        self.suppressor.stop_timer()
        self._close_popups()

    def sweep(self) -> None:
        """Left alone, a renderer keeps some hundred pages that it has left, which more than doubles its memory."""
        if self.pages_loaded >= self._swept_at + PAGES_PER_SWEEP:
            self._swept_at = self.pages_loaded
            self.devtools.send("HeapProfiler.collectGarbage")

    async def close(self) -> None:
        process = self.profile.process
        process.exit_callbacks.discard(self._on_browser_death)
        self._redirects.close()
        self.end_item()
        if self.owns_profile:
            await self.profile.close()
        if not self.profile.usable:
            return
        try:
            async with asyncio.timeout(CLOSE_SECONDS):
                await self.page.close()
        except Exception:
            self.supervisor.check(process)

    def _lose(self, loss: BrowserLost) -> None:
        self.loss = self.loss or loss
        while self._calls:
            self._calls.pop().reschedule(0)

    def _on_browser_death(self) -> None:
        self._lose(self.profile.process.loss())

    def _on_crash(self, _: object) -> None:
        self._lose(BrowserLost("the tab crashed"))

    def _on_navigated(self) -> None:
        if self.lent and not self.frame.load and self.frame.url.startswith("http"):
            self.shows = Shows.OWN  # The script went there itself.
        self.pages_loaded += 1
        self.profile.process.pages_loaded += 1

    def _on_popup(self, popup: "Page") -> None:
        popup.on("popup", self._on_popup)
        self._popups.append(popup)
        if not self.in_use:
            self._close_popups()

    def _close_popups(self) -> None:
        while self._popups:
            self.supervisor.spawn(self._popups.pop().close())

    def _on_download(self, download: "Download") -> None:
        if not (self.awaits_download or self.lent):
            self.supervisor.spawn(_discard(download))


async def _discard(download: "Download") -> None:
    await download.cancel()
    await download.delete()
