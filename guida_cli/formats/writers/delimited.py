"""CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

from guida_cli.formats.writers.row import AnyRow
from guida_cli.formats.writers.table import Cell, tabulate

_starts_formula = re.compile(r"[\t\r]|[\s\0]*[=+\-@]").match
_is_negative_number = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?").fullmatch
_TERMINAL_CONTROLS = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if chr(code) != "\n"}


def write(rows: Iterable[AnyRow], out: BinaryIO, columns: Sequence[str] = ()) -> int:
    show = _terminal_text if out.isatty() else _text
    with tabulate(rows, columns) as table:
        if not table.is_ascii:
            out.write(codecs.BOM_UTF8)  # Without it, Excel reads UTF-8 as the local code page.
        writer = csv.writer(codecs.getwriter("utf-8")(out))
        writer.writerows(map(show, cells) for cells in chain([table.header], table))
        return table.count


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return "'" + cell if _starts_formula(cell) and not _is_negative_number(cell) else cell
    return "" if cell is None else str(cell).lower()


def _terminal_text(cell: Cell) -> str:
    return _text(cell).translate(_TERMINAL_CONTROLS)
