"""Reads the records that a crawl's `extract` asks of the open page."""

import re
from typing import Any

from guida_cli.errors import PermanentError
from guida_cli.masking import excerpt
from guida_cli.operations.crawls.crawl_plan import Extraction
from guida_cli.scripting.api.root import G

_PLACEHOLDER = re.compile(
    r"\W*((please wait|loading|one moment)\b.{0,40}|.{0,80}\b(enable|requires?) javascript\b.{0,80})?",
    re.I | re.S,
)
_LONGEST_PLACEHOLDER = 200
_USE_THE_BROWSER = 'crawl it with the browser: --render browser, or "render": "browser"'


async def records_of(g: G, url: str, extraction: Extraction, *, runs_scripts: bool) -> dict[str, Any]:
    """By key. Raises PermanentError if the page lacks what is required."""
    config = extraction.config
    if config.fields:
        rows = await g.dom.extract_records(config.each or ":root", config.fields)
    else:
        title, markdown = await g.dom.extract_content("title:not(svg title)"), await g.dom.extract_markdown()
        rows = [{"title": title, "markdown": markdown}]
    is_empty = not (any(any(row.values()) for row in rows) if config.fields else rows[0]["markdown"])
    required = [*extraction.required, *([config.key] if config.key and not is_empty else [])]
    missing = [name for name in required if not (rows and all(row[name] for row in rows))]
    is_short = not config.fields and len(rows[0]["markdown"] or "") < _LONGEST_PLACEHOLDER
    if not runs_scripts and (missing or is_empty or is_short):
        await refuse_an_empty_shell(g, url)
    if missing:
        where = (
            f" in {sum(not row[missing[0]] for row in rows):,} of its {len(rows):,} rows"
            if config.each
            else ""
        )
        selector = config.fields.get(missing[0]) if rows else config.each
        raise PermanentError(
            f'{url} lacks the required field "{missing[0]}"{where if rows else ""}'
            + (f": nothing with text matches {selector!r}" if selector else "")
        )
    if config.fields and is_empty and (config.key or not extraction.match):
        return {}
    if config.key:
        return _by_field(url, rows, config.key)
    keys = [f"{url}#{number}" for number in range(1, len(rows) + 1)] if config.each else [url]
    return {key: {"url": url, **row} for key, row in zip(keys, rows, strict=True)}


async def refuse_an_empty_shell(g: G, url: str) -> None:
    """For a page that was only fetched. One that has scripts and shows nothing is not what a reader would get."""
    shown = await g.dom.extract_content("main, [role=main]")
    shown = await g.dom.extract_content("body") if shown is None else shown
    if (
        _PLACEHOLDER.fullmatch(shown or "")
        and await g.dom.extract_all("script:not([type*=json])", attribute="src")
        and not await g.dom.extract_all(
            ":is(img, video, iframe, frame, embed, object):not(noscript *)", attribute="src"
        )
    ):
        raise PermanentError(f"{url} shows nothing until its JavaScript has run; {_USE_THE_BROWSER}")


def _by_field(url: str, rows: list[dict[str, str | None]], field: str) -> dict[str, Any]:
    records: dict[str, Any] = {}
    for row in rows:
        if records.setdefault(str(row[field]), row) != row:
            raise PermanentError(f'{url} has two different records whose "{field}" is {excerpt(row[field])}')
    return records
