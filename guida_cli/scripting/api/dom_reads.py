"""The calls of `g.dom` that read the page."""

from typing import Any, Literal

from guida_cli.config.crawls import listed
from guida_cli.pages import reading, records
from guida_cli.pages.markdown import reads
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
        fields: dict[str, str | dict[str, str]],
        *,
        raw: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
    ) -> list[dict[str, Any]]:
        """One record for each match, with a value for each of `fields`, or null where a row lacks it.

        A field is a selector within the row: `".price"` takes its text and `"a@href"` an attribute.
        `"@data-id"` and `""` read the row itself. `href` and `src` come as absolute URLs.
        `"data=Product.sku"` reads JSON-LD or microdata. `{"select": ".price", "as": "number"}` gives a field a type:
        `text`, `number`, `date`, `list` or `markdown`. Its `pattern` picks a part of the text first.
        """
        tab = self._context.tab(browser_tab_id)
        return (await tab.read(records.records, Target.of(selector, frame), fields, raw)).rows

    @does(Does.READ_PAGE)
    async def extract_markdown(
        self,
        selector: str | None = None,
        *,
        content: str | list[str] | None = None,
        remove: str | list[str] | None = None,
        links: Literal["absolute", "text"] = "absolute",
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
    ) -> str | None:
        """The first match, or by default the main content without navigation, as Markdown with absolute links.

        `content` keeps all its matches in place of that guess, and `remove` leaves its matches out.
        """
        choice = reads.ContentOptions(listed(content or ()), listed(remove or ()), links != "text")
        return await self._context.tab(browser_tab_id).read(reads.markdown, selector, frame, choice)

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
