"""A window's main frame, followed through DevTools' events, and the commands that load a page in it."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from guida_cli.pages.chromium.devtools import DevTools

Event = dict[str, Any]

INTERRUPTED = "interrupted by another navigation"
ABORTED = "net::ERR_ABORTED"


@dataclass
class Answer:
    url: str
    status: int
    headers: dict[str, str]
    """With names in lower case."""

    @property
    def may_be_empty(self) -> bool:
        """Whether its status can come with no page to show."""
        return self.status >= 400 or self.status in (204, 205)


@dataclass
class Load:
    """How a navigation went. An error status with nothing to show has both an answer and a failure."""

    names_itself: bool = False
    """The command's answer will give the id. Else the next request does, though a page could have made that."""
    id: str | None = None
    """None if it stayed within the document."""
    failure: str | None = None
    is_download: bool = False
    answers: dict[str, Answer] = field(default_factory=dict)
    documents: list[str] = field(default_factory=list)

    @property
    def answer(self) -> Answer | None:
        return self.answers.get(self.id or "")

    @property
    def was_called_off(self) -> bool:
        """By another navigation, which may come even after a good answer's headers."""
        return self.failure == ABORTED and not (
            self.is_download or (self.answer and self.answer.may_be_empty)
        )


class MainFrame:
    def __init__(self, devtools: DevTools, on_navigated: Callable[[], None]) -> None:
        self.url = "about:blank"
        self.navigations = 0
        self.cut_short: str | None = None
        """How the connection dropped before the current document was whole."""
        self.refresh: str | None = None
        """The current document's Refresh header."""
        self.load: Load | None = None
        """The navigation of guida's that is under way."""
        self._devtools = devtools
        self._on_navigated = on_navigated
        self._id = self._document = ""
        self._parsed = True
        self._news = asyncio.Event()

    async def follow(self) -> None:
        devtools = self._devtools
        devtools.on("Page.frameNavigated", self._on_document)
        devtools.on("Page.navigatedWithinDocument", self._on_jump)
        devtools.on("Page.domContentEventFired", self._on_parsed)
        devtools.on("Page.frameStoppedLoading", self._on_parsed)
        devtools.on("Page.frameScheduledNavigation", self._on_scheduled)
        devtools.on("Log.entryAdded", self._on_complaint)
        devtools.on("Network.requestWillBeSent", self._on_request)
        devtools.on("Network.responseReceived", self._on_response)
        devtools.on("Network.loadingFailed", self._on_failure)
        devtools.send("Page.enable")
        devtools.send("Log.enable")
        self._id = (await devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

    async def go(self, method: str, params: Event, *, sparing: bool = False) -> Load:
        """Returns once the page has been parsed, or there will be none.

        Only the Network domain tells an answer's headers, but its reports on a page's every request are dear. During
        a navigation the browser obeys at once, and the renderer only afterwards. So a `sparing` Page.navigate
        turns it on just after the start and off before the end, and the renderer never reports.
        """
        devtools, navigations, listening = self._devtools, self.navigations, True
        self.give_up("the script opened another page meanwhile")
        load = self.load = Load(names_itself=method == "Page.navigate")
        try:
            if not sparing:
                devtools.send("Network.enable")
            sent = devtools.send(method, params)
            if sparing:
                devtools.send("Network.enable")
            result = await sent
            if sparing and self.load is load:
                devtools.send("Network.disable")
                listening = False
            if load.names_itself:
                load.id, load.failure = result.get("loaderId"), load.failure or result.get("errorText")
                load.is_download = result.get("isDownload", False)
            await self._arrive(load, navigations)
            return load
        finally:
            if self.load is load:
                self.load = None
                if listening:
                    devtools.send("Network.disable")

    def give_up(self, why: str) -> None:
        if self.load:
            self.load.failure = why
            self._news.set()

    async def _arrive(self, load: Load, navigations: int) -> None:
        earlier = len(load.documents)
        while not load.failure:
            if load.id in load.documents if load.id else self.navigations > navigations:
                load.failure = self.cut_short
                if self._parsed or self.cut_short:
                    return
            elif len(load.documents) > earlier:
                load.failure = INTERRUPTED
                return
            self._news.clear()
            await self._news.wait()

    def _on_document(self, event: Event) -> None:
        frame = event["frame"]
        if "parentId" not in frame:
            self._id, self._document, self.cut_short = frame["id"], frame["loaderId"], None
            self.refresh = None
            self._parsed = event.get("type") == "BackForwardCacheRestore"
            if self.load:
                self.load.documents.append(self._document)
            self._move_to(frame["url"] + frame.get("urlFragment", ""))

    def _on_jump(self, event: Event) -> None:
        if event["frameId"] == self._id:
            self._move_to(event["url"])

    def _move_to(self, url: str) -> None:
        self.url = url
        self.navigations += 1
        self._on_navigated()
        self._news.set()

    def _on_parsed(self, event: Event) -> None:
        if event.get("frameId", self._id) == self._id:
            self._parsed = True
            self._news.set()

    def _on_scheduled(self, event: Event) -> None:
        """It tells of the header where the answer went unheard, as when the page itself navigated."""
        if event["frameId"] == self._id and event["reason"] == "httpHeaderRefresh":
            elsewhere = "" if event["url"] == self.url else f";url={event['url']}"
            self.refresh = self.refresh or f"{event['delay']}{elsewhere}"

    def _on_complaint(self, event: Event) -> None:
        entry = event["entry"]
        code = re.search(r"net::\w+", entry["text"])
        if code and entry.get("networkRequestId") == self._document and code[0] != ABORTED:
            self.cut_short = code[0]
            self._news.set()

    def _on_request(self, event: Event) -> None:
        if self.load and not (self.load.id or self.load.names_itself) and self._is_for_the_page(event):
            self.load.id = event["requestId"]

    def _on_response(self, event: Event) -> None:
        if self.load and self._is_for_the_page(event):
            response = event["response"]
            headers = {name.lower(): value.replace("\n", ", ") for name, value in response["headers"].items()}
            self.load.answers[event["requestId"]] = Answer(response["url"], response["status"], headers)

    def _on_failure(self, event: Event) -> None:
        if self.load and event["requestId"] == self.load.id and self.load.id not in self.load.documents:
            self.load.failure = event["errorText"]
            self._news.set()

    def _is_for_the_page(self, event: Event) -> bool:
        return event.get("type") == "Document" and event.get("frameId") == self._id
