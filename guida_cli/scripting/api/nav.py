"""`g.nav`: opening pages."""

from typing import TYPE_CHECKING

from guida_cli.browser import navigation
from guida_cli.browser.navigation import Visit

if TYPE_CHECKING:
    from guida_cli.scripting.scope import Scope


class Nav:
    """Opens pages in the worker's tab. Timeouts are in milliseconds."""

    def __init__(self, scope: "Scope") -> None:
        self._scope = scope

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
        tab = self._scope.tab(browser_tab_id)
        return await navigation.navigate(tab, url, timeout=timeout, allow_error_status=allow_error_status)

    async def back(self, *, browser_tab_id: str | None = None, timeout: float = 30_000) -> Visit:
        """Goes back one page. Throws if this item opened no earlier page."""
        return await navigation.back(self._scope.tab(browser_tab_id), timeout=timeout)

    async def reload(self, *, browser_tab_id: str | None = None, timeout: float = 30_000) -> Visit:
        """Loads the current page again."""
        return await navigation.reload(self._scope.tab(browser_tab_id), timeout=timeout)
