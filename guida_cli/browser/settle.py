"""Waiting for a page to finish rendering. settle.js watches from inside; this sees what it cannot."""

import asyncio
import itertools
from typing import Any

from guida_cli.browser.tab import Tab
from guida_cli.browser.window import Window

_SETTLE = "(...args) => window[Symbol.for('guida.settle')]?.(...args) ?? []"

_waits = itertools.count(1)


async def wait_until_stable(tab: Tab, timeout: float) -> bool:
    async with tab.showing() as window:
        try:
            async with asyncio.timeout(timeout / 1000):
                await _settle(window)
        except TimeoutError:
            return False
        return True


async def _settle(window: Window) -> None:
    wait = next(_waits)
    loading: list[str] = []
    while True:
        navigations = window.navigations
        loaded = await window.read(_SETTLE, wait, loading)
        # A page cannot see an import() in flight, but DevTools can. It also holds this
        # answer back while the page is navigating, which is how a redirect is noticed.
        tree = await window.devtools.send("Page.getResourceTree")
        loading = _scripts_loading(tree["frameTree"]["resources"], set(loaded))
        if not loading and navigations == window.navigations:
            return


def _scripts_loading(resources: list[dict[str, Any]], loaded: set[str]) -> list[str]:
    return [
        resource["url"]
        for resource in resources
        if resource["type"] == "Script"
        and resource["url"].startswith("http")
        and resource["url"] not in loaded
        and not (resource.get("failed") or resource.get("canceled"))
    ]
