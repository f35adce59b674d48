"""What a failed item was looking at, with its secrets masked."""

import asyncio
from base64 import b64decode
from contextlib import suppress

from guida_cli import masking
from guida_cli.pages.backend import Snapshot
from guida_cli.pages.chromium.settle import frames_in
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.world import World

SNAPSHOT_SECONDS = 4
_MOST_PIXELS = 8000
"""In each direction. A feed may be miles long."""


async def take_snapshot(window: Window) -> Snapshot | None:
    """As much as the page gives in a few seconds: one that is spinning gives only its URL."""
    url, source, screenshot = window.frame.url, "", None
    with suppress(Exception):
        async with asyncio.timeout(SNAPSHOT_SECONDS):
            window.frame.world.forget()
            source = (await window.frame.world.call("source")).get("value", "")
            await window.suppressor.lift()
            if pattern := masking.pattern_for_page(source):
                # In guida's own world, where the page cannot learn the pattern.
                for id, (session, _) in (await frames_in(window)).items():
                    await World(session, id).call("cover", pattern.pattern)
            screenshot = await whole_page(window)
    if url == "about:blank" and "<body></body>" in source:
        return None
    return Snapshot(url, source, screenshot).masked()


async def whole_page(window: Window) -> bytes:
    """A PNG."""
    metrics = await window.devtools.send("Page.getLayoutMetrics")
    content, viewport = metrics["cssContentSize"], metrics["cssLayoutViewport"]
    width, height = (min(content[side], _MOST_PIXELS) for side in ("width", "height"))
    clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
    is_larger = height > viewport["clientHeight"] or width > viewport["clientWidth"]
    settings = {"clip": clip, "captureBeyondViewport": True} if is_larger else {}
    return b64decode((await window.devtools.send("Page.captureScreenshot", settings))["data"])
