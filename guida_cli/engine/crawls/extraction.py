"""Reads the records that a crawl's `extract` asks of the open page."""

import re
from typing import Any

from guida_cli.config.crawls import listed
from guida_cli.errors import PermanentError
from guida_cli.masking import excerpt
from guida_cli.operations.crawls.crawl_plan import Extraction
from guida_cli.pages import records
from guida_cli.pages.backend import TabBackend
from guida_cli.pages.errors import UnreadableField
from guida_cli.pages.markdown import reads
from guida_cli.pages.queries import Target
from guida_cli.pages.records import Remark
from guida_cli.scripting.api.root import G

_PLACEHOLDER = re.compile(
    r"\W*((please wait|loading|one moment)\b.{0,40}|.{0,80}\b(enable|requires?) javascript\b.{0,80})?",
    re.I | re.S,
)
_LONGEST_PLACEHOLDER = 200
_USE_THE_BROWSER = 'crawl it with the browser: --render browser, or "render": "browser"'


async def records_of(
    g: G, tab: TabBackend, url: str, extraction: Extraction, remarks: list[Remark]
) -> dict[str, Any]:
    """By key. It adds to `remarks`. Raises PermanentError if the page lacks what is required."""
    config, runs_scripts = extraction.config, tab.runs_scripts
    remove, keeps_targets = listed(config.remove), config.links != "text"
    if config.fields:
        target = Target.of(config.each or ":root")
        try:
            found = await tab.read(records.records, target, config.fields, False, remove, keeps_targets)
        except UnreadableField as error:
            raise UnreadableField(f"{url}: {error}") from None
    else:
        found = await tab.read(
            reads.page, reads.ContentOptions(listed(config.content), remove, keeps_targets)
        )
    rows = found.rows
    remarks += found.remarks
    is_empty = not (
        any(any(map(_is_filled, row.values())) for row in rows) if config.fields else rows[0]["markdown"]
    )
    required = [*extraction.required, *([config.key] if config.key and not is_empty else [])]
    missing = [name for name in required if not (rows and all(_is_filled(row[name]) for row in rows))]
    is_short = not config.fields and len(rows[0]["markdown"] or "") < _LONGEST_PLACEHOLDER
    if not runs_scripts and (missing or is_empty or is_short):
        await refuse_an_empty_shell(g, url)
    if missing:
        where = (
            f" in {sum(not _is_filled(row[missing[0]]) for row in rows):,} of its {len(rows):,} rows"
            if config.each
            else ""
        )
        selector = config.selector_of(missing[0]) if rows else config.each
        raise PermanentError(
            f'{url} lacks the required field "{missing[0]}"{where if rows else ""}'
            + (f": nothing with text matches {selector!r}" if selector else "")
        )
    if config.fields and is_empty and (config.key or not extraction.match):
        return {}
    if config.key:
        return _by_field(url, rows, config.key)
    keys = [f"{url}#{number}" for number in range(1, len(rows) + 1)] if config.each else [url]
    return {key: {"url": url, **found.about, **row} for key, row in zip(keys, rows, strict=True)}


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


def _is_filled(value: Any) -> bool:
    return value not in (None, "", [])


def _by_field(url: str, rows: list[dict[str, Any]], field: str) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for row in rows:
        if keyed.setdefault(str(row[field]), row) != row:
            raise PermanentError(f'{url} has two different records whose "{field}" is {excerpt(row[field])}')
    return keyed
