"""`xpath=` in a parsed page, through a copy of its tree that lxml can search."""

import re
from contextlib import suppress
from typing import Any

from lxml import etree, html
from selectolax.lexbor import LexborNode

from guida_cli.pages.messages import bad_selector
from guida_cli.pages.selectors import Selector

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NAME_OR_STRING = re.compile(r""""[^"]*"|'[^']*'|@[\w.-]+|(?P<name>[\w.-]+)""")
_FOREIGN = ("svg", "math")


class XPathTree:
    def __init__(self, root: LexborNode, skipped: set[int]) -> None:
        """As in a browser, XPath does not enter shadow roots, whose top nodes are `skipped`."""
        self._root = html.Element(root.tag)
        self._originals: dict[Any, LexborNode] = {}
        self._copies: dict[int, Any] = {}
        unfilled = [(root, self._root, "")]
        while unfilled:
            node, copy, namespace = unfilled.pop()
            self._originals[copy], self._copies[node.mem_id] = node, copy
            for name, value in node.attributes.items():
                with suppress(ValueError):
                    copy.set(name, _NOT_XML.sub("", value or ""))
            last = None
            for child in node.iter(include_text=True):
                if child.mem_id in skipped:
                    continue
                if child.is_element_node:
                    # A plain name matches only HTML elements.
                    inner = f"{{{child.tag}}}" if child.tag in _FOREIGN else namespace
                    last = etree.SubElement(copy, inner + re.sub(r"[^\w.-]", "_", child.tag or ""))
                    unfilled.append((child, last, inner))
                elif child.is_comment_node:
                    copy.append(last := etree.Comment())  # It parts the texts on either side.
                elif child.is_text_node:
                    owner, part = (copy, "text") if last is None else (last, "tail")
                    setattr(
                        owner, part, (getattr(owner, part) or "") + _NOT_XML.sub("", child.text_content or "")
                    )

    def select(self, selector: Selector, row: LexborNode | None) -> list[LexborNode | str]:
        """An attribute or a text node comes as its text."""
        path = f".{selector.value}" if row and selector.value.startswith("/") else selector.value
        # In HTML, the names of elements match in any letter case.
        path = _NAME_OR_STRING.sub(lambda found: found[0].lower() if found["name"] else found[0], path)
        if row and row.mem_id not in self._copies:
            return []
        try:
            found = (self._copies[row.mem_id] if row else self._root.getroottree()).xpath(path)
        except (etree.XPathError, ValueError):
            raise bad_selector(selector.source) from None
        if not isinstance(found, list):
            raise bad_selector(selector.source)
        return [str(one) if isinstance(one, str) else self._originals.get(one, "") for one in found]
