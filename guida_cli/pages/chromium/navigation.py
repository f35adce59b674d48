"""Opening pages, so that a failure is an error and never a page to read."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from guida_cli.network.errors import NavigationError
from guida_cli.network.urls import bad_status, check_url, refused, unreachable
from guida_cli.pages import messages
from guida_cli.pages.chromium.evaluation import DocumentGone, evaluate
from guida_cli.pages.chromium.frame import ABORTED, INTERRUPTED, Answer, Load
from guida_cli.pages.chromium.handover import Handover, Interference
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.chromium.window import Shows, Window
from guida_cli.pages.errors import reason

_NEVER_OPENS = ("ERR_UNSAFE_PORT", "ERR_UNSAFE_REDIRECT", "ERR_INVALID_URL", "invalid URL")

_NEED_THE_ANSWER = (None, "net::ERR_HTTP_RESPONSE_CODE_FAILURE", ABORTED)
_STATUS = "performance.getEntriesByType('navigation')[0]?.responseStatus ?? 0"
_UNHEARD_AT_MOST = 3


class Visit(Struct, frozen=True, rename="camel"):
    """The page that opened: its URL after redirects, and its HTTP status."""

    url: str
    status: int


async def navigate(tab: Tab, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
    number = tab.pages_asked_for = tab.pages_asked_for + 1
    try:
        url = check_url(url)
        await _obey_robots(tab, url)
        try:
            visit = await _open(tab, url, timeout, allow_error_status)
        except Interference:
            tab.replace_window()
            visit = await _open(tab, url, timeout, allow_error_status)
        if visit.url != url:
            await _obey_robots(tab, visit.url)
    except NavigationError:
        # A later navigation's page is the script's to read.
        if number == tab.pages_asked_for and tab.window and tab.window.shows is Shows.OWN:
            tab.window.shows = Shows.LEFTOVER
        raise
    return visit


async def back(tab: Tab, *, timeout: float) -> Visit:
    async with tab.showing() as window:
        history = await window.devtools.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        if not earlier or earlier[-1]["url"] == "about:blank":
            raise messages.no_earlier_page()
        move = partial(window.frame.go, "Page.navigateToHistoryEntry", {"entryId": earlier[-1]["id"]})
        return await _load(tab, window, earlier[-1]["url"], move, timeout)


async def reload(tab: Tab, *, timeout: float) -> Visit:
    async with tab.showing() as window:
        if window.frame.url == "about:blank":
            raise messages.nothing_to_reload()
        return await _load(
            tab, window, window.frame.url, partial(window.frame.go, "Page.reload", {}), timeout
        )


async def _obey_robots(tab: Tab, url: str) -> None:
    if robots := tab.group.robots:
        async with tab.driving() as window:
            await robots.check(url, window.profile.fetch)


async def _open(tab: Tab, url: str, timeout: float, allow_error_status: bool) -> Visit:
    # To the browser, a URL that differs only after the # is a place on the page that it has.
    async with tab.showing(drawn=False) if "#" in url else tab.driving() as window:
        window.errors_allowed = allow_error_status
        if not window.lent:
            await window.suppressor.lower()
        return await _load(tab, window, url, partial(_go_to, window, url), timeout)


async def _go_to(window: Window, url: str) -> Load:
    process = window.profile.process
    if not process.kind.endpoint and "#" not in url and process.unheard_answers < _UNHEARD_AT_MOST:
        load = await window.frame.go("Page.navigate", {"url": url}, sparing=True)
        # On a busy machine, an answer now and then comes before guida is listening. A good page can tell its status.
        if not (load.answer or load.failure) and 200 <= (status := await _status_by_page(window)) < 400:
            load.answers[load.id or ""] = Answer(window.frame.url, status, {})
        if load.answer or load.is_download or load.failure not in _NEED_THE_ANSWER:
            return load
        process.unheard_answers += not load.was_called_off
    return await window.frame.go("Page.navigate", {"url": url})


async def _status_by_page(window: Window) -> int:
    while True:
        with suppress(DocumentGone):
            return int(await evaluate(window, _STATUS))


async def _load(
    tab: Tab, window: Window, url: str, move: Callable[[], Awaitable[Load]], timeout: float
) -> Visit:
    from playwright.async_api import Error

    window.shows, tab.sent_at = Shows.LEFTOVER, time.monotonic()
    try:
        async with Handover(window), asyncio.timeout(timeout / 1000 or None):
            load = await move()
            if load.failure == INTERRUPTED or (window.inherited and load.was_called_off):
                raise unreachable(url, INTERRUPTED)
            if load.failure:
                # DevTools answers once the browser's own error page is in, which would interrupt the next load.
                await window.devtools.send("Page.getFrameTree")
    except TimeoutError:
        # The page may be spinning, or may yet arrive under a later call.
        tab.replace_window()
        raise messages.too_slow(url, timeout) from None
    except Error as error:
        if not window.usable:
            raise
        load = Load(failure=reason(error))
    if window.lent:
        await window.profile.process.wake_playwright()
    if load.failure:
        return _without_a_page(tab, window, url, load)
    if answer := load.answer:
        window.shows = Shows.ERROR
        _check_status(tab, window, answer)
        window.frame.refresh = answer.headers.get("refresh", window.frame.refresh)
    window.shows = Shows.OWN
    return Visit(window.frame.url, window.status)


def _without_a_page(tab: Tab, window: Window, url: str, load: Load) -> Visit:
    """The browser also calls it a failure when a status comes with nothing to show."""
    answer, why = load.answer, str(load.failure)
    if load.is_download:
        raise messages.not_a_page(url)
    if not (answer and answer.may_be_empty):
        raise (refused if any(sign in why for sign in _NEVER_OPENS) else unreachable)(url, why)
    _check_status(tab, window, answer)
    return Visit(answer.url, answer.status)


def _check_status(tab: Tab, window: Window, answer: Answer) -> None:
    window.status, tab.retry_after = answer.status, answer.headers.get("retry-after")
    if answer.status >= 400 and not window.errors_allowed:
        raise bad_status(answer.url, answer.status, tab.retry_after)
