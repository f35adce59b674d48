"""A set of cookies and storage, with a pool's options applied: a Playwright browser context."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urljoin, urlsplit

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.redirects import MOST_HOPS, STATUSES, keeps_headers
from guida_cli.network.robots import Answer
from guida_cli.network.session import Copy, Session
from guida_cli.network.urls import check_url, unreachable
from guida_cli.pages.chromium.extra_headers import ExtraHeaders
from guida_cli.pages.chromium.process import ANSWER_SECONDS, CLOSE_SECONDS, BrowserProcess, Kind
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.errors import BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import APIResponse, BrowserContext, Page, Route, StorageState


class Profile:
    def __init__(
        self,
        supervisor: Supervisor,
        process: BrowserProcess,
        context: "BrowserContext",
        sign_in: Copy | None,
        settings: dict[str, Any],
    ) -> None:
        self.process = process
        self.context = context
        self.sign_in = sign_in
        self.extra_headers = ExtraHeaders(context)
        self._settings = settings
        self._supervisor = supervisor
        self._exchanging = asyncio.Lock()
        self._closed = False
        self._released = False
        context.on("close", self._on_close)

    @classmethod
    async def open(
        cls,
        supervisor: Supervisor,
        options: BrowserOptions,
        session: Session | None,
        state: "StorageState | None" = None,
    ) -> Self:
        """`state` is what an earlier profile had, and takes the place of the session's storage."""
        process = await supervisor.process(Kind.of(options))
        sign_in = Copy(session) if session else None
        if session and not state:
            state = {"cookies": [], "origins": session.origins}
        process.profiles += 1
        try:
            settings = settings_for(options, headed=process.headed)
            context = await process.browser.new_context(**settings)
            if state:
                await _restore(context, state)
            if sign_in:
                await _add_cookies(context, sign_in.take_changes())
            if options.endpoint and not options.images:
                await context.route("**/*", _refuse_images)
            suppressor = _script("render_suppressor.js") if process.has_curtain else ""
            await context.add_init_script(suppressor + _script("window.js") + _script("settle.js"))
        except Exception as error:
            process.profiles -= 1
            if await process.answers():
                raise BrowserUnavailable(f"the browser refused the pool's options: {reason(error)}") from None
            raise process.loss() from None
        return cls(supervisor, process, context, sign_in, settings)

    @property
    def usable(self) -> bool:
        return not (self._closed or self.process.dead)

    @property
    def outdated(self) -> bool:
        """Someone has signed in anew since it was opened."""
        return bool(self.sign_in and self.sign_in.outdated)

    async def exchange_cookies(self) -> None:
        """Tells the session what pages have rotated, and takes what was rotated elsewhere."""
        if self.sign_in:
            self.sign_in.session.unheard.discard(self.exchange_cookies)
            await asyncio.shield(self._supervisor.spawn(self._exchange(self.sign_in)))

    def note_use(self) -> None:
        if self.sign_in and self.usable:
            self.sign_in.session.unheard.add(self.exchange_cookies)

    async def fetch(self, url: str, timeout: float | None = None) -> Answer:
        """A GET with the profile's cookies and proxy, outside any page."""
        from playwright.async_api import Error

        try:
            if self.extra_headers.names:
                return await self._fetch_within_origin(url, timeout)
            return await _answer_of(await self.context.request.get(url, timeout=timeout))
        except Error as error:
            raise unreachable(url, reason(error)) from None

    async def new_page(self) -> "Page":
        page = await self.context.new_page()
        if not self.process.headed:
            return page
        # A profile's pages are tabs of one window. A popup has its own, which can be small enough to tile.
        async with page, page.expect_popup() as opened:
            await page.evaluate("void open('about:blank', '', 'popup,noopener,width=1280,height=720')")
        return await opened.value

    async def close(self) -> None:
        if self._released:
            return
        if self.sign_in:
            self.sign_in.session.unheard.discard(self.exchange_cookies)
        usable = self.usable
        self._released = self._closed = True
        if usable:
            try:
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self.context.close()
            except Exception:
                self._supervisor.check(self.process)
        self.process.profiles -= 1
        self._supervisor.release(self.process)

    async def _fetch_within_origin(self, url: str, timeout: float | None) -> Answer:
        """A context's extra headers go with all its requests, so another context follows a redirect that leaves."""
        target = url
        for _ in range(MOST_HOPS):
            response = await self.context.request.get(target, timeout=timeout, max_redirects=0)
            if response.status not in STATUSES or not (location := response.headers.get("location")):
                return await _answer_of(response)
            await response.dispose()
            source, target = target, check_url(urljoin(target, location))
            if not keeps_headers(source, target):
                async with await self.process.browser.new_context(**self._settings) as plain:
                    await _add_cookies(plain, await self.context.cookies())
                    return await _answer_of(await plain.request.get(target, timeout=timeout))
        raise unreachable(url, "too many redirects")

    async def _exchange(self, sign_in: Copy) -> None:
        # One at a time, or a cookie that has yet to be replaced would be reported as new.
        async with self._exchanging:
            if self.usable:
                with suppress(Exception):  # A browser's death is noticed and reported elsewhere.
                    async with asyncio.timeout(ANSWER_SECONDS):
                        cookies: list[Any] = await self.context.cookies()
                        sign_in.report(cookies)
                        await _add_cookies(self.context, sign_in.take_changes())

    def _on_close(self, _: object) -> None:
        self._closed = True


async def _answer_of(response: "APIResponse") -> Answer:
    body = await response.body()
    await response.dispose()
    return Answer(response.url, response.status, response.headers.get("retry-after"), body)


async def _restore(context: "BrowserContext", state: "StorageState") -> None:
    """Sites write this state, and one piece that the browser will not take back must not cost the rest."""
    from playwright.async_api import Error

    if state["origins"]:
        with suppress(Error):
            await context.set_storage_state({"cookies": [], "origins": state["origins"]})
    await _add_cookies(context, state["cookies"])


async def _add_cookies(context: "BrowserContext", cookies: list[Any]) -> None:
    from playwright.async_api import Error

    if not cookies:
        return
    try:
        await context.add_cookies(cookies)
    except Error:
        for cookie in cookies:
            with suppress(Error):
                await context.add_cookies([cookie])


async def _refuse_images(route: "Route") -> None:
    """A remote browser's command line, where images are otherwise turned off, is not guida's to set."""
    await (route.abort() if route.request.resource_type == "image" else route.fallback())


def settings_for(options: BrowserOptions, *, headed: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {"user_agent": options.user_agent, "locale": options.locale}
    if options.viewport:
        settings["viewport"] = {"width": options.viewport.width, "height": options.viewport.height}
    elif headed:
        settings["no_viewport"] = True
    if options.proxy:
        proxy = urlsplit(options.proxy)
        settings["proxy"] = {"server": f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"}
        if proxy.username:
            settings["proxy"] |= {
                "username": unquote(proxy.username),
                "password": unquote(proxy.password or ""),
            }
    return settings


@cache
def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
