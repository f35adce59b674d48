"""`xpath=` in a parsed page."""

import copy
import re

from turbohtml import Document, Element, Node

from guida_cli.pages.messages import bad_selector
from guida_cli.pages.selectors import Selector

_NAME_OR_STRING = re.compile(r""""[^"]*"|'[^']*'|(?P<name>[\w.-]+)""")


class XPathTree:
    def __init__(self, tree: Document | Element, shadow_roots: set[Node]) -> None:
        """As in a browser, XPath does not enter shadow roots. A page that has some is searched in a copy without."""
        self._tree = copy.deepcopy(tree) if shadow_roots else tree
        pairs = zip(tree.descendants, self._tree.descendants, strict=True) if shadow_roots else ()
        self._copies = dict(pairs)
        self._originals = {twin: original for original, twin in self._copies.items()}
        for root in shadow_roots & self._copies.keys():
            self._copies[root].extract()

    def select(self, selector: Selector, row: Element | None) -> list[Element | str]:
        """An attribute or a text node comes as its text."""
        path = f".{selector.value}" if row and selector.value.startswith("/") else selector.value
        # In HTML, names match in any letter case.
        path = _NAME_OR_STRING.sub(lambda found: found[0].lower() if found["name"] else found[0], path)
        try:
            found = (self._copies.get(row, row) if row else self._tree).xpath(path)
        except (ValueError, TypeError, NotImplementedError):
            raise bad_selector(selector.source) from None
        if not isinstance(found, list):
            raise bad_selector(selector.source)
        return [one if isinstance(one, str) else self._element(one) for one in found]

    def _element(self, node: Node) -> Element | str:
        original = self._originals.get(node, node)
        return original if isinstance(original, Element) else ""
