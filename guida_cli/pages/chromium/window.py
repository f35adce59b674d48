"""One of the browser's pages, with its DevTools session, and the translation of its failures."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from enum import Enum, auto
from typing import TYPE_CHECKING

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import GuidaError
from guida_cli.pages import messages
from guida_cli.pages.chromium.capture import Capture
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.chromium.dialogs import Dialogs
from guida_cli.pages.chromium.downloads import BrowserDownload
from guida_cli.pages.chromium.frame import MainFrame
from guida_cli.pages.chromium.interception import Interception
from guida_cli.pages.chromium.process import CLOSE_SECONDS
from guida_cli.pages.chromium.realms import Realms
from guida_cli.pages.chromium.render_suppressor import RenderSuppressor
from guida_cli.pages.errors import BrowserLost, PageError, reason
from guida_cli.pages.watch import PageWatch

if TYPE_CHECKING:
    from playwright.async_api import Page

    from guida_cli.pages.chromium.profile import Profile

BLANK_SECONDS = 3
POPUP_SECONDS = 30
PAGES_PER_SWEEP = 16


class Shows(Enum):
    OWN = auto()
    """A blank page, or one that the current item opened."""
    ERROR = auto()
    """An error page that the current item ran into: fit for a snapshot, and not for a result."""
    LEFTOVER = auto()
    """A page that the current item did not ask for, or not last."""


class Window:
    status = 200
    loss: BrowserLost | None = None
    page: "Page | None" = None
    """Playwright's view of it, once something has needed that."""
    in_use = inherited = errors_allowed = owns_profile = False
    lent = False
    """A script has taken its Playwright page."""
    has_acted = False
    """An action has come since the script last opened a page, so that a new tab is the script's to read."""
    awaited_download: asyncio.Future[BrowserDownload] | None = None
    _is_routed = False
    _next_popup: str | None = None
    pages_loaded = _swept_at = _popups_to_come = 0

    def __init__(
        self, profile: "Profile", devtools: DevToolsSession, target_id: str, opener: "Window | None"
    ) -> None:
        """The page runs nothing until the commands that this sends have been obeyed."""
        options, process = profile.identity.options, profile.process
        self.profile = profile
        self.supervisor = profile.supervisor
        self.devtools = devtools
        self.opener = opener
        self.popups: list[Window] = []
        self.shows = Shows.OWN
        self.is_followed = bool(opener and opener.has_acted)
        self.frame = MainFrame(devtools, target_id, self._on_navigated, profile.note_visit)
        self.dialogs = Dialogs(devtools)
        self.suppressor = RenderSuppressor(devtools, self.supervisor)
        # A remote browser's command line, where images are otherwise turned off, is not guida's to set.
        refuses_images = bool(options.endpoint and not options.images)
        self.requests = Interception(
            profile.identity, self.frame, self.supervisor.spawn, refuses_images=refuses_images
        )
        self.requests.page.is_relayed = self._is_relayed
        self.realms = Realms(
            devtools, target_id, options, self.requests, profile.intercept, suppressed=process.can_suppress
        )
        self._calls: set[asyncio.Timeout] = set()
        if profile.intercepts:
            self.requests.turn_on()
        if profile.has_service_worker:
            self.realms.bypass_service_workers()
        if viewport := viewport_of(options, headed=process.headed):
            screen = {"screenWidth": viewport["width"], "screenHeight": viewport["height"]}
            devtools.send(
                "Emulation.setDeviceMetricsOverride",
                {**viewport, **screen, "deviceScaleFactor": 1, "mobile": False},
            )
        devtools.send("Emulation.setFocusEmulationEnabled", {"enabled": True})
        devtools.on("Inspector.targetCrashed", lambda _: self._lose(BrowserLost("the tab crashed")))
        devtools.on("Page.frameAttached", lambda _: profile.intercept())
        devtools.on("Page.windowOpen", self._on_window_open)
        devtools.on_close = self._on_close
        process.exit_callbacks.add(self._on_browser_death)
        process.driver.relay.watchers[target_id] = self
        # Until a worker takes it, it may be a page that a script has opened through Playwright.
        self.dialogs.are_for_others = opener.lent if opener else True
        if opener:
            opener.adopt_popup(self)

    @property
    def usable(self) -> bool:
        return self.profile.usable and not self.loss and not self.devtools.closed

    @property
    def front(self) -> "Window":
        """The latest tab that an action has opened from this one, or else this one."""
        shown = (
            one for one in reversed(self.popups) if one.is_followed and one.usable and one.frame.has_page
        )
        return popup.front if (popup := next(shown, None)) else self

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

    async def until(self, condition: Callable[[], bool]) -> None:
        await self.frame.until(lambda: condition() or self.devtools.closed)

    async def await_popups(self) -> None:
        """Waits for the tabs that an action is opening to show their pages."""
        if self._popups_to_come:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.until(lambda: not self._popups_to_come), BLANK_SECONDS)
            self._popups_to_come = 0
        for popup in [one for one in self.popups if one.is_followed and one.usable]:
            try:
                await asyncio.wait_for(popup.until(popup.frame.is_ready), POPUP_SECONDS)
            except TimeoutError:
                raise messages.too_slow(
                    popup.frame.asked_for or popup.frame.url, POPUP_SECONDS * 1000
                ) from None
            if not popup.frame.has_page:
                # Its opener may have filled the blank page, which has three elements by itself.
                with suppress(PageError, ProtocolError):
                    popup.frame.has_page = (await popup.frame.world.call("count"))["value"] > 3
            await popup.await_popups()

    def start_watching(self, watch: PageWatch) -> list[asyncio.Future[Event]]:
        """Returns the commands to await, after which nothing that it or its popups send goes unseen."""
        page = self.requests.page
        is_new = watch.has_acted and not page.is_acted_on
        sent = self.requests.start_watching(watch)
        if is_new:
            sent += [page.sockets.close_on(worker) for worker, runs in self.realms.workers.items() if runs]
        self.profile.intercept()
        return [*sent, *(command for popup in self.popups for command in popup.start_watching(watch))]

    async def until_sent(self) -> None:
        for popup in list(self.popups):
            await popup.until_sent()
        await self.requests.page.until_sent()

    def adopt_popup(self, popup: "Window") -> None:
        if (watch := self.requests.page.watch) and (self.requests.page.is_acted_on or watch.is_dry):
            popup.start_watching(watch)
        popup.requests.client, popup.requests.capture = self.requests.client, self.requests.capture
        popup.in_use, popup.errors_allowed = self.in_use, self.errors_allowed
        if self._popups_to_come:
            self._popups_to_come -= 1
            popup.frame.asked_for = self._next_popup
        self.popups.append(popup)
        self.frame.news.set()
        if not (self.in_use or self.dialogs.are_for_others):
            self.close_popups()

    def takes(self, download: BrowserDownload) -> bool:
        """Whether a script wants the download."""
        if download.frame_id == self.frame.id:
            self.frame.asked_for = None
            self.frame.news.set()
        is_elsewhere = download.frame_id in self.profile.windows and not self._has_tab(download.frame_id)
        if (awaited := self.awaited_download) and not awaited.done() and not is_elsewhere:
            awaited.set_result(download)
            return True
        return self.lent and not is_elsewhere

    def leaves_dialogs(self) -> bool:
        return self.dialogs.are_left_alone

    def note_routing(self) -> None:
        self._is_routed = True

    def note_extra_headers(self, headers: dict[str, str]) -> None:
        self.requests.note_extra_headers(headers)

    async def blank(self) -> bool:
        """Leaves the page. False if it would not let go."""
        try:
            async with asyncio.timeout(BLANK_SECONDS):
                if (await self.frame.go("Page.navigate", {"url": "about:blank"})).failure:
                    return False
                await self.forget_earlier_items()
        except (ProtocolError, TimeoutError):
            return False
        self.shows = Shows.OWN
        return True

    async def forget_earlier_items(self) -> None:
        """Puts their pages out of reach of going back."""
        if self.inherited:
            await self.devtools.send("Page.resetNavigationHistory")
            self.inherited = False

    def forget_actions(self) -> None:
        """The script goes on in this tab, and what happens from here on is no action's doing."""
        self.has_acted = False
        self.dialogs.expect(None)
        self.requests.capture.forget_unclaimed()
        for popup in self.popups:
            popup.is_followed = False

    def end_item(self) -> None:
        self.forget_actions()
        self.shows = Shows.LEFTOVER
        self.inherited = self.requests.page.is_left_over = True
        self.in_use = self.errors_allowed = False
        self.requests.client, self.requests.capture, self.dialogs.unanswered = None, Capture(), None
        self.suppressor.stop_timer()
        self.close_popups()

    def sweep(self) -> None:
        """Left alone, a renderer keeps some hundred pages that it has left, which more than doubles its memory."""
        if self.pages_loaded >= self._swept_at + PAGES_PER_SWEEP:
            self._swept_at = self.pages_loaded
            self.devtools.send("HeapProfiler.collectGarbage")

    def close_popups(self) -> None:
        while self.popups:
            self.supervisor.spawn(self.popups.pop().close())

    async def close(self) -> None:
        process = self.profile.process
        self.dialogs.are_for_others = False
        self.end_item()
        if self.owns_profile:
            await self.profile.close()
        if not self.profile.usable or self.devtools.closed:
            return
        try:
            async with asyncio.timeout(CLOSE_SECONDS):
                with suppress(ProtocolError):  # It has closed by itself.
                    await process.devtools.send("Target.closeTarget", {"targetId": self.frame.id})
                await self.until(lambda: False)
        except TimeoutError:
            self.supervisor.check(process)

    def _is_relayed(self) -> bool:
        """A download may be of any size, and a script's `page.route` must see each request."""
        return not ((self.lent and self._is_routed) or self.awaited_download) and (
            not self.opener or self.opener._is_relayed()
        )

    def _has_tab(self, frame_id: str) -> bool:
        return frame_id == self.frame.id or any(popup._has_tab(frame_id) for popup in self.popups)

    def _lose(self, loss: BrowserLost) -> None:
        self.loss = self.loss or loss
        while self._calls:
            self._calls.pop().reschedule(0)

    def _on_browser_death(self) -> None:
        self._lose(self.profile.process.loss())

    def _on_close(self) -> None:
        process = self.profile.process
        process.exit_callbacks.discard(self._on_browser_death)
        del self.profile.windows[self.frame.id], process.driver.relay.watchers[self.frame.id]
        self.frame.give_up("the tab was closed")

    def _on_window_open(self, event: Event) -> None:
        if self.has_acted:
            self._popups_to_come += 1
            self._next_popup = event["url"] if event["url"].startswith(("http", "blob")) else None

    def _on_navigated(self) -> None:
        if self.lent and not self.frame.load and self.frame.url.startswith("http"):
            self.shows = Shows.OWN  # The script went there itself.
        self.pages_loaded += 1
        self.profile.process.pages_loaded += 1
        if not self.profile.intercepts:
            self.supervisor.spawn(self._intercept_after_xhr())

    async def _intercept_after_xhr(self) -> None:
        """It fails when the page is left."""
        await self.frame.world.call("untilXhr")
        self.profile.intercept()


def viewport_of(options: BrowserOptions, *, headed: bool) -> dict[str, int] | None:
    if options.viewport:
        return {"width": options.viewport.width, "height": options.viewport.height}
    return None if headed else {"width": 1280, "height": 720}
