"""Scrolling a page, or a box in it."""

from typing import Any

from msgspec import Struct

from guida_cli.pages import waiting
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.settle import wait_until_stable
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.queries import Target
from guida_cli.pages.selectors import Selector

_QUIET_ROUNDS = 2
"""A page may ignore a scroll that comes just after its last load."""


class Position(Struct, frozen=True, rename="camel"):
    """How far the page or the box is scrolled, in pixels, and whether that is its bottom."""

    top: float
    at_end: bool


class Feed(Struct, frozen=True, rename="camel"):
    """Whether the end was reached, and how many scrolls brought more."""

    complete: bool
    scrolls: int


async def scroll(
    tab: WindowKeeper,
    selector: Selector | None,
    frames: tuple[Selector, ...],
    by: float | None,
    timeout: float,
) -> Position:
    if selector:
        await waiting.for_selector(tab, Target(selector, frames), "attached", timeout)
    async with tab.showing() as window:
        if selector or by is not None:
            top, at_end = await read(window, "scroll", selector, by, frames=frames)
        else:
            top, at_end = await read(window, "scrollToBottom", None, frames=frames)
    return Position(top, at_end)


async def scroll_to_end(
    tab: WindowKeeper, selector: Selector | None, frames: tuple[Selector, ...], most: int, timeout: float
) -> Feed:
    """Scrolls and waits until that brings nothing more. The timeout is for each wait."""
    if selector:
        await waiting.for_selector(tab, Target(selector, frames), "attached", timeout)
    await wait_until_stable(tab, timeout)

    async def ask(name: str) -> Any:
        async with tab.showing() as window:
            return await read(window, name, selector, frames=frames)

    await ask("hasGrown")
    scrolls = quiet = 0
    while scrolls < most:
        await ask("scrollToBottom")
        is_stable = await wait_until_stable(tab, timeout, for_feed=quiet > 0)
        if await ask("hasGrown"):
            scrolls, quiet = scrolls + 1, 0
        elif not is_stable or (quiet := quiet + 1) == _QUIET_ROUNDS:
            return Feed(is_stable, scrolls)
    return Feed(False, scrolls)
