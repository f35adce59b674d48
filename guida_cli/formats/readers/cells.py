"""A workbook cell's value as text."""

from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from openpyxl.utils.escape import unescape

from guida_cli.formats.readers.code_formats import as_shown
from guida_cli.formats.readers.sheets import Cell
from guida_cli.formats.record import quote


def error_cell(column: int, shown: str) -> Cell:
    return Cell(column, "", problem=f"shows {quote(shown)}. Correct or clear it.")


def uncalculated_cell(column: int) -> Cell:
    # LibreOffice keeps the zeros that stand for results, unless it is told to recalculate.
    advice = "Open the workbook in Excel, or in LibreOffice and press Ctrl+Shift+F9, and save it."
    return Cell(column, "", problem=f"has a formula that was never calculated. {advice}")


def cell_text(value: Any, number_format: str = "") -> str:
    match value:
        case str(text):
            return _unescape(text)
        case bool(flag):
            return "TRUE" if flag else "FALSE"
        case int(number):
            return as_shown(str(number), number_format)
        case float(number):
            # A spreadsheet shows 15 digits, which hides the noise in 0.1 + 0.2.
            digits = str(int(number)) if 1e15 <= abs(number) < 1e16 else f"{Decimal(f'{number:.15g}'):f}"
            return as_shown(digits, number_format)
        case datetime() as moment if moment.time() == time() and "h" not in number_format.lower():
            return moment.date().isoformat()
        case timedelta() as duration:
            minutes, seconds = divmod(round(abs(duration).total_seconds()), 60)
            return f"{'-' if duration.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case moment:
            return str(moment.isoformat())


def _unescape(text: str) -> str:
    """Decodes the _x000D_ escapes in which workbooks store control characters and surrogates."""
    if "_x" not in text:
        return text
    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
