"""The reads of `g.dom`, written once over a tab's `query`."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from guida_cli.pages import text
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import (
    ALL_LINKS,
    Field,
    FrameOption,
    Query,
    Queryable,
    Target,
    without_sections,
)
from guida_cli.pages.selectors import parse

_ATTRIBUTE = re.compile(r"(.*?)(?<!\\)@([\w:.-]+)", re.DOTALL)


class Metadata(Struct, frozen=True, rename="camel"):
    """What a page says about itself. OpenGraph's keys come without `og:`, and JSON-LD that is not JSON is left out."""

    title: str | None
    description: str | None
    canonical_url: str | None
    language: str | None
    open_graph: dict[str, str]
    json_ld: list[Any]


def field_for(attribute: str | None = None, *, raw: bool = False) -> Field:
    return Field("attribute", attribute) if attribute else Field("raw" if raw else "text")


async def rows(tab: Queryable, query: Query) -> list[list[Any]]:
    return await tab.query(query)


async def first(tab: Queryable, target: Target, field: Field) -> Any:
    found = await tab.query(Query(target, [field], first=True))
    return finished(field, found[0][0]) if found else None


async def every(tab: Queryable, target: Target, field: Field) -> list[Any]:
    return [finished(field, value) for [value] in await tab.query(Query(target, [field]))]


async def links(tab: Queryable, target: Target) -> list[str]:
    if target.selector.source == ALL_LINKS:
        target = Target(parse(":root"), target.frames)
    return pages_among(url for urls in await every(tab, target, Field("links")) for url in urls)


def pages_among(urls: Iterable[str]) -> list[str]:
    """Each http(s) page once."""
    web = [url for url in urls if url.startswith(("http://", "https://"))]
    return list(dict.fromkeys(without_sections(web)))


async def value(tab: Queryable, target: Target) -> str | list[str] | None:
    found: str | list[str] | bool | None = await first(tab, target, Field("value"))
    if isinstance(found, bool):
        raise PageError(f"{str(target)!r} matches an element that is no input, select or text area")
    return found


async def metadata(tab: Queryable, frame: FrameOption) -> Metadata:
    from guida_cli.pages import declared

    fields = [
        Field("text", selector=parse("title:not(svg title)")),
        Field("attribute", "content", parse("meta[name=description i]")),
        Field("url", "href", parse("link[rel~=canonical i][href]")),
        Field("attribute", "lang"),
    ]
    [[title, description, canonical, language]] = await tab.query(
        Query(Target.of(":root", frame), fields, True)
    )
    names = [Field("attribute", name) for name in ("property", "name", "content")]
    tags = Target.of('meta[property^="og:"][content], meta[name^="og:"][content]', frame)
    open_graph: dict[str, str] = {}
    for by_property, by_name, content in await tab.query(Query(tags, names)):
        open_graph.setdefault((by_property or by_name).removeprefix("og:"), content)
    json_ld = declared.json_ld(await every(tab, Target.of(declared.JSON_LD, frame), Field("raw")))
    return Metadata(title and text.readable(title), description, canonical, language, open_graph, json_ld)


def record_field(source: str, *, raw: bool) -> Field:
    """`a.more@href` is a selector and an attribute. Either may be missing."""
    parts = _ATTRIBUTE.fullmatch(source.strip())
    selector, attribute = (parts[1].strip(), parts[2]) if parts else (source.strip(), None)
    if selector.startswith(("+", "~")):
        raise PageError(
            f"the field {source!r} looks outside its row; for that, write xpath=following-sibling::…"
        )
    if attribute and selector.startswith("xpath="):
        selector = f"{selector}self::*" if selector.endswith(("/", "=")) else selector
    take = "url" if attribute in ("href", "src") else field_for(attribute, raw=raw).take
    return Field(take, attribute, parse(selector) if selector else None)


def finished(field: Field, found: Any) -> Any:
    if found is None or field.take not in ("text", "raw"):
        return found
    return text.readable(found) if field.take == "text" else found.strip(text.SPACES)
