"""The calls of `g.dom` that read the page."""

from guida_cli.pages import reading
from guida_cli.pages.queries import Field, FrameOption, Target
from guida_cli.pages.reading import Metadata, field_for
from guida_cli.scripting.api.dom_base import DomBase
from guida_cli.scripting.traits import Does, does


class DomReads(DomBase):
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
        found: str | None = await self._context.tab(browser_tab_id).read(
            reading.first, Target.of(selector, frame), field_for(raw=raw)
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
        return await self._context.tab(browser_tab_id).read(
            reading.every, Target.of(selector, frame), field_for(attribute, raw=raw)
        )

    @does(Does.READ_PAGE)
    async def extract_attribute(
        self, selector: str, attribute: str, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """An attribute of the first match, as written, or null if there is no match or no such attribute."""
        found: str | None = await self._context.tab(browser_tab_id).read(
            reading.first, Target.of(selector, frame), field_for(attribute)
        )
        return found

    @does(Does.READ_PAGE)
    async def extract_links(
        self, selector: str = "a[href]", *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> list[str]:
        """The absolute http and https URLs of the links that match, or lie inside a match, each page once.

        A `#section` is left off. A route, such as `#/cart` or `#!/cart`, stays.
        """
        return await self._context.tab(browser_tab_id).read(reading.links, Target.of(selector, frame))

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
        return await self._context.tab(browser_tab_id).read(
            reading.records, Target.of(selector, frame), fields, raw
        )

    @does(Does.READ_PAGE)
    async def extract_markdown(
        self, selector: str | None = None, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """The first match, or by default the main content without navigation, as Markdown with absolute links."""
        return await self._context.tab(browser_tab_id).read(reading.markdown, selector, frame)

    @does(Does.READ_PAGE)
    async def extract_html(
        self, selector: str = ":root", *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | None:
        """The HTML of the first match as it is now, with its own tag. By default that is the whole page."""
        found: str | None = await self._context.tab(browser_tab_id).read(
            reading.first, Target.of(selector, frame), Field("html")
        )
        return found

    @does(Does.READ_PAGE)
    async def extract_value(
        self, selector: str, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> str | list[str] | None:
        """What a field holds now: a list for a `<select multiple>`. For a checkbox's state, add `:checked`."""
        return await self._context.tab(browser_tab_id).read(reading.value, Target.of(selector, frame))

    @does(Does.READ_PAGE)
    async def extract_metadata(
        self, *, frame: FrameOption = None, browser_tab_id: str | None = None
    ) -> Metadata:
        """The page's title, description, canonical URL, language, OpenGraph tags and JSON-LD."""
        return await self._context.tab(browser_tab_id).read(reading.metadata, frame)
