"""A tab of the browser as a `TabBackend`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guida_cli.network.messages import Answer
from guida_cli.pages import downloads
from guida_cli.pages.backend import DialogAnswer, Snapshot, TabBackend, Visit
from guida_cli.pages.chromium import actions, navigation, settle
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.page_request import watch_requests
from guida_cli.pages.chromium.polling import poll
from guida_cli.pages.chromium.snapshot import take_snapshot
from guida_cli.pages.chromium.window import Shows
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.errors import NoSuchFrame
from guida_cli.pages.queries import Query, Target
from guida_cli.rules.patterns import UrlPattern

if TYPE_CHECKING:
    from playwright.async_api import Page


class Tab(WindowKeeper):
    def need_browser(self, call: str) -> None:
        pass

    async def navigate(self, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
        return await navigation.navigate(self, url, timeout=timeout, allow_error_status=allow_error_status)

    async def back(self, *, timeout: float) -> Visit:
        return await navigation.back(self, timeout=timeout)

    async def reload(self, *, timeout: float) -> Visit:
        return await navigation.reload(self, timeout=timeout)

    async def current_url(self) -> str:
        if not self.used:
            return self.url
        async with self.showing(drawn=False) as window:
            await window.devtools.send(
                "Page.getFrameTree"
            )  # It is answered after a navigation that is under way.
            return window.frame.url

    async def query(self, query: Query) -> list[list[Any]]:
        target = query.target
        async with self.showing(drawn=False) as window:
            rows: list[list[Any]] = await read(
                window, "query", target.selector, query.fields, query.first, frames=target.frames
            )
            return rows

    async def wait_until_stable(self, timeout: float) -> bool:
        return await settle.wait_until_stable(self, timeout)

    async def wait_for(self, query: Query, holds: Callable[[list[list[Any]]], bool], timeout: float) -> bool:
        async def look() -> bool:
            with suppress(NoSuchFrame):
                return holds(await self.query(query))
            return holds([])

        return await poll(self, look, timeout)

    async def download_url(self, url: str, path: Path, timeout: float) -> Answer:
        headers = self.window.requests.extra_headers if self.window else None
        return await downloads.save_url(self.client, url, path, timeout, headers=headers)

    async def download_by_click(
        self, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
    ) -> Answer:
        return await actions.download(self, target, path, timeout, dialog)

    async def capture_responses(self, pattern: UrlPattern) -> None:
        self.capture.start(pattern)
        async with self.driving() as window:
            await window.devtools.send(
                "Page.getNavigationHistory"
            )  # By its answer, requests are intercepted.

    async def page(self) -> "Page":
        """The Playwright page. There is no undoing what a script does to it, so it goes with the item."""
        async with self.showing() as window:
            page = await self.playwright_page(window)
            window.lent = window.dialogs.are_for_others = True
            window.dialogs.expect(None)
            if self.watch:
                watch_requests(page, self.watch)
            return page

    async def snapshot(self) -> Snapshot | None:
        window = self.held.front if self.held else None
        if not window or not window.usable or window.shows is Shows.LEFTOVER:
            return None
        return await asyncio.shield(self.group.supervisor.spawn(take_snapshot(window)))


def in_browser(tab: TabBackend, call: str) -> Tab:
    """For a call that only a browser can serve."""
    tab.need_browser(call)
    assert isinstance(tab.shown, Tab)
    return tab.shown
