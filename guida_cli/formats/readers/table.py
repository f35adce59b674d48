"""Rows of text cells, from CSV or a workbook, as records named by the header."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

import msgspec

from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.header import (
    Header,
    Row,
    find_header,
    is_number,
    is_row_number,
    no_such_header,
)
from guida_cli.formats.record import Record, is_url, quote

HEAD_ROWS = 30
_is_total = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE).fullmatch


def is_empty(row: Row) -> bool:
    return not "".join(row[1]).strip()


def read_table(file: InputFile, rows: Iterator[Row], *, pad: bool) -> Iterator[Record]:
    """Yields a table's records. With `pad`, a short row gets empty cells; without it, that row is an error."""
    if file.header_row or file.skip_rows:
        rows = (row for row in rows if file.takes_row(row[0]))
    head = list(islice(dropwhile(is_empty, rows), HEAD_ROWS))
    if not head and file.header_row:
        raise no_such_header(file)
    if not head:
        return
    header = find_header(file, head)
    body = head[header.first_record :]
    columns = _Columns(file, header, body, pad)
    names, encode = columns.names, msgspec.json.Encoder().encode
    # The usual row is handled here with as few calls as can be: this loop sets the speed of an import.
    usual_width = len(names) if names == header.names and not header.is_url_list else -1
    last_name, record = names[-1], None
    for place, cells in chain(body, rows):
        if len(cells) != usual_width or not cells[0].strip() or cells[-1] == last_name:
            cells = columns.fit(place, cells)
            if not cells:
                continue
        value = dict(zip(names, cells))  # noqa: B905 (a keyword makes zip three times as slow to start)
        text = encode(value).decode()
        small = len(text) <= jsontext.ALWAYS_WITHIN_LIMITS
        record = Record(text, value, place) if small else file.record(text, value, place)
        yield record
    if record:
        _refuse_totals(file, record)


class _Columns:
    def __init__(self, file: InputFile, header: Header, first_rows: list[Row], pad: bool) -> None:
        self.names = [name for name in header.names if name]
        self._file = file
        self._header = header
        self._pad = pad
        self._named = [index for index, name in enumerate(header.names) if name]
        self._unnamed = [index for index, name in enumerate(header.names) if not name]
        # Some programs end every row with a separator, except the header.
        narrowest = min((len(row[1]) for row in first_rows if not is_empty(row)), default=0)
        self._most_cells = max(len(header.names), narrowest)

    def fit(self, place: int, cells: list[str]) -> list[str]:
        """The cells of the named columns, or none if the row is no record."""
        if is_empty((place, cells)):
            return []
        width = self._named[-1] + 1
        if len(cells) < width:
            if not self._pad:
                raise self._file.error(
                    place,
                    f"the row has {len(cells)} of the {width} cells that "
                    f"{self._the_header} calls for. Add the others, even if empty, or give --skip-rows {place}. "
                    "If the names are in another row, give --header-row.",
                )
            cells = cells + [""] * (width - len(cells))
        for index in chain(self._unnamed, range(len(self._header.names), len(cells))):
            is_its_number = not index and self._header.numbers_rows and is_row_number(cells[0])
            if index < len(cells) and cells[index].strip() and not is_its_number:
                raise self._file.error(place, self._nameless(index, cells[index]))
        if len(cells) > self._most_cells and not self._pad:
            raise self._file.error(
                place,
                f"the row has {len(cells)} cells, and {self._the_header} has {width}. "
                "Remove the extra separator, or put quotes around the cell that it belongs to.",
            )
        named = [cells[index] for index in self._named]
        if self._header.is_url_list:
            return [self._url(place, named[0].strip())]
        return [] if self._repeats_header(named) else named

    @property
    def _header_place(self) -> str:
        return f"{self._file.unit.rpartition(' ')[2]} {self._header.place}"

    @property
    def _the_header(self) -> str:
        return f"the header on {self._header_place}" if self._header.place else "--columns"

    def _nameless(self, index: int, cell: str) -> str:
        if not self._header.place:
            return f"column {index + 1} holds {quote(cell)} but has no name. Add one to --columns."
        problem = f"column {index + 1} holds {quote(cell)} but has no name on {self._header_place}. "
        fix = "If the names are in another row, give --header-row. To name the columns yourself, give --columns."
        return problem + fix + ("" if self._pad else " A cell with the separator in it needs quotes.")

    def _url(self, place: int, cell: str) -> str:
        if not is_url(cell):
            raise self._file.error(place, f"{quote(cell)} is not a URL. Correct it, or add a header row.")
        return cell

    def _repeats_header(self, cells: list[str]) -> bool:
        """Whether a row repeats the header, perhaps with a byte order mark, as in files joined end to end."""
        return len(cells) > 1 and [cells[0].lstrip("\ufeff").strip('"'), *cells[1:]] == self.names


def _refuse_totals(file: InputFile, last: Record) -> None:
    label, *others = (cell.strip() for cell in last.value.values())
    if _is_total(label) and any(others) and all(map(is_number, filter(None, others))):
        raise file.error(
            last.place,
            f"the last row, {quote(label)}, looks like totals and not a record. "
            f"To leave it out, give --skip-rows {last.place}. If it is a record, move it up.",
        )
