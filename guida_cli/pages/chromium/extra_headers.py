"""Keeps the headers that a script sets with Playwright's `set_extra_http_headers` from following redirects away."""

from typing import TYPE_CHECKING, Any

from guida_cli.network.redirects import keeps_headers
from guida_cli.pages.chromium.devtools import DevTools

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Page

_IDS_REMEMBERED = 10_000


class ExtraHeaders:
    """The names of the headers that scripts have set on one page or context. Playwright has no way to ask."""

    def __init__(self, owner: "Page | BrowserContext") -> None:
        self.names: set[str] = set()
        self.guards: set[RedirectGuard] = set()
        self._set_in_browser = owner.set_extra_http_headers
        owner.set_extra_http_headers = self._set  # type: ignore[method-assign]

    async def _set(self, headers: dict[str, str]) -> None:
        self.names |= {name.lower() for name in headers}
        for guard in list(self.guards):
            guard.start_if_needed()
        await self._set_in_browser(headers)
        self.names = {name.lower() for name in headers}


class RedirectGuard:
    """Takes those headers off a page's requests once a redirect has left their origin.

    Every request then waits for guida, so it starts only when a script has set a header.
    """

    def __init__(self, devtools: DevTools, *sources: ExtraHeaders) -> None:
        self._devtools = devtools
        self._sources = sources
        self._started = False
        self._hops: dict[str, str] = {}
        """The latest URL of each recent request, by its ids. It is empty once the request has left its origin."""
        for source in sources:
            source.guards.add(self)
        self.start_if_needed()

    def start_if_needed(self) -> None:
        if not self._started and any(source.names for source in self._sources):
            self._started = True
            self._devtools.on("Fetch.requestPaused", self._on_request)
            self._devtools.send("Fetch.enable")

    def close(self) -> None:
        for source in self._sources:
            source.guards.discard(self)

    def _on_request(self, event: dict[str, Any]) -> None:
        request, hop_id = event["request"], event["requestId"]
        # After a CORS preflight, a redirect comes as a new request, and only its network id tells its chain.
        chain_id = event.get("networkId", hop_id)
        earlier = self._hops.get(event.get("redirectedRequestId", chain_id))
        is_home = earlier is None or keeps_headers(earlier, request["url"])
        self._hops[hop_id] = self._hops[chain_id] = request["url"] if is_home else ""
        while len(self._hops) > _IDS_REMEMBERED:
            del self._hops[next(iter(self._hops))]
        answer = {"requestId": hop_id}
        if not is_home:
            answer["headers"] = [
                {"name": name, "value": value}
                for name, value in request["headers"].items()
                if not any(name.lower() in source.names for source in self._sources)
            ]
        self._devtools.send("Fetch.continueRequest", answer)
