"""A window in which a person signs in."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from guida_cli.config.browser import BrowserOptions
from guida_cli.network import urls
from guida_cli.pages.chromium.process import Kind
from guida_cli.pages.chromium.profile import settings_for
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.errors import BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext

_LOOK_SECONDS = 0.2


async def by_hand(
    url: str, options: BrowserOptions, done: asyncio.Event, on_open: Callable[[], None]
) -> dict[str, Any]:
    """The cookies and storage, once `done` is set or the last window has closed."""
    from playwright.async_api import Error

    supervisor = Supervisor(headed=True)
    try:
        process = await supervisor.process(Kind())
        try:
            await process.wake_playwright()
            context = await process.browser.new_context(**settings_for(options, headed=True))
            # With a listener, Playwright leaves dialogs to the person.
            context.on("dialog", lambda _: None)
            page = await context.new_page()
        except Error as error:
            raise BrowserUnavailable(f"the browser could not open a window: {reason(error)}") from None
        try:
            await page.goto(url, wait_until="commit")
        except Error as error:
            raise urls.unreachable(url, reason(error).partition(" at http")[0]) from None
        on_open()
        return await _state_when(done, context)
    finally:
        await supervisor.close()


async def _state_when(done: asyncio.Event, context: "BrowserContext") -> dict[str, Any]:
    """A browser that has been quit cannot be asked, so the cookies are copied all along."""
    from playwright.async_api import Error

    state: dict[str, Any] = {"cookies": [], "origins": []}
    with suppress(Error):
        while context.pages and not done.is_set():
            state["cookies"] = await context.cookies()
            await asyncio.sleep(_LOOK_SECONDS)
        state["cookies"] = await context.cookies()
        state |= await context.storage_state(indexed_db=True)
    return state
