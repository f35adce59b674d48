"""Sees a page's requests for documents and data before they leave, and the answers that guida needs.

That keeps them fresh, and applies robots.txt, `browser.block`, `browser.headers` and a proxy's password. Scripts,
styles and images pass unseen, unless an option concerns them.

Even so it costs a tenth of a page's time or more. So it is off while a profile's pages are simple, each is opened once,
and no script acts on them. `scripts/fresh.js` and the wrapper of `fetch` keep those fresh.
"""

import asyncio
import re
from base64 import b64decode
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from guida_cli.network.bodies import MOST_BYTES
from guida_cli.network.client import Client, PageGate
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer
from guida_cli.network.redirects import keeps_headers, location_of
from guida_cli.pages.chromium.capture import Capture
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.chromium.frame import MainFrame
from guida_cli.pages.chromium.watching import WatchedPage
from guida_cli.pages.watch import PageWatch

_CHECKED = ("Document", "XHR", "Fetch", "Other")
_IDS_REMEMBERED = 10_000


class Interception:
    def __init__(
        self,
        identity: Identity,
        frame: MainFrame,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
        *,
        refuses_images: bool,
    ) -> None:
        self.is_on = self.tracks_requests = False
        self.client: Client | None = None
        """The client of the item that is using the page."""
        self.capture = Capture()
        self.extra_headers: dict[str, str] = {}
        """Those that a script has set through Playwright."""
        self.page = WatchedPage(identity, frame, spawn)
        self._identity = identity
        self._gate: PageGate | None = None
        self._frame = frame
        self._spawn = spawn
        self._refuses_images = refuses_images
        self._sessions: list[DevToolsSession] = []
        self._sees_all = bool(identity.headers or identity.proxies.needs_password)
        self._hops: dict[str, str] = {}
        """The latest URL of each recent request, by its ids. It is empty once the request has left its origin."""
        self._challenged: set[str] = set()

    def start(self, session: DevToolsSession) -> None:
        """For the page's own session, and for that of each iframe in another process."""
        self._sessions = [*(other for other in self._sessions if not other.closed), session]
        session.on("Fetch.requestPaused", lambda event: self._on_pause(session, event))
        session.on("Fetch.authRequired", lambda event: self._on_challenge(session, event))
        session.on("Network.requestWillBeSent", lambda event: self.capture.note_sent(event["requestId"]))
        if self.tracks_requests:
            session.send("Network.enable", {"maxTotalBufferSize": 0})
        session.on("Page.frameNavigated", lambda event: self._on_document(session, event))
        if self.is_on:
            self._enable(session)

    def start_watching(self, watch: PageWatch) -> list[asyncio.Future[Event]]:
        """Returns the commands to await, after which nothing that the page sends goes unseen."""
        page, sent = self.page, []
        page.watch, page.is_left_over, page.sockets.is_dry = watch, False, watch.is_dry
        if not self.is_on or (watch.is_dry and not self._sees_all):
            self.is_on, self._sees_all = True, self._sees_all or watch.is_dry
            sent += [self._enable(session) for session in self._sessions]
        if watch.has_acted and not page.is_acted_on:
            page.is_acted_on = True
            sent += [page.sockets.close_on(session) for session in self._sessions]
        return sent

    def _on_document(self, session: DevToolsSession, event: Event) -> None:
        page = self.page
        if event["frame"]["id"] == self._frame.id and self._frame.load:
            page.on_new_page()
        elif page.is_acted_on:
            page.sockets.close_on(session)

    def track_requests(self) -> None:
        """Turns the Network domain on, which is dear, for the order and the ids of requests."""
        if not self.tracks_requests:
            self.tracks_requests = True
            for session in self._sessions:
                session.send("Network.enable", {"maxTotalBufferSize": 0})

    def turn_on(self) -> None:
        if not self.is_on:
            self.is_on = True
            for session in self._sessions:
                self._enable(session)

    def note_extra_headers(self, headers: dict[str, str]) -> None:
        self.extra_headers = {name.title(): value for name, value in headers.items()}
        if headers and not self._sees_all:
            self._sees_all = True
            self.track_requests()
            for session in self._sessions:
                self._enable(session)

    def _enable(self, session: DevToolsSession) -> asyncio.Future[Event]:
        kinds = (*_CHECKED, "Image") if self._refuses_images else _CHECKED
        patterns = [{"resourceType": kind} for kind in kinds]
        # DevTools' own wildcards only narrow down what is looked at.
        patterns += [
            {"urlPattern": "*" + re.sub(r"[?\\]", "*", one.source) + "*"} for one in self._identity.blocked
        ]
        settings = {"patterns": [{}] if self._sees_all else patterns}
        return session.send(
            "Fetch.enable", settings | {"handleAuthRequests": self._identity.proxies.needs_password}
        )

    def _on_pause(self, session: DevToolsSession, event: Event) -> None:
        url, kind = event["request"]["url"], event["resourceType"]
        if "responseStatusCode" in event:
            self._on_response(session, event)
        elif "responseErrorReason" in event:
            self.page.on_response(event["requestId"], None, event["responseErrorReason"])
            session.send("Fetch.continueRequest", {"requestId": event["requestId"]})
        elif (
            self._identity.blocks(url)
            or (self._refuses_images and kind == "Image")
            or self._is_held_back(event)
        ):
            _refuse(session, event)
        elif self.client and (self._identity.robots or self.client.gate) and self._is_for_the_page(event):
            self._spawn(self._continue_if_allowed(session, event, self.client))
        else:
            self._continue(session, event)

    def _is_held_back(self, event: Event) -> bool:
        """By a crawl. Its page stays open after its item has ended, and so the gate is kept."""
        self._gate, asked = self.client.gate if self.client else self._gate, event["request"]
        if not self._gate or asked["method"] == "GET":
            return False
        body = b"".join(b64decode(part.get("bytes", "")) for part in asked.get("postDataEntries", ()))
        return self._gate.holds_back(asked["method"], asked["url"], body)

    async def _continue_if_allowed(self, session: DevToolsSession, event: Event, client: Client) -> None:
        try:
            await client.obey_robots(event["request"]["url"])
        except NavigationError as refusal:
            self._frame.refusal = refusal
            _refuse(session, event)
        else:
            self._continue(session, event)

    def _continue(self, session: DevToolsSession, event: Event) -> None:
        request, kind = event["request"], event["resourceType"]
        # The network service adds the cookies itself.
        headers = {
            name.title(): value for name, value in request["headers"].items() if name.lower() != "cookie"
        }
        if self.extra_headers and not self._is_at_home(event):
            headers = {name: value for name, value in headers.items() if name not in self.extra_headers}
        if self.client:
            headers |= self.client.own_headers(request["url"])
        if kind in _CHECKED and request["method"] == "GET":
            # Going back takes a stored page without asking, unless the cache is passed over.
            is_going_back = kind == "Document" and self._frame.is_going_back
            headers.setdefault("Cache-Control", "no-cache" if is_going_back else "max-age=0")
        is_captured = self.capture.wants(request["url"])
        if is_captured:
            self.capture.note_intercepted(event["requestId"], event.get("networkId"))
        wants_answer = is_captured or self._is_for_the_page(event)
        if self._is_for_the_page(event):
            self._frame.on_request()
        listed = [{"name": name, "value": value} for name, value in headers.items()]

        def let_go(*, wants_answer: bool = True) -> None:
            settings = {"requestId": event["requestId"], "headers": listed, "interceptResponse": wants_answer}
            session.send("Fetch.continueRequest", settings)

        if not self.page.takes(
            session, event, headers, let_go, partial(self._on_own_answer, event, self.capture)
        ):
            let_go(wants_answer=wants_answer)

    def _on_own_answer(self, event: Event, capture: Capture, answer: Answer) -> None:
        """For an answer that guida has given the page, of which the browser does not tell."""
        if not location_of(answer):
            if self._is_for_the_page(event):
                self._frame.on_answer(answer)
            if capture.wants(answer.url):
                capture.add(event["requestId"], answer)

    def _on_response(self, session: DevToolsSession, event: Event) -> None:
        answer = Answer(
            event["request"]["url"], event["responseStatusCode"], event.get("responseStatusText", "")
        )
        for header in event.get("responseHeaders", ()):
            answer.headers.setdefault(header["name"].lower(), []).append(header["value"])
        self.page.on_response(event["requestId"], answer)
        if not location_of(answer):
            if self._is_for_the_page(event):
                self._frame.on_answer(answer)
            if self.capture.wants(answer.url) and event["request"]["method"] != "OPTIONS":
                self._spawn(self._keep(session, event, answer, self.capture))
                return
        session.send("Fetch.continueRequest", {"requestId": event["requestId"]})

    async def _keep(self, session: DevToolsSession, event: Event, answer: Answer, capture: Capture) -> None:
        """The page gets the answer once guida has all of it. So a stream, which has no end, is not kept."""
        request = {"requestId": event["requestId"]}
        length = answer.header("content-length") or ""
        is_endless = "event-stream" in (answer.content_type or "")
        with suppress(ProtocolError):
            if not (is_endless or (length.isdecimal() and int(length) > MOST_BYTES)):
                body = await session.send("Fetch.getResponseBody", request)
                answer.body = b64decode(body["body"]) if body["base64Encoded"] else body["body"].encode()
                capture.add(event["requestId"], answer)
        session.send("Fetch.continueRequest", request)

    def _on_challenge(self, session: DevToolsSession, event: Event) -> None:
        challenge, id = event["authChallenge"], event["requestId"]
        is_first = challenge.get("source") == "Proxy" and id not in self._challenged
        self._challenged.add(id)
        credentials = self._identity.proxies.credentials(challenge["origin"]) if is_first else {}
        response = {"response": "ProvideCredentials" if credentials else "Default", **credentials}
        session.send("Fetch.continueWithAuth", {"requestId": id, "authChallengeResponse": response})

    def _is_for_the_page(self, event: Event) -> bool:
        return bool(event["resourceType"] == "Document" and event["frameId"] == self._frame.id)

    def _is_at_home(self, event: Event) -> bool:
        """Whether no redirect has taken the request out of its first origin."""
        url, hop_id = event["request"]["url"], event["requestId"]
        # After a CORS preflight, a redirect comes as a new request, and only its network id tells its chain.
        chain_id: str = event.get("networkId") or hop_id
        earlier = self._hops.get(event.get("redirectedRequestId") or chain_id)
        is_home = earlier is None or keeps_headers(earlier, url)
        self._hops[hop_id] = self._hops[chain_id] = url if is_home else ""
        while len(self._hops) > _IDS_REMEMBERED:
            del self._hops[next(iter(self._hops))]
        return is_home


def _refuse(session: DevToolsSession, event: Event) -> None:
    session.send("Fetch.failRequest", {"requestId": event["requestId"], "errorReason": "BlockedByClient"})
