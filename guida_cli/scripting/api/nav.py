"""`g.nav`: opening pages."""

from collections.abc import Awaitable, Callable
from functools import partial

from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError, never_connected
from guida_cli.network.messages import Request
from guida_cli.network.reply import Reply
from guida_cli.network.urls import check_url
from guida_cli.pages.backend import Move, TabBackend, Visit
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.requests import Requests
from guida_cli.scripting.traits import Does, does


class Nav:
    """Opens pages in the worker's tab. Timeouts are in milliseconds."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.READ_PAGE)
    async def navigate_to_url(
        self,
        url: str,
        *,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
        allow_error_status: bool = False,
    ) -> Visit:
        """Opens an http or https URL, and returns once its HTML has been parsed.

        Throws on a network failure and, unless error statuses are allowed, on a status of 400 or more.
        Uncaught, a 404 or 410 dead-letters the item at once. After a failure the tab is blank.
        """
        tab = self._context.tab(browser_tab_id)

        def move(tab: TabBackend) -> Awaitable[Visit]:
            return tab.navigate(url, timeout=timeout, allow_error_status=allow_error_status)

        try:
            checked = check_url(url)
        except NavigationError:
            return await move(tab)  # It refuses the URL too, and leaves the tab blank.
        context = self._context
        opened, context.opened = context.opened, None
        if opened and checked in (opened[0], opened[1].url) and not context.effects.possible:
            return opened[1]
        return await tab.open(checked, move, partial(send_within, context.requests))

    @does(Does.READ_PAGE)
    async def back(self, *, browser_tab_id: str | None = None, timeout: float = 30_000) -> Visit:
        """Goes back one page, or out of a tab that a click opened. Throws if this item opened no earlier page."""
        tab = self._context.tab(browser_tab_id)
        return await self._revisit(tab, partial(tab.back, timeout=timeout))

    @does(Does.READ_PAGE)
    async def reload(self, *, browser_tab_id: str | None = None, timeout: float = 30_000) -> Visit:
        """Loads the current page again."""
        tab = self._context.tab(browser_tab_id)
        return await self._revisit(tab, partial(tab.reload, timeout=timeout))

    @does(Does.READ_PAGE)
    async def current_url(self, *, browser_tab_id: str | None = None) -> str:
        """The URL of the page that the item reads, after any redirect, click or change of route."""
        return await self._context.tab(browser_tab_id).current_url()

    async def _revisit(self, tab: TabBackend, move: Callable[[], Awaitable[Visit]]) -> Visit:
        """It waits for the current page's host, and is not sent again: a refusal has left that page."""
        if not (url := tab.url).startswith("http"):
            return await move()
        return await self._context.requests.send(
            Request("GET", url), partial(_reply_to, tab, move), once=True
        )


def send_within(requests: Requests, url: str, tab: TabBackend, move: Move) -> Awaitable[Visit]:
    return requests.send(Request("GET", url), partial(_reply_to, tab, partial(move, tab)))


async def _reply_to(tab: TabBackend, move: Callable[[], Awaitable[Visit]]) -> Reply[Visit]:
    try:
        visit = await move()
    except NavigationError as error:
        if isinstance(error, PermanentError) and error.status is None:
            raise
        connected = not never_connected(error.failure)
        return Reply(error, error.status, error.retry_after, connected=connected, sent_at=tab.sent_at)
    retry_after, spent_for = (tab.answer.retry_after, tab.answer.spent_for) if tab.answer else (None, None)
    return Reply(visit, visit.status, retry_after, sent_at=tab.sent_at, spent_for=spent_for)
