"""An xlsx workbook. Cells become text, so a sheet gives the same records as its CSV."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import openpyxl

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.cells import cell_text
from guida_cli.formats.readers.header import Row
from guida_cli.formats.readers.sheet import UNCALCULATED, sheet_rows
from guida_cli.formats.readers.table import HEAD_ROWS, read_table
from guida_cli.formats.record import Record, is_url, quote

_MAX_INFLATION = 200


def read(file: InputFile) -> Iterator[Record]:
    # openpyxl warns of every feature that it would drop on saving, and we save nothing.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _explaining(file):
        _refuse_zip_bomb(file)
        book = openpyxl.load_workbook(file.binary(), read_only=True, keep_links=False)
        sheet = _choose_sheet(file, {sheet.title: sheet for sheet in book.worksheets})
    file.unit = f"sheet {quote(sheet.title)}, row"
    return read_table(file, _rows(file, sheet), pad=True)


@contextmanager
def _explaining(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise file.error(
            None,
            f"this is not an xlsx workbook, or it is damaged ({quote(str(error.__cause__ or error))}). "
            "Save it again as .xlsx or CSV, or name its real format with --format.",
        ) from None


def _refuse_zip_bomb(file: InputFile) -> None:
    with zipfile.ZipFile(file.binary()) as archive:
        for part in archive.infolist():
            if part.file_size > jsontext.MAX_BYTES + _MAX_INFLATION * part.compress_size:
                raise file.error(
                    None, f"the workbook unpacks to over {_MAX_INFLATION} times its size. Save it as CSV."
                )


def _choose_sheet(file: InputFile, sheets: dict[str, Any]) -> Any:
    names = ", ".join(map(quote, sheets))
    if file.sheet is not None:
        for title, sheet in sheets.items():
            if title.casefold() == file.sheet.casefold():
                return sheet
        raise file.error(None, f"there is no sheet {quote(file.sheet)}. Give --sheet one of {names}.")
    visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    filled = [sheet for sheet in visible if _first_rows(sheet)] or visible
    if len(filled) > 1 and [sheet for sheet in filled if not _is_notes(sheet)] != filled[:1]:
        raise file.error(None, f"several sheets could hold the records. Give --sheet one of {names}.")
    if others := ", ".join(quote(sheet.title) for sheet in filled[1:]):
        file.guessed("sheet", None, f"read only {quote(filled[0].title)}. For {others}, give --sheet.")
    return filled[0]


def _first_rows(sheet: Any) -> list[list[Any]]:
    return list(
        islice(([cell.value for cell in cells] for _, cells, _ in sheet_rows(sheet) if cells), HEAD_ROWS)
    )


def _is_notes(sheet: Any) -> bool:
    """Whether a sheet is only a few lines of prose, such as a "Read me"."""
    rows = _first_rows(sheet)
    texts = [row[0] for row in rows if len(row) == 1 and isinstance(row[0], str) and not is_url(row[0])]
    return len(texts) == len(rows) < HEAD_ROWS and any(" " in text for text in texts)


def _rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    previous = 0
    with _explaining(file):
        for place, cells, hidden in sheet_rows(sheet):
            if hidden and cells:
                file.guessed("hidden", place, "hidden and filtered rows are read too, from this one on.")
            if place > previous + 1:
                yield place - 1, []  # Empty rows are not saved, and one may set a title apart.
            # One more cell stands for the empty ones to the right.
            texts = [""] * (max((cell.column for cell in cells), default=0) + 1)
            for cell in cells:
                texts[cell.column - 1] = _text(file, cell)
            yield place, texts
            previous = place


def _text(file: InputFile, cell: Any) -> str:
    if cell.data_type == UNCALCULATED:
        raise file.error(
            cell.row,
            f"cell {cell.coordinate} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet program and save it.",
        )
    if cell.data_type == "e":
        raise file.error(cell.row, f"cell {cell.coordinate} shows {quote(cell.value)}. Correct or clear it.")
    return cell_text(cell)
