"""robots.txt, read as RFC 9309 says."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import urlsplit

from guida_cli.network.errors import Disallowed, NavigationError
from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, refused

FRESH_SECONDS = 24 * 3600
MOST_SITES = 20_000
MOST_BYTES = 512 * 1024

_OWN, _OTHER = "own", "stranger"
_AGENT_LINE = re.compile(r"^([ \t]*user[ -]?agent[ \t]*:?[ \t]*)([^#\r\n]*)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(r"[\w-]*")
_BROWSERS = ("mozilla", "applewebkit", "chrome", "safari", "gecko", "firefox", "version", "mobile", "edg")

Get = Callable[[str], Awaitable[Answer]]


class Rules:
    """One site's, for one user agent."""

    def __init__(self, text: str, agent: str) -> None:
        from protego import Protego

        self._parsed = Protego.parse(_with_plain_agents(text, product_token(agent)))
        self._allows_all = not text
        self.crawl_delay = self._parsed.crawl_delay(_OWN) or 0.0
        self.sitemaps = list(self._parsed.sitemaps)

    def allows(self, url: str) -> bool:
        return self._allows_all or self._parsed.can_fetch(url, _OWN)


@dataclass
class _Site:
    rules: Rules | None = None
    expires: float = 0
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)


class Robots:
    def __init__(self, user_agent: str | None) -> None:
        self._agent = user_agent or "guida"
        self._sites: dict[str, _Site] = {}

    async def check(self, url: str, get: Get) -> None:
        """Raises NavigationError if the URL is disallowed, or the rules cannot be had just now."""
        if not (await self.rules_for(url, get)).allows(url):
            raise refused(url, "the site's robots.txt disallows it", Disallowed)

    def at_hand(self, url: str) -> Rules | None:
        site = self._sites.get(_address(url))
        return site.rules if site and site.expires > time.monotonic() else None

    async def rules_for(self, url: str, get: Get) -> Rules:
        address = _address(url)
        # Putting it back last keeps the sites in the order of their use.
        site = self._sites[address] = self._sites.pop(address, _Site())
        if len(self._sites) > MOST_SITES:
            del self._sites[next(iter(self._sites))]
        async with site.fetching:
            if site.rules is None or site.expires < time.monotonic():
                site.rules = Rules(await _fetch(address, get), self._agent)
                site.expires = time.monotonic() + FRESH_SECONDS
        return site.rules


def product_token(user_agent: str) -> str:
    """The name that a crawler goes by: `acme` for `Acme/1.0`, and for `Mozilla/5.0 (compatible; Acme/1.0)`."""
    header = re.sub(r"\+?https?://\S+", "", user_agent.lower())
    names = re.findall(r"compatible; *([\w-]+)", header) or re.findall(r"([\w-]+)/", header)
    plain = re.findall(r"(?<![\w./-])[a-z][\w-]*(?![\w/-])", re.sub(r"\(.*?\)", "", header))
    return str(next((name for name in [*names, *plain] if name not in _BROWSERS), "guida"))


def _with_plain_agents(text: str, token: str) -> str:
    """Protego matches an agent by any part of its name. A group applies only if it names the whole token."""

    def rename(line: re.Match[str]) -> str:
        name = line[2].strip().lower()
        is_own = (named := _TOKEN.match(name)) and named[0] == token
        return line[1] + (name if name in ("*", "") or name.startswith("* ") else _OWN if is_own else _OTHER)

    return _AGENT_LINE.sub(rename, text.replace("\r", "\n"))


def _address(url: str) -> str:
    return _address_at("/".join(url.split("/", 3)[:3]))


@lru_cache(maxsize=1024)
def _address_at(origin: str) -> str:
    parts = urlsplit(origin)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/robots.txt"


async def _fetch(address: str, get: Get) -> str:
    try:
        answer = await get(address)
    except NavigationError as error:
        # RFC 9309 lets a file behind too many redirects count as missing.
        if "ERR_TOO_MANY_REDIRECTS" in str(error):
            return ""
        raise
    if answer.status >= 500 or answer.status == 429:
        raise bad_status(address, answer.status, answer.retry_after)
    return answer.body[:MOST_BYTES].decode("utf-8-sig", "replace") if answer.status < 300 else ""
