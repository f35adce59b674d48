"""Acting on the page as a person would. Playwright waits until the element can take the action."""

import asyncio
import json
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dumps
from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, unreachable
from guida_cli.pages import messages
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium.downloads import Download
from guida_cli.pages.chromium.evaluation import read, run_source
from guida_cli.pages.chromium.polling import poll
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.chromium.world import DocumentGone
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import Target
from guida_cli.pages.selectors import Selector

if TYPE_CHECKING:
    from playwright.async_api import FrameLocator, Locator, Page

_LOAD_SECONDS = 30
_DIAGNOSIS_SECONDS = 1


class Action(Struct, frozen=True):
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

    async def fill(self, value: str) -> None:
        async with self._element("could not be filled") as element:
            await element.fill(value, timeout=self.timeout)

    async def check(self, checked: bool) -> None:
        async with self._element(f"could not be {'' if checked else 'un'}checked") as element:
            await element.set_checked(checked, timeout=self.timeout)

    async def select(self, value: str | list[str]) -> list[str]:
        async with self._element(f"did not offer {json.dumps(value)}") as element:
            return await element.select_option(value, timeout=self.timeout)

    async def press(self, key: str) -> None:
        async with self._element("could not take a key") as element:
            await element.press(key, timeout=self.timeout)

    async def upload(self, files: list[Path]) -> None:
        async with self._element("took no file") as element:
            if await element.evaluate("one => (one.control ?? one).type === 'file'", timeout=self.timeout):
                await element.set_input_files(files, timeout=self.timeout)
                return
            async with element.page.expect_file_chooser(timeout=self.timeout) as chooser:
                await element.click(timeout=self.timeout)
            await (await chooser.value).set_files(files, timeout=self.timeout)

    @asynccontextmanager
    async def _element(self, failure: str) -> AsyncIterator["Locator"]:
        from playwright.async_api import Error

        tab = self.tab
        async with tab.showing() as window:
            answer = window.frame.answer
            try:
                async with located(tab, window, self.target, failure, self.timeout) as element:
                    window.has_acted = True
                    window.dialogs.expect(self.call, self.dialog)
                    window.requests.capture.forget_unclaimed()
                    yield element
            except Error as error:
                # A button may close its own tab.
                if not (window.opener and window.devtools.closed and "has been closed" in error.message):
                    raise
            with suppress(TimeoutError):
                await asyncio.wait_for(window.until(window.frame.is_ready), _LOAD_SECONDS)
            # The browser has told of a dialog or a new tab by the time that it answers this.
            await window.profile.process.devtools.send("Browser.getVersion")
            window.dialogs.check()
            _note_error_page(tab, window, answer)


@asynccontextmanager
async def located(
    tab: WindowKeeper, window: Window, target: Target, failure: str, timeout: float
) -> AsyncIterator["Locator"]:
    """The first match, for Playwright. A timeout says what stood in the way."""
    from playwright.async_api import TimeoutError

    # Raises for a malformed selector, and on an error page.
    await read(window, "query", target.selector, [], True)
    place: Page | FrameLocator = await tab.playwright_page(window)
    for frame in target.frames:
        place = place.locator(_for_playwright(frame)).first.content_frame
    try:
        yield place.locator(_for_playwright(target.selector)).first
    except TimeoutError:
        raise messages.not_in_time(str(target), failure, timeout, await _obstacle(window, target)) from None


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
        started: asyncio.Future[Download] = asyncio.get_running_loop().create_future()
        window.awaited_download = started
    try:
        await Action(tab, "g.dom.download", target, timeout, dialog).click()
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


def _note_error_page(tab: WindowKeeper, window: Window, earlier: Answer | None) -> None:
    """The next wait or read raises it. If the script makes none, its item still must not pass for done."""
    answer = window.frame.answer
    if answer and answer is not earlier and answer.status >= 400 and not window.errors_allowed:
        tab.error_page = bad_status(answer.url, answer.status, answer.retry_after)
    elif window.frame.has_failed and not answer:
        tab.error_page = window.frame.refusal or unreachable(window.frame.url, "the page failed to load")


async def _obstacle(window: Window, target: Target) -> str | None:
    with suppress(GuidaError, TimeoutError):
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            found: str | None = await read(window, "obstacle", target.selector, frames=target.frames)
            return found
    return None


def _for_playwright(selector: Selector) -> str:
    return f"guida={quote(dumps(selector), safe='')}"
