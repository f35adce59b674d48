"""Writing a collection's rows to a file."""

import pkgutil
from collections.abc import Collection, Iterable
from typing import BinaryIO

from guida_cli.errors import UsageError
from guida_cli.formats.record import quote
from guida_cli.formats.writers.row import AnyRow, Row

__all__ = ["WRITE_FORMATS", "Row", "write_rows"]

# Imported when needed, since openpyxl and yaml are slow to load.
_WRITERS = {
    "jsonl": "json_rows:write_lines",
    "json": "json_rows:write_list",
    "csv": "delimited:write",
    "yaml": "yaml_document:write",
    "xlsx": "workbook:write",
}
WRITE_FORMATS = tuple(_WRITERS)


def write_rows(
    rows: Iterable[AnyRow], format: str, out: BinaryIO, *, truncate: bool = False, dates: Collection[str] = ()
) -> int:
    """Writes the rows in one pass and in constant memory, and returns their count. `out` may be a pipe.

    `dates` are the fields that a workbook is to have as dates.
    """
    if format not in _WRITERS:
        raise UsageError(
            f"guida cannot write the format {quote(format)}. Use one of {', '.join(WRITE_FORMATS)}."
        )
    write = pkgutil.resolve_name(f"guida_cli.formats.writers.{_WRITERS[format]}")
    count: int = write(rows, out, truncate=truncate, dates=dates) if format == "xlsx" else write(rows, out)
    return count
