"""A pool's tabs, and the cookies and storage that they share from one browser to the next."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.network.robots import Robots
from guida_cli.network.session import Session
from guida_cli.pages.chromium.endpoint import close_existing_tabs
from guida_cli.pages.chromium.process import CLOSE_SECONDS
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.rendered import RenderedTab
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.errors import BrowserLost

if TYPE_CHECKING:
    from playwright.async_api import StorageState

COOKIE_BACKUP_SECONDS = 2
STORAGE_SECONDS = 120


class TabGroup:
    def __init__(
        self,
        supervisor: Supervisor,
        options: BrowserOptions,
        session: Session | None,
        *,
        count: int,
        layout: Layout | None,
        clear: bool,
    ) -> None:
        self.supervisor = supervisor
        self.options = options
        self.session = session
        self.count = count
        self.layout = layout
        self.robots = Robots(options.user_agent) if options.robots else None
        self._tabs: dict[int, RenderedTab] = {}
        self._shared: Profile | None = None
        self._state: StorageState | None = None
        self._outdated: list[Profile] = []
        """Profiles of an earlier sign-in, which items may still be using."""
        self._must_clear = bool(clear and options.endpoint)
        self._changing_profile = asyncio.Lock()
        self._idle = asyncio.Event()
        self._moving: asyncio.Task[None] | None = None
        self._patience = 5.0
        self._next_move = self._next_backup = 0.0
        self._closed = False

    def tab(self, index: int) -> RenderedTab:
        if index not in self._tabs:
            self._tabs[index] = RenderedTab(self, index)
        return self._tabs[index]

    async def close(self) -> None:
        self._closed = True
        self._idle.set()
        # A tab that is still opening is closed once it has opened, without keeping the caller.
        await asyncio.wait([self.supervisor.spawn(self._close())], timeout=CLOSE_SECONDS)

    async def profile(self) -> Profile:
        """The profile for a new window, which is the window's alone under item isolation."""
        if self._closed:
            raise BrowserLost("the tab has been closed")
        if self.options.is_isolated:
            return await self._open_profile()
        async with self._changing_profile:
            if self._shared and self._shared.outdated:
                self._outdated.append(self._shared)
                self._shared = self._state = None
            if not (self._shared and self._shared.usable):
                if self._shared:
                    await self._shared.close()
                self._shared = await self._open_profile()
            return self._shared

    def item_finished(self) -> None:
        if not self._busy:
            self._idle.set()
        self._close_outdated()
        profile, now = self._shared, time.monotonic()
        if not profile or not profile.usable or self._moving:
            return
        if self.supervisor.is_spent(profile.process) and now >= self._next_move:
            self._moving = self.supervisor.spawn(self._move(profile), holds_checkouts=True)
        elif now >= self._next_backup:
            self._next_backup = now + COOKIE_BACKUP_SECONDS
            self.supervisor.spawn(self._back_up_cookies(profile))

    def close_strays(self) -> None:
        """Closes pages that scripts opened for themselves, if no item can still be using them."""
        if self._shared and not self._busy and not any(tab.opening for tab in self._tabs.values()):
            kept = [tab.window.page for tab in self._tabs.values() if tab.window]
            for page in self._shared.context.pages:
                if page not in kept:
                    self.supervisor.spawn(page.close())

    @property
    def _busy(self) -> bool:
        return any(tab.used for tab in self._tabs.values())

    async def _open_profile(self) -> Profile:
        profile = await Profile.open(self.supervisor, self.options, self.session, self._state)
        if self._must_clear:
            self._must_clear = False
            with suppress(Exception):  # A tab may close by itself meanwhile.
                await close_existing_tabs(profile.process.devtools)
        return profile

    def _close_outdated(self) -> None:
        for profile in list(self._outdated):
            if not any(tab.may_be_using(profile) for tab in self._tabs.values()):
                self._outdated.remove(profile)
                self.supervisor.spawn(profile.close())

    async def _back_up_cookies(self, profile: Profile) -> None:
        """A browser that crashes cannot be asked for them."""
        cookies: list[Any] = await profile.context.cookies()
        if profile is self._shared:
            signed_in_with = self.session.origins if self.session else []
            self._state = {
                "cookies": cookies,
                "origins": self._state["origins"] if self._state else signed_in_with,
            }

    async def _move(self, profile: Profile) -> None:
        """Leaves a spent browser between items, so that nothing is stored after the state is taken."""
        try:
            async with asyncio.timeout(self._patience):
                while self._busy and not self._closed:
                    self._idle.clear()
                    await self._idle.wait()
        except TimeoutError:
            # Long items would keep the other workers waiting. Try later, and wait longer then.
            self._patience *= 2
            self._next_move = time.monotonic() + 4 * self._patience
        else:
            await self._leave(profile)
            await self.profile()
        finally:
            self._moving = None

    async def _leave(self, profile: Profile) -> None:
        async with self._changing_profile:
            await asyncio.gather(*[tab.drop_window() for tab in self._tabs.values()])
            with suppress(Exception):
                async with asyncio.timeout(STORAGE_SECONDS):
                    await self._back_up_cookies(profile)
                    if profile is self._shared:
                        self._state = await profile.context.storage_state(indexed_db=True)
            await profile.close()

    async def _close(self) -> None:
        await asyncio.gather(*[tab.close() for tab in self._tabs.values()])
        async with self._changing_profile:
            for profile in filter(None, [self._shared, *self._outdated]):
                await profile.exchange_cookies()
                await profile.close()
