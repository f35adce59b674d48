"""Links and images: absolute, safe to open, and without those that only decorate."""

import re

from turbohtml import Element, Text, XPath

from guida_cli.pages.markdown.tree import HEADINGS, elements_at
from guida_cli.pages.plain.addresses import Resolver

_PERMALINK_SIGNS = {"#", "¶", "§", "🔗", "\u200b", "\uf0c1", "⚓", "◆"}
_WORDLESS = XPath(".//a[string-length(normalize-space(.)) < 3]")
_RUNS_OR_EMBEDS = ("javascript:", "vbscript:", "data:", "blob:")
_LAZY = ("data-src", "data-lazy-src", "data-original")
_FIRST_CANDIDATE = re.compile(r"\s*(\S*[^\s,])")


def tidy(content: Element, base: str, *, keeps_targets: bool) -> None:
    resolve = Resolver(base).absolute

    def target(address: str) -> str:
        url = resolve(address) or ""
        return "" if url.startswith(_RUNS_OR_EMBEDS) else url

    for image in list(content.iter_elements("img")):
        url = target(address) if (address := _address_of(image)) else ""
        alt = " ".join((image.attr("alt") or "").split())
        if url and keeps_targets:
            image.attrs.clear()
            image.attrs.update(src=url, alt=alt)
        else:
            image.replace_with(Text("" if keeps_targets else alt))
    for link in elements_at(content, _WORDLESS):
        if (words := link.text.strip()) in _PERMALINK_SIGNS and "#" in (link.attr("href") or "#"):
            link.extract()
        elif not words and not link.select_one("img"):
            link.unwrap()
    if not keeps_targets:
        content.strip_tags("a")
        return
    for heading in list(content.iter_elements(HEADINGS.split(", "))):
        heading.strip_tags("a[href^='#']")
        if (card := heading.closest("a[href]")) and card != content:
            _move_link(card, heading)
    targets: dict[str, str] = {}
    for link in list(content.iter_elements("a")):
        if (href := link.attr("href")) is None:
            continue
        if href not in targets:
            targets[href] = target(href)
        url = targets[href]
        attributes = link.attrs
        if not url:
            del attributes["href"]
        elif url != href:
            attributes["href"] = url
        if "title" in attributes:
            del attributes["title"]


def _address_of(image: Element) -> str:
    for name in (*_LAZY, "src"):
        if (address := image.attr(name)) and not address.startswith("data:"):
            return address
    found = _FIRST_CANDIDATE.match(image.attr("srcset") or image.attr("data-srcset") or "")
    return found[1] if found else ""


def _move_link(card: Element, heading: Element) -> None:
    """A link of Markdown has one line, so that of a whole card goes on its heading."""
    heading.wrap_children(Element("a", {"href": card.attr("href")}))
    card.tag = "div"
