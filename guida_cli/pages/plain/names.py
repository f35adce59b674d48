"""What controls and buttons are called, for `label=` and `role=`. `scripts/names.js` does the same in the browser."""

from collections import defaultdict
from collections.abc import Iterator

from turbohtml import Document, Element, Node, Text

from guida_cli.pages import roles, text
from guida_cli.pages.selectors import Selector, bare_label

_NO_PART_OF_LABEL = "select, textarea, [aria-hidden=true], [hidden]"
_SILENT = "[aria-live], [id*=placeholder i], [class*=placeholder i], [hidden]"


class Names:
    def __init__(self, tree: Document | Element) -> None:
        self._tree = tree
        self._by_id = {one.attr("id"): one for one in reversed(tree.select("[id]"))}
        self._labels: dict[str | None, list[Element]] = defaultdict(list)
        for label in tree.select("label[for]"):
            self._labels[label.attr("for")].append(label)

    def by_label(self, selector: Selector) -> list[Element]:
        """Labels that are the whole text win over those that only contain it."""
        is_exact = selector.kind == "exact label"
        labelled = [
            (element, [label if is_exact else label.lower() for label in self._labels_of(element)])
            for element in self._tree.select(roles.LABELLED)
        ]
        whole = [element for element, labels in labelled if selector.value in labels]
        if whole or is_exact:
            return whole
        return [element for element, labels in labelled if any(selector.value in one for one in labels)]

    def by_role(self, selector: Selector) -> list[Element]:
        found, wanted = self._tree.select(selector.value), selector.name
        if wanted is None:
            return found

        def fits(name: str) -> bool:
            return wanted in name.lower() if selector.name_is_part else wanted == name.lower()

        return [element for element in found if any(map(fits, self._names_of(element)))]

    def _declared(self, element: Element) -> list[str]:
        referred = (self._by_id.get(id) for id in (element.attr("aria-labelledby") or "").split())
        sources = [one for one in referred if one is not None and not _is_within(one, element)]
        sources += self._labels.get(element.attr("id") or None, [])
        around = element.closest("label") if element.matches(roles.CONTROLS) else None
        if around is not None and not around.attr("for"):
            sources.append(around)
        if element.tag == "fieldset":
            sources += [one for one in element if isinstance(one, Element) and one.tag == "legend"]
        return [name for name in (*map(_label_text, sources), _said(element, "aria-label")) if name]

    def _labels_of(self, element: Element) -> list[str]:
        names = self._declared(element)
        if not element.matches(roles.CONTROLS) or element.attr("aria-hidden") == "true":
            return names
        if not names:
            after = element.next_sibling if element.matches(roles.TICKS) else None
            names = [bare_label(after.data) if isinstance(after, Text) else ""]
            names += [self._caption(element), _said(element, "placeholder"), _said(element, "title")]
        elif element.matches(roles.TICKS):
            names.append(self._caption(element))
        return [name for name in names if name]

    def _names_of(self, element: Element) -> list[str]:
        if element.matches(roles.CONTROLS):
            return self._labels_of(element)
        own = _said(element, "value") if element.matches(roles.BUTTON_INPUTS) else _label_text(element)
        pictures = [] if own else [_said(one, "alt") for one in (element, *element.select("[alt]"))]
        return [name for name in (*self._declared(element), own, *pictures, _said(element, "title")) if name]

    def _caption(self, control: Element) -> str:
        """The text that stands just before a control, or before the group that a radio button or checkbox is in."""
        is_tick = control.matches(roles.TICKS)

        def is_fellow(other: Element) -> bool:
            is_of_group = (
                is_tick and other.matches(roles.TICKS) and other.attr("name") == control.attr("name")
            )
            # An editor's toolbar has controls of its own, with no names.
            is_tool = (
                "contenteditable" in control.attrs
                and other.tag in ("select", "input")
                and not other.attr("name")
            )
            return is_of_group or is_tool or _is_within(other, control) or other.attr("aria-hidden") == "true"

        element = control
        for _ in range(roles.CAPTION_LEVELS):
            if not isinstance(parent := element.parent, Element):
                break
            before: list[Node] = []
            for node in parent:
                inside = _controls_in(node)
                if node == element or (inside and all(map(is_fellow, inside))):
                    break
                before.append(node)
            for node in reversed(before):
                labelled = self._labelled_by(node)
                if _controls_in(node) or (labelled is not None and not is_fellow(labelled)):
                    return ""
                if caption := _caption_text(node):
                    return caption if len(caption) <= roles.CAPTION_LENGTH else ""
            element = parent
            if parent.tag in ("form", "body") or not all(map(is_fellow, parent.select(roles.CONTROLS))):
                break
        return ""

    def _labelled_by(self, node: Node) -> Element | None:
        """The field that a label points at, or the radio button or checkbox that a text follows."""
        if isinstance(node, Element):
            target = self._by_id.get(node.attr("for") or None)
            return target if target is not None and target.matches("input, select, textarea") else None
        before = node.previous_sibling
        is_tick = isinstance(before, Element) and before.matches(roles.TICKS) and _caption_text(node)
        return before if is_tick and isinstance(before, Element) else None


def _controls_in(node: Node) -> list[Element]:
    if not isinstance(node, Element):
        return []
    return [node] * node.matches(roles.CONTROLS) + node.select(roles.CONTROLS)


def _caption_text(node: Node) -> str:
    if isinstance(node, Text):
        return bare_label(node.data)
    is_read = isinstance(node, Element) and node.tag not in text.UNREAD and not node.matches(_SILENT)
    return _label_text(node) if is_read and isinstance(node, Element) else ""


def _label_text(label: Element) -> str:
    return bare_label("".join(_pieces(label)))


def _pieces(element: Element) -> Iterator[str]:
    for node in element:
        if isinstance(node, Text):
            yield node.data
        elif (
            isinstance(node, Element) and node.tag not in text.UNREAD and not node.matches(_NO_PART_OF_LABEL)
        ):
            before, after = text.MARKS.get(node.tag, ("", ""))
            yield from (before, *_pieces(node), after)


def _said(element: Element, attribute: str) -> str:
    return bare_label(element.attr(attribute) or "")


def _is_within(node: Node | None, outer: Element) -> bool:
    while node is not None and node != outer:
        node = node.parent
    return node is not None
