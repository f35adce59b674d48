"""robots.txt, fetched as the pool's browser would fetch it and read as RFC 9309 says."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from guida_cli.browser.errors import reason
from guida_cli.browser.urls import bad_status, refused, unreachable

if TYPE_CHECKING:
    from playwright.async_api import APIRequestContext
    from protego import Protego

FRESH_SECONDS = 24 * 3600
MOST_SITES = 1000
MOST_BYTES = 512 * 1024


@dataclass
class _Site:
    rules: "Protego | None" = None
    expires: float = 0
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)


class Robots:
    def __init__(self, user_agent: str | None) -> None:
        self._agent = user_agent or "guida"
        self._sites: dict[str, _Site] = {}

    async def check(self, url: str, client: "APIRequestContext") -> None:
        """Raises NavigationError if the URL is disallowed, or the rules cannot be had just now."""
        parts = urlsplit(url)
        address = f"{parts.scheme}://{parts.netloc}/robots.txt"
        # Putting it back last keeps the sites in the order of their use.
        site = self._sites[address] = self._sites.pop(address, _Site())
        if len(self._sites) > MOST_SITES:
            del self._sites[next(iter(self._sites))]
        async with site.fetching:
            if site.rules is None or site.expires < time.monotonic():
                site.rules = await _fetch(address, client)
                site.expires = time.monotonic() + FRESH_SECONDS
        if not site.rules.can_fetch(url, self._agent):
            raise refused(url, "the site's robots.txt disallows it")


async def _fetch(address: str, client: "APIRequestContext") -> "Protego":
    from playwright.async_api import Error
    from protego import Protego

    try:
        response = await client.get(address)
        body = await response.body()
        await response.dispose()
    except Error as error:
        raise unreachable(address, reason(error)) from None
    if response.status >= 500 or response.status == 429:
        raise bad_status(address, response.status, response.headers.get("retry-after"))
    return Protego.parse(body[:MOST_BYTES].decode("utf-8-sig", "replace") if response.ok else "")
