"""Matching the selector language in a parsed page. `scripts/find.js` does the same in the browser."""

import re
from collections.abc import Iterable

from turbohtml import Document, Element, Node, SelectorSyntaxError

from guida_cli.pages import text
from guida_cli.pages.messages import bad_selector
from guida_cli.pages.plain.markup import checked, marked_text
from guida_cli.pages.plain.names import Names
from guida_cli.pages.plain.xpath import XPathTree
from guida_cli.pages.selectors import Selector, as_css, steps_in

Match = Element | str

_NEEDS_HELP = re.compile(
    r"""(?P<state>:(?:checked|link)\b)
    | \[\s*(?P<name>[a-z]+[A-Z]\w*)(?P<test>(?:"[^"]*"|'[^']*'|[^\]])*)\]
    | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | \\.""",
    re.VERBOSE,
)
_BUTTONS = "input[type=submit i], input[type=button i], input[type=reset i]"


class Finder:
    """The parser knows only CSS. So the elements that have a text get a mark, until `clear_marks`."""

    def __init__(self, tree: Document | Element, shadow_roots: set[Node] | None = None) -> None:
        self._tree = tree
        self._shadow_roots = shadow_roots or set()
        self._xpath: XPathTree | None = None
        self._css: dict[str, str] = {}
        self._marked: list[tuple[str, set[Element]]] = []

    def find(self, selector: Selector, row: Match | None = None, *, first: bool = False) -> list[Match]:
        """Finds matches in the document, or among a row's descendants."""
        if isinstance(row, str):
            return []
        if selector.kind == "xpath":
            self._xpath = self._xpath or XPathTree(self._tree, self._shadow_roots)
            return self._xpath.select(selector, row)[: 1 if first else None]
        try:
            if (css := self._css.get(selector.source)) is None:
                css = self._css[selector.source] = _NEEDS_HELP.sub(self._helped, self._with_marks(selector))
            if first:
                return [one] if (one := (row or self._tree).select_one(css)) else []
            return [*(row or self._tree).select(css)]
        except SelectorSyntaxError:
            raise bad_selector(selector.source) from None

    def clear_marks(self) -> None:
        self._css.clear()
        while self._marked:
            name, nodes = self._marked.pop()
            for node in nodes:
                del node.attrs[name]

    def _with_marks(self, selector: Selector) -> str:
        if selector.kind == "role":
            return self._mark(Names(self._tree).by_role(selector))
        if selector.kind in ("label", "exact label"):
            return self._mark(Names(self._tree).by_label(selector))
        if selector.kind != "css":
            return self._mark(self._showing(selector))
        if selector.value:
            return selector.value
        marks = {
            id(step): self._mark(self._having(step.css or "*", step.texts))
            for step in steps_in(selector.alternatives)
            if step.texts
        }
        return as_css(selector.alternatives, marks)

    def _helped(self, found: re.Match[str]) -> str:
        """Rewrites what the parser would match unlike a browser: two states, and SVG's names such as `viewBox`."""
        if found["state"]:
            return self._mark(checked(self._tree)) if found["state"] == ":checked" else ":any-link"
        if name := found["name"]:
            mark = self._mark((one for one in self._tree.select("*") if one.attr(name) is not None), name)
            return f"{mark[:-1]}{found['test']}]"
        return found[0]

    def _mark(self, nodes: Iterable[Element], copying: str | None = None) -> str:
        """Returns the CSS that matches the nodes. The mark's value is that of the attribute `copying`."""
        name, marked = f"data-guida-{len(self._marked)}", set(nodes)
        self._marked.append((name, marked))
        for node in marked:
            node.attrs[name] = node.attr(copying) if copying else ""
        return f"[{name}]"

    def _having(self, css: str, texts: list[str]) -> Iterable[Element]:
        for node in self._tree.select(css):
            own = text.normalised(marked_text(node)).lower()
            if all(wanted in own for wanted in texts):
                yield node

    def _showing(self, selector: Selector) -> Iterable[Element]:
        """The smallest elements that have the text, and the buttons that it labels."""
        wanted, is_exact = selector.value, selector.kind == "exact text"

        def cased(marked: str) -> str:
            return text.normalised(marked) if is_exact else text.normalised(marked).lower()

        def fits(own: str) -> bool:
            return own == wanted if is_exact else wanted in own

        yield from (one for one in self._tree.select(_BUTTONS) if fits(cased(one.attr("value") or "")))
        root = self._tree.root if isinstance(self._tree, Document) else self._tree
        unseen = [(root, cased(marked_text(root)))] if root else []
        while unseen:
            node, own = unseen.pop()
            read = (one for one in node if isinstance(one, Element) and not _is_unread(one))
            inner = [(child, its) for child in read if wanted in (its := cased(marked_text(child)))]
            if fits(own) and not inner:
                yield node
            unseen += inner


def _is_unread(node: Element) -> bool:
    return node.tag in text.UNREAD or "hidden" in node.attrs
