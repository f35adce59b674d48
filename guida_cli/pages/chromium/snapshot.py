"""What a failed item was looking at, with its secrets masked."""

import asyncio
import html
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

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


async def take_snapshot(window: Window, secrets: Sequence[str]) -> Snapshot | None:
    """As much as the page gives in a few seconds: one that is spinning gives only its URL."""
    page, pattern = window.page, _any_of(secrets)
    url, source, screenshot = window.frame.url, "", None
    with suppress(Exception):
        async with asyncio.timeout(SNAPSHOT_SECONDS):
            source = await page.content()
            await window.suppressor.lift()
            covers = [cover for frame in page.frames for cover in await _covers(frame, pattern)]
            screenshot = await page.screenshot(mask=covers, mask_color="#000")
    if url == "about:blank" and "<body></body>" in source:
        return None
    return masked(Snapshot(url, source, screenshot), secrets)


def masked(shot: Snapshot, secrets: Sequence[str]) -> Snapshot:
    if not (pattern := _any_of(secrets)):
        return shot
    return Snapshot(pattern.sub("***", shot.url), pattern.sub("***", shot.html), shot.screenshot)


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


def _any_of(secrets: Sequence[str]) -> re.Pattern[str] | None:
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)
    patterns = ["".join(map(_spellings, secret)) for secret in longest_first]
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None


def _spellings(character: str) -> str:
    """A pattern for the character as itself, or as HTML, a URL or JSON escapes it."""
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="replace"))
    forms = [html.escape(character), percent, f"\\u{ord(character):04x}", f"\\{character}", character]
    forms += {" ": ["+"], "\xa0": ["&nbsp;"], "\n": ["\\n"], "'": ["&#39;"]}.get(character, [])
    return f"(?:{'|'.join(map(re.escape, forms))})"
