"""Finding the row that names a table's columns, below whatever titles people put above it."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from guida_cli.errors import UsageError
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.record import is_url, quote

Row = tuple[int, list[str]]
"""A row's position and its cells."""

_MOST_TITLES = 8
_NAMES_SHOWN = 5
# No one names a column with a URL, an email address or a number, unless the number is a year.
_is_value = re.compile(
    r"(?i)(\w+://|www\.).*|[^@\s]+@[^@\s.]+\.\S+|(?!(19|20)\d\d$)[-+]?\d+([.,]\d+)*"
).fullmatch
is_number = re.compile(r" *[-+]?\d[\d., ]*").fullmatch
is_row_number = re.compile(r" *(0|[1-9]\d{0,8})? *").fullmatch
_is_dashes = re.compile(r"[\s\u2013\u2014-]*").fullmatch
_is_date = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}([ T].*)?").fullmatch


@dataclass(frozen=True)
class Header:
    place: int | None
    """None if the file has no such row."""
    names: list[str]
    """One for each cell of the row, and empty where a column has no name."""
    first_record: int
    """The index of the first row after the header."""
    is_url_list: bool = False
    numbers_rows: bool = False
    """Its first column has no name, and only counts the rows."""


def find_header(file: InputFile, head: list[Row]) -> Header:
    """Finds the header in `head`, the table's first rows. Those may be empty, except the first."""
    if file.header_row and head[0][0] != file.header_row:
        raise no_such_header(file)
    if file.columns:
        return _given_header(file, list(file.columns), head)
    index = 0 if file.header_row else _skip_titles(file, head)
    place, cells = head[index]
    if index:
        title = quote(_filled(head[0][1])[0])
        file.guessed("titles", head[0][0], f"skipped as a title, from {title} down to the table.")
    names, filled = [cell.strip() for cell in cells], _filled(cells)
    if len(filled) == 1 and is_url(filled[0]) and not file.header_row:
        return Header(place, ["url" if name else "" for name in names], index, is_url_list=True)
    if not file.header_row:
        _refuse_values(file, place, filled)
        shown = ", ".join(map(quote, filled[:_NAMES_SHOWN])) + (", …" if len(filled) > _NAMES_SHOWN else "")
        file.guessed(
            "header", place, f"read as the columns' names: {shown}. If it is a record, give --columns."
        )
    if twice := next((name for name, times in Counter(filled).items() if times > 1), None):
        raise file.error(
            place,
            f"two columns are named {quote(twice)}. If the names are in another row, give --header-row. "
            f"To name the columns yourself, give --header-row {place} and --columns.",
        )
    first = _below_units(file, head, index + 1)
    return _with_row_names(file, Header(place, names, first), head[first:])


def no_such_header(file: InputFile) -> UsageError:
    return file.error(file.header_row, "--header-row names it, but no row with any text starts there.")


def _refuse_values(file: InputFile, place: int, names: list[str]) -> None:
    if value := names[0] if _is_date(names[0]) else next(filter(_is_value, names), None):
        raise file.error(
            place,
            f"{quote(value)} looks like a value, but the first row must name the columns. If this row does, give "
            f"--header-row {place}, and if a later one does, its number. If none does, name them with --columns.",
        )


def _with_row_names(file: InputFile, header: Header, body: list[Row]) -> Header:
    """pandas and R write the rows' numbers, or their names, in a first column that has no name."""
    firsts = [cells[0].strip() for _, cells in body if _filled(cells)]
    if header.names[0] or not (
        firsts and all(firsts) and all(header.names[1 : len(_filled(header.names)) + 1])
    ):
        return header
    if all(map(is_row_number, firsts)):
        file.guessed(
            "index", header.place, "left out the first column, which numbers the rows. --columns keeps it."
        )
        return replace(header, numbers_rows=True)
    if not file.header_row and _has_words_above_numbers([cells for _, cells in body if _filled(cells)]):
        return header
    name = next(
        name
        for name in ("index", *(f"index{n}" for n in range(2, len(header.names) + 2)))
        if name not in header.names
    )
    file.guessed("index", header.place, f"the first column has no name, and is read as {quote(name)}.")
    return replace(header, names=[name, *header.names[1:]])


def _has_words_above_numbers(rows: list[list[str]]) -> bool:
    """Whether the first of these may be a second row of names."""
    columns = list(zip(*rows, strict=False))[1:] if len(rows) > 1 else []
    return any(top.strip() and not is_number(top) and all(map(is_number, rest)) for top, *rest in columns)


def _given_header(file: InputFile, names: list[str], head: list[Row]) -> Header:
    """For names that the user gave. A first row that spells them, or all but the first, is skipped."""
    place, cells = head[0]
    found, wanted = [cell.casefold() for cell in _filled(cells)], [name.casefold() for name in names]
    if found == wanted:
        given = iter(names)
        header = Header(place, [next(given) if cell.strip() else "" for cell in cells], 1)
        return replace(header, numbers_rows=not header.names[0])
    return Header(None, names, int(bool(file.header_row) or found == wanted[1:]))


def _below_units(file: InputFile, head: list[Row], first: int) -> int:
    """Passes over a row of dashes. Refuses one of units, such as `,,EUR,kg`: only words, above columns of numbers."""
    rows = [(index, *row) for index, row in enumerate(head[first:], first) if _filled(row[1])]
    if not rows:
        return first
    (index, place, cells), *others = rows
    used = [column for column, cell in enumerate(cells) if not _is_dashes(cell)]
    if not used and len(_filled(head[first - 1][1])) > 1:
        file.guessed("units", place, "skipped, since it has only dashes.")
        return index + 1
    numbers_below = all(column < len(row) and is_number(row[column]) for *_, row in others for column in used)
    if len(others) > 1 and used and used[0] > 0 and numbers_below and not any(map(is_number, cells)):
        raise file.error(
            place,
            f"this row has only {quote(cells[used[0]])} or the like above numbers, so it looks like units. "
            f"To leave it out, give --skip-rows {place}. If it is a record, move it down.",
        )
    return first


def _skip_titles(file: InputFile, head: list[Row]) -> int:
    rows = [(index, filled) for index, (_, cells) in enumerate(head) if (filled := _filled(cells))]
    width = max(len(filled) for _, filled in rows)
    while len(rows) > 1 and _is_comment(rows[0][1], width):
        del rows[0]
    top = rows[0][0]
    titles = next(
        (count for count, (_, filled) in enumerate(rows) if not _is_title(filled, width)), len(rows)
    )
    if all(len(filled) == 1 for _, filled in rows):
        return _skip_title_of_one_column(file, head, rows)
    if not 0 < titles <= min(_MOST_TITLES, len(rows) - 1):
        return top
    index, names = rows[titles]
    is_table = sum(len(filled) > 1 for _, filled in rows[titles:]) > len(rows[titles:]) / 2
    set_apart = index > rows[titles - 1][0] + 1
    # A spreadsheet pads a title to the table's width. Unpadded, or as one word, it may be a column's name.
    padded = len(head[top][1]) > 1 and len(names) > 2 and " " in rows[0][1][0]
    return index if is_table and (set_apart or padded) else top


def _skip_title_of_one_column(file: InputFile, head: list[Row], rows: list[tuple[int, list[str]]]) -> int:
    """Skips the title of a one-column table, which only an empty row below it tells from a record."""
    if len(rows) < 3:
        return rows[0][0]
    (first, [title]), (second, [name]), (third, [value]) = rows[:3]
    if second == first + 1 or third > second + 1 or _is_value(title) or _is_value(name):
        return first
    if _is_value(value):
        return second
    raise file.error(
        head[first][0],
        f"{quote(title)} could be a title or the column's name. "
        f"Give --header-row {head[second][0]} if it is a title, and otherwise --header-row {head[first][0]}.",
    )


def _filled(cells: list[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def _is_comment(filled: list[str], width: int) -> bool:
    """Whether a row is a comment. A header may start with "#" too, but it is as wide as its table."""
    text = filled[0]
    if text.startswith("# ") and (len(filled) == 1 or ": " in text):
        return True
    return text.startswith("#") and len(filled) <= width // 2


def _is_title(filled: list[str], width: int) -> bool:
    labelled = len(filled) == 2 < width and filled[0].endswith(":")
    return labelled or (len(filled) == 1 and not _is_value(filled[0]))
