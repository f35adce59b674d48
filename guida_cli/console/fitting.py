"""The table that commands print on a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from guida_cli.formats.terminal import STYLES, cell

_WRAPS_FROM = 25
_NARROWEST_WRAPPED = 12
_GAP = 2


@dataclass(frozen=True)
class FittingTable:
    """A table that prints each row as a line of text if the columns do not fit. Rich would cut digits off."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        cells = [[Text(text, STYLES.get(text, "")) for text in map(cell, row)] for row in self.rows]
        widths = [
            max([cell_len(name), *(row[n].cell_len for row in cells)]) for n, name in enumerate(self.columns)
        ]
        wraps = [_may_wrap([row[n].plain for row in cells], width) for n, width in enumerate(widths)]
        least = [_NARROWEST_WRAPPED if wrap else width for width, wrap in zip(widths, wraps, strict=True)]
        if sum(least) + _GAP * (len(least) - 1) <= options.max_width or not cells:
            yield self._table(cells, wraps)
        else:
            yield from map(self._sentence, cells)

    def _table(self, cells: list[list[Text]], wraps: list[bool]) -> Table:
        made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, (name, wrap) in enumerate(zip(self.columns, wraps, strict=True)):
            values = [row[index] for row in self.rows if row[index] is not None]
            numbers = bool(values) and all(type(value) in (int, float) for value in values)
            made.add_column(
                Text(name),
                justify="right" if numbers else "left",
                no_wrap=not wrap,
                overflow="fold",
            )
        for row in cells:
            made.add_row(*row)
        return made

    def _sentence(self, row: list[Text]) -> Text:
        named = zip(self.columns[1:], row[1:], strict=True)
        facts = [Text.assemble((f"{name} ", "dim"), value) for name, value in named if value.plain != "-"]
        return Text("  ").join([Text.assemble((row[0].plain, "bold")), *facts])


def _may_wrap(cells: list[str], width: int) -> bool:
    """Whether a column may wrap: long text, or a few short words. An id, a number or a date stays whole."""
    words = [word for text in cells for word in text.split()]
    prose = any(map(str.isalpha, words)) and max(map(cell_len, words)) <= _NARROWEST_WRAPPED
    return width >= _WRAPS_FROM or (prose and width > _NARROWEST_WRAPPED)
