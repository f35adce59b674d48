"""Takes from a news, shop or company page what surrounds its text: comments, buttons, repeats and teasers."""

import re

from turbohtml import Element, Node

from guida_cli.pages.markdown.prose import Prose
from guida_cli.pages.markdown.tree import (
    HEADINGS,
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
_FORUM = re.compile(
    r"topic-body|postbit|message-body|commtext|post_?body|ipsComment|ipsEntry|crawler-post|Discussion"
)
_BODIES = "[itemprop=articleBody], .entry-content, .post-content, .article-body, .article-content"
_TEASERS = re.compile(
    r"""related|you\ (may|might)|recommended\ (for|articles|posts|stories)|read\ (more|next)|keep\ reading|trending
    |more\ (from|like|stories|articles|posts)|(recent|latest|popular|similar)\ (posts|articles|news|stories|products)
    |share\ (this|on)|about\ the\ author|leave\ a\ (reply|comment)|subscribe|sign\ up|customers\ also|recently\ viewed
    |most\ (read|popular)|(customer\ reviews|\d*\ ?(comments?|responses))$""",
    re.IGNORECASE | re.VERBOSE,
)
_ASIDE = re.compile(
    r"(related|also read|read (also|more|next)|(photo |image )?credits?|photo|tags|filed under)\s*:|advertisement$",
    re.IGNORECASE,
)
_PASSAGES = ("p", "li", "h2", "h3", "h4", "div")
_HOLDS_PASSAGES = ", ".join([*_PASSAGES, "pre", "table"])


def remove_comments(body: Element, prose: Prose, groups: list[list[Element]], classes: str) -> None:
    """In a forum, or under a short question, they are the content."""
    named = [one for group in groups for one in group if body in one.ancestors]
    comments = outermost(
        [one for one in named if prose[one] < 0.9 * prose.total and not one.select_one("h1")]
    )
    rest = prose.total - prose.of(comments)
    if rest > max(_LEAST_BESIDE_COMMENTS * prose.total, _ARTICLE_BESIDE_COMMENTS) and not _FORUM.search(
        classes
    ):
        prose.remove(comments)


def remove_trimmings(body: Element, prose: Prose, groups: list[list[Element]]) -> None:
    """A word that names much of the page names its content, as `review` does on a page of reviews."""
    total, size = prose.total, size_of(body)
    for group in groups:
        small = [
            one for one in group if prose[one] <= _MOST_FOR_ONE_TRIMMING * total and body in one.ancestors
        ]
        doomed = outermost([one for one in small if size_of(one) < size / 2 and not _may_be_content(one)])
        if prose.of(doomed) <= _MOST_FOR_ONE_WORD * total:
            prose.remove(doomed)


def remove_repeats(body: Element, prose: Prose) -> None:
    """Pages hold a copy of a block for each size of screen, and carousels one for each turn."""
    seen = set()
    for leaf in list(body.iter_elements(_PASSAGES)):
        if (
            not leaf.select_one(_HOLDS_PASSAGES)
            and len(words := " ".join(leaf.text.split())) > _SHORTEST_REPEAT
        ):
            if words in seen and not leaf.closest("td, [role=tabpanel]"):
                prose.remove([leaf])
            seen.add(words)


def narrowed(body: Element, prose: Prose, marks: tuple[str, ...], *, is_article: bool) -> Element:
    """The smallest element that is marked as the content, or has nearly all its prose."""
    main = body
    enough, nearly_all = (_SHORT_ARTICLE, _MOST_OF_AN_ARTICLE) if is_article else (_ARTICLE, _NEARLY_ALL)
    for selector in (*marks, _BODIES):
        found = outermost(main.select(selector))
        best = max(found, key=prose.__getitem__, default=None)
        least = max(
            _LEAST_FOR_MAIN * prose.total, nearly_all * prose.of(found), 1 if selector == marks[0] else enough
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
        main = best
    return main


def remove_teasers(main: Element, prose: Prose) -> None:
    for heading in main.select("h2, h3, h4, h5"):
        if size_of(heading) < 50 and _TEASERS.match(heading.text.strip()) and main in heading.ancestors:
            section = _section_under(heading, main)
            if prose.of(section) < _MOST_FOR_TEASERS * prose[main]:
                prose.remove(section)
    asides = [one for one in main.select("p") if size_of(one) < 200 and _ASIDE.match(one.text.strip())]
    prose.remove(asides)
    if prose[main] > _ARTICLE and link_share(main) < _LINKS_OF_A_LISTING:
        boxes = main.iter_elements(("div", "ul", "section"))
        prose.remove(
            [box for box in boxes if not _is_in_the_text(box) and link_share(box) > _LINKS_OF_A_TEASER]
        )


def fold_captions(main: Element) -> None:
    """A photo's caption goes into the image's own text, where it does not break into the article."""
    for caption in main.select("figcaption, .wp-caption-text"):
        images = caption.parent.select("img") if caption.parent else []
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
