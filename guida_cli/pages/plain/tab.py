"""A `TabBackend` with no browser behind it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar, TypeVarTuple

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.network.client import Client, PageGate
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer, Request
from guida_cli.network.redirects import MOST_HOPS
from guida_cli.network.urls import bad_status, check_url, failed
from guida_cli.pages import downloads, messages, reading
from guida_cli.pages.backend import DialogAnswer, Snapshot, TabBackend, Visit
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable, NoSuchFrame
from guida_cli.pages.plain import fingerprint, media, reader_main
from guida_cli.pages.plain.document import Document, Refresh
from guida_cli.pages.plain.fingerprint import Fingerprint
from guida_cli.pages.plain.readers import LARGE_BYTES, Readers, RemoteDocument
from guida_cli.pages.queries import Query, Target

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_HEADERS = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
_LONGEST_REFRESH_SECONDS = 5
LOAD_MILLISECONDS = 30_000
_PURE_READS = {f"guida_cli.pages.{name}" for name in ("reading", "records", "survey", "markdown.reads")}
"""The modules whose reads need only a tab's `query`, and so can run in a reader process."""
_NO_CONTENT = (204, 205)


class NeedsBrowser(BrowserUnavailable):
    """The script made a call that fetched HTML cannot serve."""

    def __init__(self, call: str, render: str) -> None:
        self.call = call
        super().__init__(
            f'{call} needs a browser, and this script runs with "render": "{render}". '
            'Take the call out, or set "render": "browser"'
        )


class Fetched(Struct, frozen=True):
    source: tuple[Any, ...]
    answer: Answer | None
    errors_allowed: bool
    gate: PageGate | None


class PlainTab(TabBackend):
    render = "http"
    can_act = runs_scripts = False

    def __init__(self, identity: Identity, readers: Readers | None = None) -> None:
        super().__init__(identity)
        self._readers = readers
        self._remote: tuple[Document, RemoteDocument] | None = None
        """The latest page, if a reader process has it."""
        self._trouble: GuidaError | None = None
        self._document = Document()
        self._error_page: Document | None = None
        self._earlier: list[str] = []
        self._errors_allowed = False

    @property
    def url(self) -> str:
        return self._document.url

    @property
    def fetched(self) -> Fetched:
        return Fetched(self._document.source, self.answer, self._errors_allowed, self.client.gate)

    @property
    def trouble(self) -> GuidaError | None:
        return self._trouble

    def need_browser(self, call: str) -> NoReturn:
        self.used, self._trouble = True, NeedsBrowser(call, self.render)
        raise self._trouble

    async def navigate(self, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
        self._errors_allowed = allow_error_status
        if self.url != "about:blank":
            self._earlier.append(self.url)
        return await self._load(url, timeout)

    async def open_html(self, url: str, conditions: dict[str, str], *, timeout: float) -> Visit:
        """As `navigate`, but anything other than HTML is a download. With `conditions`, the status may be 304."""
        self._errors_allowed = False
        return await self._load(url, timeout, conditions)

    async def show(self, page: Fetched) -> Visit:
        """Opens a page that has been fetched already, by this tab or another."""
        self.used, self.answer, self._errors_allowed = True, page.answer, page.errors_allowed
        self._document, self.client.gate = Document(*page.source), page.gate
        await self._parse(self._document)
        return Visit(self._document.url, self._document.status)

    async def fingerprint(self) -> Fingerprint:
        found = await self._ask_reader(self._document, reader_main.take_fingerprint)
        return found[0] if found else fingerprint.of(self._document)

    async def back(self, *, timeout: float) -> Visit:
        if not self._earlier:
            raise messages.no_earlier_page()
        return await self._load(self._earlier.pop(), timeout)

    async def reload(self, *, timeout: float) -> Visit:
        if self.url == "about:blank":
            raise messages.nothing_to_reload()
        return await self._load(self.url, timeout)

    async def current_url(self) -> str:
        await self._follow_refreshes(0)
        return self.url

    def read(self, function: Callable[[TabBackend, *Ts], Awaitable[T]], *arguments: *Ts) -> Awaitable[T]:
        if self._remote and function.__module__ in _PURE_READS:
            return self._read_remotely(function, *arguments)
        return function(self, *arguments)

    async def query(self, query: Query) -> list[list[Any]]:
        document = await self._showing(query.target)
        found = await self._ask_reader(document, reading.rows, query) if self._remote else None
        return found[0] if found else document.query(query)

    async def wait_until_stable(self, timeout: float) -> bool:
        if not self._document.refresh:
            return True
        try:
            async with asyncio.timeout(timeout / 1000):
                return await self._follow_refreshes(_LONGEST_REFRESH_SECONDS)
        except TimeoutError:
            return False

    async def wait_for(self, query: Query, holds: Callable[[list[list[Any]]], bool], timeout: float) -> bool:
        """Only a meta refresh can change the page, so nothing else is waited for."""
        with suppress(NoSuchFrame):
            if holds(await self.query(query)):
                return True
        return await self.wait_until_stable(timeout) and holds(await self.query(query))

    async def download_by_click(
        self, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
    ) -> Answer:
        document = await self._showing(target)
        no_download = messages.not_in_time(str(target), "started no download", timeout)
        if (element := document.first(target.selector)) is None:
            raise no_download
        url = document.link(element) if element.tag in ("a", "area") else None
        if not (url and url.startswith(("http://", "https://"))):
            self.need_browser("g.dom.download of anything but a URL or a link")

        def check(head: Answer) -> None:
            if "download" not in element.attrs and media.declared_kind(head) not in ("download", None):
                raise no_download

        return await downloads.save_url(self.client, url, path, timeout, check)

    async def snapshot(self) -> Snapshot | None:
        document = self._error_page or self._document
        return Snapshot(document.url, document.html, None).masked() if document.body else None

    async def finish(self, *, discard: bool = False) -> None:
        self._close_remote(is_stuck=discard)
        self._document, self._error_page, self._earlier = Document(), None, []
        self.used, self._trouble, self._errors_allowed = False, None, False
        self.end_requests()

    async def _showing(self, target: Target) -> Document:
        """Returns the document that holds the target, after following any immediate refresh."""
        if self._document.refresh:
            await self._follow_refreshes(0)
        document = self._document
        for selector in target.frames:
            element = document.first(selector)
            if not (element and element.tag in ("iframe", "frame")):
                raise messages.no_frame(selector.source)
            if element not in document.frames:
                inline, address = element.attr("srcdoc"), element.attr("src")
                document.frames[element] = await self._load_frame(document, inline, address)
            document = document.frames[element]
        return document

    async def _load_frame(self, parent: Document, inline: str | None, address: str | None) -> Document:
        url = parent.absolute(address) if address and inline is None else None
        if url and url.startswith(("data:", "javascript:", "blob:")):
            self.need_browser(f"An iframe with a {url.partition(':')[0]}: URL")
        if not (url and url.startswith(("http://", "https://"))):
            body = (inline or "").encode(errors="replace")
            return Document(
                parent.absolute("") or parent.url, content_type="text/html; charset=utf-8", body=body
            )
        for _ in range(MOST_HOPS):
            document, answer = await self._fetch(self.client, url, LOAD_MILLISECONDS)
            if answer.status >= 400 and not self._errors_allowed:
                raise bad_status(answer.url, answer.status)
            refresh = document.refresh
            if not (refresh and refresh.url and refresh.seconds <= _LONGEST_REFRESH_SECONDS):
                break
            url = refresh.url
        return document

    async def _follow_refreshes(self, longest: int) -> bool:
        """Follows meta refreshes. Returns False if they loop."""
        for _ in range(MOST_HOPS):
            refresh: Refresh | None = self._document.refresh
            if not refresh or refresh.seconds > (longest if refresh.url else 0):
                return True
            await asyncio.sleep(refresh.seconds)
            await self._load(refresh.url or self.url, LOAD_MILLISECONDS)
        self._document.refresh = None
        return False

    async def _load(self, url: str, timeout: float, html_if: dict[str, str] | None = None) -> Visit:
        self.used = True
        blank = self._document = Document()
        self._error_page = None
        document, answer = await self._fetch(self.client, check_url(url), timeout, html_if)
        self.answer = answer
        has_failed = answer.status >= 400 and not self._errors_allowed
        # A call that its script left running must not put a page in front of the next item.
        if self._document is blank and has_failed:
            self._error_page = document
        elif self._document is blank and document.status not in _NO_CONTENT:
            self._document = document
        if has_failed:
            raise bad_status(answer.url, answer.status, answer.retry_after)
        return Visit(document.url, document.status)

    async def _fetch(
        self, client: Client, url: str, timeout: float, html_if: dict[str, str] | None = None
    ) -> tuple[Document, Answer]:
        if self.identity.blocks(url):
            raise failed(url, "net::ERR_BLOCKED_BY_CLIENT")
        is_wanted = _may_be_a_page if html_if is None else media.may_be_html
        try:
            async with asyncio.timeout(timeout / 1000 or None):
                request = Request("GET", url, _HEADERS | html_if if html_if else _HEADERS)
                answer = await client.fetch(request, wants_body=is_wanted)
        except TimeoutError:
            raise messages.too_slow(url, timeout) from None
        kind = media.declared_kind(answer) or media.sniffed_kind(answer.body)
        is_file = kind == "download" or not is_wanted(answer)
        if is_file and answer.status < 400 and answer.status not in (*_NO_CONTENT, 304):
            raise messages.not_a_page(url)
        document = Document(
            answer.url, answer.status, kind, answer.content_type, answer.header("refresh"), answer.body
        )
        if answer.status < 400 or self._errors_allowed:
            await self._parse(document)
        return document, answer

    async def _parse(self, document: Document) -> None:
        """Raises NavigationError if the page is past a limit. A large one keeps no other item waiting."""
        if self._readers and (remote := self._readers.place(document)):
            self._close_remote()
            self._remote = document, remote
            if found := await self._ask_reader(document, reader_main.parse):
                document.refresh = found[0]
                return
        if document.kind != "xml":
            await asyncio.to_thread(document.parse) if len(document.body) > LARGE_BYTES else document.parse()

    async def _read_remotely(self, function: Callable[[TabBackend, *Ts], Awaitable[T]], *arguments: *Ts) -> T:
        if self._document.refresh:
            await self._follow_refreshes(0)
        with suppress(reader_main.NeedsFrames):
            if found := await self._ask_reader(self._document, function, *arguments):
                result: T = found[0]
                return result
        return await function(self, *arguments)

    async def _ask_reader(
        self, document: Document, function: Callable[..., Any], *arguments: object
    ) -> tuple[Any] | None:
        if not (self._remote and self._remote[0] is document):
            return None
        try:
            return await self._remote[1].ask(function, *arguments)
        except BrowserLost as trouble:
            self._trouble = trouble
            raise

    def _close_remote(self, *, is_stuck: bool = False) -> None:
        if self._remote:
            self._remote[1].close(is_stuck=is_stuck)
        self._remote = None


def _may_be_a_page(head: Answer) -> bool:
    return media.declared_kind(head) != "download"
