"""Tabs, with each label over its own panel."""

from itertools import chain, islice

from turbohtml import Element, Text

from guida_cli.pages.markdown.tree import children_of, label, next_element

_PANELS = "[role=tabpanel], .tab-pane"
_TABS = "label, [role=tab], [data-toggle=tab], [data-bs-toggle=tab]"


def label_panels(page: Element) -> None:
    bars: dict[Element, list[Element]] = {}
    for tab in page.select(_TABS):
        if isinstance(
            bar := (tab.tag != "label" and tab.closest("[role=tablist], .nav")) or tab.parent, Element
        ):
            bars.setdefault(bar, []).append(tab)
    for bar, tabs in bars.items():
        panels = _panels_of(bar, tabs) if len(tabs) > 1 else []
        if len(panels) == len(tabs):
            for tab, panel in zip(tabs, panels, strict=True):
                panel.insert_before(label(tab.extract().text.strip()))
                panel.attrs["role"] = "tabpanel"
        else:
            for tab in tabs:
                tab.insert_after(Text(" "))


def _panels_of(bar: Element, tabs: list[Element]) -> list[Element]:
    if tabs[0].tag == "label":
        holder = next_element(bar) if "tab" in (bar.attr("class") or "") else None
        return children_of(holder) if holder else []
    if any(tab.select_one("[role=tabpanel]") for tab in tabs):
        return []
    for outer in list(bar.ancestors)[:3]:
        if first := outer.select_one(_PANELS):
            siblings = (one for one in first.next_siblings if isinstance(one, Element))
            panels = chain([first], (one for one in siblings if one.matches(_PANELS)))
            return list(islice(panels, len(tabs) + 1))
    return []
