"""Shadow roots that the HTML itself declares, with `<template shadowrootmode>`."""

from html import escape

from selectolax.lexbor import LexborHTMLParser, LexborNode

from guida_cli.pages.plain.markup import attribute

_DECLARED = "template[shadowrootmode=open i]"


class Shadows:
    """Puts each root's content first among its host's children, where selectors find it."""

    def __init__(self, tree: LexborHTMLParser | None) -> None:
        self._shown: dict[int, list[LexborNode]] = {}
        """The children that a host or a slot shows in place of its own."""
        self.roots: set[int] = set()
        """The nodes at the top of each shadow tree."""
        while tree and (templates := tree.css(_DECLARED)):
            for template in templates:
                self._attach(template)

    def shown_html(self, node: LexborNode) -> str:
        """The HTML with each slot filled, and without the children that no slot takes."""
        children = self._shown.get(node.mem_id)
        if children is None and not (node.is_element_node and node.css_first(f"{node.tag} *, slot")):
            return node.html or ""
        inner = "".join(map(self.shown_html, node.iter(include_text=True) if children is None else children))
        attributes = "".join(f' {name}="{escape(value or "")}"' for name, value in node.attributes.items())
        return f"<{node.tag}{attributes}>{inner}</{node.tag}>"

    def _attach(self, template: LexborNode) -> None:
        host = template.parent
        assert host
        light = [child for child in host.iter(include_text=True) if child.mem_id != template.mem_id]
        content = (template.html or "").partition(">")[2].removesuffix("</template>")
        parsed = LexborHTMLParser(f"<body>{content}", scripting=True).body
        for node in parsed.iter(include_text=True) if parsed else ():
            template.insert_before(node)
        template.decompose()
        own = {child.mem_id for child in light}
        shadow = self._shown[host.mem_id] = [
            one for one in host.iter(include_text=True) if one.mem_id not in own
        ]
        self.roots.update(node.mem_id for node in shadow)
        by_name: dict[str, list[LexborNode]] = {}
        for child in light:
            by_name.setdefault((child.is_element_node and attribute(child, "slot")) or "", []).append(child)
        for slot in (slot for node in shadow if node.is_element_node for slot in node.css("slot")):
            if assigned := by_name.pop(attribute(slot, "name") or "", None):
                self._shown[slot.mem_id] = assigned
