"""One Chromium, from launch to death. For a remote one, that is a connection's life."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from guida_cli.config.browser import BrowserOptions
from guida_cli.pages.chromium.devtools import DevToolsConnection, DevToolsSession, Event
from guida_cli.pages.chromium.downloads import Downloads
from guida_cli.pages.chromium.driver import Driver
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.chromium.local import LocalBrowser
from guida_cli.pages.chromium.locate import find_browser, has_display
from guida_cli.pages.chromium.scratch import Scratch, clear_abandoned
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable

LAUNCH_SECONDS = 60
ANSWER_SECONDS = 10
CLOSE_SECONDS = 4


class LaunchOptions(NamedTuple):
    """The options that are a whole browser's, so that pools which differ in them cannot share one."""

    images: bool = True
    endpoint: str | None = None
    ca: str | None = None

    @classmethod
    def of(cls, options: BrowserOptions) -> "LaunchOptions":
        return cls(endpoint=options.endpoint) if options.endpoint else cls(options.images, ca=options.ca)


class BrowserProcess:
    devtools: DevToolsSession
    downloads: Downloads
    driver: Driver
    version = user_agent = ""

    def __init__(
        self, kind: LaunchOptions, *, headed: bool, on_death: Callable[["BrowserProcess"], None]
    ) -> None:
        self.kind = kind
        self.headed = headed and not kind.endpoint
        self.dead = False
        self.has_opened_a_tab = False
        """If so, and no more will open, the fault is this process's and not the machine's."""
        self.pages_loaded = 0
        self.profiles = 0
        self.owners: dict[str, Callable[[DevToolsSession, Event], None]] = {}
        """Who takes the new pages and service workers of each of guida's contexts."""
        self.exit_callbacks: set[Callable[[], None]] = set()
        self._on_death = on_death
        self._connection: DevToolsConnection | None = None
        program = None if kind.endpoint else find_browser(headed=headed)
        self.can_suppress = bool(program and "headless" in program.name and not headed)
        if self.headed and not has_display():
            raise BrowserUnavailable("there is no display to show windows on. Leave out --headed.")
        self._scratch = Scratch()
        self._source = (
            LocalBrowser(program, self._scratch.path, headed=headed, images=kind.images, ca=kind.ca)
            if program
            else Endpoint(str(kind.endpoint))
        )

    @property
    def pid(self) -> int | None:
        return self._source.pid

    async def launch(self) -> None:
        try:
            async with asyncio.timeout(LAUNCH_SECONDS):
                connection = self._connection = await self._source.connect(self.give_up)
                self.devtools, folder = connection.browser, self._scratch.path
                self.downloads = Downloads(self.devtools, folder / "downloads")
                is_local = not self.kind.endpoint
                self.driver = Driver(connection, folder, self.give_up, ca=self.kind.ca, is_local=is_local)
                self.devtools.attach_to_new(("page", "service_worker"), self._on_target)
                answer = self.devtools.send("Browser.getVersion")
                await asyncio.to_thread(clear_abandoned)
                if self.dead:
                    self.devtools.close()
                about = await answer
                self.version, self.user_agent = about["product"].partition("/")[2], about["userAgent"]
        except Exception as error:
            raise self._source.unavailable(error) from None

    async def answers(self) -> bool:
        """Whether the browser and its driver still work. One that has frozen is given up for dead."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.devtools.send("Browser.getVersion")
                await self.driver.catch_up()
        except Exception:
            self.give_up()
        return not self.dead

    def loss(self) -> BrowserLost:
        if isinstance(self._source, Endpoint):
            return BrowserLost(f"the connection to the browser at {self._source} dropped")
        return BrowserLost("the browser died while the tab was in use")

    async def close(self) -> None:
        was_dead = self.dead
        self.give_up()
        await self._source.close()
        if self._connection:
            await self.driver.stop(patience=0 if was_dead else CLOSE_SECONDS)
        await asyncio.to_thread(self._scratch.remove)

    def give_up(self) -> None:
        """Takes it for dead: its tabs are lost, and the supervisor replaces it."""
        if not self.dead:
            self.dead = True
            for callback in list(self.exit_callbacks):
                callback()
            if self._connection:
                self._connection.browser.close()
            self._on_death(self)

    def _on_target(self, session: DevToolsSession, info: Event) -> None:
        if owner := self.owners.get(info.get("browserContextId", "")):
            owner(session, info)
        else:
            self.devtools.let_go(session)
