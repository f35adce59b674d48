"""Waiting for a page to finish rendering. settle.js watches from inside; this sees what it cannot."""

import asyncio
import itertools
from typing import Any

from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.chromium.window import Window

_SETTLE = "(wait) => window[Symbol.for('guida.settle')]?.(wait) ?? []"

_waits = itertools.count(1)


async def wait_until_stable(tab: Tab, timeout: float, *, looks: bool = False) -> bool:
    """With `looks`, it also waits for what matters only to the eye: late images and fonts."""
    async with tab.showing(drawn=looks) as window:
        try:
            async with asyncio.timeout(timeout / 1000):
                await _settle(window, ("Script", "Stylesheet", "Image", "Font") if looks else ("Script",))
        except TimeoutError:
            return False
        return True


async def _settle(window: Window, kinds: tuple[str, ...]) -> None:
    number = next(_waits)
    loading: list[str] = []
    while True:
        navigations, refresh = window.frame.navigations, window.frame.refresh
        wait = {
            "number": number,
            "loading": loading,
            "drawn": not window.suppressor.down,
            "refresh": refresh,
            "images": window.profile.process.kind.images,
        }
        loaded = await read(window, _SETTLE, wait)
        if loaded is None:
            await window.suppressor.lift()
            continue
        # A page cannot see an import() in flight, but DevTools can. It also holds this
        # answer back while the page is navigating, which is how a redirect is noticed.
        tree = await window.devtools.send("Page.getResourceTree")
        loading = _still_loading(tree["frameTree"]["resources"], kinds, set(loaded))
        if not loading and (navigations, refresh) == (window.frame.navigations, window.frame.refresh):
            return


def _still_loading(resources: list[dict[str, Any]], kinds: tuple[str, ...], loaded: set[str]) -> list[str]:
    return [
        resource["url"]
        for resource in resources
        if resource["type"] in kinds
        and resource["url"].startswith("http")
        and resource["url"] not in loaded
        and not (resource.get("failed") or resource.get("canceled"))
    ]
