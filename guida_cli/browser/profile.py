"""A set of cookies and storage, with a pool's options applied: a Playwright browser context."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urlsplit

from guida_cli.browser.errors import BrowserUnavailable, reason
from guida_cli.browser.process import CLOSE_SECONDS, BrowserProcess
from guida_cli.browser.supervisor import Supervisor
from guida_cli.config.browser import BrowserOptions

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page, StorageState


class Profile:
    def __init__(self, supervisor: Supervisor, process: BrowserProcess, context: "BrowserContext") -> None:
        self.process = process
        self.context = context
        self._supervisor = supervisor
        self._closed = False
        self._released = False
        context.on("close", self._on_close)

    @classmethod
    async def open(
        cls, supervisor: Supervisor, options: BrowserOptions, state: "StorageState | None" = None
    ) -> Self:
        process = await supervisor.process(images=options.images)
        process.profiles += 1
        try:
            settings = _settings(options, headed=process.headed)
            context = await process.browser.new_context(**settings)
            if state:
                await _restore(context, state)
            curtain = _script("curtain.js") if process.has_curtain else ""
            await context.add_init_script(curtain + _script("window.js") + _script("settle.js"))
        except Exception as error:
            process.profiles -= 1
            if await process.answers():
                raise BrowserUnavailable(f"the browser refused the pool's options: {reason(error)}") from None
            raise process.loss() from None
        return cls(supervisor, process, context)

    @property
    def usable(self) -> bool:
        return not (self._closed or self.process.dead)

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

    def _on_close(self, _: object) -> None:
        self._closed = True


async def _restore(context: "BrowserContext", state: "StorageState") -> None:
    """Sites write this state, and one piece that the browser will not take back must not cost the rest."""
    from playwright.async_api import Error

    if state["origins"]:
        with suppress(Error):
            await context.set_storage_state({"cookies": [], "origins": state["origins"]})
    cookies: list[Any] = state["cookies"]
    try:
        await context.add_cookies(cookies)
    except Error:
        for cookie in cookies:
            with suppress(Error):
                await context.add_cookies([cookie])


def _settings(options: BrowserOptions, *, headed: bool) -> dict[str, Any]:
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
