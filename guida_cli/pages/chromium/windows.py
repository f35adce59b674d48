"""The windows behind a worker's tab. The tab outlives them, and shows each item only its own page."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Protocol

from guida_cli.config.browser import Layout
from guida_cli.errors import GuidaError
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from guida_cli.pages.backend import TabBackend
from guida_cli.pages.chromium.capture import Capture
from guida_cli.pages.chromium.devtools import ProtocolError
from guida_cli.pages.chromium.process import LaunchOptions
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.chromium.tiling import place
from guida_cli.pages.chromium.window import Shows, Window
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable, reason
from guida_cli.pages.watch import PageWatch

if TYPE_CHECKING:
    from playwright.async_api import Page

PAGES_PER_WINDOW = 500
OPEN_SECONDS = 30
_WATCH_SECONDS = 5
_SENDING_SECONDS = 30
_CRASHES_FOR_A_BROWSER = 2
"""Of tabs as they open, in a row. A browser that has lost the process that starts its renderers still answers."""


class TabOwner(Protocol):
    """What a tab needs from its `TabGroup`."""

    supervisor: Supervisor
    identity: Identity
    count: int
    layout: Layout | None

    async def profile(self, jar: Jar) -> Profile: ...
    def item_finished(self) -> None: ...
    def close_strays(self) -> None: ...


class WindowKeeper(TabBackend):
    can_act = True

    def __init__(self, group: TabOwner, index: int) -> None:
        super().__init__(group.identity)
        self.group = group
        self.pages_asked_for = 0
        self.capture = Capture()
        self.window: Window | None = None
        self.opening: asyncio.Task[Window] | None = None
        self.error_page: NavigationError | None = None
        """The error that the latest action has led to, until a call has raised it or left that page."""
        self._index = index
        self._is_isolated = group.identity.options.is_isolated
        self._held: Window | None = None
        self._trouble: GuidaError | None = None
        self._kept: Profile | None = None
        """An isolated item's profile, from when its window is replaced until the next one opens."""
        self._awaits_playwright = False
        self._crashes_in_a_row = 0

    @property
    def url(self) -> str:
        return self._held.front.frame.url if self._held else "about:blank"

    @property
    def is_opening(self) -> bool:
        return self._awaits_playwright or self.opening is not None

    @property
    def trouble(self) -> GuidaError | None:
        if (
            self.used
            and self.opening
            and self.group.supervisor.is_reconnecting(LaunchOptions.of(self.identity.options))
        ):
            return BrowserLost("the remote browser did not come back in time")
        return self._trouble or (self._held.loss if self._held else None)

    @property
    def unseen_error(self) -> GuidaError | None:
        if self.watch and self.watch.error:
            return self.watch.error
        return self.error_page or (self._held.front.dialogs.unanswered if self._held else None)

    @property
    def held(self) -> Window | None:
        """The window, if the current item has used it."""
        return self._held

    def may_be_using(self, profile: Profile) -> bool:
        return self.used and self.client.jar is profile.jar

    async def playwright_page(self, window: Window) -> "Page":
        self._awaits_playwright = not window.page
        try:
            page = await window.profile.page_of(window)
        finally:
            self._awaits_playwright = False
        await window.profile.process.driver.catch_up()
        return page

    async def before_action(self, watch: PageWatch) -> None:
        self.watch = watch
        async with self.showing(drawn=False):
            if self._held and (commands := self._held.start_watching(watch)):
                # A worker or an iframe that is spinning never answers.
                await asyncio.wait(commands, timeout=_WATCH_SECONDS)

    async def after_action(self) -> None:
        await self._until_sent()
        if self.watch and self.watch.error:
            raise self.watch.error

    async def _until_sent(self) -> None:
        if self._held and self.watch:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._held.until_sent(), _SENDING_SECONDS)

    async def finish(self, *, discard: bool = False) -> None:
        if not discard:
            await self._until_sent()
        if self._held and self._held.profile.jar.sign_in:
            await self._held.profile.cookies.exchange()
        window, self._held = self._held or (self.window if self._is_isolated else None), None
        self.used, self._trouble, self.error_page = False, None, None
        self.capture = Capture()
        self.end_requests()
        self._close_kept_profile()
        closing = None
        if window:
            window.end_item()
            if discard or not self._can_serve_again(window):
                closing = self.drop_window()
                if discard:  # What was stuck may have been Playwright's driver.
                    self.group.supervisor.check(window.profile.process)
            else:
                window.sweep()
        elif discard and self.opening:
            self.group.supervisor.spawn(self._check_browser())
        self.group.item_finished()
        if window and window.lent:
            self.group.close_strays()
        if closing and discard:
            await asyncio.shield(closing)

    @asynccontextmanager
    async def driving(self) -> AsyncIterator[Window]:
        """The tab's own window, whatever it shows. Only navigation may use it so."""
        try:
            window = await self._hold()
            cookies = window.profile.cookies
            async with window.guard():
                if cookies.is_behind:
                    await cookies.exchange()
                try:
                    yield window
                finally:
                    cookies.note_use()
        except (BrowserLost, BrowserUnavailable) as trouble:
            self._trouble = trouble
            raise
        except NavigationError:
            self.error_page = None
            raise

    @asynccontextmanager
    async def showing(self, *, drawn: bool = True) -> AsyncIterator[Window]:
        """The window that the item reads, showing a page that the item opened, or else a blank one.

        Only a call that needs neither layout nor frames may do without it being drawn.
        """
        if self.window and self.window.shows is not Shows.OWN:
            async with self.driving() as window:
                if window.shows is not Shows.OWN and not await window.blank():
                    self.replace_window()
        async with self.driving() as window:
            if drawn:
                await window.suppressor.lift()
            if not window.has_acted:
                yield window
                return
            await window.await_popups()
            async with (front := window.front).guard():
                front.dialogs.check()
                yield front
                front.dialogs.check()

    def drop_window(self) -> Awaitable[None]:
        """Lets the window go at once; the result says when it has closed. The next use opens another."""
        window, self.window, self._held = self.window, None, None
        return self.group.supervisor.spawn(self._close_window(window))

    def replace_window(self) -> None:
        """Drops a window that is stuck. The item goes on in another, with the cookies and storage that it had."""
        if self.window and self.window.owns_profile and self.window.profile.usable and self.used:
            self._kept, self.window.owns_profile = self.window.profile, False
        self.drop_window()

    async def close(self) -> None:
        if self.opening:
            await asyncio.wait([self.opening])
        self._close_kept_profile()
        await self.drop_window()

    def _close_kept_profile(self) -> None:
        if self._kept:
            self.group.supervisor.spawn(self._kept.close())
            self._kept = None

    def _can_serve_again(self, window: Window) -> bool:
        worn = window.lent or window.pages_loaded >= PAGES_PER_WINDOW
        return window.usable and not worn and not self._is_isolated

    async def _hold(self) -> Window:
        self.used, client = True, self.client
        if self._held and self._held.loss:
            raise self._held.loss
        # A window that was opened for an earlier item or an earlier sign-in has another jar.
        while not ((window := self.window) and window.usable and window.profile.jar is client.jar):
            if window:
                self.drop_window()
            self.opening = self.opening or self.group.supervisor.spawn(self._open(client.jar))
            if (await asyncio.shield(self.opening)).loss:
                raise BrowserLost("the browser died while the tab was opening")
        self._held = window
        if self.watch and self.watch.is_dry and not window.requests.page.watch:
            window.start_watching(self.watch)
        if self.capture.patterns or client.gate:
            window.profile.intercept()
        if self.capture.patterns:
            window.requests.track_requests()
        window.in_use, window.requests.client, window.requests.capture = True, client, self.capture
        return window

    async def _open(self, jar: Jar) -> Window:
        kept, self._kept = self._kept, None
        try:
            self.window = await self._open_in(kept or await self.group.profile(jar))
            return self.window
        finally:
            self.opening = None

    async def _open_in(self, profile: Profile) -> Window:
        process, window = profile.process, None
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                window = await profile.new_window(as_popup=process.headed)
                window.dialogs.are_for_others = False
                async with window.guard():
                    await self._arrange(window)
        except (ProtocolError, TimeoutError, GuidaError, LookupError) as error:
            was_closed = not profile.usable
            await (profile.close() if self._is_isolated else self._close_window(window))
            if isinstance(error, TimeoutError) and process.has_opened_a_tab:
                process.give_up()
            if was_closed or not await process.answers():
                raise process.loss() from None
            self._crashes_in_a_row += isinstance(error, BrowserLost)
            if isinstance(error, BrowserLost) and self._crashes_in_a_row < 2 * _CRASHES_FOR_A_BROWSER:
                if self._crashes_in_a_row == _CRASHES_FOR_A_BROWSER:
                    process.give_up()
                raise
            why = "it did not answer" if isinstance(error, TimeoutError) else reason(error)
            raise BrowserUnavailable(f"the browser cannot open a tab: {why}. Run `guida doctor`.") from None
        window.owns_profile, self._crashes_in_a_row = self._is_isolated, 0
        process.has_opened_a_tab = True
        return window

    async def _arrange(self, window: Window) -> None:
        await window.devtools.send("Page.getFrameTree")
        if window.profile.process.can_suppress:
            await window.suppressor.hang()
        elif self.group.layout and window.profile.process.headed:
            await place(window, self.group.layout, self._index, self.group.count)

    async def _check_browser(self) -> None:
        """A window that would not open in the item's time may mean that the browser has frozen."""
        process = await self.group.supervisor.process(LaunchOptions.of(self.identity.options))
        self.group.supervisor.check(process)

    @staticmethod
    async def _close_window(window: Window | None) -> None:
        if window:
            await window.close()
