"""The reads of `g.dom`, written once over a tab's `query`."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from guida_cli.formats.jsontext import loads
from guida_cli.pages import text
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import (
    ALL_LINKS,
    Field,
    FrameOption,
    Query,
    Queryable,
    Target,
    without_section,
)
from guida_cli.pages.selectors import parse

_CDATA = re.compile(r"^[/*\s]*<!\[CDATA\[[/*\s]*|[/*\s]*\]\]>[/*\s]*$")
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
    return _finished(field, found[0][0]) if found else None


async def every(tab: Queryable, target: Target, field: Field) -> list[Any]:
    return [_finished(field, value) for [value] in await tab.query(Query(target, [field]))]


async def records(
    tab: Queryable, target: Target, sources: Mapping[str, str], raw: bool
) -> list[dict[str, str | None]]:
    fields = [record_field(source, raw=raw) for source in sources.values()]
    found = await tab.query(Query(target, fields))
    return [dict(zip(sources, map(_finished, fields, row), strict=True)) for row in found]


async def links(tab: Queryable, target: Target) -> list[str]:
    if target.selector.source == ALL_LINKS:
        target = Target(parse(":root"), target.frames)
    return pages_among(url for urls in await every(tab, target, Field("links")) for url in urls)


def pages_among(urls: Iterable[str]) -> list[str]:
    """Each http(s) page once."""
    web = (url for url in dict.fromkeys(urls) if url.startswith(("http://", "https://")))
    return list(dict.fromkeys(without_section(url) if "#" in url else url for url in web))


async def value(tab: Queryable, target: Target) -> str | list[str] | None:
    found: str | list[str] | bool | None = await first(tab, target, Field("value"))
    if isinstance(found, bool):
        raise PageError(f"{str(target)!r} matches an element that is no input, select or text area")
    return found


async def markdown(tab: Queryable, selector: str | None, frame: FrameOption) -> str | None:
    from guida_cli.pages.markdown import to_markdown

    found = await tab.query(
        Query(Target.of(selector or ":root", frame), [Field("shown html"), Field("base")], True)
    )
    return to_markdown(*found[0], main_content=not selector) if found else None


async def metadata(tab: Queryable, frame: FrameOption) -> Metadata:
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
    json_ld = []
    for source in await every(tab, Target.of('script[type="application/ld+json" i]', frame), Field("raw")):
        with suppress(ValueError):
            # Sites leave line breaks in strings, where JSON allows none.
            data = loads(re.sub(r"[\n\r\t]", " ", _CDATA.sub("", source)))
            json_ld += data if isinstance(data, list) else [data]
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


def _finished(field: Field, found: Any) -> Any:
    if found is None or field.take not in ("text", "raw"):
        return found
    return text.readable(found) if field.take == "text" else found.strip(text.SPACES)
