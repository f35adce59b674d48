"""A workbook's sheets, as the readers of its two formats give them."""

from collections.abc import Callable, Iterator
from typing import IO
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse
from msgspec import Struct

MOST_COLUMNS = 16_384


class Cell(Struct, gc=False):
    """One that is not empty."""

    column: int
    text: str
    is_text: bool = False
    problem: str | None = None
    """Why it has no value, and what to do."""


class SheetRow(Struct, gc=False):
    number: int
    cells: list[Cell]
    is_hidden: bool


class Sheet(Struct):
    title: str
    is_visible: bool
    rows: Callable[[], Iterator[SheetRow]]
    """Streamed. Empty rows may be missing."""


def local(tag: str) -> str:
    """Programs differ in their namespaces, and no two names that matter here are alike without them."""
    return tag.rpartition("}")[2]


def elements(source: IO[bytes], *names: str) -> Iterator[tuple[Element, list[Element]]]:
    """Each element with such a name, with its ancestors. It is dropped afterwards, so that memory stays level."""
    opened: list[Element] = []
    with source:
        for event, element in iterparse(source, events=("start", "end")):
            if event == "start":
                opened.append(element)
                continue
            opened.pop()
            if element.tag.endswith(names) and local(element.tag) in names:
                yield element, opened
                opened[-1].remove(element)
