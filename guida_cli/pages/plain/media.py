"""Decides which responses a browser would display, and parses each kind into the tree that it would build."""

import html
import re
from functools import lru_cache
from html.entities import html5
from typing import Literal
from xml.etree.ElementTree import Element, ParseError

from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from guida_cli.network.messages import Answer
from guida_cli.network.urls import shown
from guida_cli.pages.errors import PageError
from guida_cli.pages.plain import limits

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


def parse(kind: Kind, url: str, content_type: str | None, body: bytes) -> tuple[LexborHTMLParser, str]:
    """The tree, and the encoding that it came in."""
    if kind == "image":
        return LexborHTMLParser(f'<img src="{html.escape(url)}">'), "utf-8"
    encoding, text = _decoded(kind, url, content_type, body)
    if kind == "xml":
        return _xml_tree(url, text.decode()), encoding
    if kind == "text":
        # The parser drops the first line break of a <pre>.
        text = f"<pre>\n{html.escape(text.decode())}</pre>".encode()
    return LexborHTMLParser(text, scripting=True), encoding


def as_utf_8(url: str, content_type: str | None, html: bytes) -> tuple[str, bytes]:
    """Returns the encoding that it came in too."""
    return _decoded("html", url, content_type, html)


def _decoded(kind: Kind, url: str, content_type: str | None, body: bytes) -> tuple[str, bytes]:
    """The encoding that it came in, and the text in UTF-8."""
    encoding, decoded = html_to_unicode(content_type, body, url=url)
    text = decoded.encode(errors="replace")
    if kind != "text" and len(text) > limits.SMALL_BYTES:
        limits.check(url, text)
    return encoding, text


def _essence(header: str) -> str:
    return header.partition(";")[0].strip().lower()


def _xml_tree(url: str, text: str) -> LexborHTMLParser:
    """Parses XML into an HTML tree. Parsed as HTML, a feed's <link> would be empty and its CDATA lost."""
    from defusedxml import ElementTree

    tree, parser = LexborHTMLParser(""), ElementTree.XMLParser()
    # XHTML's DOCTYPE declares HTML's entities. The parser looks here only if there is one.
    parser.entity.update({name.removesuffix(";"): value for name, value in html5.items()})
    assert tree.body
    try:
        parser.feed(text)
        root = parser.close()
        if root.tag == _XHTML and tree.root:
            for part in list(tree.root.iter()):
                part.decompose()
            _fill(tree, tree.root, root)
        else:
            _graft(tree, tree.body, root)
    except (ParseError, ValueError, RecursionError) as error:
        raise PageError(f"{shown(url)} cannot be read as XML: {error}") from None
    return tree


def _graft(tree: LexborHTMLParser, parent: LexborNode, element: Element) -> None:
    parent.insert_child(tree.create_node(_local(element.tag)))
    node = parent.last_child
    assert node
    _fill(tree, node, element)


def _fill(tree: LexborHTMLParser, node: LexborNode, element: Element) -> None:
    for name, value in element.items():
        node.attrs[_local(name)] = value
    node.insert_child(element.text or "")
    for child in element:
        _graft(tree, node, child)
        node.insert_child(child.tail or "")


def _local(name: str) -> str:
    return name.rpartition("}")[2]
