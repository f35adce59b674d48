"""Decides which responses a browser would display, and parses each kind into the tree that it would build."""

import html
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import turbohtml
from turbohtml import Document, Element, Text

from guida_cli.network import charsets
from guida_cli.network.messages import Answer
from guida_cli.network.urls import shown
from guida_cli.pages.errors import PageError
from guida_cli.pages.plain import limits

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element as XmlElement

Kind = Literal["html", "xml", "text", "image", "download"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "html": re.compile(r"text/html"),
    "xml": re.compile(r"(text|application)/xml|application/xhtml\+xml|image/svg\+xml"),
    "download": re.compile(r"text/(x-)?(csv|tsv|(comma|tab)-separated-values|v?calendar|vcard|vcf|rtf|ldif)"),
    "text": re.compile(r"text/.+|application/((.+\+)?json|(x-)?(java|ecma)script|(rss|atom)\+xml)"),
    "image": re.compile(r"image/(png|apng|jpeg|gif|webp|avif|bmp|x-icon|vnd\.microsoft\.icon)"),
}
# From the MIME Sniffing Standard, for an answer that names no type.
_STARTS_AS_HTML = re.compile(
    rb"\s*<(!--|(!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[ >])",
    re.I,
)
_XHTML = "{http://www.w3.org/1999/xhtml}html"
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def declared_kind(answer: Answer) -> Kind | None:
    return _kind_of(answer.header("content-disposition") or "", answer.content_type or "")


def may_be_html(head: Answer) -> bool:
    kind = declared_kind(head)
    return kind in ("html", None) or (kind == "xml" and "xhtml" in (head.content_type or "").lower())


@lru_cache(maxsize=64)
def _kind_of(content_disposition: str, content_type: str) -> Kind | None:
    disposition = _essence(content_disposition)
    if disposition not in ("", "inline") and "=" not in disposition:
        return "download"
    media_type = _essence(content_type)
    if "/" not in media_type:
        return None
    return next((kind for kind, types in _KINDS.items() if types.fullmatch(media_type)), "download")


def sniffed_kind(body: bytes) -> Kind:
    if _STARTS_AS_HTML.match(body):
        return "html"
    if body.startswith(b"<?xml"):
        return "xml"
    return "download" if _BINARY.search(body, 0, 1024) else "text"


def parse(kind: Kind, url: str, content_type: str | None, body: bytes) -> tuple[Document, str]:
    """The tree, and the encoding that it came in."""
    if kind == "image":
        return parse_html(f'<img src="{html.escape(url)}">'), "utf-8"
    if kind == "html":
        limits.check(url, body)
        tree = parse_html(body, charsets.declared(content_type, body))
        return tree, (tree.encoding or "utf-8").lower()
    encoding, text = charsets.decoded(content_type or "text/plain", body)
    if kind == "xml":
        limits.check(url, body)
        return _xml_tree(url, text), encoding
    # The parser drops the first line break of a <pre>.
    return parse_html(f"<pre>\n{html.escape(text)}</pre>"), encoding


def parse_html(source: str | bytes, encoding: str | None = None) -> Document:
    return turbohtml.parse(
        source,
        encoding=encoding,
        detect_encoding=True,
        positions=False,
        scripting=True,
        allow_declarative_shadow_roots=False,
    )


def as_utf_8(url: str, content_type: str | None, html: bytes) -> tuple[str, bytes]:
    """Returns the encoding that it came in too."""
    limits.check(url, html)
    encoding, text = charsets.decoded(content_type, html)
    return encoding, text.encode(errors="replace")


def _essence(header: str) -> str:
    return header.partition(";")[0].strip().lower()


def _xml_tree(url: str, text: str) -> Document:
    """Parses XML into an HTML tree. Parsed as HTML, a feed's <link> would be empty and its CDATA lost."""
    from html.entities import html5

    from defusedxml import ElementTree

    tree, parser = parse_html(""), ElementTree.XMLParser()
    # XHTML's DOCTYPE declares HTML's entities. The parser looks here only if there is one.
    parser.entity.update({name.removesuffix(";"): value for name, value in html5.items()})
    top, body = tree.select("html, body")
    try:
        parser.feed(text)
        root = parser.close()
        if root.tag == _XHTML:
            top.clear()
            _fill(top, root)
        else:
            _graft(body, root)
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise PageError(f"{shown(url)} cannot be read as XML: {error}") from None
    return tree


def _graft(parent: Element, source: "XmlElement") -> None:
    parent.append(element := Element(_local(source.tag)))
    _fill(element, source)


def _fill(element: Element, source: "XmlElement") -> None:
    for name, value in source.items():
        element.attrs[_local(name)] = value
    if source.text:
        element.append(Text(source.text))
    for child in source:
        _graft(element, child)
        if child.tail:
            element.append(Text(child.tail))


def _local(name: str) -> str:
    return name.rpartition("}")[2]
