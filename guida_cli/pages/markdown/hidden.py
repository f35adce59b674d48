"""What a page hides at first. Folded sections, other tabs and streamed parts are content, and notices are not."""

import re

import turbohtml
from turbohtml import Comment, Element

from guida_cli.pages.markdown.tree import classes_in, outermost, previous_element, size_of

_HIDDEN = "[hidden], [style*=none], [style*=hidden], dialog:not([open])"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FOLDED = re.compile(
    r"collaps|accordion|tab|panel|fold|spoiler|answer|faq|toggle|expand|more|detail|content|S:", re.I
)
_HAS_STRUCTURE = "p, pre, table, li, dd, h1, h2, h3, h4"
_SHORTEST_PASSAGE = 80
_NEXT_TO_NOTHING = 20
_NO_CONTENT = re.compile(r"javascript|<(img|iframe|link|style)\b", re.IGNORECASE)
# By a word of their class, the controls that generators put into headings and beside code.
_CONTROLS = {
    "editsection": ".mw-editsection, .editsection",
    "edit-": "a:is([class*=edit-page], [class*=edit-this-page], [class*=edit-link])",
    "code-toolbar": ".code-toolbar > .toolbar",
    "mw-collapsible": ".mw-collapsible-toggle",
    "headerlink": "a.headerlink",
    "permalink": "span.permalink",
    "viewcode-link": "a:has(> .viewcode-link)",
    "copy": "button[class*=copy]",
    "table-tabs": "div.table-tabs",
    "ttc": "div.ttc",
    "hideme": "summary.hideme",
    "test-arrow": "a.test-arrow",
    "notable-traits": "span.notable-traits",
    "rightside": ":is(.rightside, .out-of-band) > a:is(.src, .srclink), a.src.rightside, .code-header a.tooltip",
    "out-of-band": ".out-of-band > :is(.srclink, #toggle-all-docs)",
}


def bring_out(body: Element) -> str:
    """Puts content where the page's scripts would, or where a browser without scripts would show it.

    Returns the classes that this has added.
    """
    slots = list(body.iter_elements("template"))
    parts = {one.attr("id"): one for one in body.select("[id*='S:']")} if slots else {}
    for slot in slots:
        kind, _, number = (slot.attr("id") or "").rpartition(":")
        if kind[-1:] in ("B", "P") and (part := parts.get(f"{kind[:-1]}S:{number}")):
            _fill(slot, part, has_fallback=kind.endswith("B"))
    if not (notes := [one for one in body.iter_elements("noscript") if _may_stand_in(one.text)]):
        return ""
    parsed = [turbohtml.parse_fragment(one.text, positions=False).remove("script, style") for one in notes]
    body.remove("script, style")
    shown = size_of(body) - sum(map(size_of, notes))
    size = sum(map(size_of, parsed))
    is_all_there_is = shown < _NEXT_TO_NOTHING and not any(_NO_CONTENT.search(one.text) for one in parsed)
    if size <= max(2 * shown, 0 if is_all_there_is else 2 * _SHORTEST_PASSAGE):
        return ""
    for note, content in zip(notes, parsed, strict=True):
        note.replace_with(content)
    return f" {classes_in(body)}"


def remove_unread(body: Element, classes: str) -> None:
    for word, controls in _CONTROLS.items():
        if word in classes:
            body.remove(controls)
    unread = [one for one in body.select(_HIDDEN) if _is_hidden(one) and not _is_content(one)]
    # A page may hide all that it has until its fonts or scripts have loaded.
    size = sum(map(size_of, outermost(unread)))
    if size and size_of(body) - size < (_NEXT_TO_NOTHING if size > _NEXT_TO_NOTHING else 2):
        unread.remove(max(unread, key=size_of))
    for element in unread:
        element.extract()


def _may_stand_in(noscript: str) -> bool:
    """A short one mostly asks for JavaScript, or counts the visit with an image."""
    return len(noscript) > 2 * _SHORTEST_PASSAGE or not _NO_CONTENT.search(noscript)


def _is_hidden(element: Element) -> bool:
    return bool(element.matches("[hidden], dialog") or _HIDING_STYLE.search(element.attr("style") or ""))


def _is_content(element: Element) -> bool:
    if element.tag == "dialog" or element.closest("pre"):
        return False
    names = " ".join(element.attr(name) or "" for name in ("class", "id", "role", "hidden"))
    if element.tag in ("tr", "tbody", "dd", "pre") or "until-found" in names or _FOLDED.search(names):
        return True
    before = previous_element(element)
    if before and before.matches("button, [aria-expanded], h2, h3, h4, :has(> [aria-expanded])"):
        return element.tag != "span"
    return bool(element.select_one("pre")) or (
        size_of(element) >= _SHORTEST_PASSAGE
        and bool(element.tag == "p" or element.select_one(_HAS_STRUCTURE))
    )


def _fill(slot: Element, part: Element, *, has_fallback: bool) -> None:
    """React streams a part later in the page than its place, which shows a fallback up to a closing comment."""
    if slot.parent is None or part in slot.ancestors:
        return
    depth = 1
    while has_fallback and (node := slot.next_sibling) is not None:
        if isinstance(node, Comment):
            depth += node.data.startswith("$") - (node.data == "/$")
        if not depth:
            break
        node.extract()
    slot.replace_with(*part.extract())
