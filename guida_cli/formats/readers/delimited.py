"""CSV and TSV, with whichever separator the file uses."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import Literal

from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.header import Row
from guida_cli.formats.readers.table import HEAD_ROWS, read_table
from guida_cli.formats.record import Record, is_url

# A tie goes to the earlier one: semicolon files are full of decimal commas.
SEPARATORS = "\t;,|"
_SEP_LINE = re.compile(r'"?sep=(?P<separator>[^"\n])"?[,;\t ]*(\n|$)', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_NO_SEPARATOR = "\x1f"


def read_csv(file: InputFile) -> Iterator[Record]:
    return _read(file, usual=",")


def read_tsv(file: InputFile) -> Iterator[Record]:
    return _read(file, usual="\t")


def _read(file: InputFile, usual: str) -> Iterator[Record]:
    head = file.head()
    if head.lstrip().startswith(("{", "[{", "[\n", "<?xml", "<!", "<html")):
        raise file.error(
            1, "this looks like JSON, XML or HTML and not a table. Name its format with --format."
        )
    declared = _SEP_LINE.match(head)
    if file.header_row:
        head = "".join(
            line.rstrip("\r\n") + "\n"
            for line in islice(file.lines(), file.header_row - 1, file.header_row + HEAD_ROWS)
        )
    unquoted = _QUOTED.sub("_", head[declared.end() if declared and not file.header_row else 0 :])
    lines = [line for line in unquoted.split("\n") if line.strip() and not line.startswith("# ")][:HEAD_ROWS]
    separator = declared["separator"] if declared else _find_separator(lines, usual)
    first = next((line.rstrip(separator + " ") for line in lines if separator in line), "")
    spaced = 0 < first.count(separator) == first.count(separator + " ")
    skip = file.header_row - 1 if file.header_row else int(bool(declared))
    return read_table(file, _rows(file, separator, spaced, skip), pad=False)


def _find_separator(lines: list[str], usual: str) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreeing_lines(separator: str) -> int:
        return max(Counter(filter(None, (line.count(separator) for line in lines))).values(), default=0)

    if lines and _is_one_cell(lines[0]):
        urls = list(dropwhile(lambda line: _is_one_cell(line) and not is_url(line), lines))
        if all(map(is_url, urls)) and any(map(_is_one_cell, urls)):
            return _NO_SEPARATOR  # A URL may hold commas and semicolons.
        if usual == "\t":
            return usual
    best = max(SEPARATORS, key=agreeing_lines)
    in_first_line = bool(lines) and best in lines[0]
    return best if in_first_line or agreeing_lines(best) > max(1, len(lines) // 3) else usual


def _is_one_cell(line: str) -> bool:
    return not any(separator in line for separator in SEPARATORS)


def _has_bare_quotes(file: InputFile, skip: int) -> bool:
    """Databases write TSV with no quoting at all. That shows where a quote cannot be read as one."""
    if not any('"' in block for block in file.blocks()):
        return False
    try:
        deque(csv.reader(islice(file.lines(), skip, None), delimiter="\t", strict=True), 0)
    except csv.Error:
        file.guessed(
            "quotes", None, "its quotes are read as part of the text, since not all of them enclose a cell."
        )
        return True
    return False


def _rows(file: InputFile, separator: str, spaced: bool, skip: int) -> Iterator[Row]:
    csv.field_size_limit(jsontext.MAX_BYTES)
    quoting: Literal[0, 3] = (
        csv.QUOTE_NONE if separator == "\t" and _has_bare_quotes(file, skip) else csv.QUOTE_MINIMAL
    )
    lines = islice(file.lines(), skip, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True, quoting=quoting)
    place = 1 + skip
    try:
        for cells in reader:
            yield place, cells
            place = reader.line_num + 1 + skip
    except csv.Error as error:
        if "expected after" in str(error):
            problem = f"a quoted cell in this row has text after its closing quote, on line {reader.line_num + skip}"
        elif "field limit" in str(error):
            problem = f"a quote is never closed, or {jsontext.too_large()}"
        else:
            problem = "a quote in this row is never closed"
        raise file.error(
            place, f'{problem}. Put quotes around the whole cell, and write a quote inside it as "".'
        ) from None
