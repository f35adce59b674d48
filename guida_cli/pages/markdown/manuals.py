"""The main content of documentation. Only what is surely the site's frame is left out."""

from turbohtml import Element, Text

from guida_cli.pages.markdown import clutter
from guida_cli.pages.markdown.prose import Prose
from guida_cli.pages.markdown.tree import HEADINGS, MAIN, link_share, outermost, previous_element, size_of

_MOST_BEFORE_THE_TITLE = 300
"""Characters outside links. With more, the h1 is only that of a later chapter."""
_LEAST_AFTER_THE_TITLE = 100
_LONG_TEXT = 1500
_FOOTS_AND_HEADS = ("footer", "header", "banner", "contentinfo", "masthead")


def main_content(body: Element, title: str) -> Element:
    """`title` is that of the page's head."""
    main = _marked_part(body)
    if main != body:
        _take_in_the_title(main, title)
    if heading := next((one for one in main.iter_elements("h1") if not _is_one_link(one)), None):
        _remove_menus_before(heading, main)
    doomed = [
        element
        for (kind, word), elements in clutter.find(main, clutter.BOXES).items()
        for element in elements
        if _is_frame(element, kind, word, is_in_main=main != body)
    ]
    if doomed:
        size = size_of(main)
        doomed = [one for one in doomed if not _is_the_bulk(one, size)]
        for element in doomed if sum(map(size_of, outermost(doomed))) < size else ():
            element.extract()
    _flatten_javadoc(main)
    return main


def take_doxygen_apart(body: Element) -> None:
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


def _marked_part(body: Element) -> Element:
    for selector in MAIN:
        found = outermost(body.select(selector))
        if len(found) == 1 and _is_the_content(found[0], body, is_main=selector == MAIN[0]):
            return found[0]
    return body


def _is_the_content(part: Element, body: Element, *, is_main: bool) -> bool:
    """What lies outside it must be small beside it, or be links."""
    own, size = size_of(part), size_of(body)
    if own > (0.2 if is_main else 0.8) * size:
        return True
    prose = Prose(body)
    outside = prose.total - prose[part] - prose.of(outermost(body.select("nav, footer, aside, header")))
    return own > 0 and outside <= (4 * own if is_main else own / 2)


def _take_in_the_title(main: Element, title: str) -> None:
    """AsciiDoc has the title and a summary in a box before the content."""
    if main.select_one("h1") or not (before := previous_element(main)):
        return
    heading = before if before.tag == "h1" else before.select_one("h1")
    words = " ".join(heading.text.split()) if heading and not _is_one_link(heading) else ""
    if words and title and (title.startswith(words) or words.startswith(title)):
        main.insert(0, before)


def _is_one_link(heading: Element) -> bool:
    """Then it is the site's name, which leads home."""
    link = heading.select_one("a[href]:not([href^='#'])")
    return link is not None and size_of(link) >= size_of(heading)


def _remove_menus_before(title: Element, main: Element) -> None:
    """Many generators give their column of links, or their logo, no telling name."""
    before: list[Element] = []
    for one in (title, *title.ancestors):
        if one == main:
            break
        before += [other for other in one.previous_siblings if isinstance(other, Element)]
        if isinstance(one, Element) and one.tag == "header":
            before += [menu for menu in one.select("ul") if title not in menu.ancestors]
    linked = [(one, size_of(one), link_share(one)) for one in outermost(before) if one.select_one("a")]
    if not linked or sum(size * (1 - share) for _, size, share in linked) > _MOST_BEFORE_THE_TITLE:
        return
    if size_of(main) - sum(size for _, size, _ in linked) > _LEAST_AFTER_THE_TITLE:
        for one, size, share in linked:
            if share > 0.5 or (not size and "logo" in one.html):
                one.extract()


def _is_frame(element: Element, kind: clutter.Kind, word: str, *, is_in_main: bool) -> bool:
    """A manual has sections on cookies and menus, and notes in its asides."""
    if kind in ("comments", "trimming") and word != "form" and element.tag != "button":
        return False
    if element.select_one("pre") or "footnote" in (element.attr("class") or ""):
        return False
    if (heading := element.select_one("h1")) and not _is_one_link(heading):
        return False
    if element.tag == "button":
        in_text = f"[aria-expanded], :is({HEADINGS}, p, li, td) *:not([onclick])"
        return size_of(element) < 15 and not element.matches(in_text)
    if word == "form":
        return bool(element.select_one("textarea, [type=search], [type=email]")) and size_of(element) < 1000
    if word in clutter.ROLES and kind == "notice":
        return True
    is_a_section = word not in (element.attr("class") or "").lower() and word not in clutter.ROLES
    if is_a_section and word != "respond" and element.select_one(HEADINGS) and element.select_one("p"):
        return word == "sidebar" and clutter.is_links(element, word)
    if kind == "notice":
        return size_of(element) < 2 * clutter.SHORT_BAR
    if word in _FOOTS_AND_HEADS:
        return not (
            element.closest("article, section, blockquote, figure") or (is_in_main and word == "header")
        )
    if word == "toc":
        # One that leads only to this page's own headings repeats them.
        return bool(element.select_one("a[href]")) and not element.select_one("a[href]:not([href^='#'])")
    return clutter.is_links(element, word) and not (word == "related" and element.tag == "table")


def _is_the_bulk(element: Element, of_size: int) -> bool:
    """On a table of contents, the navigation is the content. So is a long text in a box with a misleading name."""
    size = size_of(element)
    return size >= 0.9 * of_size or (size > max(of_size / 2, _LONG_TEXT) and link_share(element) < 0.5)


def _flatten_javadoc(main: Element) -> None:
    """It lays its sections out as lists, which would indent the whole page."""
    for section in main.iter_elements("section"):
        if isinstance(item := section.parent, Element) and item.tag == "li":
            item.tag = "div"
            if isinstance(holder := item.parent, Element):
                holder.tag = "div"
