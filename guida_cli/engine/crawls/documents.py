"""Fetching a crawl's documents, in any render mode, and making records of them."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import PermanentError
from guida_cli.formats.writers.folder import common_folder
from guida_cli.network.messages import Answer, Request
from guida_cli.network.urls import bad_status, failed, shown
from guida_cli.operations.crawls.crawl_plan import Extraction
from guida_cli.pages import messages
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.documents.converting import Converted, DocumentSource, UnreadableDocument, convert
from guida_cli.rules.crawls import documents, links, looks
from guida_cli.rules.crawls.looks import Look
from guida_cli.scripting.api.nav import send_within
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.results.results import Address

_LOAD_SECONDS = 120
_LISTS = {
    "feed": re.compile(r"(text|application)/(\w+\+)?xml"),
    "JSON": re.compile(r"application/(\w+\+)?json"),
}
"""What only a start URL may be."""


def type_of(answer: Answer, *, is_start: bool) -> str | None:
    media_type = (answer.content_type or "").lower()
    if "html" in media_type:
        return None
    kind = documents.type_of(answer.url, media_type, answer.header("content-disposition"))
    return kind or next(
        (name for name, types in _LISTS.items() if is_start and types.match(media_type)), None
    )


async def fetch(context: ExecutionContext, url: str, conditions: dict[str, str], *, is_start: bool) -> Answer:
    """Keeps to the host's limits. The answer has a body only if it is a document. Raises NavigationError."""
    answers = []

    async def move(tab: TabBackend) -> Visit:
        if tab.identity.blocks(url):
            raise failed(url, "net::ERR_BLOCKED_BY_CLIENT")
        try:
            async with asyncio.timeout(_LOAD_SECONDS):
                answer = await tab.client.fetch(
                    Request("GET", url, conditions),
                    wants_body=lambda head: bool(type_of(head, is_start=is_start)),
                )
        except TimeoutError:
            raise messages.too_slow(url, _LOAD_SECONDS * 1000) from None
        if answer.status >= 400:
            raise bad_status(answer.url, answer.status, answer.retry_after)
        answers.append(answer)
        return Visit(answer.url, answer.status)

    await send_within(context.requests, url, context.tab(), move)
    return answers[-1]


async def read(answer: Answer, kind: str, wanted: Sequence[Extraction]) -> Converted:
    keeps_targets = all(one.config.links != "text" for one in wanted)
    try:
        return await convert(
            DocumentSource(answer.url, kind, answer.content_type, answer.body, keeps_targets)
        )
    except UnreadableDocument as error:
        raise PermanentError(f"{shown(answer.url)} cannot be read as {kind}: {error}") from None


def records_of(document: Converted, key: str, wanted: Sequence[Extraction]) -> dict[Address, Any]:
    title = document.title or unquote(key.partition("?")[0].rstrip("/").rpartition("/")[2])
    return {
        (one.collection, key): {"url": key, "title": title, "markdown": document.markdown} for one in wanted
    }


def look_of(document: Converted, base: Look, *, is_stored: bool) -> Look:
    digest = looks.digest(document.markdown)
    return Look(
        content=digest if is_stored else "",
        likeness=digest,
        heading=looks.digest(document.title or ""),
        size=len(document.markdown),
        links=len(document.links),
        rules=base.rules,
        is_edited=base.is_edited,
        is_document=True,
        remarks=[("scanned", _ranges(document.scanned_pages))] if document.scanned_pages else [],
    )


def root_for(document: Converted, root: str) -> str:
    """A feed at `/blog/feed/` lists pages outside its folder. The crawl takes the folder that has them all."""
    own = [url for url in document.links if url.startswith(f"{links.origin_of(root)}/")]
    return f"{root.partition('://')[0]}://{common_folder([root, *own])}"


def _ranges(numbers: Sequence[int]) -> str:
    """As in "1-3, 7"."""
    given = set(numbers)
    starts, ends = (sorted(number for number in given if number + step not in given) for step in (-1, 1))
    return ", ".join(
        str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True)
    )
