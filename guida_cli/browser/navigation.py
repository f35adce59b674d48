"""Opening pages, so that a failure is an error and never a page to read."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from guida_cli.browser import refusals
from guida_cli.browser.errors import NavigationError, reason
from guida_cli.browser.handover import Handover, Interference
from guida_cli.browser.tab import Tab
from guida_cli.browser.urls import bad_status, check_url, refused, unreachable
from guida_cli.browser.window import Shows, Window

if TYPE_CHECKING:
    from playwright.async_api import Response

_NEVER_OPENS = ("ERR_UNSAFE_PORT", "ERR_UNSAFE_REDIRECT", "ERR_INVALID_URL", "invalid URL")

Move = Callable[..., Awaitable["Response | None"]]


class Visit(Struct, frozen=True, rename="camel"):
    """The page that opened: its URL after redirects, and its HTTP status."""

    url: str
    status: int


async def navigate(tab: Tab, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
    try:
        url = check_url(url)
        await _obey_robots(tab, url)
        try:
            visit = await _open(tab, url, timeout, allow_error_status)
        except Interference:
            tab.drop_window()
            visit = await _open(tab, url, timeout, allow_error_status)
        if visit.url != url:
            await _obey_robots(tab, visit.url)
    except NavigationError:
        if tab.window and tab.window.shows is Shows.OWN:
            tab.window.shows = Shows.LEFTOVER
        raise
    return visit


async def back(tab: Tab, *, timeout: float) -> Visit:
    async with tab.showing() as window:
        history = await window.devtools.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        if not earlier or earlier[-1]["url"] == "about:blank":
            raise refusals.no_earlier_page()
        return await _load(tab, window, earlier[-1]["url"], window.page.go_back, timeout)


async def reload(tab: Tab, *, timeout: float) -> Visit:
    async with tab.showing() as window:
        if window.page.url == "about:blank":
            raise refusals.nothing_to_reload()
        return await _load(tab, window, window.page.url, window.page.reload, timeout)


async def _obey_robots(tab: Tab, url: str) -> None:
    if robots := tab.group.robots:
        async with tab.driving() as window:
            await robots.check(url, window.profile.fetch)


async def _open(tab: Tab, url: str, timeout: float, allow_error_status: bool) -> Visit:
    # To the browser, a URL that differs only after the # is a place on the page that it has.
    async with tab.showing(drawn=False) if "#" in url else tab.driving() as window:
        window.errors_allowed = allow_error_status
        if not window.lent:
            await window.curtain.lower()
        return await _load(tab, window, url, partial(window.page.goto, url), timeout)


async def _load(tab: Tab, window: Window, url: str, move: Move, timeout: float) -> Visit:
    from playwright.async_api import Error
    from playwright.async_api import TimeoutError as PlaywrightTimeout

    window.shows = Shows.LEFTOVER
    window.failed_navigation = None
    try:
        # Playwright would wait out its timeout for the rest of a page whose connection has dropped.
        async with Handover(window), asyncio.timeout(None) as window.loading:
            try:
                response = await move(timeout=timeout, wait_until="domcontentloaded")
            finally:
                window.loading = None
    except PlaywrightTimeout:
        # The page may be spinning, or may yet arrive under a later call.
        tab.drop_window()
        raise refusals.too_slow(url, timeout) from None
    except (Error, TimeoutError) as error:
        return await _without_a_page(tab, window, url, reason(error))
    if response:
        window.shows = Shows.ERROR
        _check_status(tab, window, response)
        window.refresh = response.headers.get("refresh")
    window.shows = Shows.OWN
    return Visit(window.page.url, window.status)


async def _without_a_page(tab: Tab, window: Window, url: str, failure: str) -> Visit:
    """The browser also calls it a failure when a status comes with nothing to show."""
    if "Download is starting" in failure:
        raise refusals.not_a_page(url)
    # DevTools answers once the browser's own error page is in, which would interrupt the next navigation.
    await window.devtools.send("Page.getFrameTree")
    request = window.failed_navigation
    response = await request.response() if request else None
    if not response or not (response.status >= 400 or response.status in (204, 205)):
        why = (request and request.failure) or _code(failure)
        raise (refused if any(sign in why for sign in _NEVER_OPENS) else unreachable)(url, why)
    _check_status(tab, window, response)
    return Visit(response.url, response.status)


def _check_status(tab: Tab, window: Window, response: "Response") -> None:
    window.status, tab.retry_after = response.status, response.headers.get("retry-after")
    if response.status >= 400 and not window.errors_allowed:
        raise bad_status(response.url, response.status, tab.retry_after)


def _code(failure: str) -> str:
    code = re.search(r"net::\w+", failure)
    return code[0] if code else failure.partition(' to "')[0]
