"""Small questions about an element, which every step asks."""

from turbohtml import Element, Node, Text, XPath

HEADINGS = "h1, h2, h3, h4, h5, h6"
MAIN = ("main, [role=main]", "#main-content, #content, #main", "article")
"""How pages mark their content, the surest way first."""

_SIZE = XPath("string-length(normalize-space(.))")


def size_of(node: Node) -> int:
    """The length of its text, with each run of white space counted once."""
    size = _SIZE(node)
    assert isinstance(size, float)
    return int(size)


def link_share(element: Element) -> float:
    """How much of its text is that of links."""
    linked = sum(map(size_of, element.iter_elements("a")))
    return linked and linked / size_of(element)


def classes_in(node: Node) -> str:
    """Every class that is used inside it. Looking here first saves a search of the tree for each rare feature."""
    found = node.xpath(".//@class")
    assert isinstance(found, list)
    return f" {' '.join(map(str, set(found)))} "


def children_of(node: Node) -> list[Element]:
    return [child for child in node if isinstance(child, Element)]


def next_element(node: Node) -> Element | None:
    return next((one for one in node.next_siblings if isinstance(one, Element)), None)


def previous_element(node: Node) -> Element | None:
    return next((one for one in node.previous_siblings if isinstance(one, Element)), None)


def outermost(elements: list[Element]) -> list[Element]:
    given = set(elements)
    return [one for one in elements if given.isdisjoint(one.ancestors)]


def elements_at(node: Node, xpath: XPath, **variables: str) -> list[Element]:
    found = xpath(node, **variables)
    assert isinstance(found, list)
    return [one for one in found if isinstance(one, Element)]


def label(words: str) -> Element:
    """A paragraph in bold, which names what follows it."""
    return Element("p", None, [Element("strong", None, [Text(words)])])
