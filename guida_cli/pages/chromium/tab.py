"""A worker's tab. It outlives the windows that stand in for it, and shows each item only its own page."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Protocol

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.errors import GuidaError
from guida_cli.network.robots import Robots
from guida_cli.pages.chromium.process import Kind
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.snapshot import Snapshot, take_snapshot
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.chromium.tiling import place
from guida_cli.pages.chromium.window import Shows, Window
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable

if TYPE_CHECKING:
    from playwright.async_api import Page


PAGES_PER_WINDOW = 500

_ids = itertools.count(1)


def new_tab_id() -> str:
    return f"tab-{next(_ids)}"


class TabOwner(Protocol):
    """What a tab needs from its `TabGroup`."""

    supervisor: Supervisor
    options: BrowserOptions
    count: int
    layout: Layout | None
    robots: Robots | None

    async def profile(self) -> Profile: ...
    def item_finished(self) -> None: ...
    def close_strays(self) -> None: ...


class Tab:
    can_act = True

    def __init__(self, group: TabOwner, index: int) -> None:
        self.id = new_tab_id()
        self.group = group
        self.used = False
        self.pages_asked_for = 0
        self.retry_after: str | None = None
        self.sent_at = 0.0
        self.window: Window | None = None
        self.opening: asyncio.Task[Window] | None = None
        self._index = index
        self._held: Window | None = None
        self._trouble: GuidaError | None = None
        self._kept: Profile | None = None
        """An isolated item's profile, from when its window is replaced until the next one opens."""
        self._items_finished = 0

    @property
    def trouble(self) -> GuidaError | None:
        """The loss or lack of a browser that befell the current item, even if its script caught the error."""
        group = self.group
        if self.used and self.opening and group.supervisor.is_reconnecting(Kind.of(group.options)):
            return BrowserLost("the remote browser did not come back in time")
        return self._trouble or (self._held.loss if self._held else None)

    @property
    def url(self) -> str:
        return self._held.frame.url if self._held else "about:blank"

    def may_be_using(self, profile: Profile) -> bool:
        return self.used and (self._held is None or self._held.profile is profile)

    async def page(self) -> "Page":
        """The Playwright page. There is no undoing what a script does to it, so it goes with the item."""
        async with self.showing() as window:
            window.lent = True
            await window.profile.process.wake_playwright()
            return window.page

    async def snapshot(self) -> Snapshot | None:
        window = self._held
        if not window or not window.usable or window.shows is Shows.LEFTOVER:
            return None
        return await take_snapshot(window)

    async def finish(self, *, discard: bool = False) -> None:
        """Ends the current item's use of the tab. `discard` replaces a tab that may be stuck."""
        if self._held:
            await self._held.profile.exchange_cookies()
        window, self._held = self._held or (self.window if self.group.options.is_isolated else None), None
        self.used, self._trouble = False, None
        self._items_finished += 1
        self._close_kept_profile()
        closing = None
        if window:
            window.end_item()
            if discard or not self._can_serve_again(window):
                closing = self.drop_window()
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
        """The window, whatever it shows. Only navigation may use it so."""
        try:
            window = await self._hold()
            async with window.guard():
                if (sign_in := window.profile.sign_in) and sign_in.behind:
                    await window.profile.exchange_cookies()
                try:
                    yield window
                finally:
                    window.profile.note_use()
        except (BrowserLost, BrowserUnavailable) as trouble:
            self._trouble = trouble
            raise

    @asynccontextmanager
    async def showing(self, *, drawn: bool = True) -> AsyncIterator[Window]:
        """The window, showing a page that this item opened, or else a blank one.

        Only a call that needs neither layout nor frames may do without it being drawn.
        """
        if self.window and self.window.shows is not Shows.OWN:
            async with self.driving() as window:
                if window.shows is not Shows.OWN and not await window.blank():
                    self.replace_window()
        async with self.driving() as window:
            if drawn:
                await window.suppressor.lift()
            yield window

    def drop_window(self) -> asyncio.Future[None]:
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
        return window.usable and not worn and not self.group.options.is_isolated

    async def _hold(self) -> Window:
        self.used = True
        if self._held and self._held.loss:
            raise self._held.loss
        if self.window and (not self.window.usable or (self.window.profile.outdated and not self._held)):
            self.drop_window()
        if not (window := self.window):
            self.opening = self.opening or self.group.supervisor.spawn(self._open())
            window = await asyncio.shield(self.opening)
        self._held = window
        window.in_use = True
        return window

    async def _open(self) -> Window:
        kept, self._kept, finished = self._kept, None, self._items_finished
        try:
            window = await self._open_in(kept or await self.group.profile())
            if kept and finished != self._items_finished:  # Its cookies are not for the next item.
                await window.close()
                window = await self._open_in(await self.group.profile())
            self.window = window
            return window
        finally:
            self.opening = None

    async def _open_in(self, profile: Profile) -> Window:
        group = self.group
        window = await Window.open(profile, group.supervisor, owns_profile=group.options.is_isolated)
        try:
            await self._arrange(window)
        except BaseException:
            await window.close()
            raise
        return window

    async def _arrange(self, window: Window) -> None:
        async with window.guard():
            await window.frame.follow()
            if window.profile.process.has_curtain:
                await window.suppressor.hang()
            elif self.group.layout and window.profile.process.headed:
                await place(window, self.group.layout, self._index, self.group.count)

    async def _check_browser(self) -> None:
        """A window that would not open in the item's time may mean that the browser has frozen."""
        process = await self.group.supervisor.process(Kind.of(self.group.options))
        self.group.supervisor.check(process)

    @staticmethod
    async def _close_window(window: Window | None) -> None:
        if window:
            await window.close()
