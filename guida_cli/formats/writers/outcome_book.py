"""A workbook of rows and what became of them, laid out for a person to read and to mend."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Any, BinaryIO

from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from guida_cli.errors import UsageError
from guida_cli.formats.writers.row import PlainRow
from guida_cli.formats.writers.streamed_book import streamed_book
from guida_cli.formats.writers.table import Cell, Number, Table, tabulate
from guida_cli.formats.writers.workbook import ROWS_A_SHEET, check_fit, sheet_cell, with_text

_COLOURS = {"done": "C6EFCE", "rejected": "FFC7CE", "failed": "FFC7CE", "unknown": "FFEB9C"}
_HEAD_FILL = PatternFill("solid", fgColor="E7E6E6")
_HEAD_FONT = Font(name="Calibri", size=11, bold=True)
_TIME_FORMAT = "yyyy-mm-dd hh:mm:ss"
_LINE_HEIGHT, _MOST_LINES = 15, 20
_ROWS_MEASURED = 1000
_WIDEST, _WIDEST_MESSAGE, _TIME_WIDTH = 40, 70, 21


def write(rows: Iterable[PlainRow], out: BinaryIO, columns: Sequence[str], *, status_at: int) -> int:
    """The column at `status_at` is followed by the message, the attempts and the time."""
    with tabulate(rows, columns) as table, streamed_book(out) as book:
        check_fit(table, truncate=False)
        if table.count > ROWS_A_SHEET:
            raise UsageError(f"a sheet holds {ROWS_A_SHEET:,} rows; narrow them with --status, or write csv")
        sheet = book.create_sheet("Outcomes")
        widths, blank = _lay_out(sheet, table, status_at), _blank_cells(sheet)
        sheet.append([_heading(sheet, name) for name in table.header])
        for number, cells in enumerate(table, 2):
            # LibreOffice does not fit a row to its wrapped text when it opens a file.
            if (lines := _lines_of(cells, widths, status_at + 1)) > 1:
                sheet.row_dimensions[number].height = _LINE_HEIGHT * min(lines, _MOST_LINES)
            sheet.append([_cell(blank, cell, place - status_at) for place, cell in enumerate(cells)])
        return table.count


def _lay_out(sheet: Any, table: Table, status_at: int) -> list[int]:
    """Returns the width of each column, in characters."""
    sample, widths = [table.header, *islice(table, _ROWS_MEASURED)], []
    for place, column in enumerate(zip(*sample, strict=True)):
        widest = max(len(str(cell or "")) for cell in column) + 4
        limit = {status_at + 1: _WIDEST_MESSAGE, status_at + 3: _TIME_WIDTH}.get(place, _WIDEST)
        widths.append(min(widest, limit))
        sheet.column_dimensions[get_column_letter(place + 1)].width = widths[-1]
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(table.header) or 1)}{table.count + 1}"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.print_title_rows = "1:1"
    return widths


def _lines_of(cells: Sequence[Cell], widths: Sequence[int], message_at: int) -> int:
    """How many lines the row's tallest cell takes. Only the message wraps, and text that has line breaks."""
    return max(
        (
            sum(len(line) // (width - 3) + 1 for line in cell.split("\n"))
            for place, (cell, width) in enumerate(zip(cells, widths, strict=True))
            if isinstance(cell, str) and (place == message_at or "\n" in cell)
        ),
        default=1,
    )


def _heading(sheet: Any, name: Cell) -> Any:
    cell = sheet_cell(sheet, name)
    cell.font, cell.fill = _HEAD_FONT, _HEAD_FILL
    return cell


def _cell(blank: Callable[..., Any], value: Cell, from_status: int) -> Any:
    is_time = from_status == 3 and isinstance(value, str)
    # What a person types into a text cell stays text too, with its leading zeros.
    number_format = _TIME_FORMAT if is_time else "General" if isinstance(value, Number | bool) else "@"
    wraps = from_status == 1 or "\n" in str(value)
    cell = blank(from_status, number_format, wraps, None if from_status else _COLOURS.get(str(value)))
    if is_time:
        cell.value = datetime.fromisoformat(str(value)).astimezone().replace(tzinfo=None, microsecond=0)
    elif isinstance(value, str):
        with_text(cell, value)
    else:
        cell.value = value
    return cell


def _blank_cells(sheet: Any) -> Callable[..., Any]:
    """Each row is written out at once, so a column can reuse its cells. Styling new ones is slow."""

    @cache
    def blank(_column: int, number_format: str, wraps: bool, colour: str | None) -> Any:
        cell = WriteOnlyCell(sheet)
        cell.number_format = number_format
        cell.alignment = Alignment(horizontal="left", vertical="top", wrap_text=wraps or None)
        if colour:
            cell.fill = PatternFill("solid", fgColor=colour)
        return cell

    return blank
