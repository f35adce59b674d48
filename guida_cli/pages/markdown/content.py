"""Which part of a page is its main content. Losing content is worse than keeping clutter.

Every page loses its navigation, notices and frame. A page that is not a manual's is then trimmed, by `trimming.py`.
"""

import copy
import re
from collections import defaultdict
from typing import Literal

from turbohtml import Document, Element, Text

from guida_cli.pages.markdown import names, trimming
from guida_cli.pages.markdown.prose import Prose
from guida_cli.pages.markdown.tree import HEADINGS, link_share, outermost, size_of

_GENERATORS = re.compile(
    "sphinx|docutils|docbook|doxygen|javadoc|mkdocs|zensical|vitepress|vuepress|docusaurus|rustdoc|wiki|asciidoc|pandoc"
    "|starlight|antora|gitbook|mintlify|texinfo|exdoc|docfx",
    re.IGNORECASE,
)
_CLASSES_OF_MANUALS = re.compile(
    "headerlink|sphinx|rst-content|theme-doc|vp-doc|md-typeset|docs?-content|api-doc"
)
_SHARED_ONLINE = "meta[property^='og:'], meta[name^='twitter:'], script[type='application/ld+json']"
_DECLARES_AN_ARTICLE = "meta[property='article:published_time'], meta[property='og:type'][content=article i]"
_MAIN = ("main, [role=main]", "#main-content, #content, #main", "article")
_BOXES = (
    "div",
    "section",
    "ul",
    "ol",
    "aside",
    "header",
    "footer",
    "nav",
    "form",
    "table",
    "search",
    "details",
)
_SMALLER = (
    "p",
    "span",
    "a",
    "li",
    "article",
    "figure",
    "dl",
    "button",
    "label",
    "fieldset",
    "select",
    "textarea",
)
_ROLES: dict[str | None, names.Kind] = {
    **dict.fromkeys(
        ("nav", "search", "navigation", "menubar", "menu", "listbox", "select", "textarea"), "notice"
    ),
    **dict.fromkeys(("dialog", "alertdialog", "tooltip"), "notice"),
    **dict.fromkeys(("footer", "aside", "banner", "contentinfo", "complementary"), "frame"),
    **dict.fromkeys(("form", "fieldset", "button", "label"), "trimming"),
}
_FRAME_NAME = re.compile(r"((site|page|global|main)[-_]?)?header", re.IGNORECASE)
_NEARLY_NOTHING = 300
_PLAIN_CLASSES = 1500
"""The length of all the class names of a plain page."""
_SHORT_BAR = 300
_MOST_FOR_CLUTTER = 0.5
_MOST_AROUND_TITLE = 0.1
_LINKY = 0.5

Genre = Literal["manual", "article", "other"]
Clutter = dict[tuple[names.Kind, str], list[Element]]
"""Elements by their kind, and the word, tag or role that tells it."""


def genre_of(tree: Document | Element, classes: str) -> Genre:
    """Documentation, and any page that is too plain to be made for sharing, has little to trim and much to lose."""
    head = tree.select_one("head") or tree
    generators = " ".join(one.attr("content") or "" for one in head.select("meta[name=generator i]"))
    if _GENERATORS.search(generators) or _CLASSES_OF_MANUALS.search(classes):
        return "manual"
    if len(classes) < _PLAIN_CLASSES and not tree.select_one(_SHARED_ONLINE):
        return "manual"
    return "article" if tree.select_one(_DECLARES_AN_ARTICLE) else "other"


def main_content(body: Element, classes: str, genre: Genre) -> Element:
    if " headertitle " in classes:
        _take_doxygen_apart(body)
    if genre == "manual":
        return _of_a_manual(body)
    untrimmed = copy.deepcopy(body)
    main = _of_a_site(body, classes, is_article=genre == "article")
    if (size := size_of(main)) < _NEARLY_NOTHING:
        return max(main, _of_a_manual(untrimmed), key=lambda one: size_of(one) - 3 * size * (one != main))
    return main


def _take_doxygen_apart(body: Element) -> None:
    """It marks neither its frame nor its title in any of the usual ways."""
    if parts := outermost(body.select("div.header, div.contents")):
        body.clear()
        body.extend(parts)
    body.remove(".header > .summary, .ingroups, .levels, .footer")
    for title in body.select(".headertitle .title"):
        title.tag = "h1"
    for signature in body.select("div.memproto"):
        lines = [" ".join(row.text.split()) for row in signature.select(".memtemplate, table.memname tr")]
        if lines:
            signature.replace_with(Element("pre", None, [Text("\n    ".join(lines))]))


def _of_a_manual(body: Element) -> Element:
    size = size_of(body)
    main = body
    for selector in _MAIN:
        found = outermost(body.select(selector))
        if len(found) == 1 and _is_the_content(found[0], body, size, is_marked=selector == _MAIN[0]):
            main, size = found[0], size_of(found[0])
            break
    doomed = [
        element
        for (kind, word), elements in _clutter_in(main, (*_BOXES, "button")).items()
        for element in elements
        if _is_beside_a_manual(element, kind, word, is_in_main=main != body)
    ]
    # On a table of contents, the navigation is the content.
    doomed = [one for one in doomed if size_of(one) < 0.9 * size]
    if sum(map(size_of, outermost(doomed))) < size:
        for element in doomed:
            element.extract()
    for section in main.select("ul > li > section"):
        # Javadoc lays its sections out as lists, which would indent the whole page.
        for holder in list(section.ancestors)[:2]:
            assert isinstance(holder, Element)
            holder.tag = "div"
    return main


def _is_the_content(main: Element, body: Element, size: int, *, is_marked: bool) -> bool:
    """What lies outside it must be small beside it, or be links."""
    own = size_of(main)
    if own > 0.8 * size:
        return True
    prose = Prose(body)
    prose_outside = prose.total - prose[main] - prose.of(outermost(body.select("nav, footer, aside, header")))
    return own > 0 and prose_outside <= (4 * own if is_marked else own / 2)


def _is_beside_a_manual(element: Element, kind: names.Kind, word: str, *, is_in_main: bool) -> bool:
    """A manual has sections on cookies and menus, and notes in its asides."""
    if element.select_one("pre") or _holds_the_title(element) or "footnote" in (element.attr("class") or ""):
        return False
    if element.tag == "button":
        return size_of(element) < 15 and not element.matches(
            f"[aria-expanded], :is({HEADINGS}, p, li, td) *:not([onclick])"
        )
    if word == "form":
        return (
            element.select_one("textarea, [type=search], [type=email]") is not None
            and size_of(element) < 1000
        )
    if word in _ROLES and kind == "notice":
        return True
    is_a_section = word not in (element.attr("class") or "").lower() and word not in _ROLES
    if is_a_section and word != "respond" and element.select_one(HEADINGS) and element.select_one("p"):
        return False
    if kind == "notice":
        return size_of(element) < 2 * _SHORT_BAR
    if kind == "frame" and word in ("footer", "header", "banner", "contentinfo", "masthead"):
        return not element.closest("article, section, blockquote, figure") and not (
            is_in_main and word == "header"
        )
    return kind in ("navigation", "frame") and word != "toc" and _is_links(element, word)


def _of_a_site(body: Element, classes: str, *, is_article: bool) -> Element:
    prose = Prose(body)
    titles = (one for one in body.select("h1") if size_of(one) and not one.closest("nav, footer, aside"))
    title = next(titles, None)
    clutter = _clutter_in(body, _BOXES + _SMALLER)
    around_title = set(title.ancestors) if title else set()
    total, size = prose.total, size_of(body)
    for (kind, word), elements in clutter.items():
        if kind in ("navigation", "notice", "frame"):
            doomed = [
                one
                for one in elements
                if prose[one] <= total * (_MOST_AROUND_TITLE if one in around_title else _MOST_FOR_CLUTTER)
                and size_of(one) < size * (0.4 if one.closest("main") else 0.9)
                and not one.select_one("pre, main")
                and (kind != "navigation" or _is_links(one, word))
            ]
            if word in _ROLES or prose.of(outermost(doomed)) <= total * _MOST_FOR_CLUTTER:
                prose.remove(doomed)
    trimming.remove_comments(body, prose, _of_kind(clutter, "comments"), classes)
    trimming.remove_trimmings(body, prose, _of_kind(clutter, "trimming"))
    trimming.remove_repeats(body, prose)
    main = trimming.narrowed(body, prose, _MAIN, is_article=is_article)
    trimming.remove_teasers(main, prose)
    trimming.fold_captions(main)
    if title and title != main and title not in main.ancestors and not main.select_one("h1"):
        main.insert(0, title)
    return main


def _of_kind(clutter: Clutter, wanted: names.Kind) -> list[list[Element]]:
    return [elements for (kind, _), elements in clutter.items() if kind == wanted]


def _clutter_in(holder: Element, tags: tuple[str, ...]) -> Clutter:
    found: Clutter = defaultdict(list)
    for element in holder.iter_elements(tags):
        tag, role = element.tag, element.attr("role")
        given = f"{element.attr('class') or ''} {element.attr('id') or ''}"
        named = names.meaning(given)
        if role in _ROLES:
            found[_ROLES[role], role or ""].append(element)
        elif tag in _ROLES and not (named and _ROLES[tag] == "trimming"):
            found[_ROLES[tag], tag].append(element)
        elif named:
            if not (
                tag in ("span", "a") and element.closest("p, td, code") and named[1] not in ("sr", "visually")
            ):
                found[named].append(element)
        elif (
            tag == "header" or ("eader" in given and _FRAME_NAME.fullmatch(given.strip()))
        ) and not element.closest("article, main, section"):
            found["frame", "header"].append(element)
    return found


def _is_links(element: Element, word: str) -> bool:
    """A restaurant's menu is content. A bar that also shows the titles of its neighbours is not."""
    is_short_bar = size_of(element) < _SHORT_BAR and word not in ("menu", "sidebar", "aside", "related")
    return element.tag == "a" or bool(
        element.select_one("a") and (is_short_bar or link_share(element) > _LINKY)
    )


def _holds_the_title(element: Element) -> bool:
    heading = element.select_one("h1")
    return heading is not None and not heading.select_one("a:not([href^='#'])")
