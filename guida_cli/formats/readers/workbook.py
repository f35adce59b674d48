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
from guida_cli.formats.readers.table import HEAD_ROWS, read_table
from guida_cli.formats.record import Record, is_url, quote

_MAX_INFLATION = 200
_MAX_ROWS = 1_048_576


def read(file: InputFile) -> Iterator[Record]:
    # openpyxl warns of every feature that it would drop on saving, and we save nothing.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _explaining(file):
        _refuse_zip_bomb(file)
        sheet = _choose_sheet(file, _sheets(file, results=False))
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


def _sheets(file: InputFile, *, results: bool) -> dict[str, Any]:
    """With `results`, a formula's cell holds its saved result in place of the formula."""
    book = openpyxl.load_workbook(file.binary(), read_only=True, data_only=results, keep_links=False)
    sheets: list[Any] = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs declare too few rows, and openpyxl would stop there.
    return {sheet.title: sheet for sheet in sheets}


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
    return filled[0]


def _first_rows(sheet: Any) -> list[list[Any]]:
    rows = islice(sheet.iter_rows(values_only=True), _MAX_ROWS)
    return list(islice(filter(None, ([cell for cell in row if cell is not None] for row in rows)), HEAD_ROWS))


def _is_notes(sheet: Any) -> bool:
    """A few lines of prose, such as a "Read me"."""
    rows = _first_rows(sheet)
    texts = [row[0] for row in rows if len(row) == 1 and isinstance(row[0], str) and not is_url(row[0])]
    return len(texts) == len(rows) < HEAD_ROWS and any(" " in text for text in texts)


def _rows(file: InputFile, sheet: Any) -> Iterator[Row]:
    results = _result_rows(file, sheet.title)
    with _explaining(file):
        for place, cells in enumerate(sheet.iter_rows(), 1):
            if place > _MAX_ROWS:
                raise file.error(place, "a sheet cannot have this many rows. Save the records as CSV.")
            if formulas := [index for index, cell in enumerate(cells) if cell.data_type == "f"]:
                cells = next(row for number, row in results if number == place)
                for index in formulas:
                    _require_result(file, place, cells[index])
            for cell in cells:
                if cell.data_type == "e":
                    raise file.error(
                        place,
                        f"cell {cell.coordinate} shows {quote(str(cell.value))}. Correct or clear it.",
                    )
            # One more cell stands for the empty ones to the right, which a workbook leaves out.
            yield place, [*map(cell_text, cells), ""]


def _result_rows(file: InputFile, title: str) -> Iterator[tuple[int, Any]]:
    """openpyxl gives formulas or their results, not both. This second pass starts at the first formula."""
    yield from enumerate(_sheets(file, results=True)[title].iter_rows(), 1)


def _require_result(file: InputFile, place: int, cell: Any) -> None:
    if cell.value is None and cell.data_type != "str":
        raise file.error(
            place,
            f"cell {cell.coordinate} has a formula that was never calculated. "
            "Open the workbook in a spreadsheet program and save it.",
        )
