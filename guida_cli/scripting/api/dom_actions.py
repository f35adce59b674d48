"""The calls of `g.dom` that act on the page."""

from typing import Annotated, Any

from msgspec import Meta

from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium import actions, scrolling
from guida_cli.pages.chromium.actions import PageAction
from guida_cli.pages.chromium.scrolling import Feed, Position
from guida_cli.pages.queries import FrameOption, Target, frames_of
from guida_cli.pages.selectors import parse
from guida_cli.scripting.api.dom_base import DomBase, checked_answer
from guida_cli.scripting.traits import Does, does

_ACT = Does.HAVE_EFFECT | Does.NEED_BROWSER
_MOST_SCROLLS = 1000


class DomActions(DomBase):
    @does(_ACT)
    async def click(
        self,
        selector: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Clicks the best match, once it is visible, enabled and still. If that opens a tab, the item reads it."""
        await self._action("click", Target.of(selector, frame), dialog, browser_tab_id, timeout).click()

    @does(_ACT | Does.SET_FIELD)
    async def type(
        self,
        selector: str,
        text: str,
        *,
        delay: Annotated[float, Meta(ge=0)] = 0,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Focuses the best match and presses a key for each character, `delay` ms apart. Nothing is read back."""
        action = self._action("type", Target.of(selector, frame), dialog, browser_tab_id, timeout)
        if await action.type(text, delay):
            self._context.tab().steps.passwords.add(text)

    @does(_ACT)
    async def press(
        self,
        selector: str,
        key: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Focuses the best match and presses a key, such as `Enter`, `ArrowDown` or `Control+a`."""
        await self._action("press", Target.of(selector, frame), dialog, browser_tab_id, timeout).press(key)

    @does(_ACT)
    async def hover(
        self,
        selector: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Moves the mouse over the best match."""
        await self._action("hover", Target.of(selector, frame), dialog, browser_tab_id, timeout).hover()

    @does(_ACT | Does.SET_FIELD)
    async def upload(
        self,
        selector: str,
        path: str | list[str],
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Gives files in the workspace to a file input, or to the chooser that a click on the match opens."""
        action = self._action("upload", Target.of(selector, frame), dialog, browser_tab_id, timeout)
        await action.upload([self._existing(one) for one in ([path] if isinstance(path, str) else path)])

    @does(Does.NEED_BROWSER)
    async def scroll(
        self,
        selector: str | None = None,
        *,
        by: float | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> Position:
        """Scrolls to the first match, or down `by` pixels (up if negative), or with neither to the bottom.

        With both, it scrolls inside the match, or else in the box or the page that holds it.
        """
        tab = self._browser(browser_tab_id, "g.dom.scroll")
        return await scrolling.scroll(
            tab, parse(selector) if selector else None, frames_of(frame), by, timeout
        )

    @does(Does.NEED_BROWSER)
    async def scroll_to_end(
        self,
        selector: str | None = None,
        *,
        max: Annotated[int, Meta(ge=0)] | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> Feed:
        """Loads a whole feed: scrolls to the bottom and waits, until that brings nothing more or `max` times.

        `selector` names the box that scrolls, or an element in it. The timeout is for each wait. If it cannot tell
        that it has reached the end, or 1,000 scrolls do not, `complete` is false and the task says so.
        """
        tab, most = (
            self._browser(browser_tab_id, "g.dom.scrollToEnd"),
            _MOST_SCROLLS if max is None else max,
        )
        feed = await scrolling.scroll_to_end(
            tab, parse(selector) if selector else None, frames_of(frame), most, timeout
        )
        if not feed.complete and feed.scrolls != max:
            self._context.unstable.append(tab.url)
        return feed

    @does(_ACT | Does.READ_PAGE)
    async def evaluate(self, source: str, argument: Any = None, *, browser_tab_id: str | None = None) -> Any:
        """Runs a JavaScript expression or function in the page, and returns its awaited result as JSON.

        A function is called with `argument`. It runs in the page, so it cannot see the script's variables.
        """
        return await actions.evaluate(self._browser(browser_tab_id, "g.dom.evaluate"), source, argument)

    def _action(
        self,
        name: str,
        target: Target,
        dialog: DialogAnswer | None,
        browser_tab_id: str | None,
        timeout: float,
    ) -> PageAction:
        call = f"g.dom.{name}"
        return PageAction(self._browser(browser_tab_id, call), call, target, timeout, checked_answer(dialog))
