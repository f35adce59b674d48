"""The calls of `g.dom` that wait for the page, or for its responses."""

from typing import Any

from msgspec import Struct

from guida_cli.network.response import Response
from guida_cli.pages import waiting
from guida_cli.pages.backend import ElementState
from guida_cli.pages.chromium import actions
from guida_cli.pages.queries import FrameOption, Target
from guida_cli.rules.patterns import UrlPattern
from guida_cli.scripting.api.arguments import Pattern
from guida_cli.scripting.api.dom_base import DomBase
from guida_cli.scripting.traits import Does, does


class Stability(Struct, frozen=True, rename="camel"):
    """Whether the page came to rest before the timeout."""

    stable: bool


class DomWaits(DomBase):
    @does(Does.WAIT_FOR_PAGE)
    async def wait_for_dom_stable(
        self, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> Stability:
        """Waits until the page, its iframes and its workers have no work outstanding, and it does not look busy.

        Clocks, polling and idle sockets do not keep it waiting. At the timeout it does not throw:
        `stable` is false, and the task says so.
        """
        tab = self._context.tab(browser_tab_id)
        stable = await tab.wait_until_stable(timeout)
        if not stable:
            self._context.unstable.append(tab.url)
        return Stability(stable)

    @does(Does.READ_PAGE)
    async def wait_for_selector(
        self,
        selector: str,
        *,
        state: ElementState = "attached",
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Waits until the first match is in the page, or is in another `state`. Throws at the timeout."""
        await self._context.tab(browser_tab_id).read(
            waiting.for_selector, Target.of(selector, frame), state, timeout
        )

    @does(Does.READ_PAGE)
    async def wait_for_text(
        self,
        selector: str,
        text: Pattern,
        *,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> str:
        """Waits until a match has this text in it, or fits a regular expression. Returns that match's whole text."""
        return await self._context.tab(browser_tab_id).read(
            waiting.for_text, Target.of(selector, frame), text, timeout
        )

    @does(Does.READ_PAGE | Does.NEED_BROWSER)
    async def wait_for_function(
        self, source: str, argument: Any = None, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> Any:
        """Runs JavaScript in the page, as `evaluate` does, until its result is truthy. Returns that result."""
        tab = self._browser(browser_tab_id, "g.dom.waitForFunction")
        return await actions.wait_for_function(tab, source, argument, timeout)

    @does(Does.NEED_BROWSER)
    async def capture_responses(
        self, url_pattern: Pattern = "*", *, browser_tab_id: str | None = None
    ) -> None:
        """From now until the item ends, keeps the documents and data that the page gets from such URLs."""
        self._context.opened = None
        await self._browser(browser_tab_id, "g.dom.captureResponses").capture_responses(
            UrlPattern(url_pattern)
        )

    @does(Does.READ_PAGE | Does.NEED_BROWSER)
    async def wait_for_response(
        self, url_pattern: Pattern = "*", *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> Response:
        """The next captured response from such a URL, counting from the latest navigation or action."""
        tab, pattern = (
            self._browser(browser_tab_id, "g.dom.waitForResponse"),
            UrlPattern(url_pattern),
        )
        async with tab.showing():
            return await tab.capture.next_response(pattern, timeout)

    @does(Does.READ_PAGE | Does.NEED_BROWSER)
    async def responses(
        self, url_pattern: Pattern = "*", *, browser_tab_id: str | None = None
    ) -> list[Response]:
        """Every response that has been captured so far, in the order in which they ended."""
        return self._browser(browser_tab_id, "g.dom.responses").capture.responses(UrlPattern(url_pattern))
