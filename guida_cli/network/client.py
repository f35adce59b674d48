"""The one HTTP client, behind `g.http`, `render: "http"`, downloads, robots.txt and probes."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from guida_cli.network import redirects, urls
from guida_cli.network.bodies import InFile, InMemory
from guida_cli.network.errors import NavigationError, TransferFailed
from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from guida_cli.network.messages import Answer, OpenBody, Progress, Request, Write

USER_AGENT = "Mozilla/5.0 (compatible; guida)"
_ROBOTS_SECONDS = 30

# The Fetch Standard's bad ports: a link must not be able to make guida talk to a mail or print server.
_BAD_PORTS = frozenset(
    {0, 1, 7, 9, 11, 13, 15, 17, 19, 20, 21, 22, 23, 25, 37, 42, 43, 53, 69, 77, 79, 87, 95}
    | {101, 102, 103, 104, 109, 110, 111, 113, 115, 117, 119, 123, 135, 137, 139, 143, 161, 179, 389, 427}
    | {465, 512, 513, 514, 515, 526, 530, 531, 532, 540, 548, 554, 556, 563, 587, 601, 636, 989, 990, 993}
    | {995, 1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6665, 6666, 6667, 6668, 6669}
    | {6679, 6697, 10080}
)
_PORT = re.compile(r"https?://[^/]*:(\d+)/")


class PageGate(Protocol):
    """A crawl's say in the requests of a page."""

    def check_hop(self, target: str) -> None:
        """Is asked before each hop of the page itself, and raises NavigationError for one that may not leave."""

    def holds_back(self, method: str, url: str, body: bytes) -> bool:
        """For a request that the page's own scripts send."""


class Client:
    """One item's requests. It keeps its jar even if someone signs in anew meanwhile."""

    def __init__(self, identity: Identity, home: str | None = None, jar: Jar | None = None) -> None:
        self.identity = identity
        self.jar = jar or identity.jar()
        self._cookies = () if jar else identity.cookies
        self.home = home
        self.gate: PageGate | None = None

    @property
    def home(self) -> str | None:
        """A URL of the item's own origin. If the item names none, it is the first that its script asks for."""
        return self._home

    @home.setter
    def home(self, url: str | None) -> None:
        self._home = url
        if url and self._cookies:
            self.jar.seed(url, self._cookies)

    def own_headers(self, url: str) -> dict[str, str]:
        """The headers of `browser.headers`, if the URL is of the item's own origin."""
        headers = self.identity.headers
        return headers if headers and self.home and redirects.keeps_headers(self.home, url) else {}

    async def obey_robots(self, url: str) -> None:
        """Raises NavigationError if a crawl's gate or robots.txt forbids the URL, or robots.txt cannot be had."""
        if self.gate:
            self.gate.check_hop(url)
        if self.identity.robots:
            await self.identity.robots.check(url, self.fetch_robots)

    async def fetch(
        self,
        request: Request,
        progress: Progress | None = None,
        *,
        wants_body: Callable[[Answer], bool] = lambda _: True,
        is_script_request: bool = False,
        robots: bool = True,
    ) -> Answer:
        """Follows redirects, and returns the last answer whatever its status. Raises NavigationError.

        A script's own request may go to any port, which a page's link and a redirect may not.
        """
        body = InMemory()
        answer = await self._follow(
            request,
            lambda head: body.open(head) if wants_body(head) else None,
            progress or Progress(),
            any_port=is_script_request,
            robots=robots,
        )
        answer.body = body.content
        return answer

    async def save(
        self,
        request: Request,
        path: Path,
        patience: float,
        progress: Progress | None = None,
        *,
        check: Callable[[Answer], None] = lambda _: None,
        is_script_request: bool = False,
    ) -> Answer:
        """As `fetch`, but the body of a success goes to a file. Raises TimeoutError after `patience` s of silence."""
        loop, refusal = asyncio.get_running_loop(), InMemory()

        def wait_on() -> None:
            if patience and not silence.expired():
                silence.reschedule(loop.time() + patience)

        def open_body(head: Answer) -> Write:
            check(head)
            return (file if head.status < 300 else refusal).open(head)

        with InFile(path, wait_on) as file:
            async with asyncio.timeout(patience or None) as silence:
                answer = await self._follow(
                    request, open_body, progress or Progress(), any_port=is_script_request, robots=True
                )
        answer.body = refusal.content
        return answer

    async def status_of(self, url: str, seconds: float) -> int | None:
        """Returns a URL's status, or None if nothing answers. It follows no redirect and reads no body."""
        with suppress(TimeoutError, TransferFailed, NavigationError):
            async with asyncio.timeout(seconds):
                return (
                    await self._send(Request("GET", urls.check_url(url)), lambda _: None, Progress())
                ).status
        return None

    async def _follow(
        self, request: Request, open_body: OpenBody, progress: Progress, *, any_port: bool, robots: bool
    ) -> Answer:
        def open_last(head: Answer) -> Write | None:
            return None if redirects.location_of(head) else open_body(head)

        await self.jar.catch_up()
        hop, self.home = request, self.home or request.url
        own_port = _port(request.url) if any_port else None
        try:
            for _ in range(redirects.MOST_HOPS):
                if (port := _port(hop.url)) in _BAD_PORTS and port != own_port:
                    raise TransferFailed("net::ERR_UNSAFE_PORT")
                if robots:
                    await self.obey_robots(hop.url)
                answer = await self._send(hop, open_last, progress)
                if not (location := redirects.location_of(answer)):
                    return answer
                progress.redirected = True
                hop = redirects.next_hop(hop, answer.status, location)
            raise TransferFailed("net::ERR_TOO_MANY_REDIRECTS")
        except TransferFailed as failure:
            raise urls.failed(request.url, str(failure)) from None

    async def _send(self, request: Request, open_body: OpenBody, progress: Progress) -> Answer:
        options, jar, url = self.identity.options, self.jar, request.url
        # A site may tie its cookies to the browser that got them.
        headers = {"User-Agent": options.user_agent or (jar.mirror.user_agent if jar.mirror else USER_AGENT)}
        if options.locale:
            headers["Accept-Language"] = options.locale
        headers |= self.own_headers(url) | request.headers
        if cookies := _cookie_header(jar.header_for(url), headers.get("Cookie")):
            headers["Cookie"] = cookies

        def on_head(head: Answer) -> Write | None:
            if "set-cookie" in head.headers:
                jar.receive(url, head.headers["set-cookie"])
            return open_body(head)

        return await self.identity.transport.send(
            Request(request.method, url, headers, request.body), on_head, progress
        )

    async def fetch_robots(self, url: str) -> Answer:
        try:
            async with asyncio.timeout(_ROBOTS_SECONDS):
                return await self.fetch(Request("GET", url), is_script_request=True, robots=False)
        except TimeoutError:
            raise urls.unreachable(url, f"no answer within {_ROBOTS_SECONDS} s") from None


def has_bad_port(url: str) -> bool:
    return _port(url) in _BAD_PORTS


def _port(url: str) -> int | None:
    return int(found[1]) if (found := _PORT.match(url)) else None


def _cookie_header(from_jar: str, given: str | None) -> str:
    """A cookie that the script names replaces the jar's."""
    if not (given and from_jar):
        return given or from_jar
    names = {pair.partition("=")[0].strip() for pair in given.split(";")}
    return "; ".join([*(pair for pair in from_jar.split("; ") if pair.partition("=")[0] not in names), given])
