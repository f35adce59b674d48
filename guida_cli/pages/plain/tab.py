"""A `TabBackend` with no browser behind it."""

import asyncio
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NoReturn

from guida_cli.network.connections import Client, body_of
from guida_cli.network.errors import NavigationError
from guida_cli.network.redirects import MOST_HOPS
from guida_cli.network.robots import Robots
from guida_cli.network.urls import bad_status, check_url
from guida_cli.pages import messages
from guida_cli.pages.chromium.actions import ElementState, names_a_url
from guida_cli.pages.chromium.navigation import Visit
from guida_cli.pages.chromium.reading import split_field, web_links
from guida_cli.pages.chromium.snapshot import Snapshot, masked
from guida_cli.pages.chromium.tab import new_tab_id
from guida_cli.pages.errors import BrowserUnavailable
from guida_cli.pages.plain import media
from guida_cli.pages.plain.document import Document, Refresh, value
from guida_cli.pages.plain.fetch import Fetch, whole

_LONGEST_REFRESH_SECONDS = 5
_REFRESH_MILLISECONDS = 30_000
_NO_CONTENT = (204, 205)


class NeedsBrowser(BrowserUnavailable):
    """The script made a call that fetched HTML cannot serve."""

    def __init__(self, call: str) -> None:
        super().__init__(
            f'{call} needs a browser, and this script runs with "render": "http". '
            'Take the call out, or set "render": "browser"'
        )


class PlainTab:
    can_act = False
    opening = None
    sent_at = 0.0

    def __init__(self, client: Client, robots: Robots | None, *, isolated: bool) -> None:
        self.id = new_tab_id()
        self.used = False
        self.trouble: NeedsBrowser | None = None
        self.retry_after: str | None = None
        self._client = client
        self._robots = robots
        self._isolated = isolated
        self._document = Document()
        self._error_page: Document | None = None
        self._earlier: list[str] = []
        self._errors_allowed = False

    @property
    def url(self) -> str:
        return self._document.url

    async def navigate(self, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
        self._errors_allowed = allow_error_status
        if self.url != "about:blank":
            self._earlier.append(self.url)
        return await self._load(url, timeout)

    async def back(self, *, timeout: float) -> Visit:
        if not self._earlier:
            raise messages.no_earlier_page()
        return await self._load(self._earlier.pop(), timeout)

    async def reload(self, *, timeout: float) -> Visit:
        if self.url == "about:blank":
            raise messages.nothing_to_reload()
        return await self._load(self.url, timeout)

    async def wait_until_stable(self, timeout: float) -> bool:
        if not self._document.refresh:
            return True
        try:
            async with asyncio.timeout(timeout / 1000):
                return await self._follow_refreshes(_LONGEST_REFRESH_SECONDS)
        except TimeoutError:
            return False

    async def wait_for(self, selector: str, state: ElementState, timeout: float) -> None:
        """Waits for a selector. Only a meta refresh can change the page, so nothing else is waited for."""
        if state in ("visible", "hidden"):
            self._needs_browser(f'g.dom.waitForSelector with the state "{state}"')

        def holds() -> bool:
            return (self._document.first(selector) is None) == (state == "detached")

        if not (holds() or (await self.wait_until_stable(timeout) and holds())):
            raise messages.not_in_time(selector, f"was not {state}", timeout)

    async def first(self, selector: str, attribute: str | None = None) -> str | None:
        return value((await self._showing()).first(selector), attribute)

    async def every(self, selector: str, attribute: str | None = None) -> list[str | None]:
        return [value(node, attribute) for node in (await self._showing()).select(selector)]

    async def links(self, selector: str) -> list[str]:
        return web_links((await self._showing()).links(selector))

    async def records(self, selector: str, fields: Mapping[str, str]) -> list[dict[str, str | None]]:
        document = await self._showing()
        parts = {name: split_field(field) for name, field in fields.items()}
        return [
            {name: document.field(row, *part) for name, part in parts.items()}
            for row in document.select(selector)
        ]

    async def download(self, source: str, path: Path, timeout: float) -> None:
        self.used = True
        if names_a_url(source):
            return await self._save(check_url(source), path, timeout)
        document = await self._showing()
        no_download = messages.not_in_time(source, "started no download", timeout)
        if (element := document.first(source)) is None:
            raise no_download
        url = document.link(element) if element.tag in ("a", "area") else None
        if not (url and web_links([url])):
            self._needs_browser("g.dom.download of anything but a URL or a link")
        return await self._save(url, path, timeout, None if "download" in element.attrs else no_download)

    async def click(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.click")

    async def fill(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.fill")

    async def select(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.select")

    async def press(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.press")

    async def scroll(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.scroll")

    async def evaluate(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.evaluate")

    async def screenshot(self, *_: object, **__: object) -> NoReturn:
        self._needs_browser("g.dom.screenshot")

    async def page(self) -> NoReturn:
        self._needs_browser("g.page")

    async def snapshot(self) -> Snapshot | None:
        document = self._error_page or self._document
        return masked(Snapshot(document.url, document.html, None)) if document.body else None

    async def finish(self, *, discard: bool = False) -> None:
        self._document, self._error_page, self._earlier = Document(), None, []
        self.used, self.trouble, self._errors_allowed = False, None, False
        if self._isolated:
            # A new jar, since a call that the script left running may yet put cookies in the old one.
            self._client = Client(self._client.connections)

    def _needs_browser(self, call: str) -> NoReturn:
        self.used, self.trouble = True, NeedsBrowser(call)
        raise self.trouble

    async def _showing(self) -> Document:
        """Returns the current page, after following any immediate refresh."""
        if self._document.refresh:
            await self._follow_refreshes(0)
        return self._document

    async def _follow_refreshes(self, longest: int) -> bool:
        """Follows meta refreshes. Returns False if they loop."""
        for _ in range(MOST_HOPS):
            refresh: Refresh | None = self._document.refresh
            if not refresh or refresh.seconds > (longest if refresh.url else 0):
                return True
            await asyncio.sleep(refresh.seconds)
            await self._load(refresh.url or self.url, _REFRESH_MILLISECONDS)
        self._document.refresh = None
        return False

    async def _load(self, url: str, timeout: float) -> Visit:
        self.used = True
        blank = self._document = Document()
        self._error_page = None
        url, client = check_url(url), self._client
        try:
            async with asyncio.timeout(timeout / 1000 or None):
                await self._obey_robots(client, url)
                document, failure = await self._fetch(client, url)
                if document.url != url:
                    await self._obey_robots(client, document.url)
        except TimeoutError:
            raise messages.too_slow(url, timeout) from None
        # A call that its script left running must not put a page in front of the next item.
        if self._document is blank and failure:
            self._error_page = document
        elif self._document is blank and document.status not in _NO_CONTENT:
            self._document = document
        if failure:
            raise failure
        return Visit(document.url, document.status)

    async def _fetch(self, client: Client, url: str) -> tuple[Document, NavigationError | None]:
        async with (fetch := Fetch(client, url)) as response:
            status, headers = response.status, response.headers
            kind = media.declared_kind(headers)
            body = b"" if kind == "download" else await body_of(response)
        kind = kind or media.sniffed_kind(body)
        if kind == "download" and status < 400 and status not in _NO_CONTENT:
            raise messages.not_a_page(url)
        document = Document(
            fetch.url, status, kind, headers.get("Content-Type"), headers.get("Refresh"), body
        )
        self.retry_after = headers.get("Retry-After")
        failed = status >= 400 and not self._errors_allowed
        return document, bad_status(fetch.url, status, self.retry_after) if failed else None

    async def _save(self, url: str, path: Path, timeout: float, if_a_page: Exception | None = None) -> None:
        draft, client = path.with_name(f".{path.name}.{self.id}.part"), self._client
        try:
            async with asyncio.timeout(timeout / 1000 or None):
                await self._obey_robots(client, url)
                async with (fetch := Fetch(client, url)) as response:
                    if response.status >= 400:
                        raise bad_status(fetch.url, response.status, response.headers.get("Retry-After"))
                    if if_a_page and media.declared_kind(response.headers) not in ("download", None):
                        raise if_a_page
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with draft.open("wb") as file:
                        async for chunk in response.content.iter_any():
                            file.write(chunk)
            draft.replace(path)
        except TimeoutError:
            raise messages.too_slow(url, timeout) from None
        finally:
            draft.unlink(missing_ok=True)

    async def _obey_robots(self, client: Client, url: str) -> None:
        if self._robots:
            await self._robots.check(url, partial(whole, client))
