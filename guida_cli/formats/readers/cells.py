"""A workbook cell's value as text."""

import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from openpyxl.utils.escape import unescape

from guida_cli.formats.readers.sheets import Cell
from guida_cli.formats.record import quote

# One character of a number format for codes: a digit's place, or something shown as it stands.
_MASK_PART = re.compile(r'(?P<digit>0)|"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|(?P<plain>[-+() /])')


def error_cell(column: int, shown: str) -> Cell:
    return Cell(column, "", problem=f"shows {quote(shown)}. Correct or clear it.")


def cell_text(value: Any, number_format: str = "") -> str:
    match value:
        case str(text):
            return _unescape(text)
        case bool(flag):
            return "TRUE" if flag else "FALSE"
        case int(number):
            return _padded(str(number), number_format)
        case float(number):
            # A spreadsheet shows 15 digits, which hides the noise in 0.1 + 0.2.
            digits = str(int(number)) if 1e15 <= abs(number) < 1e16 else f"{Decimal(f'{number:.15g}'):f}"
            return _padded(digits, number_format)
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


def _padded(number: str, number_format: str) -> str:
    """Pads a number with zeros as its format says: 1067 under 00000 is 01067."""
    mask = _mask(number_format)
    if not mask or not number.isdigit():
        return number
    places = mask.count(None)
    digits = number.zfill(places)
    overflow = len(digits) - places + 1
    fill = iter([digits[:overflow], *digits[overflow:]])
    return "".join(next(fill) if part is None else part for part in mask)


@lru_cache(maxsize=256)
def _mask(number_format: str) -> tuple[str | None, ...]:
    """Splits a format such as 000-0000 into texts, with None for each digit. Empty for any other format."""
    section = re.sub(r"\[[^]]*]", "", number_format.partition(";")[0])
    if "[<" in number_format or "[>" in number_format or _MASK_PART.sub("", section):
        return ()
    mask = tuple(
        None if part["digit"] else part[part.lastindex or 0] for part in _MASK_PART.finditer(section)
    )
    return mask if mask.count(None) > 1 else ()
