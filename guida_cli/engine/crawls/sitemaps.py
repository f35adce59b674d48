"""Fetching and reading the sitemaps of a crawl's site."""

import asyncio
import re
import zlib
from contextlib import suppress
from io import BytesIO
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import iterparse
from msgspec import Struct

from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.errors import PermanentError
from guida_cli.network.errors import Disallowed, KeptOut, NavigationError
from guida_cli.network.urls import bad_status, check_url
from guida_cli.rules.crawls.links import Link, origin_of
from guida_cli.rules.work.answers import AnswerKind, classify
from guida_cli.scripting.api.root import G

MOST_BYTES = 64 * 2**20
"""The protocol allows 50 MiB."""

_LINKS_AT_A_TIME = 2000
_ENTRY = re.compile(rb"<(loc|rss|feed|rdf:RDF)[ >]")
_ROOTS = ("urlset", "sitemapindex", "rss", "feed", "RDF")
_REFUSALS = (AnswerKind.MISSING, AnswerKind.DENIED, AnswerKind.BAD_REQUEST)
_GUESSED = "#guessed"
"""Marks a sitemap that robots.txt does not name, and that need not exist."""


class Sitemap(Struct, frozen=True):
    pages: list[str]
    sitemaps: list[str]


def first_links(named: list[str], root: str) -> list[Link]:
    """`named` is what robots.txt says."""
    urls = whole_urls(named, origin_of(root)) or [f"{origin_of(root)}/sitemap.xml{_GUESSED}"]
    return [Link(url, url, root, sitemap=True) for url in urls]


async def links_in(g: G, judge: LinkJudge, url: str, root: str) -> list[Link] | None:
    """None if the URL was a guess, and the site has no such file. Raises NavigationError or PermanentError."""
    is_guess = url.endswith(_GUESSED)
    try:
        sitemap = await _fetch(g, url.removesuffix(_GUESSED), is_guess=is_guess)
    except (Disallowed, KeptOut):
        if not is_guess:
            raise
        sitemap = None
    if not sitemap:
        return None
    found = [Link(url, url, root, sitemap=True) for url in sitemap.sitemaps]
    for start in range(0, len(sitemap.pages), _LINKS_AT_A_TIME):
        judged = judge.links_from(sitemap.pages[start : start + _LINKS_AT_A_TIME], root)
        found += [link for link in judged if link.left_out not in ("outside", "excluded")]
        await asyncio.sleep(0)
    return found


async def _fetch(g: G, url: str, *, is_guess: bool) -> Sitemap | None:
    response = await g.http.get(url)
    # Many sites answer any path with their front page, or refuse any that they do not have.
    is_a_page = (
        response.ok
        and "html" in response.headers.get("content-type", "")
        and not _ENTRY.search(response.bytes())
    )
    if is_guess and (is_a_page or classify(response.status) in _REFUSALS):
        return None
    if not response.ok:
        raise bad_status(url, response.status)
    try:
        return await asyncio.to_thread(parse, response.bytes())
    except (ParseError, ValueError, zlib.error) as error:
        raise PermanentError(f"{url} cannot be read as a sitemap: {error}") from None


def parse(body: bytes) -> Sitemap:
    """XML, an RSS or Atom feed, or a URL on each line, compressed or not. An entry that is no URL is skipped."""
    if body.startswith(b"\x1f\x8b"):
        stream = zlib.decompressobj(31)
        body = stream.decompress(body, MOST_BYTES)
        if not stream.eof:
            raise ValueError(f"it is cut off, or unpacks to more than {MOST_BYTES >> 20} MiB")
    body = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    if body.startswith(b"http"):
        return Sitemap(whole_urls(body.decode(errors="replace").splitlines()), [])
    found: dict[str, list[str]] = {"url": [], "sitemap": []}
    name = ""
    for _, element in iterparse(BytesIO(body)):
        name = element.tag.rpartition("}")[2]
        if name in found:
            found[name].append(element.findtext("{*}loc", ""))
            element.clear()
        elif name in ("item", "entry"):
            found["url"].append(_link_of(element))
            element.clear()
    if name not in _ROOTS:
        raise ValueError(f"it starts with <{name:.40}>, and not with <urlset>")
    return Sitemap(whole_urls(found["url"]), whole_urls(found["sitemap"]))


def _link_of(entry: Element) -> str:
    """RSS has it as text, and Atom as an attribute."""
    own = (link for link in entry.iterfind("{*}link") if link.get("rel", "alternate") == "alternate")
    return next(filter(None, (link.get("href") or link.text for link in own)), "")


def whole_urls(texts: list[str], origin: str = "") -> list[str]:
    urls = []
    for text in texts:
        with suppress(NavigationError):
            urls.append(check_url(origin + text if text.startswith("/") else text))
    return urls
