"""A `TabBackend` whose HTML pages run in Lightpanda. It fetches them, and reads other files, as a plain tab does."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer
from guida_cli.network.redirects import MOST_HOPS
from guida_cli.network.urls import failed
from guida_cli.pages import messages
from guida_cli.pages.backend import DialogAnswer, Snapshot, Visit
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable
from guida_cli.pages.light.group import LightPages
from guida_cli.pages.light.page import LightPage, Stuck
from guida_cli.pages.plain import media
from guida_cli.pages.plain.document import Document
from guida_cli.pages.plain.tab import LOAD_MILLISECONDS, Fetched, PlainTab
from guida_cli.pages.queries import Query, Target

T = TypeVar("T")

_POLL_SECONDS = 0.02
_SNAPSHOT_SECONDS = 2


class LightTab(PlainTab):
    render = "light"
    runs_scripts = True

    def __init__(self, identity: Identity, pages: LightPages) -> None:
        super().__init__(identity)
        self._pages = pages
        self._page: LightPage | None = None
        self._is_opening = False
        self._encoding = "utf-8"

    @property
    def url(self) -> str:
        return self._live.url if self._live else super().url

    @property
    def is_opening(self) -> bool:
        return self._is_opening or bool(self._page and self._page.is_letting_go)

    async def show(self, page: Fetched) -> Visit:
        visit = await super().show(page)
        await self._run(LOAD_MILLISECONDS)
        return visit

    async def current_url(self) -> str:
        await self._follow_refreshes(0)
        if self._live:
            await self._on_page(lambda page: page.call("count"))
        return self.url

    async def query(self, query: Query) -> list[list[Any]]:
        if query.target.frames:
            self.need_browser("Reading an iframe")
        await self._follow_refreshes(0)
        asked = query.target.selector, query.fields, query.first
        rows: list[list[Any]] | None = await self._on_page(lambda page: page.call("query", *asked))
        return await super().query(query) if rows is None else rows

    async def wait_until_stable(self, timeout: float) -> bool:
        try:
            async with asyncio.timeout(timeout / 1000):
                if not await super().wait_until_stable(timeout):
                    return False
                return await self._on_page(LightPage.settle) is not False
        except TimeoutError:
            return False

    async def wait_for(self, query: Query, holds: Callable[[list[list[Any]]], bool], timeout: float) -> bool:
        if holds(await self.query(query)):
            return True
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout / 1000 or None):
                await super().wait_until_stable(timeout or LOAD_MILLISECONDS)
                while not holds(await self.query(query)):
                    await asyncio.sleep(_POLL_SECONDS)
                return True
        return False

    async def download_by_click(
        self, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
    ) -> Answer:
        self.need_browser("g.dom.download of anything but a URL")

    async def snapshot(self) -> Snapshot | None:
        with suppress(Exception):
            async with asyncio.timeout(_SNAPSHOT_SECONDS):
                if self._live:
                    return Snapshot(self.url, await self._live.call("source"), None).masked()
        return await super().snapshot()

    async def finish(self, *, discard: bool = False) -> None:
        page, self._page = self._page, None
        if page:
            (self._pages.discard if discard else self._pages.give_back)(page)
        await super().finish()

    @property
    def _live(self) -> LightPage | None:
        """None unless Lightpanda has the current page."""
        return self._page if self._page and self._page.requests else None

    async def _load(self, url: str, timeout: float, html_if: dict[str, str] | None = None) -> Visit:
        if self._page:
            self._page.leave()
        visit = await super()._load(url, timeout, html_if)
        await self._run(timeout)
        return visit

    async def _parse(self, document: Document) -> None:
        if document.kind != "html":
            await super()._parse(document)

    async def _run(self, timeout: float) -> None:
        document = self._document
        if not (document.kind == "html" and document.url.startswith("http")):
            return
        self._encoding, html = media.as_utf_8(document.url, document.content_type, document.body)
        answer = Answer(document.url, 200, headers={"content-type": ["text/html; charset=utf-8"]}, body=html)
        try:
            try:
                await self._hand_over(answer, timeout)
            except Stuck:
                self._drop_page()
                await self._hand_over(answer, timeout)
        except Stuck:
            self._trouble = BrowserLost("Lightpanda does not open the page")
            raise self._trouble from None
        except (BrowserLost, BrowserUnavailable) as trouble:
            self._trouble = trouble
            raise

    async def _hand_over(self, answer: Answer, timeout: float) -> None:
        if not self._page:
            self._is_opening = True
            try:
                self._page = await self._pages.borrow(self.client.jar)
            finally:
                self._is_opening = False
        try:
            async with asyncio.timeout(timeout / 1000 or None):
                await self._page.show(answer, self.client, self._encoding, self.watch)
        except TimeoutError:
            self._drop_page()
            self._document = Document()
            raise messages.too_slow(answer.url, timeout) from None

    def _drop_page(self) -> None:
        if self._page:
            self._pages.discard(self._page)
        self._page = None

    async def _on_page(self, ask: Callable[[LightPage], Awaitable[T]]) -> T | None:
        """Asks again wherever the page's script has navigated to. None if that is not in Lightpanda."""
        for _ in range(MOST_HOPS):
            if not (page := self._live):
                return None
            try:
                result = None if page.leaves_for else await ask(page)
            except BrowserLost as trouble:
                self._trouble = trouble
                raise
            if not page.leaves_for:
                return result
            method, url = page.leaves_for
            if method != "GET":
                self.need_browser("A page that sends a form by itself")
            await self._load(url, LOAD_MILLISECONDS)
        raise failed(self.url, "net::ERR_TOO_MANY_REDIRECTS")


class LightTabs:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._pages = LightPages(identity)

    def tab(self, index: int) -> LightTab:
        return LightTab(self._identity, self._pages)

    async def storage(self) -> list[Any]:
        return []

    async def close(self) -> None:
        await self._pages.close()
