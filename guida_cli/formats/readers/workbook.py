"""An xlsx or ods workbook. Cells become text, so a sheet gives the same records as its CSV."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from openpyxl.utils.cell import get_column_letter

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers import ods, xlsx
from guida_cli.formats.readers.header import Row
from guida_cli.formats.readers.sheets import Cell, Sheet
from guida_cli.formats.readers.table import HEAD_ROWS, read_table
from guida_cli.formats.record import Record, is_url, quote

_MAX_INFLATION = 200


def read(file: InputFile) -> Iterator[Record]:
    with _explaining(file):
        archive = zipfile.ZipFile(file.binary())
        _refuse_zip_bomb(file, archive)
        sheets = ods.sheets(archive) if ods.CONTENT in archive.namelist() else xlsx.Workbook(archive).sheets()
        sheet = _choose_sheet(file, {sheet.title: sheet for sheet in sheets})
    file.unit = f"sheet {quote(sheet.title)}, row"
    return read_table(file, _rows(file, sheet), pad=True)


@contextmanager
def _explaining(file: InputFile) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # Any part of a damaged file may be missing, or hold anything.
        raise file.error(
            None,
            f"this is not an xlsx or ods workbook, or it is damaged ({quote(str(error.__cause__ or error))}). "
            "Save it again as .xlsx or CSV, or name its real format with --format.",
        ) from None


def _refuse_zip_bomb(file: InputFile, archive: zipfile.ZipFile) -> None:
    for part in archive.infolist():
        if part.file_size > jsontext.MAX_BYTES + _MAX_INFLATION * part.compress_size:
            raise file.error(
                None, f"the workbook unpacks to over {_MAX_INFLATION} times its size. Save it as CSV."
            )


def _choose_sheet(file: InputFile, sheets: dict[str, Sheet]) -> Sheet:
    names = ", ".join(map(quote, sheets))
    if file.sheet is not None:
        for title, sheet in sheets.items():
            if title.casefold() == file.sheet.casefold():
                return sheet
        raise file.error(None, f"there is no sheet {quote(file.sheet)}. Give --sheet one of {names}.")
    visible = [sheet for sheet in sheets.values() if sheet.is_visible]
    filled = [sheet for sheet in visible if _first_rows(sheet)] or visible
    if len(filled) > 1 and [sheet for sheet in filled if not _is_notes(sheet)] != filled[:1]:
        raise file.error(None, f"several sheets could hold the records. Give --sheet one of {names}.")
    if others := ", ".join(quote(sheet.title) for sheet in filled[1:]):
        file.guessed("sheet", None, f"read only {quote(filled[0].title)}. For {others}, give --sheet.")
    return filled[0]


def _first_rows(sheet: Sheet) -> list[list[Cell]]:
    return list(islice((row.cells for row in sheet.rows() if row.cells), HEAD_ROWS))


def _is_notes(sheet: Sheet) -> bool:
    """Whether a sheet is only a few lines of prose, such as a "Read me"."""
    rows = _first_rows(sheet)
    texts = [row[0].text for row in rows if len(row) == 1 and row[0].is_text and not is_url(row[0].text)]
    return len(texts) == len(rows) < HEAD_ROWS and any(" " in text for text in texts)


def _rows(file: InputFile, sheet: Sheet) -> Iterator[Row]:
    previous = 0
    with _explaining(file):
        for row in filter(lambda row: file.takes_row(row.number), sheet.rows()):
            place = row.number
            if row.is_hidden and row.cells:
                file.guessed("hidden", place, "hidden and filtered rows are read too, from this one on.")
            if place > previous + 1:
                yield place - 1, []  # Empty rows are not saved, and one may set a title apart.
            # One more cell stands for the empty ones to the right.
            texts = [""] * (max((cell.column for cell in row.cells), default=0) + 1)
            for cell in row.cells:
                if cell.problem:
                    raise file.error(place, f"cell {get_column_letter(cell.column)}{place} {cell.problem}")
                texts[cell.column - 1] = cell.text
            yield place, texts
            previous = place
