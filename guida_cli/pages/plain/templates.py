"""A page's `<template>` elements: those that declare a shadow root, and those whose content no selector may find."""

import copy
import re

from turbohtml import Comment, Document, Element, Node

_STAND_IN = re.compile(r"<!--guida-template-(\d+)-->")


class Templates:
    """Puts each shadow root's content first among its host's children, and takes other templates' content away."""

    def __init__(self, tree: Document) -> None:
        self.roots: set[Node] = set()
        """The nodes at the top of each shadow tree."""
        self._shown: dict[Element, list[Node]] = {}
        """The children that a host or a slot shows in place of its own."""
        self._sources: list[str] = []
        templates = list(tree.iter_elements("template"))
        for template in templates:
            if (template.attr("shadowrootmode") or "").lower() != "open":
                self._empty(template)
        for template in templates:
            if (template.attr("shadowrootmode") or "").lower() == "open":
                self._attach(template)

    def html(self, node: Node) -> str:
        """With the content of its templates back in place."""
        if not self._sources:
            return node.html
        sources = {str(number): source for number, source in enumerate(self._sources)}
        return _STAND_IN.sub(lambda found: sources.get(found[1], found[0]), node.html)

    def shown(self, node: Node) -> Node:
        """A copy with each slot filled, and without the children that no slot takes."""
        twin = copy.deepcopy(node)
        if not self._shown:
            return twin
        twins = dict(zip([node, *node.descendants], [twin, *twin.descendants], strict=True))
        for owner, children in self._shown.items():
            if isinstance(holder := twins.get(owner), Element):
                shown = [twins[child] if child in twins else self.shown(child) for child in children]
                holder.clear()
                holder.extend(shown)
        return twin

    def _empty(self, template: Element) -> None:
        source = template.inner_html
        template.set_inner_html("")
        template.append(Comment(f"guida-template-{len(self._sources)}"))
        self._sources.append(source)

    def _attach(self, template: Element) -> None:
        host = template.parent
        if not isinstance(host, Element) or host in self._shown:
            self._empty(template)
            return
        shadow = [node for content in template for node in content]
        slots = template.select("slot")
        template.extract()
        by_name: dict[str, list[Node]] = {}
        for child in host:
            name = child.attr("slot") if isinstance(child, Element) else None
            by_name.setdefault(name or "", []).append(child)
        for place, node in enumerate(shadow):
            host.insert(place, node)
        self._shown[host] = shadow
        self.roots.update(shadow)
        for slot in slots:
            is_own = slot.closest("template") is None
            if is_own and (assigned := by_name.pop(slot.attr("name") or "", None)):
                self._shown[slot] = assigned
