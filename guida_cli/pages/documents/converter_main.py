"""The process that converts one document. It reads a pickled source, and writes a `Converted` or why it cannot."""

import io
import json
import pickle
import re
import resource
import sys
from collections import Counter
from contextlib import suppress
from html import escape
from xml.sax import SAXException

import turbohtml
from markdown_it import MarkdownIt

from guida_cli.formats.markdown_links import CODE, FLAGS, retargeted, without_targets
from guida_cli.network import charsets
from guida_cli.pages.documents.converting import MOST_BYTES, MOST_SECONDS, Converted, DocumentSource
from guida_cli.pages.markdown import writer
from guida_cli.pages.plain.addresses import joined

_URL = re.compile(r"https?://[^\s<>\"'`\\]*[^\s<>\"'`\\.,;:!?)\]]")
_HEADING = re.compile(r"^#{1,6} (.+)\n*", re.MULTILINE)
_OWN_TAGS = re.compile(r"</?u>")
_SCRIPTS = re.compile(r"<(?P<tag>sup|sub)>(?P<words>[^<>\n]*)</(?P=tag)>")
_SCRIPT_SIGNS = {"sup": "^^", "sub": "~~"}
_TAG_OR_CODE = re.compile(rf"{CODE}|<br>|(?P<tag><(?=[a-zA-Z/!?])(?!https?:))", FLAGS)
_RUNS_OR_EMBEDS = re.compile(r"\s*(javascript|vbscript|data|file):", re.IGNORECASE)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS + 1))
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    source = pickle.load(sys.stdin.buffer)
    try:
        outcome: Converted | str = _converted(source)
    except MemoryError:
        outcome = f"it needs more than {MOST_BYTES >> 30} GiB of memory"
    except Exception as error:
        outcome = str(error).strip().partition("\n")[0] or type(error).__name__
    pickle.dump(outcome, sys.stdout.buffer)


def _converted(source: DocumentSource) -> Converted:
    if source.type == "PDF" or source.body.startswith(b"%PDF-"):
        return _of_pdf(source)
    if source.type in ("text", "feed", "JSON"):
        text = charsets.decoded(source.content_type or "text/plain", source.body)[1].replace("\r\n", "\n")
        return {"text": _of_text, "feed": _of_feed, "JSON": _of_json}[source.type](source, text)
    import anydoc

    suffix = source.url.partition("?")[0].rpartition(".")[2]
    kind = anydoc.format_from_bytes(source.body) or anydoc.format_from_extension(suffix)
    return _finished(source, anydoc.to_markdown_bytes(source.body, kind, ocr="reject"))


def _of_pdf(source: DocumentSource) -> Converted:
    import pdf_inspector

    whole = pdf_inspector.process_pdf_bytes(source.body)
    # The whole is judged by a sample of its pages, and each page by itself too strictly. So the doubted are looked at.
    by_page = pdf_inspector.extract_pages_markdown_bytes(source.body)
    doubted = sorted({*whole.pages_needing_ocr, *by_page.pages_needing_ocr})
    shown: dict[int, str] = {}
    for item in pdf_inspector.extract_text_with_positions_bytes(source.body, doubted) if doubted else ():
        shown[item.page] = shown.get(item.page, "") + (item.text if item.item_type == "text" else "")
    markdown = whole.markdown or "\n\n".join(page.markdown for page in by_page.pages if page.markdown)
    scanned = [
        page for page in doubted if page in shown and not (whole.markdown and _is_legible(shown[page]))
    ]
    markdown = _SCRIPTS.sub(
        lambda found: found["words"].join(_SCRIPT_SIGNS[found["tag"]]), _OWN_TAGS.sub("", markdown)
    )
    markdown = _without_running_heads(markdown, [page.markdown or "" for page in by_page.pages])
    return _finished(source, markdown, whole.title)._replace(scanned_pages=scanned)


def _without_running_heads(markdown: str, pages: list[str]) -> str:
    """A chapter's name at the top of each page would be a heading each time. Only its first is kept.

    A heading that also stands elsewhere on pages, such as "Examples", is no running head.
    """
    tops = Counter(page.lstrip().partition("\n")[0].lstrip("# ") for page in pages)
    headings = Counter(_HEADING.findall(markdown))
    running = {words for words, times in headings.items() if 1 < times <= tops[words]}
    seen = set()

    def once(heading: re.Match[str]) -> str:
        is_repeat = heading[1] in seen and heading[1] in running
        seen.add(heading[1])
        return "" if is_repeat else heading[0]

    return _HEADING.sub(once, markdown)


def _is_legible(text: str) -> bool:
    """A scan may have a page number. A font with no table of its letters gives symbols."""
    letters = sum(map(str.isalnum, text))
    return letters > 20 and letters > 2 * sum(not (sign.isascii() or sign.isalnum()) for sign in text)


def _of_text(source: DocumentSource, text: str) -> Converted:
    """Plain text goes in a fence, where its lines and signs stay as they are."""
    if "\0" in text:
        raise ValueError("it is not text")
    if "markdown" in (source.content_type or "") or source.url.lower().endswith((".md", ".markdown")):
        return _finished(source, text)
    return Converted(None, _fenced(text, ""), _URL.findall(text))


def _of_json(source: DocumentSource, text: str) -> Converted:
    """Laid out in lines, so that a change shows as a few of them."""
    lines = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return Converted(None, _fenced(lines, "json"), _URL.findall(lines))


def _of_feed(source: DocumentSource, text: str) -> Converted:
    import feedparser

    if "<!ENTITY" in text:
        raise ValueError("XML entities are refused")
    headers = {"content-type": "application/xml; charset=utf-8", "content-location": source.url}
    feed = feedparser.parse(io.BytesIO(text.lstrip().encode()), response_headers=headers, sanitize_html=False)
    if not feed.get("version") or isinstance(feed.get("bozo_exception"), SAXException):
        raise ValueError("it is not a whole RSS or Atom feed")
    page, links = turbohtml.Element("div"), []
    for entry in feed.entries:
        heading = escape(entry.get("title") or entry.get("link") or "")
        if url := entry.get("link"):
            links.append(url)
            heading = f'<a href="{escape(url)}">{heading}</a>'
        page.append(turbohtml.parse_fragment(f"<h2>{heading}</h2><p>{escape(entry.get('published', ''))}"))
        page.append(turbohtml.parse_fragment(entry.get("summary", ""), scripting=True))
    markdown = writer.element_to_markdown(page, source.url, (), keeps_targets=source.keeps_targets)
    return Converted(feed.feed.get("title"), markdown, links)


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}" if text.strip() else ""


def _finished(source: DocumentSource, markdown: str, title: str | None = None) -> Converted:
    """A document's words must not become live HTML. Its links are made absolute, as a page's are."""

    def absolute(href: str) -> str:
        url = joined(source.url, href) or ""
        return (
            ""
            if _RUNS_OR_EMBEDS.match(url)
            else url.replace("(", "%28").replace(")", "%29").replace(" ", "%20")
        )

    markdown = _TAG_OR_CODE.sub(lambda found: "\\<" if found["tag"] else found[0], markdown.strip())
    markdown = retargeted(markdown, absolute)
    page = _as_read(markdown)
    if _is_live(page):
        # Its signs have misled those patterns, so it is written anew from what a strict reader makes of it.
        safe = turbohtml.parse_fragment(MarkdownIt("js-default").render(markdown))
        markdown = writer.element_to_markdown(safe, source.url, (), keeps_targets=True)
    if not source.keeps_targets:
        markdown = without_targets(markdown)
    heading = page.select_one("h1")
    links = [link.attr("href") or "" for link in page.select("a[href^=http]")]
    return Converted((title or "").strip() or (heading.text.strip() if heading else None), markdown, links)


def _as_read(markdown: str) -> turbohtml.Element:
    """As a reader that allows everything would show it. A tag of the text's own stands in a <q>."""
    reader = MarkdownIt("js-default", {"html": True})
    reader.validateLink = lambda url: True  # type: ignore[method-assign]
    for rule in ("html_inline", "html_block"):
        reader.add_render_rule(
            rule, lambda _, tokens, place, *__: "" if tokens[place].content == "<br>" else "<q></q>"
        )
    return turbohtml.parse_fragment(reader.render(markdown))


def _is_live(page: turbohtml.Element) -> bool:
    targets = (one.attr("href") or one.attr("src") or "" for one in page.select("a, img"))
    return page.select_one("q") is not None or any(map(_RUNS_OR_EMBEDS.match, targets))
