"""A pool's tabs, and the profile that they share from one browser to the next."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from guida_cli.config.browser import Layout
from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from guida_cli.pages.chromium.endpoint import close_existing_tabs
from guida_cli.pages.chromium.process import CLOSE_SECONDS
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.errors import BrowserLost

COOKIE_BACKUP_SECONDS = 2
STORAGE_SECONDS = 120


class TabGroup:
    def __init__(
        self, supervisor: Supervisor, identity: Identity, *, count: int, layout: Layout | None, clear: bool
    ) -> None:
        self.supervisor = supervisor
        self.identity = identity
        self.count = count
        self.layout = layout
        self._tabs: dict[int, Tab] = {}
        self._profiles: dict[Jar, Profile] = {}
        """The shared one, and those of earlier sign-ins, which items may still be using."""
        self._storage: dict[Jar, list[Any]] = {}
        """What the shared profile had when it left its last browser."""
        self._must_clear = bool(clear and identity.options.endpoint)
        self._changing_profile = asyncio.Lock()
        self._idle = asyncio.Event()
        self._moving: asyncio.Task[None] | None = None
        self._patience = 5.0
        self._next_move = self._next_backup = 0.0
        self._closed = False

    def tab(self, index: int) -> Tab:
        if index not in self._tabs:
            self._tabs[index] = Tab(self, index)
        return self._tabs[index]

    async def storage(self) -> list[Any]:
        return await self._shared.storage() if self._shared else []

    async def close(self) -> None:
        self._closed = True
        self._idle.set()
        # A tab that is still opening is closed once it has opened, without keeping the caller.
        await asyncio.wait([self.supervisor.spawn(self._close())], timeout=CLOSE_SECONDS)

    async def profile(self, jar: Jar) -> Profile:
        """The profile for a new window, which is the window's alone under item isolation."""
        if self._closed:
            raise BrowserLost("the tab has been closed")
        if self.identity.options.is_isolated:
            return await self._open_profile(jar)
        async with self._changing_profile:
            if (profile := self._profiles.get(jar)) and profile.usable:
                return profile
            if profile:
                await profile.close()
            profile = self._profiles[jar] = await self._open_profile(jar)
            return profile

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
            # A browser that crashes cannot be asked for its cookies.
            self._next_backup = now + COOKIE_BACKUP_SECONDS
            self.supervisor.spawn(profile.cookies.exchange())

    def close_strays(self) -> None:
        """Closes pages that scripts opened for themselves, if no item can still be using them."""
        if self._shared and not self._busy and not any(tab.opening for tab in self._tabs.values()):
            kept = [tab.window for tab in self._tabs.values()]
            for window in self._shared.windows.values():
                if window not in kept:
                    self.supervisor.spawn(window.close())

    @property
    def _shared(self) -> Profile | None:
        return next((profile for jar, profile in self._profiles.items() if not jar.outdated), None)

    @property
    def _busy(self) -> bool:
        return any(tab.used for tab in self._tabs.values())

    async def _open_profile(self, jar: Jar) -> Profile:
        profile = await Profile.open(self.supervisor, self.identity, jar, self._storage.get(jar))
        if self._must_clear:
            self._must_clear = False
            with suppress(Exception):  # A tab may close by itself meanwhile.
                await close_existing_tabs(profile.process.devtools)
        return profile

    def _close_outdated(self) -> None:
        for jar, profile in list(self._profiles.items()):
            if jar.outdated and not any(tab.may_be_using(profile) for tab in self._tabs.values()):
                self.supervisor.spawn(self._profiles.pop(jar).close())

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
            await self.profile(profile.jar)
        finally:
            self._moving = None

    async def _leave(self, profile: Profile) -> None:
        async with self._changing_profile:
            await asyncio.gather(*[tab.drop_window() for tab in self._tabs.values()])
            await profile.cookies.exchange()
            with suppress(Exception):
                async with asyncio.timeout(STORAGE_SECONDS):
                    self._storage = {profile.jar: await profile.storage()}
            await profile.close()

    async def _close(self) -> None:
        await asyncio.gather(*[tab.close() for tab in self._tabs.values()])
        async with self._changing_profile:
            for profile in list(self._profiles.values()):
                await profile.cookies.exchange()
                await profile.close()
