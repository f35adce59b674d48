"""Opening pages, so that a failure is an error and never a page to read."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from guida_cli.network.errors import NavigationError
from guida_cli.network.messages import Answer
from guida_cli.network.urls import bad_status, check_url, failed, unreachable
from guida_cli.pages import messages
from guida_cli.pages.backend import Visit
from guida_cli.pages.chromium.devtools import Event, ProtocolError
from guida_cli.pages.chromium.frame import ABORTED, INTERRUPTED, NavigationResult, may_be_empty
from guida_cli.pages.chromium.handover import Handover, Interference
from guida_cli.pages.chromium.window import Shows, Window
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.chromium.world import DocumentGone
from guida_cli.pages.errors import PageError, reason
from guida_cli.pages.queries import MOST_ELEMENTS

_SIZE_CHECK_SECONDS = 0.5
_NEED_THE_ANSWER = (None, "net::ERR_HTTP_RESPONSE_CODE_FAILURE", ABORTED)


async def navigate(tab: WindowKeeper, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
    number = tab.pages_asked_for = tab.pages_asked_for + 1
    try:
        url = check_url(url)
        tab.client.home = tab.client.home or url
        await tab.client.obey_robots(url)
        try:
            return await _open(tab, url, timeout, allow_error_status)
        except Interference:
            tab.replace_window()
            return await _open(tab, url, timeout, allow_error_status)
    except NavigationError:
        # A later navigation's page is the script's to read.
        if number == tab.pages_asked_for and tab.window and tab.window.shows is Shows.OWN:
            tab.window.shows = Shows.LEFTOVER
            tab.window.forget_actions()
        raise


async def back(tab: WindowKeeper, *, timeout: float) -> Visit:
    """From the first page of a tab that an action has opened, it returns to the tab that opened it."""
    async with tab.showing() as window:
        history = await window.devtools.send("Page.getNavigationHistory")
        earlier = history["entries"][: history["currentIndex"]]
        if earlier and earlier[-1]["url"] != "about:blank":
            move = partial(_revisit, window, "Page.navigateToHistoryEntry", {"entryId": earlier[-1]["id"]})
            return await _load(tab, window, earlier[-1]["url"], move, timeout)
    if not (opener := window.opener):
        raise messages.no_earlier_page()
    await window.close()
    return Visit(opener.frame.url, opener.status)


async def reload(tab: WindowKeeper, *, timeout: float) -> Visit:
    async with tab.showing() as window:
        if window.frame.url == "about:blank":
            raise messages.nothing_to_reload()
        return await _load(
            tab, window, window.frame.url, partial(_revisit, window, "Page.reload", {}), timeout
        )


async def _open(tab: WindowKeeper, url: str, timeout: float, allow_error_status: bool) -> Visit:
    if tab.window:
        tab.window.forget_actions()
    # To the browser, a URL that differs only after the # is a place on the page that it has.
    async with tab.showing(drawn=False) if "#" in url else tab.driving() as window:
        window.errors_allowed = allow_error_status
        if not window.page:
            await window.suppressor.lower()
        return await _load(tab, window, url, partial(_go_to, window, url), timeout)


async def _go_to(window: Window, url: str) -> NavigationResult:
    profile, frame = window.profile, window.frame
    if "#" in url and url == frame.url:
        return await _revisit(window, "Page.reload", {})
    profile.note_request(url)
    if not profile.intercepts:
        load = await frame.go("Page.navigate", {"url": url}, partial(_listening, window))
        # On a busy machine, an answer now and then comes before guida is listening. A good page can tell its status.
        if (
            load.id
            and not (load.answer or load.failure)
            and 200 <= (status := await _status_by_page(window)) < 400
        ):
            load.answer = Answer(frame.url, status)
        if load.answer or load.is_download or load.failure not in _NEED_THE_ANSWER or not load.id:
            return load
        profile.intercept()
    return await frame.go("Page.navigate", {"url": url})


@contextmanager
def _listening(window: Window) -> Iterator[None]:
    """The Network domain tells an answer's headers, but its reports on a page's every request are dear. During a
    navigation the browser obeys at once, and the renderer only afterwards, so that here the renderer never reports."""
    window.devtools.send("Network.enable")
    try:
        yield
    finally:
        if not (window.realms.bypasses_service_workers or window.requests.tracks_requests):
            window.devtools.send("Network.disable")


async def _status_by_page(window: Window) -> int:
    """A page that came from the cache is loading itself again."""
    while True:
        with suppress(DocumentGone):
            if not (page := await window.frame.world.call("count"))["isStale"]:
                await window.until(window.frame.is_ready)
                return int(page["status"]) if not page["failed"] else 0
        await asyncio.sleep(0.005)


async def _revisit(window: Window, method: str, params: Event) -> NavigationResult:
    window.profile.intercept()
    with _listening(window):
        return await window.frame.go(method, params)


async def _load(
    tab: WindowKeeper,
    window: Window,
    url: str,
    move: Callable[[], Awaitable[NavigationResult]],
    timeout: float,
) -> Visit:
    window.forget_actions()
    window.shows, tab.sent_at, tab.error_page = Shows.LEFTOVER, time.monotonic(), None
    size_check = _SizeCheck(window)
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
    except ProtocolError as error:
        if not window.usable:
            raise
        load = NavigationResult(failure=reason(error))
    finally:
        size_check.stop()
    if size_check.has_failed:
        tab.replace_window()
        raise messages.past_limit(url, f"{MOST_ELEMENTS:,} elements")
    if window.lent:
        await window.profile.process.driver.catch_up()
    if load.failure:
        return _without_a_page(tab, window, url, load)
    if answer := load.answer:
        window.shows = Shows.ERROR
        _check_status(tab, window, answer)
    window.shows = Shows.OWN
    window.suppressor.start_timer()
    return Visit(window.frame.url, window.status)


class _SizeCheck:
    """Counts the elements of a page that is slow to load, and gives the load up if there are too many."""

    def __init__(self, window: Window) -> None:
        self.has_failed = False
        self._window = window
        self._timer: asyncio.TimerHandle | None = None
        self._schedule()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _schedule(self) -> None:
        spawn, loop = self._window.supervisor.spawn, asyncio.get_running_loop()
        self._timer = loop.call_later(_SIZE_CHECK_SECONDS, lambda: spawn(self._check()))

    async def _check(self) -> None:
        frame = self._window.frame
        with suppress(PageError, ProtocolError):
            if frame.load and frame.load.documents:
                is_too_large = (await frame.world.call("count")).get("value", 0) > MOST_ELEMENTS
                self.has_failed = is_too_large and bool(self._timer)
        if self.has_failed:
            frame.give_up("too large")
        elif self._timer:
            self._schedule()


def _without_a_page(tab: WindowKeeper, window: Window, url: str, load: NavigationResult) -> Visit:
    """The browser also calls it a failure when a status comes with nothing to show."""
    answer = load.answer
    if load.is_download:
        raise messages.not_a_page(url)
    if not (answer and may_be_empty(answer)):
        raise window.frame.refusal or failed(url, str(load.failure))
    _check_status(tab, window, answer)
    return Visit(answer.url, answer.status)


def _check_status(tab: WindowKeeper, window: Window, answer: Answer) -> None:
    window.status, tab.answer = answer.status, answer
    if answer.status >= 400 and not window.errors_allowed:
        raise bad_status(answer.url, answer.status, answer.retry_after)
