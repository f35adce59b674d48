"""A profile's storage, in the form of Playwright's `storage_state`, which sessions keep.

Playwright leaves `sessionStorage` out, since that belongs to one tab. guida gives each new tab a copy.
"""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from guida_cli.pages.chromium.devtools import DevToolsSession, ProtocolError
from guida_cli.pages.chromium.world import evaluate
from guida_cli.pages.errors import PageError

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_SESSION = "sessionStorage"
_READ = "[location.origin, Object.entries(sessionStorage).map(([name, value]) => ({name, value}))]"
_SEED = """try {
  const entries = %s[location.origin] ?? [];
  if (entries.length && !sessionStorage.length)
    for (const {name, value} of entries) sessionStorage.setItem(name, value);
} catch {}"""


async def save(context: "BrowserContext", origins: list[str]) -> list[Any]:
    """Playwright saves only the origins that it has seen, so it is first shown an empty page of each."""
    from playwright.async_api import Error

    async with await context.new_page() as page:
        await page.route("**/*", lambda route: route.fulfill(body="", content_type="text/html"))
        for origin in origins:
            with suppress(Error):
                await page.goto(origin)
    return list((await context.storage_state(indexed_db=True))["origins"])


async def restore(context: "BrowserContext", origins: list[Any]) -> None:
    """Sites write this state, and a piece that the browser will not take back must not stop the work."""
    from playwright.async_api import Error

    local: list[Any] = [_without_session(one) for one in origins]
    with suppress(Error):
        await context.set_storage_state({"cookies": [], "origins": local})


async def of_tab(tab: DevToolsSession) -> dict[str, Any]:
    """The `sessionStorage` of the page that it shows, by that page's origin."""
    with suppress(PageError, ProtocolError):
        origin, entries = (await evaluate(tab, _READ))["value"]
        return {origin: entries} if entries else {}
    return {}


def with_tabs(origins: list[Any], of_tabs: dict[str, Any]) -> list[Any]:
    known = {one["origin"]: one for one in origins}
    for origin, entries in of_tabs.items():
        known[origin] = known.get(origin, {"origin": origin, "localStorage": []}) | {_SESSION: entries}
    return list(known.values())


def sessions_in(origins: list[Any]) -> dict[str, Any]:
    return {one["origin"]: one[_SESSION] for one in origins if one.get(_SESSION)}


def seed(tab: DevToolsSession, entries: dict[str, Any]) -> None:
    if entries:
        source = _SEED % json.dumps(entries)
        tab.send("Page.addScriptToEvaluateOnNewDocument", {"source": source, "worldName": "guida-storage"})


def _without_session(origin: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in origin.items() if key != _SESSION}
