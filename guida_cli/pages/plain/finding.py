"""Matching the selector language in a parsed page. `scripts/find.js` does the same in the browser."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from guida_cli.pages import text
from guida_cli.pages.messages import bad_selector
from guida_cli.pages.plain.markup import attribute, checked, marked_text, unique
from guida_cli.pages.selectors import Selector, as_css, steps_in

if TYPE_CHECKING:
    from guida_cli.pages.plain.xpath import XPathTree

Match = LexborNode | str

_ROW = "data-guida-row"
_STATE = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\.|:(checked|disabled|enabled|read-only|read-write)\b""", re.I
)
_CONTROL = ":is(input, button, select, textarea, fieldset, optgroup, option)"
_DISABLED = f"{_CONTROL}:is([disabled], optgroup[disabled] > *, fieldset[disabled] :not(option, optgroup))"
_NOT_TYPED_IN = (
    "checkbox",
    "radio",
    "submit",
    "button",
    "reset",
    "hidden",
    "file",
    "image",
    "range",
    "color",
)
_TEXT_FIELD = f":is(textarea, input:not({', '.join(f'[type={kind} i]' for kind in _NOT_TYPED_IN)}))"
_WRITABLE = f":is({_TEXT_FIELD}:not([readonly], {_DISABLED}), [contenteditable]:not([contenteditable=false]))"
_STATES = {
    "disabled": _DISABLED,
    "enabled": f"{_CONTROL}:not({_DISABLED})",
    "read-write": _WRITABLE,
    "read-only": f":not({_WRITABLE})",
}
_BUTTONS = "input[type=submit i], input[type=button i], input[type=reset i]"


class Finder:
    """lexbor knows only CSS. So the elements that have a text get a mark, until `clear_marks`."""

    def __init__(self, tree: LexborHTMLParser, shadow_roots: set[int]) -> None:
        self._tree = tree
        self._shadow_roots = shadow_roots
        self._xpath: XPathTree | None = None
        self._css: dict[str, str] = {}
        self._marked: list[tuple[str, list[LexborNode]]] = []

    def find(self, selector: Selector, row: Match | None = None, *, first: bool = False) -> list[Match]:
        """Finds matches in the document, or among a row's descendants."""
        if isinstance(row, str):
            return []
        if selector.kind == "xpath":
            return self._xpath_tree().select(selector, row)[: 1 if first else None]
        try:
            css = selector.value if selector.kind == "css" and selector.value else self._with_marks(selector)
            css = _STATE.sub(self._for_state, css) if ":" in css else css
            if row is None and first and "," not in css and ":scope" not in css:
                return [one] if (one := self._tree.css_first(css)) else []
            found = self._tree.css(css.replace(":scope", ":root")) if row is None else _inside(row, css)
        except SelectolaxError:
            raise bad_selector(selector.source) from None
        return [*(unique(found) if "," in css else found)[: 1 if first else None]]

    def clear_marks(self) -> None:
        self._css.clear()
        while self._marked:
            name, nodes = self._marked.pop()
            for node in nodes:
                del node.attrs[name]

    def _with_marks(self, selector: Selector) -> str:
        if selector.source not in self._css:
            if selector.kind == "css":
                marks = {
                    id(step): self._mark(self._having(step.css or "*", step.texts))
                    for step in steps_in(selector.alternatives)
                    if step.texts
                }
                self._css[selector.source] = as_css(selector.alternatives, marks)
            else:
                self._css[selector.source] = self._mark(self._showing(selector))
        return self._css[selector.source]

    def _for_state(self, found: re.Match[str]) -> str:
        """lexbor goes by an element's own attributes, though a field's state may follow from others'."""
        state = (found[1] or "").lower()
        if state == "checked" and ":checked" not in self._css:
            self._css[":checked"] = self._mark(checked(self._tree))
        return self._css[":checked"] if state == "checked" else _STATES.get(state, found[0])

    def _mark(self, nodes: Iterable[LexborNode]) -> str:
        name, marked = f"data-guida-{len(self._marked)}", unique(list(nodes))
        self._marked.append((name, marked))
        for node in marked:
            node.attrs[name] = ""
        return f"[{name}]"

    def _having(self, css: str, texts: list[str]) -> Iterable[LexborNode]:
        for node in self._tree.css(css):
            own = text.normalised(marked_text(node)).lower()
            if all(wanted in own for wanted in texts):
                yield node

    def _showing(self, selector: Selector) -> Iterable[LexborNode]:
        """The smallest elements that have the text, and the buttons that it labels."""
        wanted, is_exact = selector.value, selector.kind == "exact text"

        def cased(marked: str) -> str:
            return text.normalised(marked) if is_exact else text.normalised(marked).lower()

        def fits(own: str) -> bool:
            return own == wanted if is_exact else wanted in own

        yield from (one for one in self._tree.css(_BUTTONS) if fits(cased(attribute(one, "value") or "")))
        unseen = [(root, cased(marked_text(root)))] if (root := self._tree.root) else []
        while unseen:
            node, own = unseen.pop()
            read = (one for one in node.iter() if one.is_element_node and not _is_unread(one))
            inner = [(child, its) for child in read if wanted in (its := cased(marked_text(child)))]
            if fits(own) and not inner:
                yield node
            unseen += inner

    def _xpath_tree(self) -> "XPathTree":
        if not self._xpath:
            from guida_cli.pages.plain.xpath import XPathTree

            assert self._tree.root
            self._xpath = XPathTree(self._tree.root, self._shadow_roots)
        return self._xpath


def _is_unread(node: LexborNode) -> bool:
    return node.tag in text.UNREAD or "hidden" in node.attrs


def _inside(row: LexborNode, css: str) -> list[LexborNode]:
    """lexbor would match the row too, and has no :scope."""
    if ":scope" not in css:
        return [node for node in row.css(css) if node.mem_id != row.mem_id]
    row.attrs[_ROW] = ""
    try:
        return _inside(row, css.replace(":scope", f"[{_ROW}]"))
    finally:
        del row.attrs[_ROW]
