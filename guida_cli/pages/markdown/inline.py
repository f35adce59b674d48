"""Emphasis, breaks and spaces. For what Markdown cannot say exactly, the library would fall back on HTML."""

from collections.abc import Iterator
from functools import partial

from turbohtml import Element, Node, Text, XPath

from guida_cli.pages import text
from guida_cli.pages.markdown.tree import elements_at

_SIGNS = {"**": ("strong", "b"), "*": ("em", "i"), "~~": ("del", "s", "strike")}
_ALIKE = {tag: ", ".join(tags) for tags in _SIGNS.values() for tag in tags}
_ODD_SPACES = "\xa0\u1680\u2028\u2029\u202f\u205f\u3000\x0b\x0c\x85" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_AS_PLAIN_SPACES = str.maketrans(_ODD_SPACES, " " * len(_ODD_SPACES))
_HOLDING = XPath(".//text()[contains(., $sign)]/..")
_BLOCKS = frozenset(text.MARKS) - {"br"}
_CODE = "code, kbd, samp"


def tidy(content: Element, words: str) -> None:
    """`words` is its text."""
    for space in () if words.isascii() else (one for one in _ODD_SPACES if one in words):
        for holder in elements_at(content, _HOLDING, sign=space):
            for node in holder if holder.tag != "pre" else ():
                if isinstance(node, Text):
                    node.data = node.data.translate(_AS_PLAIN_SPACES)
    for parent in {block.parent for block in content.iter_elements(_BLOCKS)}:
        _make_a_block(parent)
    for line_break in list(content.iter_elements("br")):
        _place(line_break)
    for emphasis in list(content.iter_elements(WRITERS)):
        if not _can_be_written(emphasis):
            emphasis.unwrap()
    for code in content.select("code + code, kbd + kbd, code + kbd, kbd + code, samp + samp"):
        if isinstance(before := code.previous_sibling, Element) and before.matches(_CODE):
            before.extend(list(code.extract()))


def _make_a_block(holder: Node | None) -> None:
    """After a block inside an inline element, the library would not begin a new line for emphasis or a formula."""
    while isinstance(holder, Element) and holder.tag not in _BLOCKS:
        if holder.tag == "a":
            holder = holder.wrap(Element("div")).parent
        else:
            holder.tag, holder = "div", holder.parent


def _place(line_break: Element) -> None:
    """A break at the edge of emphasis goes outside it, and two in a row end a paragraph."""
    while isinstance(parent := line_break.parent, Element) and parent.tag in WRITERS:
        if _nearest(line_break.next_siblings) is None:
            parent.insert_after(line_break)
        elif _nearest(line_break.previous_siblings) is None:
            parent.insert_before(line_break)
        else:
            break
    before, after = _nearest(line_break.previous_siblings), _nearest(line_break.next_siblings)
    is_first = before is None and isinstance(parent, Element) and parent.tag in _BLOCKS
    is_doubled = isinstance(after, Element) and after.tag == "br"
    if is_first or is_doubled or (isinstance(before, Element) and before.tag in _BLOCKS):
        line_break.tag = "div"


def _nearest(siblings: Iterator[Node]) -> Node | None:
    return next((one for one in siblings if not isinstance(one, Text) or one.data.strip()), None)


def _can_be_written(emphasis: Element) -> bool:
    """`**Note:**text` is not emphasis, and nor is one that lies in or touches another of its kind."""
    words, parent, before = emphasis.text, emphasis.parent, emphasis.previous_sibling
    alike = _ALIKE[emphasis.tag]
    if not words.strip() or (parent and parent.closest(alike)):
        return False
    if (
        isinstance(before, Element)
        and before.matches(alike)
        and before.text[-1:].strip()
        and words[0].strip()
    ):
        return False
    is_plain = len(emphasis) == 1 and type(emphasis[0]) is Text
    for place, neighbour in ((0, before), (-1, emphasis.next_sibling)):
        is_sign = not (words[place].isspace() or (is_plain and words[place].isalnum()))
        if is_sign and neighbour is not None and (neighbour.text or " ")[-1 - place].isalnum():
            return False
    return True


def _write(sign: str, _: Element, inner: str) -> str:
    words = inner.strip()
    return inner.replace(words, f"{sign}{words}{sign}", 1) if words else inner


WRITERS = {tag: partial(_write, sign) for sign, tags in _SIGNS.items() for tag in tags}
