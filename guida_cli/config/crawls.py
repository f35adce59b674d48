"""The `crawl` table of a pool."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

Texts = str | tuple[str, ...]
"""One, or a list."""


FieldType = Literal["text", "number", "date", "list", "markdown"]
LinkStyle = Literal["absolute", "text", "local"]


class FieldConfig(Struct, frozen=True, forbid_unknown_fields=True, rename={"type": "as"}):
    """A field with a type or a pattern."""

    select: Annotated[str, Meta(description='A selector, or what the page declares, as "data=Product.sku".')]
    type: Annotated[FieldType, Meta(description="Text that cannot be read as this fails the page.")] = "text"
    pattern: Annotated[
        str | None, Meta(description="A regular expression. Only its match, or its first group, is read.")
    ] = None


class ExtractConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """What to store of the pages that match. With no fields, that is their URL, title and Markdown."""

    collection: Annotated[str | None, Meta(description="By default, the queue's name.")] = None
    match: Annotated[Texts, Meta(description="URL patterns. By default, every page.")] = ()
    each: Annotated[str | None, Meta(description="A repeated element, for a record from each.")] = None
    fields: Annotated[
        dict[str, str | FieldConfig], Meta(description='Selectors, such as ".price" or "img@src".')
    ] = {}
    required: Annotated[Texts, Meta(description="Fields without which the page is a dead letter.")] = ()
    key: Annotated[str | None, Meta(description="The field to key records by, in place of the URL.")] = None
    content: Annotated[Texts, Meta(description="Selectors of the main content, in place of a guess.")] = ()
    remove: Annotated[Texts, Meta(description="Selectors of what to leave out of the Markdown.")] = ()
    links: Annotated[
        LinkStyle,
        Meta(description="In Markdown, text drops their targets, and local points them at the files."),
    ] = "absolute"

    def selector_of(self, field: str) -> str | None:
        source = self.fields.get(field)
        return source.select if isinstance(source, FieldConfig) else source

    def fields_of(self, kind: FieldType) -> list[str]:
        return [
            name for name, one in self.fields.items() if isinstance(one, FieldConfig) and one.type == kind
        ]


class CrawlConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """A site to follow links through."""

    start: Annotated[Texts, Meta(description="The URLs to begin at.")]
    scope: Annotated[
        Literal["folder", "host"], Meta(description="Whether to stay under the start URL's folder.")
    ] = "folder"
    include: Annotated[Texts, Meta(description="URL patterns. Only links that match one are followed.")] = ()
    exclude: Annotated[Texts, Meta(description="URL patterns. Links that match one are not followed.")] = ()
    max_depth: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | None,
        Meta(description="Most links from a start URL to a page."),
    ] = None
    max_pages: Annotated[
        Annotated[int, Meta(ge=1, le=10**12)] | None, Meta(description="Most pages in a pass.")
    ] = None
    sitemaps: Annotated[bool, Meta(description="Whether to read the sitemaps that robots.txt names.")] = False
    nofollow: Annotated[bool, Meta(description="Whether to obey nofollow.")] = True
    noindex: Annotated[
        bool | None, Meta(description="Whether to leave out pages marked noindex. By default, as `nofollow`.")
    ] = None
    copies: Annotated[
        bool, Meta(description="Whether to store pages that have the same content as another.")
    ] = False
    traps: Annotated[bool, Meta(description="Whether to stop at calendars and other endless links.")] = True
    documents: Annotated[bool, Meta(description="Whether to store linked PDF, Word and other documents.")] = (
        False
    )
    extract: tuple[ExtractConfig, ...] = ()


class SampledCrawl(CrawlConfig, frozen=True):
    """That of a preview. It opens only a few pages of each kind of URL."""


def listed(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
