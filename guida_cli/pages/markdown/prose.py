"""How much of a page's prose each element holds. Every removal of clutter is weighed against this."""

from collections import defaultdict
from collections.abc import Iterable

from turbohtml import Element, Node, Text, XPath

from guida_cli.pages.markdown.tree import elements_at

_HOLDERS = XPath(".//text()[string-length(normalize-space(.)) > 20]/..")
_SENTENCE = 80
_PHRASE_WEIGHT = 0.5
_LINK_WEIGHT = 0.25


class Prose:
    """Counts characters. Those of short phrases count for less, and those of links for little."""

    def __init__(self, body: Element) -> None:
        self._body = body
        self._weights = weights = defaultdict[Node, float](float)
        holders = set(elements_at(body, _HOLDERS))
        for holder in holders:
            length = sum([len(one.data.strip()) for one in holder if type(one) is Text])
            is_link = holder.closest("a[href]") is not None
            weights[holder] = length * (
                _LINK_WEIGHT if is_link else _PHRASE_WEIGHT if length < _SENTENCE else 1
            )
        # Backwards through the page, each element is complete before it is added to its parent.
        for element in reversed(body.select("*")):
            if element in weights and (parent := element.parent):
                weights[parent] += weights[element]

    def __getitem__(self, node: Node) -> float:
        return self._weights.get(node, 0)

    @property
    def total(self) -> float:
        return self[self._body]

    def of(self, nodes: Iterable[Node]) -> float:
        return sum(self[node] for node in nodes)

    def remove(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if weight := self[node]:
                for outer in node.ancestors:
                    self._weights[outer] -= weight
            node.extract()
