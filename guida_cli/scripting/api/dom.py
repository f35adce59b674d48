"""`g.dom`: reading the page and acting on it."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from guida_cli.errors import PermanentError, UsageError
from guida_cli.network.response import Response
from guida_cli.pages import downloads, reading, waiting
from guida_cli.pages.backend import DialogAnswer, ElementState
from guida_cli.pages.chromium import actions, pictures, scrolling
from guida_cli.pages.chromium.actions import Action
from guida_cli.pages.chromium.pictures import Paper
from guida_cli.pages.chromium.scrolling import Feed, Position
from guida_cli.pages.chromium.tab import Tab, in_browser
from guida_cli.pages.queries import Field, FrameOption, Target, frames_of
from guida_cli.pages.reading import Metadata, field_for
from guida_cli.pages.selectors import parse
from guida_cli.rules.patterns import UrlPattern
from guida_cli.scripting.api.arguments import Pattern
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does

_ACT = Does.HAVE_EFFECT | Does.NEED_BROWSER
_MOST_SCROLLS = 1000


class Stability(Struct, frozen=True, rename="camel"):
    """Whether the page came to rest before the timeout."""

    stable: bool


class SavedFile(Struct, frozen=True, rename="camel"):
    """A file in the workspace, and its size in bytes."""

    path: str
    size: int


class Download(SavedFile, frozen=True, rename="camel"):
    """A file in the workspace, with its size in bytes, its URL after redirects, and its content type."""

    url: str
    content_type: str | None


class Dom:
    """Reads and drives the page in the worker's tab. Timeouts are in milliseconds.

    A selector is CSS, which enters open shadow roots and has `:has-text("…")`, or starts with `text=` or `xpath=`.
    `frame` is an iframe's selector, name or id, or a list of them for nested iframes. `dialog` answers a confirmation
    that an action raises; without it, the action throws.
    """

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.READ_PAGE)
    async def extract_content(
        self,
        selector: str,
        *,
        raw: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
    ) -> str | None:
        """The text of the first match as a reader would copy it, or null if nothing matches.

        Scripts, styles and hidden elements are left out. Blocks go on lines of their own, with tabs between cells.
        `raw` gives the trimmed `textContent`.
        """
        found: str | None = await reading.first(
            self._context.tab(browser_tab_id), Target.of(selector, frame), field_for(raw=raw)
        )
        return found

    @does(Does.READ_PAGE)
    async def extract_all(
        self,
        selector: str,
        *,
        attribute: str | None = None,
        raw: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
    ) -> list[str | None]:
        """The text of every match, or with `attribute`, that attribute of each."""
        return await reading.every(
            self._context.tab(browser_tab_id), Target.of(selector, frame), field_for(attribute, raw=raw)
        )

    @does(Does.READ_PAGE)
    async def extract_attribute(
        self, selector: str, attribute: str, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """An attribute of the first match, as written, or null if there is no match or no such attribute."""
        found: str | None = await reading.first(
            self._context.tab(browser_tab_id), Target.of(selector, frame), field_for(attribute)
        )
        return found

    @does(Does.READ_PAGE)
    async def extract_links(
        self, selector: str = "a[href]", *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> list[str]:
        """The absolute http and https URLs of the links that match, or lie inside a match, each page once.

        A `#section` is left off. A route, such as `#/cart` or `#!/cart`, stays.
        """
        return await reading.links(self._context.tab(browser_tab_id), Target.of(selector, frame))

    @does(Does.READ_PAGE)
    async def extract_records(
        self,
        selector: str,
        fields: dict[str, str],
        *,
        raw: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
    ) -> list[dict[str, str | None]]:
        """One record for each match, with a value for each of `fields`, or null where a row lacks it.

        A field is a selector within the row: `".price"` takes its text and `"a@href"` an attribute.
        `"@data-id"` and `""` read the row itself. `href` and `src` come as absolute URLs.
        """
        return await reading.records(
            self._context.tab(browser_tab_id), Target.of(selector, frame), fields, raw=raw
        )

    @does(Does.READ_PAGE)
    async def extract_markdown(
        self, selector: str | None = None, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """The first match, or by default the main content without navigation, as Markdown with absolute links."""
        return await reading.markdown(self._context.tab(browser_tab_id), selector, frame)

    @does(Does.READ_PAGE)
    async def extract_html(
        self, selector: str = ":root", *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """The HTML of the first match as it is now, with its own tag. By default that is the whole page."""
        found: str | None = await reading.first(
            self._context.tab(browser_tab_id), Target.of(selector, frame), Field("html")
        )
        return found

    @does(Does.READ_PAGE)
    async def extract_value(
        self, selector: str, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | list[str] | None:
        """What a field holds now: a list for a `<select multiple>`. For a checkbox's state, add `:checked`."""
        return await reading.value(self._context.tab(browser_tab_id), Target.of(selector, frame))

    @does(Does.READ_PAGE)
    async def extract_metadata(
        self, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> Metadata:
        """The page's title, description, canonical URL, language, OpenGraph tags and JSON-LD."""
        return await reading.metadata(self._context.tab(browser_tab_id), frame)

    @does(Does.NOTHING)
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
        await waiting.for_selector(
            self._context.tab(browser_tab_id), Target.of(selector, frame), state, timeout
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
        return await waiting.for_text(
            self._context.tab(browser_tab_id), Target.of(selector, frame), text, timeout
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
        """Clicks the first match, once it is visible, enabled and still. If that opens a tab, the item reads it."""
        await self._action("click", Target.of(selector, frame), dialog, browser_tab_id, timeout).click()

    @does(_ACT)
    async def fill(
        self,
        selector: str,
        value: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Replaces the text in an input, a text area or an editable element."""
        await self._action("fill", Target.of(selector, frame), dialog, browser_tab_id, timeout).fill(value)

    @does(_ACT)
    async def select(
        self,
        selector: str,
        value: str | list[str],
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> list[str]:
        """Chooses one or several options of a `<select>` by value or label, and returns their values."""
        return await self._action(
            "select", Target.of(selector, frame), dialog, browser_tab_id, timeout
        ).select(value)

    @does(_ACT)
    async def check(
        self,
        selector: str,
        checked: bool = True,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Ticks a checkbox or a radio button, or with false unticks it, unless it is so already."""
        await self._action("check", Target.of(selector, frame), dialog, browser_tab_id, timeout).check(
            checked
        )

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
        """Focuses the first match and presses a key, such as `Enter`, `ArrowDown` or `Control+a`."""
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
        """Moves the mouse over the first match."""
        await self._action("hover", Target.of(selector, frame), dialog, browser_tab_id, timeout).hover()

    @does(_ACT)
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

    @does(_ACT)
    async def evaluate(self, source: str, argument: Any = None, *, browser_tab_id: str | None = None) -> Any:
        """Runs a JavaScript expression or function in the page, and returns its awaited result as JSON.

        A function is called with `argument`. It runs in the page, so it cannot see the script's variables.
        """
        return await actions.evaluate(self._browser(browser_tab_id, "g.dom.evaluate"), source, argument)

    @does(Does.WRITE_FILE | Does.NEED_BROWSER)
    async def screenshot(
        self,
        path: str,
        *,
        selector: str | None = None,
        full_page: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
    ) -> SavedFile:
        """Saves the viewport, the full page or one element as a .png or .jpg file in the workspace."""
        file, tab = self._context.path(path), self._browser(browser_tab_id, "g.dom.screenshot")
        await pictures.screenshot(
            tab, file, Target.of(selector, frame) if selector else None, full_page, timeout
        )
        return SavedFile(path, file.stat().st_size)

    @does(Does.WRITE_FILE | Does.NEED_BROWSER)
    async def pdf(
        self,
        path: str,
        *,
        format: Paper = "A4",
        landscape: bool = False,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
    ) -> SavedFile:
        """Prints the page to a PDF file in the workspace."""
        file = self._context.path(path)
        await pictures.pdf(self._browser(browser_tab_id, "g.dom.pdf"), file, format, landscape, timeout)
        return SavedFile(path, file.stat().st_size)

    @does(Does.READ_PAGE | Does.WRITE_FILE)
    async def download(
        self,
        source: str,
        path: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 60_000,
    ) -> Download:
        """Saves a file of any size in the workspace, using the tab's cookies. The timeout is for silence.

        `source` is the file's URL, or the selector of a link or button that downloads it when clicked.
        """
        file, tab = self._context.path(path), self._context.tab(browser_tab_id)
        if downloads.names_a_url(source):
            answer = await tab.download_url(source, file, timeout)
        else:
            await self._context.begin_effect()
            answer = await tab.download_by_click(Target.of(source, frame), file, timeout, dialog)
        return Download(path, file.stat().st_size, answer.url, answer.content_type)

    def _browser(self, browser_tab_id: str | None, call: str) -> Tab:
        return in_browser(self._context.tab(browser_tab_id), call)

    def _action(
        self,
        name: str,
        target: Target,
        dialog: DialogAnswer | None,
        browser_tab_id: str | None,
        timeout: float,
    ) -> Action:
        if dialog not in (None, "accept", "dismiss"):
            raise UsageError(f'dialog must be "accept" or "dismiss", not {dialog!r:.40}')
        call = f"g.dom.{name}"
        return Action(self._browser(browser_tab_id, call), call, target, timeout, dialog)

    def _existing(self, path: str) -> Path:
        if not (file := self._context.path(path)).is_file():
            raise PermanentError(f'there is no file "{path}" in the workspace to upload')
        return file
