"""Reading a parsed element: its text, marked for `text.readable`, its attributes and its value."""

import re
from itertools import repeat

from selectolax.lexbor import LexborHTMLParser, LexborNode

from guida_cli.pages import text

_LEFT_OUT = ", ".join([*text.UNREAD, "[hidden]"])
_FEW = 8
_WITHOUT_A_MARK = re.compile(rb"<(?:/(?:span|a|code)>|(?:span|a|code) [^>]*+>|!--.*?-->)", re.DOTALL)
"""Comments and the commonest tags, which cost less to drop than to look up."""
# lexbor escapes a > in an attribute's value.
_TAG = re.compile(rb"<([^ >]++)[^>]*+>")
_MARK_OF_TAG = {
    **{tag.encode(): before.encode() for tag, (before, _) in text.MARKS.items()},
    **{f"/{tag}".encode(): after.encode() for tag, (_, after) in text.MARKS.items()},
}
_RESERVED = bytes(code for code in range(32) if text.RESERVED.match(chr(code)))


def marked_text(node: LexborNode) -> str:
    """Works on the element's HTML, which is many times quicker than a walk through its nodes in Python."""
    tag = node.tag
    if tag in text.SOURCES:
        return marked_source(node.text())
    html = node.inner_html or ""
    source = (_without_unread(node, html) if "<" in html else html).encode().translate(None, _RESERVED)
    pieces = _TAG.split(_WITHOUT_A_MARK.sub(b"", source))
    pieces[1::2] = map(_MARK_OF_TAG.get, pieces[1::2], repeat(b""))
    marked = b"".join(pieces).decode()
    if "&" in marked:
        marked = (
            marked.replace("&lt;", "<").replace("&gt;", ">").replace("&nbsp;", "\xa0").replace("&amp;", "&")
        )
    return marked


def _without_unread(node: LexborNode, html: str) -> str:
    unread = [one for one in node.css(_LEFT_OUT) if one.mem_id != node.mem_id]
    if len(unread) <= _FEW:
        for source in sorted((one.html or "" for one in unread), key=len, reverse=True):
            html = html.replace(source, "")
        return html
    copy = node.clone()
    for one in reversed(unique(copy.css(_LEFT_OUT))):
        if one.mem_id != copy.mem_id:
            one.decompose()
    return copy.inner_html or ""


def marked_source(source: str) -> str:
    return text.PRE + text.RESERVED.sub("", source).strip(text.SPACES) + text.PRE_END


def is_preformatted(node: LexborNode | None) -> bool:
    while node and node.tag not in text.PREFORMATTED:
        node = node.parent
    return node is not None


def attribute(node: LexborNode | None, name: str) -> str | None:
    if node is None:
        return None
    attributes = node.attributes
    name = name if name in attributes else name.lower()
    return (attributes[name] or "") if name in attributes else None


def value(node: LexborNode) -> str | list[str] | bool:
    """What a field holds before anyone has touched it. False for another element."""
    if node.tag == "textarea":
        return node.text()
    if node.tag == "input":
        given = attribute(node, "value")
        is_box = (attribute(node, "type") or "").lower() in ("checkbox", "radio")
        return ("on" if is_box else "") if given is None else re.sub(r"[\r\n]", "", given)
    if node.tag != "select":
        return attribute(node, "contenteditable") not in (None, "false") and node.text()
    chosen = [_value_of_option(option) for option in _selected(node)]
    return chosen if "multiple" in node.attrs else "".join(chosen)


def checked(tree: LexborHTMLParser) -> list[LexborNode]:
    """What `:checked` matches. Of a group's radio buttons, only the last that says so is checked."""
    radios: dict[object, LexborNode] = {}
    for radio in tree.css("input[type=radio i][checked]"):
        form = radio.parent
        while form and form.tag != "form":
            form = form.parent
        radios[form and form.mem_id, attribute(radio, "name") or radio.mem_id] = radio
    options = [option for select in tree.css("select") for option in _selected(select)]
    return [*tree.css("input[type=checkbox i][checked]"), *radios.values(), *options]


def _selected(select: LexborNode) -> list[LexborNode]:
    chosen = select.css("option[selected]")
    return chosen if "multiple" in select.attrs else chosen[-1:] or select.css("option:not([disabled])")[:1]


def unique(nodes: list[LexborNode]) -> list[LexborNode]:
    """lexbor gives an element once for each selector of a list that it matches."""
    return list({node.mem_id: node for node in nodes}.values())


def _value_of_option(option: LexborNode) -> str:
    given = attribute(option, "value")
    return " ".join(option.text().split()) if given is None else given
