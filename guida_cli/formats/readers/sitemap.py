"""A sitemap, as sitemaps.org defines it. The records of an index are its sitemaps."""

from collections.abc import Iterator
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.record import Record, is_url, quote


def read(file: InputFile) -> Iterator[Record]:
    parser = create_parser()
    pages = _Pages(file, parser)
    parser.setContentHandler(pages)
    since_last_page = 0
    try:
        for block in pages.without_leading_space(file.blocks()):
            parser.feed(block)
            since_last_page = 0 if pages.found else since_last_page + len(block)
            if since_last_page > jsontext.MAX_BYTES:
                raise file.past_limit(pages.line, jsontext.too_large())
            yield from pages.take()
        parser.close()
        yield from pages.take()
    except SAXParseException as error:
        raise file.error(
            pages.skipped_lines + (error.getLineNumber() or 1),
            f"this is not XML ({error.getMessage()}). Check that the file is complete, and write & as &amp;.",
        ) from None
    except DefusedXmlException:
        raise file.error(
            pages.line, "XML entities and external DTDs are refused. Remove the DOCTYPE; a sitemap has none."
        ) from None


class _Pages(ContentHandler):
    def __init__(self, file: InputFile, parser: Any) -> None:
        super().__init__()
        self.found: list[Record] = []
        self.skipped_lines = 0
        self._file = file
        self._parser = parser
        self._depth = 0
        self._place = 1
        self._fields: dict[str, str] = {}
        self._text: list[str] = []

    @property
    def line(self) -> int:
        return self.skipped_lines + int(self._parser.getLineNumber())

    def without_leading_space(self, blocks: Iterator[str]) -> Iterator[str]:
        """Drops the blank lines that site generators often leave above the XML declaration, where XML allows none."""
        first = next(blocks, "")
        content = first.lstrip()
        self.skipped_lines = first.count("\n", 0, len(first) - len(content))
        yield content
        yield from blocks

    def take(self) -> list[Record]:
        found, self.found = self.found, []
        return found

    def startElement(self, name: str, attrs: object) -> None:
        self._depth += 1
        self._text.clear()
        if self._depth == 1 and _local(name) not in ("urlset", "sitemapindex"):
            raise self._file.error(
                self.line, f"this is not a sitemap: it starts with {quote(_local(name))} and not 'urlset'."
            )
        if self._depth == 2:
            self._place, self._fields = self.line, {}
        elif self._depth > jsontext.MAX_DEPTH:
            raise self._file.past_limit(self.line, jsontext.too_deep())

    def characters(self, content: str) -> None:
        self._text.append(content)

    def endElement(self, name: str) -> None:
        name = _local(name)
        if self._depth == 3:
            if name == "loc" and name in self._fields:
                raise self._file.error(self.line, "this <url> has a second <loc>. Give each its own <url>.")
            self._fields[name] = "".join(self._text).strip()
        elif self._depth == 2 and name in ("url", "loc", "sitemap"):
            self.found.append(self._page())
        self._depth -= 1

    def _page(self) -> Record:
        url = self._fields.get("loc", "")
        if not is_url(url.replace(" ", "%20")):
            problem = f"{quote(url)} is not a full URL" if url else "this entry has no <loc>"
            raise self._file.error(self._place, f"{problem}. Each <url> needs a <loc> with an http(s) URL.")
        value = {"url": url}
        if "lastmod" in self._fields:
            value["lastmod"] = self._fields["lastmod"]
        return self._file.record(jsontext.dumps(value), value, self._place)


def _local(name: str) -> str:
    return name.rpartition(":")[2]
