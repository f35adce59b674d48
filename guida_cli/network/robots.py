"""robots.txt, read as RFC 9309 says."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, refused

if TYPE_CHECKING:
    from protego import Protego

FRESH_SECONDS = 24 * 3600
MOST_SITES = 1000
MOST_BYTES = 512 * 1024


Get = Callable[[str], Awaitable[Answer]]


@dataclass
class _Site:
    rules: "Protego | None" = None
    expires: float = 0
    fetching: asyncio.Lock = field(default_factory=asyncio.Lock)


class Robots:
    def __init__(self, user_agent: str | None) -> None:
        self._agent = user_agent or "guida"
        self._sites: dict[str, _Site] = {}

    async def check(self, url: str, get: Get) -> None:
        """Raises NavigationError if the URL is disallowed, or the rules cannot be had just now."""
        parts = urlsplit(url)
        address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/robots.txt"
        # Putting it back last keeps the sites in the order of their use.
        site = self._sites[address] = self._sites.pop(address, _Site())
        if len(self._sites) > MOST_SITES:
            del self._sites[next(iter(self._sites))]
        async with site.fetching:
            if site.rules is None or site.expires < time.monotonic():
                site.rules = await _fetch(address, get)
                site.expires = time.monotonic() + FRESH_SECONDS
        if not site.rules.can_fetch(url, self._agent):
            raise refused(url, "the site's robots.txt disallows it")


async def _fetch(address: str, get: Get) -> "Protego":
    from protego import Protego

    answer = await get(address)
    if answer.status >= 500 or answer.status == 429:
        raise bad_status(address, answer.status, answer.header("retry-after"))
    return Protego.parse(
        answer.body[:MOST_BYTES].decode("utf-8-sig", "replace") if answer.status < 300 else ""
    )
