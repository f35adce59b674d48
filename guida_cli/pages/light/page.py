"""The page that a Lightpanda shows: handing it over, reading it, and waiting for it."""

import asyncio
import itertools
import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from guida_cli.formats.jsontext import loads
from guida_cli.network.client import Client
from guida_cli.network.jar import Jar
from guida_cli.network.messages import Answer
from guida_cli.pages import messages
from guida_cli.pages.chromium import sources
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.chromium.fulfilling import as_reply, reply_to
from guida_cli.pages.chromium.world import World
from guida_cli.pages.errors import BrowserLost, PageError
from guida_cli.pages.light.process import Lightpanda, open_tab
from guida_cli.pages.light.requests import SIGNAL, PageRequests, ScriptCache
from guida_cli.pages.watch import PageWatch

_PAUSE_SECONDS = 0.02
_STUCK_SECONDS = 2

_waits = itertools.count(1)


class Stuck(Exception):
    """The page before this one will not let go."""


class LightPage:
    """Use `open` first."""

    _session: DevToolsSession
    _frame_id: str
    _world: World

    def __init__(self, locale: str | None, jar: Jar, scripts: ScriptCache) -> None:
        self.process = Lightpanda(locale)
        self.jar = jar
        self.loads = 0
        self.url = "about:blank"
        self.leaves_for: tuple[str, str] | None = None
        """The method and the URL of a navigation that the page has asked for. That is for the tab to make."""
        self.requests: PageRequests | None = None
        self._scripts = scripts
        self._document: Event | None = None
        self._asked, self._parsed = asyncio.Event(), asyncio.Event()

    async def open(self) -> None:
        session, self._frame_id = await open_tab(await self.process.connect())
        self._session = session
        session.on("Fetch.requestPaused", self._on_request)
        session.on(
            "Page.domContentEventFired", lambda _: self._parsed.set() if self._asked.is_set() else None
        )
        session.on("Page.navigatedWithinDocument", lambda event: setattr(self, "url", event["url"]))
        session.on_close = self._on_close
        session.send("Page.enable")
        session.send("Fetch.enable")
        session.send(
            "Page.addScriptToEvaluateOnNewDocument",
            {"source": f"{sources.watcher()};{_shims(in_the_pages_world=True)}"},
        )

    @property
    def is_lost(self) -> bool:
        return self._session.closed

    @property
    def is_letting_go(self) -> bool:
        """The page before is still in the way."""
        return bool(self._document)

    async def show(self, answer: Answer, client: Client, encoding: str, watch: PageWatch | None) -> None:
        """Returns once the HTML has been parsed. `encoding` is what it came in. Raises Stuck."""
        session, url = self._session, answer.url
        self.leave()
        session.send("Network.clearBrowserCookies")
        if "#" in url:
            # Or it might be taken for a place on the page before.
            session.send("Page.navigate", {"url": "about:blank"})
        if visible := [one for one in client.jar.for_url(url) if not one["httpOnly"]]:
            shown = [
                {"name": one["name"], "value": one["value"], "path": one["path"], "url": url}
                for one in visible
            ]
            session.send("Network.setCookies", {"cookies": shown})
        self._document = as_reply(answer)
        self.requests, self.url = PageRequests(session, client, url, encoding, self._scripts, watch), url
        self.loads += 1
        self._asked.clear()
        self._parsed.clear()
        self._world = World(session, self._frame_id, _library(b"shadowrootmode" in answer.body.lower()))
        session.send("Page.navigate", {"url": url})
        with suppress(TimeoutError):
            async with asyncio.timeout(_STUCK_SECONDS):
                await self._asked.wait()
        if self._document:
            raise Stuck
        await self._parsed.wait()
        self._check_alive()

    def leave(self) -> None:
        """From now on, the page's requests fail."""
        if self.requests:
            self.requests.cancel()
        self.requests = self.leaves_for = None

    async def call(self, name: str, *arguments: object) -> Any:
        """Calls a function of guida's library. The result is worthless if `leaves_for` is set afterwards."""
        try:
            return (await self._world.call(name, *arguments)).get("value")
        except (ProtocolError, PageError) as error:
            self._check_alive()
            if invalid := str(error).partition("guida cannot match: ")[2]:
                raise messages.bad_selector(loads(invalid)) from None
            if not self.leaves_for:
                raise PageError(f"Lightpanda cannot read the page: {error}") from None
        return None

    async def settle(self) -> bool:
        """Waits until the page is at rest, or is leaving. False if it uses something that does not work here."""
        question = {
            "number": next(_waits),
            "loading": [],
            "drawn": True,
            "refresh": "",
            "images": False,
            "unstyled": True,
        }
        while (requests := self.requests) and not self.leaves_for:
            answer = await self.call("settle", question)
            if requests.loading:
                await asyncio.wait(requests.loading)
            elif answer and answer["state"] == "quiet":
                return not requests.lacks
            else:
                await asyncio.sleep(_PAUSE_SECONDS)
        return True

    def _on_request(self, event: Event) -> None:
        if event["resourceType"] != "Document":
            return self.requests.serve(event) if self.requests else reply_to(self._session, event, None)
        document, request = self._document, event["request"]
        if document and request["url"].partition("#")[0] == self.url.partition("#")[0]:
            self._document = None
            self._asked.set()
            return reply_to(self._session, event, document)
        if self.requests and not document:
            self.leaves_for = request["method"], request["url"]
            self._parsed.set()
        return reply_to(self._session, event, None)

    def _on_close(self) -> None:
        self._asked.set()
        self._parsed.set()

    def _check_alive(self) -> None:
        if self.is_lost:
            raise BrowserLost("Lightpanda died")


@cache
def _library(declares_shadows: bool) -> str:
    return f"(() => {{{_shims(declares_shadows=declares_shadows)}{sources.library()}}})()"


def _shims(*, in_the_pages_world: bool = False, declares_shadows: bool = False) -> str:
    source = Path(__file__).with_name("shims.js").read_text(encoding="utf-8")
    given = {"IS_THE_PAGES_WORLD": in_the_pages_world, "DECLARES_SHADOWS": declares_shadows, "SIGNAL": SIGNAL}
    constants = ", ".join(f"{name} = {json.dumps(value)}" for name, value in given.items())
    return f"{{const {constants};\n{source}}};"
