"""A fetched page, read as the DOM would give it. It is parsed when it is first read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

import ada_url
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from guida_cli.pages.messages import bad_selector
from guida_cli.pages.plain import media

# What JavaScript's trim() takes off, which is not quite what str.strip() does.
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_REFRESH = re.compile(
    r"""\s*(\d+|(?=\.))[\d.]*(?:\s*$|(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(.*))""", re.I | re.S
)
_QUERY = re.compile(r"^([^?#]*\?)([^#]*)")
_ROW = "data-guida-row"


@dataclass(frozen=True)
class Refresh:
    seconds: int
    url: str | None
    """None if the page only loads itself again."""


@dataclass
class Document:
    url: str = "about:blank"
    status: int = 200
    kind: media.Kind = "html"
    content_type: str | None = None
    refresh_header: str | None = None
    body: bytes = b""

    @property
    def html(self) -> str:
        return self._tree.html or ""

    def select(self, selector: str, row: LexborNode | None = None) -> list[LexborNode]:
        """Finds elements as querySelectorAll does, in the document or in a row."""
        try:
            found = (
                self._tree.css(selector.replace(":scope", ":root")) if row is None else _inside(row, selector)
            )
        except SelectolaxError:
            raise bad_selector(selector) from None
        # lexbor gives an element once for each selector of a list that it matches.
        return list({node.mem_id: node for node in found}.values()) if "," in selector else found

    def first(self, selector: str, row: LexborNode | None = None) -> LexborNode | None:
        if row is not None or "," in selector or ":scope" in selector:
            return next(iter(self.select(selector, row)), None)
        try:
            return self._tree.css_first(selector)
        except SelectolaxError:
            raise bad_selector(selector) from None

    def field(self, row: LexborNode, selector: str, attribute: str | None) -> str | None:
        found = value(self.first(selector, row) if selector else row, attribute)
        return (
            (self.absolute(found) or found) if found is not None and attribute in ("href", "src") else found
        )

    def links(self, selector: str) -> Iterator[str]:
        for node in self.select(selector):
            for link in [node] if "href" in node.attrs else self.select("a[href]", node):
                yield self.link(link) or ""

    def link(self, node: LexborNode) -> str | None:
        """Returns a link's absolute URL. Its query is encoded in the page's own encoding."""
        href, encoding = value(node, "href"), self._parsed[1]
        if href and not href.isascii() and not encoding.startswith("utf"):
            href = _QUERY.sub(lambda found: found[1] + _in_encoding(found[2], encoding), href)
        return None if href is None else self.absolute(href)

    def absolute(self, href: str) -> str | None:
        return _joined(self._base, href)

    @cached_property
    def refresh(self) -> Refresh | None:
        content = self.refresh_header
        if content is None and self.kind == "html" and self._may_have_refresh():
            content = value(self._tree.css_first("meta[http-equiv=refresh i][content]"), "content")
        if not (parts := _REFRESH.match(content or "")):
            return None
        target = parts[2] or ""
        if target.startswith(("'", '"')):
            target = target[1:].partition(target[0])[0]
        url = self.absolute(target) if target else None
        if target and not (url and url.startswith(("http://", "https://"))):
            return None
        return Refresh(int(parts[1][:9] or 0), url)

    def _may_have_refresh(self) -> bool:
        """Checks the bytes for a meta refresh, far quicker than searching the tree. UTF-16 has NULs in the word."""
        return b"refresh" in self.body.lower() or b"\0" in self.body

    @cached_property
    def _parsed(self) -> tuple[LexborHTMLParser, str]:
        return media.parse(self.kind, self.url, self.content_type, self.body)

    @property
    def _tree(self) -> LexborHTMLParser:
        return self._parsed[0]

    @cached_property
    def _base(self) -> str:
        base = _joined(self.url, value(self._tree.css_first("base[href]"), "href") or "")
        return base if base and not base.startswith(("data:", "javascript:")) else self.url


def value(node: LexborNode | None, attribute: str | None) -> str | None:
    """An attribute as written, or else the trimmed text."""
    if node is None:
        return None
    if not attribute:
        return node.text().strip(_SPACES)
    attributes = node.attributes
    name = attribute if attribute in attributes else attribute.lower()
    return (attributes[name] or "") if name in attributes else None


def _inside(row: LexborNode, selector: str) -> list[LexborNode]:
    """Selects among a row's descendants. lexbor would match the row too, and a temporary mark replaces :scope."""
    if ":scope" not in selector:
        return [node for node in row.css(selector) if node.mem_id != row.mem_id]
    row.attrs[_ROW] = ""
    try:
        return _inside(row, selector.replace(":scope", f"[{_ROW}]"))
    finally:
        del row.attrs[_ROW]


def _joined(base: str, href: str) -> str | None:
    try:
        return ada_url.join_url(base, href)
    except ValueError:
        return None


def _in_encoding(query: str, encoding: str) -> str:
    return re.sub(
        r"[^\x00-\x7f]+", lambda found: quote(found[0], encoding=encoding, errors="xmlcharrefreplace"), query
    )
