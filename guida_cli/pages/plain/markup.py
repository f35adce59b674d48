"""Reading a parsed element: its text, marked for `text.readable`, and its value."""

import copy
import re
from collections.abc import Iterable

from turbohtml import Document, Element, Node, Text

from guida_cli.pages import text

_LEFT_OUT = ", ".join([*text.UNREAD, "[hidden]"])
_MARKED = tuple(text.MARKS)
_PREFORMATTED = ", ".join(text.PREFORMATTED)
_RESERVED = bytes(code for code in range(32) if text.RESERVED.match(chr(code)))
_NO_MARKS = ("", "")


def marked_text(element: Element) -> str:
    """Steps in Python only through elements that hold a block or something unread. The parser reads the rest whole."""
    whole = element.text
    if element.tag in text.SOURCES:
        return text.PRE + text.RESERVED.sub("", whole).strip(text.SPACES) + text.PRE_END
    if not next(element.iter_elements(), None):
        return text.RESERVED.sub("", whole)
    encoded = whole.encode(errors="replace")
    unread = set(element.select(_LEFT_OUT))
    if len(encoded.translate(None, _RESERVED)) < len(encoded):
        return marked_text(_without_reserved(element))
    holders = with_ancestors({one.parent for one in (*element.iter_elements(_MARKED), *unread)}, element)
    pieces: list[str] = []
    _read(element, holders, unread, pieces)
    return "".join(pieces)


def _read(holder: Element, holders: set[Node], unread: set[Element], pieces: list[str]) -> None:
    for child in holder:
        if type(child) is Text:
            pieces.append(child.data)
        elif type(child) is Element and child not in unread:
            before, after = text.MARKS.get(child.tag, _NO_MARKS)
            if child in holders:
                pieces.append(before)
                _read(child, holders, unread, pieces)
                pieces.append(after)
            else:
                pieces += before, child.text, after


def _without_reserved(element: Element) -> Element:
    twin = copy.deepcopy(element)
    for node in list(twin.descendants):
        if isinstance(node, Text):
            node.data = text.RESERVED.sub("", node.data)
    return twin


def with_ancestors(nodes: Iterable[Node | None], top: Node) -> set[Node]:
    """The nodes, and all that lies between them and `top`, which is included."""
    found: set[Node] = {top}
    for node in nodes:
        while node is not None and node not in found:
            found.add(node)
            node = node.parent
    return found


def is_preformatted(element: Element) -> bool:
    return element.closest(_PREFORMATTED) is not None


def value(element: Element) -> str | list[str] | bool:
    """What a field holds before anyone has touched it. False for another element."""
    if element.tag == "textarea":
        return element.text
    if element.tag == "input":
        given = element.attr("value")
        is_box = (element.attr("type") or "").lower() in ("checkbox", "radio")
        return ("on" if is_box else "") if given is None else re.sub(r"[\r\n]", "", given)
    if element.tag != "select":
        return element.attr("contenteditable") not in (None, "false") and element.text
    chosen = [_value_of_option(option) for option in _selected(element)]
    return chosen if "multiple" in element.attrs else "".join(chosen)


def checked(tree: Document | Element) -> list[Element]:
    """What `:checked` matches. Of a group's radio buttons, only the last that says so is checked."""
    radios = {
        (radio.closest("form"), radio.attr("name") or radio): radio
        for radio in tree.select("input[type=radio i][checked]")
    }
    options = [option for select in tree.select("select") for option in _selected(select)]
    return [*tree.select("input[type=checkbox i][checked]"), *radios.values(), *options]


def _selected(select: Element) -> list[Element]:
    chosen = select.select("option[selected]")
    if "multiple" in select.attrs:
        return chosen
    return chosen[-1:] or select.select("option:not([disabled])")[:1]


def _value_of_option(option: Element) -> str:
    given = option.attr("value")
    return " ".join(option.text.split()) if given is None else given
