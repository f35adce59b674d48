"""What a page hides at first. Folded sections, other tabs and streamed parts are content, and notices are not."""

import re

import turbohtml
from turbohtml import Comment, Element

from guida_cli.pages.markdown.tree import classes_in, previous_element, size_of

_HIDDEN = "[hidden], [style*=none], [style*=hidden], dialog:not([open])"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_FOLDED = re.compile(
    r"collaps|accordion|tab|panel|fold|spoiler|answer|faq|toggle|expand|more|detail|content|S:", re.I
)
_HAS_STRUCTURE = "p, pre, table, li, dd, h1, h2, h3, h4"
_SHORTEST_PASSAGE = 80
# By a word of their class, the controls that generators put into headings and beside code.
_CONTROLS = {
    "editsection": ".mw-editsection",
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
    for slot in list(body.iter_elements("template")):
        kind, _, number = (slot.attr("id") or "").rpartition(":")
        if kind[-1:] in ("B", "P") and (part := body.find(id=f"{kind[:-1]}S:{number}")):
            _fill(slot, part, has_fallback=kind.endswith("B"))
    notes = [one for one in body.iter_elements("noscript") if len(one.text) > 2 * _SHORTEST_PASSAGE]
    if not notes:
        return ""
    parsed = [turbohtml.parse_fragment(one.text, positions=False).remove("script, style") for one in notes]
    body.remove("script, style")
    shown = size_of(body) - sum(map(size_of, notes))
    if sum(map(size_of, parsed)) <= max(2 * shown, 2 * _SHORTEST_PASSAGE):
        return ""
    for note, content in zip(notes, parsed, strict=True):
        note.replace_with(content)
    return f" {classes_in(body)}"


def remove_unread(body: Element, classes: str) -> None:
    for word, controls in _CONTROLS.items():
        if word in classes:
            body.remove(controls)
    for element in body.select(_HIDDEN):
        is_hidden = element.matches("[hidden], dialog") or _HIDING_STYLE.search(element.attr("style") or "")
        if is_hidden and not _is_content(element):
            element.extract()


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
    for node in list(slot.next_siblings) if has_fallback else ():
        if isinstance(node, Comment):
            depth += node.data.startswith("$") - (node.data == "/$")
        if not depth:
            break
        node.extract()
    slot.replace_with(*part.extract())
