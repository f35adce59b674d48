"""JSON Lines, and a JSON list with a row on each line."""

from collections.abc import Iterable
from typing import BinaryIO

from guida_cli.formats.writers.row import AnyRow


def write_lines(rows: Iterable[AnyRow], out: BinaryIO) -> int:
    count = 0
    for row in rows:
        out.write(_encode(row) + b"\n")
        count += 1
    return count


def write_list(rows: Iterable[AnyRow], out: BinaryIO) -> int:
    count = 0
    for row in rows:
        out.write((b",\n" if count else b"[\n") + _encode(row))
        count += 1
    out.write(b"\n]\n" if count else b"[]\n")
    return count


def _encode(row: AnyRow) -> bytes:
    # For half a surrogate pair, Python's backslash escape is JSON's too.
    return row.as_json().encode(errors="backslashreplace")
