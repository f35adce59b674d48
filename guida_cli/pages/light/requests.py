"""The requests of a page in Lightpanda. The item's own client sends them, so they have the pool's identity."""

import asyncio
import re
import time
from base64 import b64decode
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from guida_cli.errors import GuidaError
from guida_cli.network import charsets, cookies
from guida_cli.network.client import Client
from guida_cli.network.jar import Jar
from guida_cli.network.messages import SAFE_METHODS, Answer, Request
from guida_cli.network.urls import check_url, origin_of
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.chromium.fulfilling import as_reply, reply_to
from guida_cli.pages.watch import PageWatch

SIGNAL = "/.guida/"
"""The path on which `shims.js` tells of things. Such a request goes nowhere."""

_NOT_SENT = re.compile(r"user-agent|sec-ch-.*|accept-(language|encoding)|cookie|host|content-length")
_SIMPLE_HEADERS = {"Accept", "Referer", "Origin", "Content-Type", "Content-Language"}
_SIMPLE_TYPES = ("text/plain", "multipart/form-data", "application/x-www-form-urlencoded")
_MOST_AT_ONCE = 6
_KEPT_SECONDS = 60
_KEPT_BYTES = 32 << 20


class ScriptCache:
    """Scripts, ready to hand over. Each is kept for as long as its server allows, and a minute at most."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[float, Event, int]] = {}
        self._size = 0

    def get(self, url: str) -> Event | None:
        until, reply, _ = self._kept.get(url) or (0, None, 0)
        return reply if time.monotonic() < until else None

    def put(self, url: str, answer: Answer, reply: Event) -> None:
        control = " ".join(answer.headers.get("cache-control", ())).lower()
        if answer.status != 200 or "set-cookie" in answer.headers or re.search("no-store|no-cache", control):
            return
        if self._size > _KEPT_BYTES:
            self._kept, self._size = {}, 0
        seconds = int(age[1]) if (age := re.search(r"max-age=(\d{1,9})", control)) else _KEPT_SECONDS
        self._kept[url] = time.monotonic() + min(seconds, _KEPT_SECONDS), reply, len(answer.body)
        self._size += len(answer.body)


class PageRequests:
    """Those of one page."""

    def __init__(
        self,
        session: DevToolsSession,
        client: Client,
        url: str,
        encoding: str,
        scripts: ScriptCache,
        watch: PageWatch | None,
    ) -> None:
        """Only a dry run has a `watch` here, since no script can act on these pages."""
        self._watch = watch
        self._encoding = encoding
        self.lacks: str | None = None
        """Something that the page uses, and that does not work here."""
        self.loading: set[asyncio.Task[None]] = set()
        """The scripts that are on their way. The page cannot see all of those itself."""
        self._session, self._client, self._url, self._scripts = session, client, url, scripts
        self._origin = origin_of(url)
        self._under_way: set[asyncio.Task[None]] = set()
        self._places = asyncio.Semaphore(_MOST_AT_ONCE)

    def serve(self, event: Event) -> None:
        url, is_script = event["request"]["url"], event["resourceType"] == "Script"
        if url.startswith(self._origin + SIGNAL):
            self._hear(*unquote(url.removeprefix(self._origin + SIGNAL)).split("?", 1))
            return reply_to(self._session, event, {"responseCode": 204})
        if is_script and (kept := self._scripts.get(url)):
            return reply_to(self._session, event, kept)
        task = asyncio.create_task(self._answer(event, is_script=is_script))
        for tasks in (self._under_way, self.loading)[: 1 + is_script]:
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return None

    def cancel(self) -> None:
        for task in self._under_way:
            task.cancel()

    def _hear(self, what: str, text: str = "") -> None:
        if what != "cookie":
            self.lacks = self.lacks or {"socket": "a WebSocket", "worker": "a worker"}.get(what)
        elif (cookie := cookies.parse(text, urlsplit(self._url))) and not cookie["httpOnly"]:
            jar = self._client.jar
            if not cookies.keyed(jar.for_url(self._url)).get(cookies.key_of(cookie), cookie)["httpOnly"]:
                jar.update([cookie])

    async def _answer(self, event: Event, *, is_script: bool) -> None:
        reply = None
        try:
            with suppress(GuidaError):
                request = _request_in(event["request"])
                async with self._places:
                    answer = await self._fetch(request, is_script=is_script)
                if answer and is_script and not answer.body.isascii():
                    # Lightpanda takes every script for UTF-8. A browser takes one with no charset as it does its page.
                    encoding = charsets.declared(answer.content_type) or self._encoding
                    answer.body = charsets.decode(answer.body, encoding).encode()
                reply = as_reply(answer, without="location") if answer else None
                if answer and reply and is_script:
                    self._scripts.put(event["request"]["url"], answer, reply)
        finally:
            reply_to(self._session, event, reply)

    async def _fetch(self, request: Request, *, is_script: bool) -> Answer | None:
        """Lightpanda checks no origins in what is handed to it. So a page gets only what CORS would let it read."""
        client, is_own = self._client, origin_of(request.url) == self._origin
        if client.identity.blocks(request.url):
            return None
        if client.gate and client.gate.holds_back(request.method, request.url, request.body or b""):
            return None
        if self._watch and request.method not in SAFE_METHODS:
            made_up = await self._watch.begin(request) if self._watch.counts(request, self._url) else None
            return made_up if isinstance(made_up, Answer) else None
        if not cookies.is_same_site(request.url, self._url):
            client = Client(client.identity, client.home, Jar())
        if not (is_own and request.method in SAFE_METHODS) and not is_script:
            request.headers["Origin"] = self._origin
        if not (is_own or _is_simple(request) or await self._is_allowed(client, request)):
            return None
        answer = await client.fetch(request, wants_body=self._has_an_end, robots=False)
        is_readable = is_script or origin_of(answer.url) == self._origin or self._may_read(answer)
        return answer if is_readable else None

    async def _is_allowed(self, client: Client, request: Request) -> bool:
        headers = {"Origin": self._origin, "Access-Control-Request-Method": request.method}
        if unusual := request.headers.keys() - (_SIMPLE_HEADERS - {"Content-Type"}):
            headers["Access-Control-Request-Headers"] = ",".join(sorted(unusual)).lower()
        answer = await client.fetch(Request("OPTIONS", request.url, headers), robots=False)
        return answer.status < 300 and self._may_read(answer)

    def _may_read(self, answer: Answer) -> bool:
        return answer.header("access-control-allow-origin") in ("*", self._origin)

    def _has_an_end(self, head: Answer) -> bool:
        if is_stream := "event-stream" in (head.content_type or ""):
            self.lacks = "an event stream"
        return not is_stream


def _request_in(asked: Event) -> Request:
    headers = {
        name.title(): text for name, text in asked["headers"].items() if not _NOT_SENT.fullmatch(name.lower())
    }
    body = b"".join(b64decode(part["bytes"]) for part in asked.get("postDataEntries", ()))
    return Request(asked["method"], check_url(asked["url"]), headers, body or None)


def _is_simple(request: Request) -> bool:
    is_form = request.headers.get("Content-Type", _SIMPLE_TYPES[0]).lower().startswith(_SIMPLE_TYPES)
    return request.method in ("GET", "HEAD", "POST") and is_form and request.headers.keys() <= _SIMPLE_HEADERS
