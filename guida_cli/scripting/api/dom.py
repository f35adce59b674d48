"""`g.dom`: reading the page and acting on it."""

from typing import Any

from msgspec import Struct

from guida_cli.pages.chromium.actions import ElementState, names_a_url
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does


class Stability(Struct, frozen=True, rename="camel"):
    """Whether the page came to rest before the timeout."""

    stable: bool


class SavedFile(Struct, frozen=True, rename="camel"):
    """A file in the workspace, and its size in bytes."""

    path: str
    size: int


class Dom:
    """Reads and drives the page in the worker's tab. Selectors are CSS; timeouts are in milliseconds."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.NOTHING)
    async def wait_for_dom_stable(
        self, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> Stability:
        """Waits until the page has no request or short timer outstanding and has stopped changing.

        Clocks, polling and open event streams do not keep it waiting. At the timeout it does not throw:
        `stable` is false, and the task says so.
        """
        tab = self._context.tab(browser_tab_id)
        stable = await tab.wait_until_stable(timeout)
        if not stable:
            self._context.unstable.append(tab.url)
        return Stability(stable)

    @does(Does.READ_PAGE)
    async def extract_content(self, selector: str, *, browser_tab_id: str | None = None) -> str | None:
        """The trimmed text of the first match, or null if nothing matches."""
        return await self._context.tab(browser_tab_id).first(selector)

    @does(Does.READ_PAGE)
    async def extract_all(
        self, selector: str, *, attribute: str | None = None, browser_tab_id: str | None = None
    ) -> list[str | None]:
        """The trimmed text of every match, or with `attribute`, that attribute of each."""
        return await self._context.tab(browser_tab_id).every(selector, attribute)

    @does(Does.READ_PAGE)
    async def extract_attribute(
        self, selector: str, attribute: str, *, browser_tab_id: str | None = None
    ) -> str | None:
        """An attribute of the first match, as written, or null if there is no match or no such attribute."""
        return await self._context.tab(browser_tab_id).first(selector, attribute)

    @does(Does.READ_PAGE)
    async def extract_links(
        self, selector: str = "a[href]", *, browser_tab_id: str | None = None
    ) -> list[str]:
        """The absolute http and https URLs of the links that match, or lie inside a match, each once."""
        return await self._context.tab(browser_tab_id).links(selector)

    @does(Does.READ_PAGE)
    async def extract_records(
        self, selector: str, fields: dict[str, str], *, browser_tab_id: str | None = None
    ) -> list[dict[str, str | None]]:
        """One record for each match, with a value for each of `fields`, or null where a row lacks it.

        A field is a selector within the row: `".price"` takes its text and `"a@href"` an attribute.
        `"@data-id"` and `""` read the row itself. `href` and `src` come as absolute URLs.
        """
        return await self._context.tab(browser_tab_id).records(selector, fields)

    @does(Does.READ_PAGE)
    async def wait_for_selector(
        self,
        selector: str,
        *,
        state: ElementState = "attached",
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Waits until the first match is in the page, or is in another `state`. Throws at the timeout."""
        await self._context.tab(browser_tab_id).wait_for(selector, state, timeout)

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER)
    async def click(
        self, selector: str, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> None:
        """Clicks the first match, once it is visible, enabled and still."""
        await self._context.tab(browser_tab_id).click(selector, timeout)

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER)
    async def fill(
        self, selector: str, value: str, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> None:
        """Replaces the text in an input, a text area or an editable element."""
        await self._context.tab(browser_tab_id).fill(selector, value, timeout)

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER)
    async def select(
        self,
        selector: str,
        value: str | list[str],
        *,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> list[str]:
        """Chooses one or several options of a `<select>` by value or label, and returns their values."""
        return await self._context.tab(browser_tab_id).select(selector, value, timeout)

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER)
    async def press(
        self, selector: str, key: str, *, browser_tab_id: str | None = None, timeout: float = 10_000
    ) -> None:
        """Focuses the first match and presses a key, such as `Enter`, `ArrowDown` or `Control+a`."""
        await self._context.tab(browser_tab_id).press(selector, key, timeout)

    @does(Does.NEED_BROWSER)
    async def scroll(
        self,
        selector: str | None = None,
        *,
        by: float | None = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Scrolls to the first match, or down `by` pixels (up if negative), or with neither to the bottom."""
        await self._context.tab(browser_tab_id).scroll(selector, by, timeout)

    @does(Does.HAVE_EFFECT | Does.NEED_BROWSER)
    async def evaluate(self, source: str, argument: Any = None, *, browser_tab_id: str | None = None) -> Any:
        """Runs a JavaScript expression or function in the page, and returns its awaited result as JSON.

        A function is called with `argument`. It runs in the page, so it cannot see the script's variables.
        """
        return await self._context.tab(browser_tab_id).evaluate(source, argument)

    @does(Does.WRITE_FILE | Does.NEED_BROWSER)
    async def screenshot(
        self,
        path: str,
        *,
        selector: str | None = None,
        full_page: bool = False,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
    ) -> SavedFile:
        """Saves the viewport, the full page or one element as a .png or .jpg file in the workspace."""
        file = self._context.path(path)
        await self._context.tab(browser_tab_id).screenshot(file, selector, full_page, timeout)
        return SavedFile(path, file.stat().st_size)

    @does(Does.READ_PAGE | Does.WRITE_FILE)
    async def download(
        self, source: str, path: str, *, browser_tab_id: str | None = None, timeout: float = 60_000
    ) -> SavedFile:
        """Saves a file in the workspace, using the tab's cookies.

        `source` is the file's URL, or the selector of a link or button that downloads it when clicked.
        """
        file = self._context.path(path)
        if not names_a_url(source):
            await self._context.begin_effect()
        await self._context.tab(browser_tab_id).download(source, file, timeout)
        return SavedFile(path, file.stat().st_size)
