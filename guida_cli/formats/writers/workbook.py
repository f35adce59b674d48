"""An xlsx workbook in which text is always text, and never a formula."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Context, Decimal
from itertools import chain, islice
from typing import Any, BinaryIO

from openpyxl.cell import WriteOnlyCell

from guida_cli.errors import UsageError
from guida_cli.formats.record import quote
from guida_cli.formats.writers.row import Row
from guida_cli.formats.writers.streamed_book import streamed_book
from guida_cli.formats.writers.table import Cell, Number, Table, tabulate

ROWS_A_SHEET = 1_048_576 - 1
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_WHOLE_DIGITS = 15
_CUT = "[…]"
# Characters that XML cannot carry, and an underscore that would be taken for the start of their escape.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write(rows: Iterable[Row], out: BinaryIO, *, truncate: bool = False, dates: Collection[str] = ()) -> int:
    with tabulate(rows) as table, streamed_book(out) as book:
        check_fit(table, truncate=truncate)
        are_dates = [name in dates for name in table.header]
        remaining = ([*map(_as_date, cells, are_dates)] for cells in table) if dates else iter(table)
        for number, _ in enumerate(range(0, table.count or 1, ROWS_A_SHEET), 1):
            sheet = book.create_sheet(f"Sheet{number}")
            sheet.freeze_panes = "A2"
            for cells in chain([table.header], islice(remaining, ROWS_A_SHEET)):
                sheet.append([sheet_cell(sheet, cell) for cell in cells])
        return table.count


def check_fit(table: Table, *, truncate: bool) -> None:
    """Refuses a table that xlsx cannot hold. openpyxl would truncate a long text silently."""
    header = table.header
    fix = "Export as csv or jsonl, which have no such limit."
    if len(header) > _MAX_COLUMNS:
        raise UsageError(f"the rows need {len(header):,} columns, and xlsx has {_MAX_COLUMNS:,}. {fix}")
    for cells in () if truncate else chain([header], table):
        for name, cell in zip(header, cells, strict=True):
            if isinstance(cell, str) and _is_too_long(cell):
                raise UsageError(
                    f"{quote(str(name))} of the row {quote(str(cells[0]))} is longer than "
                    f"the {_MAX_CELL_LENGTH:,} characters that an xlsx cell holds. {fix} "
                    "Or cut such cells short, with `guida store export --truncate`."
                )


def _is_too_long(text: str) -> bool:
    return len(text) > _MAX_CELL_LENGTH // 8 and len(_escape(text).encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH


def _cut(text: str) -> str:
    """Its longest start that fits, with a sign that there was more."""
    lengths = range(min(len(text), _MAX_CELL_LENGTH))
    return (
        text[: bisect_left(lengths, True, key=lambda length: _is_too_long(text[:length] + _CUT)) - 1] + _CUT
    )


def _as_date(cell: Cell, is_date: bool) -> Any:
    """A workbook has no time zones, so a time is the one that the page showed. Nor has it years before 1900."""
    if is_date and isinstance(cell, str) and cell >= "1900-03":
        with suppress(ValueError):
            return (
                datetime.fromisoformat(cell).replace(tzinfo=None) if "T" in cell else date.fromisoformat(cell)
            )
    return cell


def sheet_cell(sheet: Any, cell: Cell) -> Any:
    if not isinstance(cell, str):
        return cell
    return with_text(WriteOnlyCell(sheet), cell)


def with_text(cell: Any, text: str) -> Any:
    cell.value = _escape(_cut(text) if _is_too_long(text) else text)
    # Left to itself, openpyxl takes "=..." for a formula and "#N/A" for an error, and rounds numbers.
    cell.data_type = "n" if isinstance(text, Number) and _survives_as_number(text) else "s"
    return cell


def _survives_as_number(number: Number) -> bool:
    """Whether a spreadsheet shows the number exactly. It holds a double, and shows only fifteen digits."""
    double = float(number)
    return abs(double) < 10**_MAX_WHOLE_DIGITS and Decimal(repr(double)) == Decimal(number, Context(traps=[]))


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
