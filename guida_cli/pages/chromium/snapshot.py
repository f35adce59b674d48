"""What a failed item was looking at, with its secrets masked."""

import asyncio
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from guida_cli import masking
from guida_cli.pages.chromium.window import Window

if TYPE_CHECKING:
    from playwright.async_api import Frame, Locator

SNAPSHOT_SECONDS = 4

_FIELDS = "input, textarea, select, img"
_SHOWN_IN_FIELDS = "fields => fields.map(f => [f.value, f.placeholder, f.alt, f.innerText].join(' '))"


class Snapshot(Struct, frozen=True):
    url: str
    html: str
    screenshot: bytes | None


async def take_snapshot(window: Window) -> Snapshot | None:
    """As much as the page gives in a few seconds: one that is spinning gives only its URL."""
    page = window.page
    url, source, screenshot = window.frame.url, "", None
    with suppress(Exception):
        async with asyncio.timeout(SNAPSHOT_SECONDS):
            source = await page.content()
            await window.suppressor.lift()
            pattern = masking.pattern_for_page(source)
            covers = [cover for frame in page.frames for cover in await _covers(frame, pattern)]
            screenshot = await page.screenshot(mask=covers, mask_color="#000")
    if url == "about:blank" and "<body></body>" in source:
        return None
    return masked(Snapshot(url, source, screenshot))


def masked(shot: Snapshot) -> Snapshot:
    return Snapshot(masking.mask(shot.url), masking.mask(shot.html), shot.screenshot)


async def _covers(frame: "Frame", pattern: re.Pattern[str] | None) -> list["Locator"]:
    """The elements that show a secret. Locators match outside the page's reach, so it learns none."""
    if not pattern:
        return []
    fields = frame.locator(_FIELDS)
    texts = await fields.evaluate_all(_SHOWN_IN_FIELDS)
    return [
        frame.get_by_text(pattern),
        *(fields.nth(n) for n, text in enumerate(texts) if pattern.search(text)),
    ]
