"""A worksheet's rows, streamed.

This drives openpyxl's row parser itself. Its own `iter_rows` keeps about a kilobyte for each row it has read,
and shows a formula that was never calculated as an empty cell.
"""

from collections.abc import Iterator
from typing import Any

from defusedxml.ElementTree import iterparse
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import DATA_TAG, FORMULA_TAG, ROW_TAG, WorkSheetParser

UNCALCULATED = "f"
"""The `data_type` of a formula's cell that has no saved result."""


def sheet_rows(sheet: Any) -> Iterator[tuple[int, list[Any], bool]]:
    """Each row that the file has: its number, its filled cells, and whether it is hidden."""
    book = sheet.parent
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for row in _row_elements(source):
            number, cells = parser.parse_row(row)
            parser.row_dimensions.clear()
            for cell, element in zip(cells, row, strict=True):
                # The result "" is saved as no value too, but with the type "str".
                if (
                    cell["value"] is None
                    and element.get("t") != "str"
                    and element.find(FORMULA_TAG) is not None
                ):
                    cell.update(value="", data_type=UNCALCULATED)
            filled = [ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] is not None]
            yield number, filled, row.get("hidden") in ("1", "true")


def _row_elements(source: Any) -> Iterator[Any]:
    events = iterparse(source, events=("start", "end"))
    for _, data in events:
        if data.tag == DATA_TAG:
            for event, element in events:
                if event == "end" and element.tag == ROW_TAG:
                    yield element
                    data.clear()
