"""Finds the elements that may be clutter, by their tags, their roles, and the words in their class and id."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Literal

from turbohtml import Element

from guida_cli.pages.markdown.tree import HEADINGS, link_share, size_of

Kind = Literal["navigation", "notice", "frame", "comments", "trimming"]
Clutter = dict[tuple[Kind, str], list[Element]]
"""Elements by their kind, and the word, tag or role that tells it."""

ROLES: dict[str | None, Kind] = {
    **dict.fromkeys(["nav", "search", "navigation", "menubar", "menu", "listbox"], "notice"),
    **dict.fromkeys(["select", "textarea", "dialog", "alertdialog", "tooltip"], "notice"),
    **dict.fromkeys(["footer", "aside", "banner", "contentinfo", "complementary"], "frame"),
    **dict.fromkeys(["form", "fieldset", "button", "label"], "trimming"),
}
"""By tag or ARIA role."""
BOXES = frozenset("div section ul ol aside header footer nav form table search details button select".split())  # noqa: SIM905
ALL_TAGS = BOXES | set("p span a li article figure dl label fieldset textarea time".split())  # noqa: SIM905
SHORT_BAR = 300

_WORDS: dict[Kind, str] = {
    "navigation": """nav navbar navigation navheader navfooter navpath topnav subnav sidenav breadcrumb breadcrumbs menu
        mainmenu submenu skip pagination pager toc""",
    "notice": """cookie cookies consent gdpr newsletter subscribe signup modal popup advert advertisement ad ads
        sponsored survey feedback respond commentform share sharing sharedaddy social tagline""",
    "frame": "sidebar footer masthead related promo outbrain taboola",
    "comments": "comment comments disqus",
    "trimming": """sr visually btn button buttons disclaimer actions signature filter filters facet facets author
        byline bio popover tooltip copyright recommended recommendations reviews review rating badge tags meta cta
        banner widget dropdown search login cart drawer announcement toolbar credit postprofile categories
        latest popular trending upsell date timestamp print subscription disclosure attribution avatar likes
        published swatch controls extras userinfo paywall republication dateline refinement""",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_RANKS = {word: rank for rank, word in enumerate(_KINDS)}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Utility classes, and those that tell what an element is about or has beside it: `tag-social`, `has-sidebar`.
_SAYS_NOTHING = re.compile(
    r"(?<!\S)(?:[^\s:\[(]*+[:\[(]|(?:tag|category|has|with|no|is)-|\S+-(?:enabled\b|not-))\S*"
)
_FRAME_NAME = re.compile(r"((site|page|global|main)[-_]?)?header", re.IGNORECASE)
_NOTES = re.compile(r"note|callout|admonition|warning|caution|\btip\b|ingredient", re.IGNORECASE)
_LINKY = 0.5


def find(holder: Element, tags: frozenset[str]) -> Clutter:
    found: Clutter = defaultdict(list)
    for element in holder.iter_elements(tags):
        tag, role, name = element.tag, element.attr("role"), element.attr("id")
        if tag == "form" and element.select_one("table:has(thead th) td a"):
            # An app wraps its list in a form, for the list's filters and checkboxes.
            continue
        given = element.attr("class") or ""
        named = _meaning(given)
        if name and (by_id := _meaning(name)) and not _is_named_after_its_heading(element, by_id[1]):
            named = _meaning(f"{given} {name}")
        if role in ROLES:
            found[ROLES[role], role or ""].append(element)
        elif tag in ROLES and not (named and ROLES[tag] == "trimming"):
            if not (tag == "aside" and _NOTES.search(given)):
                found[ROLES[tag], tag].append(element)
        elif named:
            is_inline = tag in ("span", "a", "time") and element.closest("p, td, code")
            if not is_inline or named[1] in ("sr", "visually"):
                found[named].append(element)
        elif tag == "header" or _is_named_header(given) or (name and _is_named_header(name)):
            if not element.closest("article, main, section"):
                found["frame", "header"].append(element)
        elif element.attr("itemprop") in ("author", "interactionStatistic") and not element.closest("p, td"):
            found["trimming", "author"].append(element)
    return found


def is_links(element: Element, word: str) -> bool:
    """Whether it is mainly links. A restaurant's menu is not, and a short bar with a link or two is."""
    is_short_bar = size_of(element) < SHORT_BAR and word not in ("menu", "sidebar", "aside", "related")
    return element.tag == "a" or bool(
        element.select_one("a") and (is_short_bar or link_share(element) > _LINKY)
    )


@lru_cache(maxsize=8192)
def _meaning(names: str) -> tuple[Kind, str] | None:
    """The kind, and the word that tells it."""
    words = map(str.lower, _WORD.findall(_SAYS_NOTHING.sub("", names[:500])))
    word = min((one for one in words if one in _KINDS), key=_RANKS.__getitem__, default=None)
    return (_KINDS[word], word) if word else None


def _is_named_header(names: str) -> bool:
    return "eader" in names and _FRAME_NAME.fullmatch(names.strip()) is not None


def _is_named_after_its_heading(element: Element, word: str) -> bool:
    """`<section id="setting-cookies"><h2>Setting cookies</h2>` is about cookies, and is no notice of them."""
    if _KINDS[word] == "comments" or not (heading := element.select_one(f":scope > :is({HEADINGS})")):
        return False
    slug, words = (re.findall("[a-z]+", text.lower()) for text in (element.attr("id") or "", heading.text))
    return slug == words and element.select_one("p, pre, table") is not None
