"""A profile's local storage and IndexedDB, in the form of Playwright's `storage_state`, which sessions keep."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext


async def save(context: "BrowserContext", origins: list[str]) -> list[Any]:
    """Playwright saves only the origins that it has seen, so it is first shown an empty page of each."""
    from playwright.async_api import Error

    async with await context.new_page() as page:
        await page.route("**/*", lambda route: route.fulfill(body="", content_type="text/html"))
        for origin in origins:
            with suppress(Error):
                await page.goto(origin)
    return list((await context.storage_state(indexed_db=True))["origins"])


async def restore(context: "BrowserContext", origins: list[Any]) -> None:
    """Sites write this state, and a piece that the browser will not take back must not stop the work."""
    from playwright.async_api import Error

    with suppress(Error):
        await context.set_storage_state({"cookies": [], "origins": origins})
