"""A fetched page, read as the DOM would give it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import quote

import turbohtml
from turbohtml import Element

from guida_cli.network import charsets
from guida_cli.pages import text
from guida_cli.pages.plain import markup, media
from guida_cli.pages.plain.addresses import UrlResolver, joined
from guida_cli.pages.plain.finding import Finder, Match
from guida_cli.pages.plain.templates import Templates
from guida_cli.pages.queries import ALL_LINKS, FOLLOWED_LINKS, Field, Query, without_sections
from guida_cli.pages.selectors import Selector

_REFRESH = re.compile(
    r"""\s*(\d+|(?=\.))[\d.]*(?:\s*$|(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.*))""", re.I | re.S
)
_QUERY = re.compile(r"^([^?#]*\?)([^#]*)")


@dataclass(frozen=True)
class Refresh:
    seconds: int
    url: str | None
    """None if the page only loads itself again."""


class _Parsed:
    def __init__(self, page: "Document") -> None:
        self.tree, self.encoding = media.parse(page.kind, page.url, page.content_type, page.body)
        self.templates = Templates(self.tree)
        self.links: dict[tuple[Element, str], list[str]] = {}
        self.finder = Finder(self.tree, self.templates.roots)


@dataclass
class Document:
    url: str = "about:blank"
    status: int = 200
    kind: media.Kind = "html"
    content_type: str | None = None
    refresh_header: str | None = None
    body: bytes = b""
    frames: dict[Element, "Document"] = field(default_factory=dict)
    """Those that have been read, by their elements."""
    _known: _Parsed | None = None

    def parse(self) -> None:
        """Raises NavigationError if the page is past a limit."""
        self._known = _Parsed(self)

    @property
    def source(self) -> tuple[Any, ...]:
        """What makes another like it."""
        return self.url, self.status, self.kind, self.content_type, self.refresh_header, self.body

    @property
    def html(self) -> str:
        return self._parsed.templates.html(self._tree)

    def first(self, selector: Selector) -> Element | None:
        try:
            return next(
                (one for one in self._parsed.finder.find(selector, first=True) if not isinstance(one, str)),
                None,
            )
        finally:
            self._parsed.finder.clear_marks()

    def query(self, query: Query) -> list[list[Any]]:
        find, fields = self._parsed.finder.find, query.fields
        try:
            rows = [
                [find(one.selector, row, first=not one.most) if one.selector else [row] for one in fields]
                for row in find(query.target.selector, first=query.first)
            ]
        finally:
            self._parsed.finder.clear_marks()
        return [[self._value(found, one) for one, found in zip(fields, row, strict=True)] for row in rows]

    def _value(self, found: list[Match], field: Field) -> Any:
        if field.most:
            return [self._take(one, field) for one in found[: field.most]]
        return self._take(found[0], field) if found else None

    def _take(self, node: Match, field: Field) -> Any:
        if isinstance(node, str):
            return _take_from_text(node, field, self.absolute(node))
        match field.take:
            case "text":
                return self._marked_text(node)
            case "raw":
                return node.text
            case "html":
                return self._parsed.templates.html(node)
            case "shown html":
                return self._parsed.templates.shown(self._tree if node == self._tree.root else node)
            case "base":
                return self._base
            case "value":
                return markup.value(node)
            case "links":
                return [self.link(node) or ""] if "href" in node.attrs else self._links_in(node, field.among)
        found = node.attr(field.attribute or "")
        return (self.absolute(found) or found) if found is not None and field.take == "url" else found

    def _marked_text(self, node: Element) -> str:
        templates = self._parsed.templates
        shown = templates.shown(node) if templates.roots else node
        assert isinstance(shown, Element)
        marked = markup.marked_text(shown)
        return text.PRE + marked + text.PRE_END if markup.is_preformatted(node) else marked

    def _links_in(self, node: Element, among: str) -> list[str]:
        """Most links differ only in their section, and scripts often ask for them twice."""
        if among == FOLLOWED_LINKS and not node.select_one("a[rel*=nofollow i]"):
            among = ALL_LINKS
        if (asked := (node, among)) not in self._parsed.links:
            hrefs = [link.attr("href") or "" for link in node.select(among)]
            pages = dict.fromkeys(without_sections(hrefs))
            resolve = self._resolver.absolute if self._parsed.encoding == "utf-8" else self._resolved
            self._parsed.links[asked] = [resolve(href) or "" for href in pages]
        return self._parsed.links[asked]

    def link(self, node: Element) -> str | None:
        return self._resolved(node.attr("href"))

    def _resolved(self, href: str | None) -> str | None:
        """Returns a link's absolute URL. Its query is encoded in the page's own encoding."""
        if href and not href.isascii() and not (encoding := self._parsed.encoding).startswith("utf"):
            href = _QUERY.sub(lambda found: found[1] + _in_encoding(found[2], encoding), href)
        return None if href is None else self.absolute(href)

    def absolute(self, href: str) -> str | None:
        return self._resolver.absolute(href)

    @cached_property
    def refresh(self) -> Refresh | None:
        content = self.refresh_header
        if content is None and self.kind == "html":
            meta = self._tree.select_one("meta[http-equiv=refresh i][content]")
            content = meta.attr("content") if meta else None
        if not (parts := _REFRESH.match(content or "")):
            return None
        target = parts[2] or ""
        if target.startswith(("'", '"')):
            target = target[1:].partition(target[0])[0]
        url = self.absolute(target) if target else None
        if target and not (url and url.startswith(("http://", "https://"))):
            return None
        return Refresh(int(parts[1][:9] or 0), url)

    @cached_property
    def searchable(self) -> bytes:
        """Looking through the bytes is far quicker than searching the tree. UTF-16 has NULs in its words."""
        return self.body.lower().replace(b"\0", b"")

    @property
    def _parsed(self) -> _Parsed:
        """XML is parsed only when it is read, since a script may open a malformed file just for its status."""
        self._known = self._known or _Parsed(self)
        return self._known

    @property
    def _tree(self) -> turbohtml.Document:
        return self._parsed.tree

    @cached_property
    def _base(self) -> str:
        if not (element := self._tree.select_one("base[href]")):
            return self.url.partition("#")[0]
        base = joined(self.url, element.attr("href") or "")
        return base if base and not base.startswith(("data:", "javascript:")) else self.url

    @cached_property
    def _resolver(self) -> UrlResolver:
        return UrlResolver(self._base)


def _take_from_text(found: str, field: Field, as_url: str | None) -> Any:
    """For an attribute or a text node that an XPath has matched."""
    if field.take == "links":
        return [as_url or ""]
    return text.RESERVED.sub("", found) if field.take in ("text", "raw") else None


def _in_encoding(query: str, encoding: str) -> str:
    return re.sub(
        r"[^\x00-\x7f]+",
        lambda found: quote(found[0], encoding=charsets.python_name(encoding), errors="xmlcharrefreplace"),
        query,
    )
