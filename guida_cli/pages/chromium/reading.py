"""Reading the page, one round trip a call."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.errors import PageError
from guida_cli.pages.messages import bad_selector

_VALUE = """const value = (element, attribute) => {
  if (!element) return null;
  return attribute ? element.getAttribute(attribute) : element.textContent.trim();
};"""
_FIRST = f"""(selector, attribute) => {{ {_VALUE}
  return value(document.querySelector(selector), attribute);
}}"""
_ALL = f"""(selector, attribute) => {{ {_VALUE}
  return [...document.querySelectorAll(selector)].map((element) => value(element, attribute));
}}"""
_RECORDS = f"""(selector, fields) => {{ {_VALUE}
  return [...document.querySelectorAll(selector)].map((row) => fields.map(([inner, attribute]) => {{
    const found = value(inner ? row.querySelector(inner) : row, attribute);
    if (found === null || !["href", "src"].includes(attribute)) return found;
    try {{ return new URL(found, document.baseURI).href; }} catch {{ return found; }}
  }}));
}}"""
_LINKS = """(selector) => [...document.querySelectorAll(selector)]
  .flatMap((element) => element.hasAttribute("href") ? [element] : [...element.querySelectorAll("a[href]")])
  .map((link) => {
    if (typeof link.href === "string") return link.protocol === ":" ? "" : link.href;
    try { return new URL(link.getAttribute("href"), document.baseURI).href; } catch { return ""; }
  })"""


async def first(tab: Tab, selector: str, attribute: str | None = None) -> str | None:
    found: str | None = await _read(tab, _FIRST, selector, attribute)
    return found


async def every(tab: Tab, selector: str, attribute: str | None = None) -> list[str | None]:
    return list(await _read(tab, _ALL, selector, attribute))


async def links(tab: Tab, selector: str) -> list[str]:
    return web_links(await _read(tab, _LINKS, selector))


def web_links(urls: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(url for url in urls if url.startswith(("http://", "https://"))))


async def records(tab: Tab, selector: str, fields: Mapping[str, str]) -> list[dict[str, str | None]]:
    rows = await _read(tab, _RECORDS, selector, [split_field(field) for field in fields.values()])
    return [dict(zip(fields, row, strict=True)) for row in rows]


def split_field(field: str) -> tuple[str, str | None]:
    """`a.more@href` is a selector and an attribute. Either may be missing."""
    parts = re.fullmatch(r"(.*?)(?<!\\)@([\w:.-]+)", field.strip(), re.DOTALL)
    return (parts[1].strip(), parts[2]) if parts else (field.strip(), None)


async def _read(tab: Tab, function: str, *arguments: object) -> Any:
    async with tab.showing(drawn=False) as window:
        try:
            return await read(window, function, *arguments)
        except PageError as error:
            if invalid := re.search(r": '(.*)' is not a valid selector", str(error)):
                raise bad_selector(invalid[1]) from None
            raise
