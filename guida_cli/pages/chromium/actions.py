"""Acting on the page as a person would. Playwright waits until the element can take the action."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dumps
from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, unreachable
from guida_cli.pages import messages
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium.downloads import BrowserDownload
from guida_cli.pages.chromium.evaluation import read, run_source
from guida_cli.pages.chromium.polling import poll
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.chromium.world import DocumentGone
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import Target
from guida_cli.pages.selectors import Selector

if TYPE_CHECKING:
    from playwright.async_api import FilePayload, FrameLocator, Locator, Page

Purpose = Literal["press", "set", "look"]
"""Decides which of several matches is taken. See scripts/prefer.js."""

_LOAD_SECONDS = 30
_DIAGNOSIS_SECONDS = 1
_MOST_IN_MEMORY = 20 << 20
_ANY_TYPE = "application/octet-stream"


class PageAction(Struct, frozen=True):
    tab: WindowKeeper
    call: str
    target: Target
    timeout: float
    dialog: DialogAnswer | None = None

    async def click(self) -> None:
        async with self._element("could not be clicked") as element:
            await element.click(timeout=self.timeout)

    async def hover(self) -> None:
        async with self._element("could not be hovered over") as element:
            await element.hover(timeout=self.timeout)

    async def type(self, text: str, delay: float) -> bool:
        """Returns whether it typed into a password field."""
        is_password = False
        async with self._element("could not take keys", "set") as element:
            await element.focus(timeout=self.timeout)
            is_password = await element.get_attribute("type", timeout=self.timeout) == "password"
            await element.page.keyboard.type(text, delay=delay)
        return is_password

    async def press(self, key: str) -> None:
        async with self._element("could not take a key", "set") as element:
            await element.press(key, timeout=self.timeout)

    async def upload(self, paths: list[Path]) -> None:
        files = await asyncio.to_thread(in_memory, paths) or paths
        async with self._element("took no file", "set") as element:
            if await element.evaluate("one => (one.control ?? one).type === 'file'", timeout=self.timeout):
                await element.set_input_files(files, timeout=self.timeout)
                return
            async with element.page.expect_file_chooser(timeout=self.timeout) as chooser:
                await element.click(timeout=self.timeout)
            await (await chooser.value).set_files(files, timeout=self.timeout)

    @asynccontextmanager
    async def _element(self, failure: str, purpose: Purpose = "press") -> AsyncIterator["Locator"]:
        async with (
            acting(self.tab, self.call, self.dialog) as window,
            located(self.tab, window, self.target, failure, self.timeout, purpose) as element,
        ):
            yield element


@asynccontextmanager
async def acting(
    tab: WindowKeeper, call: str, dialog: DialogAnswer | None, *, goes_on: bool = False
) -> AsyncIterator[Window]:
    """Surrounds an action, and then waits for the page that it opens. `goes_on` continues the latest action."""
    async with tab.showing() as window:
        answer = window.frame.answer
        window.has_acted = True
        window.dialogs.expect(call, dialog)
        if not goes_on:
            window.requests.capture.forget_unclaimed()
        try:
            yield window
        except Exception as error:
            # A button may close its own tab.
            if not (window.opener and window.devtools.closed and "has been closed" in str(error)):
                raise
        with suppress(TimeoutError):
            await asyncio.wait_for(window.until(window.frame.is_ready), _LOAD_SECONDS)
        # The browser has told of a dialog or a new tab by the time that it answers this.
        await window.profile.process.devtools.send("Browser.getVersion")
        window.dialogs.check()
        _note_error_page(tab, window, answer)


@asynccontextmanager
async def located(
    tab: WindowKeeper, window: Window, target: Target, failure: str, timeout: float, purpose: Purpose = "look"
) -> AsyncIterator["Locator"]:
    """The best match, for Playwright. A timeout says what stood in the way."""
    from playwright.async_api import TimeoutError

    # Raises for a malformed selector, and on an error page.
    await read(window, "query", target.selector, [], True)
    place: Page | FrameLocator = await tab.playwright_page(window)
    for frame in target.frames:
        place = place.locator(_for_playwright(frame, "first")).first.content_frame
    try:
        yield place.locator(_for_playwright(target.selector, purpose)).first
    except TimeoutError:
        why = await _obstacle(window, target, purpose)
        raise messages.not_in_time(str(target), failure, timeout, why) from None


async def evaluate(tab: WindowKeeper, source: str, argument: object) -> Any:
    async with tab.showing() as window:
        return await run_source(window, source, argument)


async def wait_for_function(tab: WindowKeeper, source: str, argument: object, timeout: float) -> Any:
    result = None

    async def look() -> bool:
        nonlocal result
        async with tab.showing() as window:
            with suppress(DocumentGone):
                result = await run_source(window, source, argument, only_if_true=True)
        return result is not None

    if not await poll(tab, look, timeout):
        raise messages.not_in_time(source.strip()[:80], "did not become true", timeout)
    return result


async def download(
    tab: WindowKeeper, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
) -> Answer:
    """Saves what a click on an element downloads."""
    async with tab.showing() as window:
        started: asyncio.Future[BrowserDownload] = asyncio.get_running_loop().create_future()
        window.awaited_download = started
    try:
        await PageAction(tab, "g.dom.download", target, timeout, dialog).click()
        async with tab.driving():
            try:
                file = await asyncio.wait_for(started, timeout / 1000 or None) if not tab.error_page else None
            except TimeoutError:
                raise messages.not_in_time(str(target), "started no download", timeout) from None
            if not file:
                raise tab.error_page or PageError("the click started no download")
            heads = (one.frame.latest_answer for one in [window, *window.popups])
            head = next((head for head in heads if head and head.url == file.url), None)
            if head and head.status >= 400:
                raise bad_status(head.url, head.status, head.retry_after)
            await file.save(path, timeout / 1000)
    finally:
        window.awaited_download = None
        if started.done() and not started.cancelled():
            window.profile.process.downloads.drop(started.result(), window.profile.id)
    kind = mimetypes.guess_type(file.name)[0]
    return head or Answer(file.url, 200, headers={"content-type": [kind]} if kind else {})


def in_memory(paths: list[Path]) -> list["FilePayload"]:
    """Empty if they are too large. guida can send a form in the browser's place only with files from memory."""
    if (
        not all(path.is_file() for path in paths)
        or sum(path.stat().st_size for path in paths) > _MOST_IN_MEMORY
    ):
        return []
    return [
        {
            "name": path.name,
            "mimeType": mimetypes.guess_type(path)[0] or _ANY_TYPE,
            "buffer": path.read_bytes(),
        }
        for path in paths
    ]


def _note_error_page(tab: WindowKeeper, window: Window, earlier: Answer | None) -> None:
    """The next wait or read raises it. If the script makes none, its item still must not pass for done."""
    answer = window.frame.answer
    if answer and answer is not earlier and answer.status >= 400 and not window.errors_allowed:
        tab.error_page = bad_status(answer.url, answer.status, answer.retry_after)
    elif window.frame.has_failed and not answer:
        tab.error_page = window.frame.refusal or unreachable(window.frame.url, "the page failed to load")


async def _obstacle(window: Window, target: Target, purpose: Purpose) -> str | None:
    with suppress(GuidaError, TimeoutError):
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            found: str | None = await read(window, "obstacle", target.selector, purpose, frames=target.frames)
            return found
    return None


def _for_playwright(selector: Selector, purpose: Purpose | Literal["first"]) -> str:
    return f"guida={quote(dumps([selector, purpose]), safe='')}"
