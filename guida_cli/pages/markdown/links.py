"""Links and images: absolute, safe to open, and without those that only decorate."""

import re

from turbohtml import Element, Text

from guida_cli.pages.markdown.tree import HEADINGS
from guida_cli.pages.plain.addresses import UrlResolver
from guida_cli.rules.crawls import actions

_HEADING_TAGS = HEADINGS.split(", ")
_PERMALINK_SIGNS = {"#", "¶", "§", "🔗", "\u200b", "\uf0c1", "⚓", "◆"}
_PERMALINKS = "[class*=anchor], [class*=permalink], [class*=hash-link]"
_EDIT = re.compile(r"\[\s*edit( source)?\s*\]", re.IGNORECASE)
_RUNS_OR_EMBEDS = ("javascript:", "vbscript:", "data:", "blob:")
_LAZY = ("data-src", "data-lazy-src", "data-original")
_FIRST_CANDIDATE = re.compile(r"\s*(\S*[^\s,])")


def tidy(content: Element, base: str, *, keeps_targets: bool) -> None:
    resolve = UrlResolver(base).absolute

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
    for heading in list(content.iter_elements(_HEADING_TAGS)):
        _tidy_heading(heading)
    # The mark of a footnote is plain enough as a link.
    for raised in list(content.iter_elements("sup")):
        if len(raised) == 1 and keeps_targets and raised.select_one("a[href*='#']"):
            raised.unwrap()
    for link in list(content.iter_elements("a")):
        href, words = link.attr("href"), link.text.strip()
        if words in _PERMALINK_SIGNS and "#" in (href or "#"):
            link.extract()
        elif (
            keeps_targets and href is not None and (words or link.select_one("img")) and (url := target(href))
        ):
            if "?" in url and _has_a_token(url):
                link.unwrap()
            link.attrs["href"] = url
            if link.attr("title") is not None:
                del link.attrs["title"]
        else:
            link.unwrap()


def _tidy_heading(heading: Element) -> None:
    """A link of Markdown has one line, so that of a whole card goes on its heading."""
    for link in heading.select("a[href]"):
        words, is_own = link.text.strip(), link.matches("[href^='#']")
        is_control = _EDIT.fullmatch(words) or (is_own and link.matches(_PERMALINKS))
        if (is_own and words in _PERMALINK_SIGNS) or (is_control and _has_other_words(heading, words)):
            link.extract()
        elif is_own:
            link.unwrap()
    if card := heading.closest("a[href]"):
        heading.wrap_children(Element("a", {"href": card.attr("href")}))
        card.tag = "div"


def _has_other_words(heading: Element, words: str) -> bool:
    """Beside a section's number. A generator may make the title itself the link."""
    return any(map(str.isalpha, heading.text.replace(words, "", 1)))


def _has_a_token(url: str) -> bool:
    """A one-time token is a secret, and would make the page seem changed with each session."""
    return any(one.action == "token" for one in actions.objections(url, is_signed_in=False))


def _address_of(image: Element) -> str:
    for name in (*_LAZY, "src"):
        if (address := image.attr(name)) and not address.startswith("data:"):
            return address
    found = _FIRST_CANDIDATE.match(image.attr("srcset") or image.attr("data-srcset") or "")
    return found[1] if found else ""
