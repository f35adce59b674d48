"""Takes from a news, shop or company page what surrounds its text: comments, buttons, repeats and teasers."""

import re
from itertools import islice, takewhile

from turbohtml import Element, Node

from guida_cli.pages.markdown.genres import Genre
from guida_cli.pages.markdown.prose import Prose
from guida_cli.pages.markdown.tree import (
    HEADINGS,
    MAIN,
    children_of,
    link_share,
    outermost,
    previous_element,
    size_of,
)

_ARTICLE = 1500
"""With less prose than this, a page may be a listing or a product, whose content is not in paragraphs."""
_LEAST_BESIDE_COMMENTS = 0.15
_ARTICLE_BESIDE_COMMENTS = 1000
_MOST_FOR_ONE_TRIMMING = 0.2
_MOST_FOR_ONE_WORD = 0.3
_SHORTEST_REPEAT = 25
_LEAST_FOR_MAIN = 0.5
_NEARLY_ALL = 0.9
_SHORT_ARTICLE = 600
_MOST_OF_AN_ARTICLE = 0.8
_PEER = 0.01
_MOST_FOR_TEASERS = 0.4
_LINKS_OF_A_LISTING = 0.3
_LINKS_OF_A_TEASER = 0.7
_PRICE = re.compile(r"[$€£¥₹]\s?\d|\d\s?[€£]")
_PRICES_OF_A_LISTING = 8
_LONGEST_EDGE = 100
_ENDS_A_SENTENCE = re.compile(r"[.!?。…][\W\d]*$")
_BODIES = "[itemprop=articleBody], .entry-content, .post-content, .article-body, .article-content"
_TEASERS = re.compile(
    r"""related|you\ (may|might)|recommended\ (for|articles|posts|stories)|read\ (more|next)|keep\ reading|trending
    |more\ (from|like|stories|articles|posts)|(recent|latest|popular|similar)\ (posts|articles|news|stories|products)
    |share\ (this|on)|about\ the\ author|leave\ a\ (reply|comment)|subscribe|sign\ up|customers\ also|recently\ viewed
    |similar\ (threads|topics)|people\ (who|also)|most\ (read|popular)
    |(customer\ reviews|\d*\ ?(comments?|responses))$""",
    re.IGNORECASE | re.VERBOSE,
)
_ASIDE = re.compile(
    r"(related|also read|read (also|more|next)|(photo |image )?credits?|photo|tags|filed under)\s*:|advertisement$",
    re.IGNORECASE,
)
_KEPT = f"{HEADINGS}, pre, table, img, blockquote, guida-formula"
_PASSAGES = ("p", "li", "h2", "h3", "h4", "div")
_HOLDS_PASSAGES = ", ".join([*_PASSAGES, "pre", "table"])


def remove_comments(body: Element, prose: Prose, groups: list[list[Element]], genre: Genre) -> None:
    """Under a short question, they are the content."""
    named = [one for group in groups for one in group if body in one.ancestors]
    least = max(_ARTICLE_BESIDE_COMMENTS, _LEAST_BESIDE_COMMENTS * prose.total * (genre != "article"))
    comments = outermost(
        [one for one in named if prose.total - prose[one] > least and not one.select_one("h1")]
    )
    if prose.total - prose.of(comments) > least:
        prose.remove(comments)


def remove_trimmings(body: Element, prose: Prose, groups: list[list[Element]], genre: Genre) -> None:
    """A word that names much of the page names its content, as `review` does on a page of reviews."""
    total, size = prose.total, size_of(body)
    for group in groups:
        small = [
            one for one in group if prose[one] <= _MOST_FOR_ONE_TRIMMING * total and body in one.ancestors
        ]
        doomed = outermost([one for one in small if size_of(one) < size / 2 and not _may_be_content(one)])
        doomed = [one for one in doomed if genre != "other" or not lists_goods(one)]
        if prose.of(doomed) <= _MOST_FOR_ONE_WORD * total:
            prose.remove(doomed)


def remove_repeats(body: Element, prose: Prose) -> None:
    """Pages hold a copy of a block for each size of screen, and carousels one for each turn."""
    if body.select_one("pre"):
        # A reference repeats itself on purpose, as for a parameter that several functions take.
        return
    seen = set()
    for leaf in list(body.iter_elements(_PASSAGES)):
        if (
            not leaf.select_one(_HOLDS_PASSAGES)
            and len(words := " ".join(leaf.text.split())) > _SHORTEST_REPEAT
        ):
            if words in seen and not leaf.closest("td, [role=tabpanel]"):
                prose.remove([leaf])
            seen.add(words)


def narrowed(body: Element, prose: Prose, genre: Genre) -> Element:
    """The smallest element that is marked as the content, or has nearly all its prose."""
    main = body
    enough, nearly_all = (
        (_SHORT_ARTICLE, _MOST_OF_AN_ARTICLE) if genre == "article" else (_ARTICLE, _NEARLY_ALL)
    )
    for selector in (*MAIN, _BODIES):
        found = outermost(main.select(selector))
        best = max(found, key=prose.__getitem__, default=None)
        least = max(
            _LEAST_FOR_MAIN * prose.total, nearly_all * prose.of(found), 1 if selector == MAIN[0] else enough
        )
        if best and prose[best] >= least:
            main = best
    total = prose[main]
    while total > enough and (children := children_of(main)):
        best = max(children, key=prose.__getitem__)
        if prose[best] < nearly_all * total or best.matches(
            f"p, ul, ol, dl, pre, blockquote, table, {HEADINGS}"
        ):
            break
        if any(one != best and _continues(one, best, prose[one] > _PEER * total) for one in children):
            break
        if genre == "other" and any(
            one != best and (lists_goods(one) or _lists_records(one)) for one in children
        ):
            break
        main = best
    return main


def remove_teasers(main: Element, prose: Prose, genre: Genre) -> None:
    for heading in main.select("h2, h3, h4, h5"):
        if size_of(heading) < 50 and _TEASERS.match(heading.text.strip()) and main in heading.ancestors:
            section = _section_under(heading, main)
            if prose.of(section) < _MOST_FOR_TEASERS * prose[main]:
                prose.remove(section)
    asides = [one for one in main.select("p") if size_of(one) < 200 and _ASIDE.match(one.text.strip())]
    prose.remove(asides)
    if genre == "other" and lists_goods(main):
        return
    if prose[main] > _ARTICLE and link_share(main) < _LINKS_OF_A_LISTING:
        boxes = main.iter_elements(("div", "ul", "section"))
        linky = [box for box in boxes if not _is_in_the_text(box) and link_share(box) > _LINKS_OF_A_TEASER]
        prose.remove([box for box in linky if not (genre == "other" and _lists_records(box))])


def remove_edges(main: Element, prose: Prose) -> None:
    """Takes out the scraps before an article's first paragraph and after its last: bylines, dates, "Back to top"."""
    paragraphs = [one for one in main.iter_elements("p") if prose[one] >= _LONGEST_EDGE]
    if prose.of(paragraphs) < max(_SHORT_ARTICLE, prose[main] / 2):
        return
    for edge, is_first in ((paragraphs[0], True), (paragraphs[-1], False)):
        for inner in takewhile(main.__ne__, [edge, *edge.ancestors]):
            beyond = inner.previous_siblings if is_first else inner.next_siblings
            # What stands beside the paragraphs themselves is the author's own.
            prose.remove([one for one in beyond if _is_a_scrap(one, is_among_paragraphs=inner == edge)])


def _is_a_scrap(node: Node, *, is_among_paragraphs: bool) -> bool:
    if not isinstance(node, Element) or node.matches(_KEPT) or node.select_one(_KEPT):
        return False
    if is_among_paragraphs and node.tag not in ("div", "span", "a", "time"):
        return False
    return size_of(node) < _LONGEST_EDGE and not _ENDS_A_SENTENCE.search(node.text.strip())


def lists_goods(box: Element) -> bool:
    """The cards of a shop's category have little prose, and are its content all the same."""
    return len(box.select("img")) >= _PRICES_OF_A_LISTING <= len(_PRICE.findall(box.text))


def _lists_records(box: Element) -> bool:
    """An app's table has short cells, and so less prose than the help that stands beside it."""
    return box.select_one("thead th") is not None


def fold_captions(main: Element) -> None:
    """A photo's caption goes into the image's own text, where it does not break into the article."""
    for caption in main.select("figcaption, .wp-caption-text"):
        images = list(islice(caption.parent.iter_elements("img"), 2)) if caption.parent else []
        if len(images) == 1 and not caption.select_one("img") and (words := " ".join(caption.text.split())):
            images[0].attrs["alt"] = words
            caption.extract()


def _may_be_content(element: Element) -> bool:
    """A question that unfolds its answer is often a button."""
    if element.select_one("h1, pre, main"):
        return True
    return element.closest(f"{HEADINGS}, summary") is not None or element.text.rstrip().endswith("?")


def _continues(sibling: Element, best: Element, has_prose: bool) -> bool:
    if sibling.select_one("pre") or sibling.tag == "pre":
        return True
    is_alike = (sibling.tag, sibling.attr("class")) == (best.tag, best.attr("class"))
    return has_prose and (is_alike or sibling.tag in ("p", "table"))


def _is_in_the_text(box: Element) -> bool:
    """A list that a sentence introduces, or a part of a table."""
    before = previous_element(box)
    is_introduced = box.tag == "ul" and before is not None and before.text.rstrip().endswith(":")
    return is_introduced or box.closest("td, li") is not None


def _section_under(heading: Element, main: Element) -> list[Node]:
    top = heading
    while (
        isinstance(parent := top.parent, Element)
        and parent != main
        and size_of(parent) <= size_of(heading) + 2
    ):
        top = parent
    section: list[Node] = [top]
    for node in top.next_siblings:
        if isinstance(node, Element) and node.matches(HEADINGS) and node.tag <= heading.tag:
            break
        section.append(node)
    return section
