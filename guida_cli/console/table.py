"""The list of records. Its columns fit the screen, and it is redrawn without losing the user's place."""

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import set_cell_size
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.coordinate import Coordinate
from textual.widgets import DataTable

_NARROWEST = 8
_SCROLLBAR = 1


class RowTable(DataTable[Text]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("home", "scroll_top"), Binding("end", "scroll_bottom")]

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cursor_foreground_priority="renderable")
        self._headings: list[tuple[str, int]] = []
        self._shown: Sequence[Sequence[Text]] = ()

    def show(self, columns: Sequence[str], rows: Sequence[Sequence[Text]], line: int, width: int) -> None:
        natural = [max([len(name), *(row[n].cell_len for row in rows)]) for n, name in enumerate(columns)]
        widths = fit(natural, width - _SCROLLBAR - 2 * len(columns))
        rows = [[_cut(cell, most) for cell, most in zip(row, widths, strict=True)] for row in rows]
        headings = list(zip(columns, widths, strict=True))
        with self.prevent(DataTable.RowHighlighted):
            if headings == self._headings and len(rows) == len(self._shown):
                self._update(rows)
            else:
                self._rebuild(headings, rows)
            if line != self.cursor_row:
                self.move_cursor(row=line, animate=False)
        self._headings, self._shown = headings, rows

    def on_resize(self) -> None:
        """Scrolls back to the selected line, which a message or another row of buttons may have hidden."""
        self.call_after_refresh(self.move_cursor)

    def action_select_cursor(self) -> None:
        """Does nothing, since the app handles Enter and it must not count twice."""

    def _update(self, rows: Sequence[Sequence[Text]]) -> None:
        for line, (row, before) in enumerate(zip(rows, self._shown, strict=True)):
            for column, (cell, old) in enumerate(zip(row, before, strict=True)):
                if (cell.plain, cell.style) != (old.plain, old.style):
                    self.update_cell_at(Coordinate(line, column), cell)

    def _rebuild(self, headings: list[tuple[str, int]], rows: Sequence[Sequence[Text]]) -> None:
        scrolled = self.scroll_y
        self.clear(columns=True)
        for index, (name, width) in enumerate(headings):
            numbers = any(row[index].justify == "right" for row in rows)
            self.add_column(Text(name, justify="right" if numbers else "left"), width=width)
            for row in rows if numbers else ():
                row[index].justify = "right"
        self.add_rows(rows)
        self.scroll_y = self.scroll_target_y = scrolled


def fit(widths: Sequence[int], room: int) -> list[int]:
    """Cuts the widest columns down together, until all fit or none can give more."""
    cap = max(widths, default=0)
    while cap > _NARROWEST and sum(min(width, cap) for width in widths) > room:
        cap -= 1
    return [min(width, cap) for width in widths]


def _cut(cell: Text, width: int) -> Text:
    """Shortens a cell in the middle, since URLs and errors differ at their ends."""
    shown = cell.copy()
    if shown.cell_len > width:
        head = set_cell_size(shown.plain, width // 3)
        tail = set_cell_size(shown.plain[::-1], width - 1 - width // 3)[::-1]
        shown.plain = f"{head}…{tail}"
    return shown
