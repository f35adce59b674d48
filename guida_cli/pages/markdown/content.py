"""Which part of a page is its main content. Losing content is worse than keeping clutter.

Every page loses its navigation, notices and frame. A page that is not a manual's is then trimmed, by `trimming.py`.
"""

import copy

from turbohtml import Element

from guida_cli.pages.markdown import clutter, manuals, trimming
from guida_cli.pages.markdown.clutter import Clutter
from guida_cli.pages.markdown.genres import Genre
from guida_cli.pages.markdown.prose import Prose
from guida_cli.pages.markdown.tree import link_share, outermost, size_of

_NEARLY_NOTHING = 300
_MOST_FOR_CLUTTER = 0.5
_MOST_AROUND_TITLE = 0.1
_OF_COOKIES = ("cookie", "cookies", "consent", "gdpr", "modal", "popup", "dialog", "alertdialog")


def main_content(body: Element, classes: str, genre: Genre, title: str) -> Element:
    """`title` is that of the page's head."""
    if " headertitle " in classes:
        manuals.take_doxygen_apart(body)
    if genre == "manual":
        return manuals.main_content(body, title)
    untrimmed = copy.deepcopy(body)
    main = _trimmed(body, genre, title)
    if (size := size_of(main)) < _NEARLY_NOTHING:
        whole = manuals.main_content(untrimmed, title)
        return whole if size_of(whole) > 4 * size else main
    return main


def _trimmed(body: Element, genre: Genre, title: str) -> Element:
    heading = _heading_of(body, title)
    found = clutter.find(body, clutter.ALL_TAGS)
    _remove_what_is_certain(body, found)
    prose = Prose(body)
    _remove_frame(body, prose, found, heading)
    if genre != "forum":
        trimming.remove_comments(body, prose, _of_kind(found, "comments"), genre)
    trimming.remove_trimmings(body, prose, _of_kind(found, "trimming"), genre)
    trimming.remove_repeats(body, prose)
    main = trimming.narrowed(body, prose, genre)
    trimming.remove_teasers(main, prose, genre)
    trimming.fold_captions(main)
    if genre == "article":
        trimming.remove_edges(main, prose)
    if heading and heading != main and heading not in main.ancestors and not main.select_one("h1"):
        main.insert(0, heading)
    return main


def _heading_of(body: Element, title: str) -> Element | None:
    """The h1 that the head's title begins with, or else the first. Another may be the site's name."""
    found = [one for one in body.select("h1") if size_of(one) and not one.closest("nav, footer, aside")]
    own = (one for one in found if title.startswith(" ".join(one.text.split())[:30]))
    return next(own, found[0] if found else None)


def _remove_what_is_certain(body: Element, found: Clutter) -> None:
    """Small print, menus and notices of cookies may outweigh the content, which would then seem to be the clutter."""
    footers = [one for word in ("footer", "contentinfo") for one in found["frame", word]]
    menus = [one for word in ("nav", "navigation") for one in found["notice", word]]
    notices = [one for word in _OF_COOKIES for one in found["notice", word]]
    certain = [
        *(
            one
            for one in footers
            if one.matches("footer, [role], #footer, .footer, .site-footer")
            and not one.closest("main, article")
        ),
        *(one for one in menus if not one.closest("main") and link_share(one) > 0.5),
        *(one for one in notices if one.select_one("button") and "cookies" in one.text.lower()),
    ]
    certain = outermost([one for one in certain if not one.select_one("h1, main, article")])
    if certain and size_of(body) - sum(map(size_of, certain)) > _NEARLY_NOTHING:
        for element in certain:
            element.extract()


def _remove_frame(body: Element, prose: Prose, found: Clutter, heading: Element | None) -> None:
    around_title = set(heading.ancestors) if heading else set()
    total, size = prose.total, size_of(body)
    for (kind, word), elements in found.items():
        if kind not in ("navigation", "notice", "frame"):
            continue
        doomed = [
            one
            for one in elements
            if prose[one] <= total * (_MOST_AROUND_TITLE if one in around_title else _MOST_FOR_CLUTTER)
            and size_of(one) < size * (0.4 if one.closest("main") else 0.9)
            and not one.select_one("pre, main")
            and (kind != "navigation" or (clutter.is_links(one, word) and not trimming.lists_goods(one)))
        ]
        if word in clutter.ROLES or prose.of(outermost(doomed)) <= total * _MOST_FOR_CLUTTER:
            prose.remove(doomed)


def _of_kind(found: Clutter, wanted: clutter.Kind) -> list[list[Element]]:
    return [elements for (kind, _), elements in found.items() if kind == wanted]
