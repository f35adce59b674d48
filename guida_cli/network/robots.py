"""robots.txt, read as RFC 9309 says."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from guida_cli.network.errors import Disallowed
from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, refused

FRESH_SECONDS = 24 * 3600
MOST_SITES = 20_000
MOST_BYTES = 512 * 1024


Get = Callable[[str], Awaitable[Answer]]


class Rules:
    """One site's, for one user agent."""

    def __init__(self, text: str, agent: str) -> None:
        from protego import Protego

        self._parsed, self._agent = Protego.parse(text), agent
        self._allows_all = not text
        self.crawl_delay = self._parsed.crawl_delay(agent) or 0.0
        self.sitemaps = list(self._parsed.sitemaps)

    def allows(self, url: str) -> bool:
        return self._allows_all or self._parsed.can_fetch(url, self._agent)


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


def _address(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/robots.txt"


async def _fetch(address: str, get: Get) -> str:
    answer = await get(address)
    if answer.status >= 500 or answer.status == 429:
        raise bad_status(address, answer.status, answer.retry_after)
    return answer.body[:MOST_BYTES].decode("utf-8-sig", "replace") if answer.status < 300 else ""
