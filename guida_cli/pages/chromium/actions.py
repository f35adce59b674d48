"""Acting on the page as a person would. Playwright waits until the element can take the action."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from guida_cli.network.urls import bad_status, check_url, unreachable
from guida_cli.pages.chromium.evaluation import call, read
from guida_cli.pages.chromium.settle import wait_until_stable
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.messages import not_in_time

if TYPE_CHECKING:
    from playwright.async_api import Locator

ElementState = Literal["attached", "detached", "visible", "hidden"]

_LOOKS_MILLISECONDS = 3000

# The source is spliced in, since a page's content security policy may forbid eval.
_EVALUATE = """async (argument) => {
  const source = (%s\n);
  const result = await (typeof source === "function" ? source(argument) : source);
  return JSON.parse(JSON.stringify(result) ?? "null");
}"""
# Scroll handlers and observers run with the next frame.
_SCROLL = """async (by) => {
  const page = document.scrollingElement ?? document.documentElement;
  if (by !== 0) page.scrollBy({ top: by ?? page.scrollHeight, behavior: "instant" });
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


async def wait_for(tab: Tab, selector: str, state: ElementState, timeout: float) -> None:
    async with _element(tab, selector, f"was not {state}", timeout, acts=False) as element:
        await element.wait_for(state=state, timeout=timeout)


async def click(tab: Tab, selector: str, timeout: float) -> None:
    async with _element(tab, selector, "could not be clicked", timeout) as element:
        await element.click(timeout=timeout)


async def fill(tab: Tab, selector: str, value: str, timeout: float) -> None:
    async with _element(tab, selector, "could not be filled", timeout) as element:
        await element.fill(value, timeout=timeout)


async def select(tab: Tab, selector: str, value: str | list[str], timeout: float) -> list[str]:
    async with _element(tab, selector, f"did not offer {json.dumps(value)}", timeout) as element:
        return await element.select_option(value, timeout=timeout)


async def press(tab: Tab, selector: str, key: str, timeout: float) -> None:
    async with _element(tab, selector, "could not take a key", timeout) as element:
        await element.press(key, timeout=timeout)


async def scroll(tab: Tab, selector: str | None, by: float | None, timeout: float) -> None:
    if selector:
        async with _element(tab, selector, "could not be scrolled to", timeout) as element:
            await element.scroll_into_view_if_needed(timeout=timeout)
    async with tab.showing() as window:
        await call(window, _SCROLL, (by or 0) if selector else by)


async def evaluate(tab: Tab, source: str, argument: object) -> Any:
    async with tab.showing() as window:
        return await call(window, _EVALUATE % source.strip().rstrip(";"), argument)


async def screenshot(tab: Tab, path: Path, selector: str | None, full_page: bool, timeout: float) -> None:
    if tab.window and tab.window.suppressor.down:
        # Lazy images, backgrounds and fonts start to load only when the page is drawn.
        async with tab.showing() as window:
            await read(window, _SCROLL, 0)
        await wait_until_stable(tab, min(timeout, _LOOKS_MILLISECONDS), looks=True)
    if selector:
        async with _element(tab, selector, "was not visible", timeout) as element:
            await element.screenshot(path=path, timeout=timeout)
    else:
        async with tab.showing() as window:
            await window.page.screenshot(path=path, full_page=full_page, timeout=timeout)


async def download(tab: Tab, source: str, path: Path, timeout: float) -> None:
    """Saves what a URL holds, or what a click on an element downloads."""
    if names_a_url(source):
        await _download_url(tab, check_url(source), path, timeout)
    else:
        await _download_by_click(tab, source, path, timeout)


def names_a_url(source: str) -> bool:
    return bool(re.match(r"\s*[a-z]+://", source, re.IGNORECASE))


async def _download_by_click(tab: Tab, selector: str, path: Path, timeout: float) -> None:
    async with tab.showing() as window, _element(tab, selector, "started no download", timeout) as element:
        window.awaits_download = True
        try:
            async with window.page.expect_download(timeout=timeout) as started:
                await element.click(timeout=timeout)
        finally:
            window.awaits_download = False
        file = await started.value
        if failure := await file.failure():
            raise unreachable(file.url, f"the download failed ({failure})")
        await file.save_as(path)
        await file.delete()


async def _download_url(tab: Tab, url: str, path: Path, timeout: float) -> None:
    async with tab.driving() as window:
        if robots := tab.group.robots:
            await robots.check(url, window.profile.fetch)
        answer = await window.profile.fetch(url, timeout)
    if answer.status >= 400:
        raise bad_status(answer.url, answer.status, answer.retry_after)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(answer.body)


@asynccontextmanager
async def _element(
    tab: Tab, selector: str, failure: str, timeout: float, *, acts: bool = True
) -> AsyncIterator["Locator"]:
    from playwright.async_api import TimeoutError

    async with tab.showing() as window:
        if acts:
            # It waits for a navigation that an action starts, and must learn if that comes to nothing.
            await window.profile.process.wake_playwright()
        try:
            yield window.page.locator(f"css={selector}").first
        except TimeoutError:
            raise not_in_time(selector, failure, timeout) from None
