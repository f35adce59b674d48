"""A window's main frame, followed through DevTools' events, and the commands that load a page in it."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from guida_cli.network.errors import NavigationError
from guida_cli.network.messages import Answer
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.chromium.world import World

Listen = Callable[[], AbstractContextManager[object]]

INTERRUPTED = "interrupted by another navigation"
ABORTED = "net::ERR_ABORTED"


def may_be_empty(answer: Answer) -> bool:
    """Whether its status can come with no page to show."""
    return answer.status >= 400 or answer.status in (204, 205)


@dataclass
class NavigationResult:
    """How a navigation went. An error status with nothing to show has both an answer and a failure."""

    method: str = ""
    id: str | None = None
    """None if it stayed within the document."""
    failure: str | None = None
    is_download: bool = False
    answer: Answer | None = None
    documents: dict[str, Answer | None] = field(default_factory=dict)
    """Those that have come meanwhile, by their ids, with the answers that brought them."""

    @property
    def names_itself(self) -> bool:
        """The command's answer will give the id. Else the next request does, though a page could have made that."""
        return self.method == "Page.navigate"

    @property
    def was_called_off(self) -> bool:
        """By another navigation, which may come even after a good answer's headers."""
        return self.failure == ABORTED and not (
            self.is_download or (self.answer and may_be_empty(self.answer))
        )


class MainFrame:
    url = "about:blank"
    navigations = 0
    has_failed = False
    """Whether it shows the browser's own error page."""
    has_page = False
    """Whether it has ever shown more than its first blank page."""
    asked_for: str | None = None
    """In a new tab, the URL that it is opening."""
    cut_short: str | None = None
    """How the connection dropped before the current document was whole."""
    answer: Answer | None = None
    """The one that brought the current document."""
    latest_answer: Answer | None = None
    """That, or a later one that brought no document, such as a download."""
    refresh: str | None = None
    """The current document's Refresh header."""
    refusal: NavigationError | None = None
    """Why guida has kept the latest navigation from leaving."""
    load: NavigationResult | None = None
    """The navigation of guida's that is under way."""

    def __init__(
        self,
        devtools: DevToolsSession,
        id: str,
        on_navigated: Callable[[], None],
        on_origin: Callable[[str], None],
    ) -> None:
        self.id = id
        self.world = World(devtools, id)
        self.news = asyncio.Event()
        self._devtools = devtools
        self._on_navigated = on_navigated
        self._on_origin = on_origin
        self._document = ""
        self._uncommitted: deque[Answer] = deque(maxlen=4)
        self._parsed = True
        devtools.on("Page.frameNavigated", self._on_document)
        devtools.on("Page.navigatedWithinDocument", self._on_jump)
        devtools.on("Page.documentOpened", self._on_written)
        devtools.on("Page.domContentEventFired", self._on_parsed)
        devtools.on("Page.frameStoppedLoading", self._on_parsed)
        devtools.on("Log.entryAdded", self._on_complaint)
        devtools.on("Network.requestWillBeSent", self._on_request)
        devtools.on("Network.responseReceived", self._on_response)
        devtools.on("Page.frameScheduledNavigation", self._on_scheduled)
        devtools.on("Network.loadingFailed", self._on_failure)
        devtools.send("Log.enable")

    @property
    def is_going_back(self) -> bool:
        return bool(self.load and self.load.method == "Page.navigateToHistoryEntry")

    def is_ready(self) -> bool:
        """Whether its page has been parsed, or there will be none."""
        return bool(self._parsed or self.cut_short) and not self.asked_for

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.news.clear()
            await self.news.wait()

    async def go(self, method: str, params: Event, listen: Listen = nullcontext) -> NavigationResult:
        """Returns once the page has been parsed, or there will be none.

        Only Page.navigate tells of a failure by itself; for the other commands the Network domain must be on.
        `listen` is entered once the command has been sent, and left with its answer.
        """
        navigations = self.navigations
        self.give_up("the script opened another page meanwhile")
        load = self.load = NavigationResult(method)
        self.refusal = self.latest_answer = None
        try:
            sent = self._devtools.send(method, params)
            with listen():
                result = await sent
            if load.names_itself:
                load.id, load.failure = result.get("loaderId"), load.failure or result.get("errorText")
                load.is_download = result.get("isDownload", False)
            earlier = len(load.documents)
            await self.until(lambda: self._has_ended(load, navigations, earlier))
            load.answer = load.documents.get(load.id or "", self.latest_answer if load.failure else None)
            return load
        finally:
            if self.load is load:
                self.load = None

    def give_up(self, why: str) -> None:
        if self.load:
            self.load.failure = why
        self.news.set()

    def on_request(self) -> None:
        self.latest_answer = None

    def on_answer(self, answer: Answer) -> None:
        self.latest_answer = answer
        self._uncommitted.append(answer)
        if answer.status in (204, 205):
            self.asked_for = None
            self.news.set()

    def _has_ended(self, load: NavigationResult, navigations: int, earlier: int) -> bool:
        if load.failure:
            return True
        if load.id in load.documents if load.id else self.navigations > navigations:
            load.failure = self.cut_short
            return self.is_ready()
        if len(load.documents) > earlier:
            load.failure = INTERRUPTED
        return bool(load.failure)

    def _on_document(self, event: Event) -> None:
        frame = event["frame"]
        self._on_origin(frame.get("securityOrigin", ""))
        if "parentId" not in frame:
            self._document, self.cut_short = frame["loaderId"], None
            self.answer = self._answer_for(frame.get("unreachableUrl") or frame["url"])
            self._parsed = event.get("type") == "BackForwardCacheRestore"
            self.has_failed = "unreachableUrl" in frame
            self.refresh = self.answer.header("refresh") if self.answer else None
            self.world.forget()
            if frame["url"] != "about:blank":
                self.has_page, self.asked_for = True, None
            if self.load:
                self.load.documents[self._document] = self.answer
            self._move_to(frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", ""))

    def _answer_for(self, url: str) -> Answer | None:
        """DevTools does not say which answer brought a document, and the next may have come already."""
        address = _bare(url)
        while self._uncommitted:
            answer = self._uncommitted.popleft()
            if _bare(answer.url) == address and all(
                _bare(later.url) != address for later in self._uncommitted
            ):
                return answer
        return None

    def _on_written(self, event: Event) -> None:
        if event["frame"]["id"] == self.id:
            self.has_page = self._parsed = True
            self.news.set()

    def _on_jump(self, event: Event) -> None:
        if event["frameId"] == self.id:
            self._move_to(event["url"])

    def _move_to(self, url: str) -> None:
        self.url = url
        self.navigations += 1
        self._on_navigated()
        self.news.set()

    def _on_parsed(self, event: Event) -> None:
        if event.get("frameId", self.id) == self.id:
            self._parsed = True
            self.news.set()

    def _on_complaint(self, event: Event) -> None:
        entry = event["entry"]
        code = re.search(r"net::\w+", entry["text"])
        if code and entry.get("networkRequestId") == self._document and code[0] != ABORTED:
            self.cut_short = code[0]
            self.news.set()

    def _on_request(self, event: Event) -> None:
        is_for_the_page = event.get("type") == "Document" and event.get("frameId") == self.id
        if self.load and not (self.load.id or self.load.names_itself) and is_for_the_page:
            self.load.id = event["requestId"]

    def _on_response(self, event: Event) -> None:
        response = event["response"]
        is_for_the_page = event.get("type") == "Document" and event.get("frameId") == self.id
        if self.load and is_for_the_page and not response.get("fromDiskCache"):
            headers = {name.lower(): value.split("\n") for name, value in response["headers"].items()}
            self.on_answer(Answer(response["url"], response["status"], "", headers))

    def _on_scheduled(self, event: Event) -> None:
        """It tells of the header where the answer went unheard, as when the page itself navigated."""
        if event["frameId"] == self.id and event["reason"] == "httpHeaderRefresh":
            elsewhere = "" if event["url"] == self.url else f";url={event['url']}"
            self.refresh = self.refresh or f"{event['delay']}{elsewhere}"

    def _on_failure(self, event: Event) -> None:
        if self.load and event["requestId"] == self.load.id and self.load.id not in self.load.documents:
            self.load.failure = event["errorText"]
            self.news.set()


def _bare(url: str) -> str:
    """Without a user and a fragment."""
    return re.sub(r"(?<=//)[^/@]*@|#.*", "", url)
