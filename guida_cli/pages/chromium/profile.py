"""A browser context: a set of cookies and storage, with a pool's options, and the pages that are open in it."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from guida_cli.network.proxies import without_user
from guida_cli.pages.chromium import storage
from guida_cli.pages.chromium.cookie_mirror import CookieMirror
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.chromium.downloads import BrowserDownload
from guida_cli.pages.chromium.process import CLOSE_SECONDS, BrowserProcess, LaunchOptions
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.chromium.window import Window, viewport_of
from guida_cli.pages.errors import BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page

_OPEN_POPUP = "void open('about:blank', '', 'popup,noopener,width=1280,height=720')"
_ORIGINS_REMEMBERED = 200


class Profile:
    def __init__(
        self, supervisor: Supervisor, process: BrowserProcess, id: str, identity: Identity, jar: Jar
    ) -> None:
        self.id = id
        self.supervisor = supervisor
        self.process = process
        self.identity = identity
        self.jar = jar
        self.cookies = CookieMirror(jar, process, id, supervisor)
        self.windows: dict[str, Window] = {}
        """By target."""
        self.has_service_worker = False
        options, proxies = identity.options, identity.proxies
        is_ruled = options.robots or options.headers or options.block or proxies.needs_password
        self.intercepts = bool(is_ruled or options.endpoint or process.headed)
        """See interception.py."""
        self._asked_for: set[str] = set()
        self._origins: dict[str, None] = {}
        self._restored: list[Any] = []
        self._session_storage: dict[str, Any] = {}
        self._context: asyncio.Task[BrowserContext] | None = None
        self._closed = self._released = False
        process.owners[id] = self._on_target
        process.downloads.allow(id, self._wants_download)

    @classmethod
    async def open(
        cls, supervisor: Supervisor, identity: Identity, jar: Jar, origins: list[Any] | None = None
    ) -> Self:
        """`origins` is the storage that an earlier profile had, and takes the place of the session's."""
        process = await supervisor.process(LaunchOptions.of(identity.options))
        if origins is None:
            origins = identity.session.origins if identity.session else []
        process.profiles += 1
        try:
            settings = {"disposeOnDetach": True, **identity.proxies.for_chromium()}
            id = (await process.devtools.send("Target.createBrowserContext", settings))["browserContextId"]
        except ProtocolError as error:
            process.profiles -= 1
            if await process.answers():
                raise BrowserUnavailable(f"the browser refused the pool's options: {reason(error)}") from None
            raise process.loss() from None
        profile = cls(supervisor, process, id, identity, jar)
        if origins:
            await profile._restore(origins)
        return profile

    @property
    def usable(self) -> bool:
        return not (self._closed or self.process.dead)

    def intercept(self) -> None:
        self.intercepts = True
        for window in self.windows.values():
            window.requests.turn_on()

    def note_request(self, url: str) -> None:
        """A URL that is opened again may be in the cache."""
        if not self.intercepts:
            if (page := url.partition("#")[0]) in self._asked_for:
                self.intercept()
            self._asked_for.add(page)

    def note_visit(self, origin: str) -> None:
        if origin.startswith("http"):
            self._origins[origin] = self._origins.pop(origin, None)
            if len(self._origins) > _ORIGINS_REMEMBERED:
                del self._origins[next(iter(self._origins))]

    async def new_window(self, *, as_popup: bool = False) -> Window:
        """A profile's pages are tabs of one window. A popup has its own, which can be small enough to tile."""
        target = {"url": "about:blank", "browserContextId": self.id}
        window = self.windows[(await self.process.devtools.send("Target.createTarget", target))["targetId"]]
        if not as_popup:
            return window
        window.in_use = True
        await window.devtools.send("Runtime.evaluate", {"expression": _OPEN_POPUP, "userGesture": True})
        await window.until(lambda: bool(window.popups))
        popup = window.popups.pop()
        popup.opener = None
        await window.close()
        return popup

    async def context(self) -> "BrowserContext":
        """The profile as Playwright has it. From now on Playwright follows all its pages."""
        self.intercept()
        self._context = self._context or self.supervisor.spawn(self._adopt())
        return await asyncio.shield(self._context)

    async def page_of(self, window: Window) -> "Page":
        from playwright.async_api import Error

        context = await self.context()
        while not window.page:
            for page in context.pages:
                if all(page is not other.page for other in self.windows.values()):
                    with suppress(Error, KeyError):  # It may have closed meanwhile.
                        session = await context.new_cdp_session(page)
                        target_id = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
                        await session.detach()
                        self.windows[target_id].page = page
            if not window.usable:
                raise ProtocolError("the tab has been closed")
            await asyncio.sleep(0 if window.page else 0.01)
        return window.page

    async def storage(self) -> list[Any]:
        """All kinds of storage, for the session's origins and the latest that pages have shown."""
        origins = [*dict.fromkeys([*(one["origin"] for one in self._restored), *self._origins])]
        await self.note_session_storage()
        saved = await storage.save(await self.context(), origins) if origins else []
        return storage.with_tabs(saved, self._session_storage)

    async def note_session_storage(self) -> None:
        """It goes when its tab closes."""
        for window in list(self.windows.values()):
            if window.frame.url.startswith("http"):
                with suppress(TimeoutError):
                    self._session_storage |= await asyncio.wait_for(storage.of_tab(window.devtools), 2)

    async def close(self) -> None:
        if self._released:
            return
        usable, process = self.usable, self.process
        self._released = self._closed = True
        self.cookies.detach()
        del process.owners[self.id], process.downloads.takers[self.id]
        if usable:
            try:
                async with asyncio.timeout(CLOSE_SECONDS):
                    if self._context and not (self._context.done() and self._context.exception()):
                        await (await self._context).close()
                    else:
                        await process.devtools.send(
                            "Target.disposeBrowserContext", {"browserContextId": self.id}
                        )
            except Exception:
                self.supervisor.check(process)
        process.profiles -= 1
        self.supervisor.release(process)

    async def _adopt(self) -> "BrowserContext":
        context = await self.process.driver.adopt(self.id, self.windows, self._playwright_settings())
        context.on("close", self._on_context_close)
        return context

    def _on_context_close(self, _: object) -> None:
        self._closed = True
        self.cookies.detach()

    async def _restore(self, origins: list[Any]) -> None:
        """Playwright has the context only for this, so that pages which are only read cost no more afterwards."""
        driver = self.process.driver
        self._restored = origins
        self._session_storage = storage.sessions_in(origins)
        driver.relay.kept.add(self.id)
        try:
            async with await driver.adopt(self.id, (), self._playwright_settings()) as context:
                await storage.restore(context, origins)
        except Exception as error:
            await self.close()
            if await self.process.answers():
                raise BrowserUnavailable(
                    f"the session's storage cannot be restored: {reason(error)}"
                ) from None
            raise self.process.loss() from None
        finally:
            driver.relay.kept.discard(self.id)
        self.process.downloads.allow(self.id, self._wants_download)

    def _playwright_settings(self) -> dict[str, Any]:
        """Playwright applies these again, and uses them for the requests of `page.request`."""
        options, proxies = self.identity.options, self.identity.proxies
        settings: dict[str, Any] = {"user_agent": options.user_agent, "locale": options.locale}
        settings["ignore_https_errors"] = options.insecure
        viewport = viewport_of(options, headed=self.process.headed)
        settings |= {"viewport": viewport} if viewport else {"no_viewport": True}
        if proxies.urls:
            proxy = proxies.urls[-1]
            settings["proxy"] = {"server": without_user(proxy), "bypass": ",".join(proxies.exceptions)}
            settings["proxy"] |= proxies.credentials(proxy)
        return settings

    def _on_target(self, session: DevToolsSession, info: Event) -> None:
        if info["type"] == "page":
            opener = self.windows.get(info.get("openerId", ""))
            self.windows[info["targetId"]] = Window(self, session, info["targetId"], opener)
            storage.seed(session, self._session_storage)
            return
        self.process.devtools.let_go(session)
        if not self.has_service_worker:
            self.has_service_worker = True
            self.intercept()
            for window in self.windows.values():
                window.realms.bypass_service_workers()

    def _wants_download(self, download: BrowserDownload) -> bool:
        return any(window.takes(download) for window in self.windows.values())
