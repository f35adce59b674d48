"""Finding the row that names a table's columns, below whatever titles people put above it."""

import re
from dataclasses import dataclass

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


def find_header(file: InputFile, head: list[Row]) -> Header:
    """Finds the header in `head`, the table's first rows. Those may be empty, except the first."""
    if file.columns:
        return _given_header(list(file.columns), head)
    index = _skip_titles(file, head)
    place, cells = head[index]
    if index:
        title = quote(_filled(head[0][1])[0])
        file.guessed("titles", head[0][0], f"skipped as a title, from {title} down to the table.")
    names = [cell.strip() for cell in cells]
    filled = _filled(cells)
    if len(filled) == 1 and is_url(filled[0]):
        return Header(place, ["url" if name else "" for name in names], index, is_url_list=True)
    value = filled[0] if _is_date(filled[0]) else next(filter(_is_value, filled), None)
    if value:
        raise file.error(
            place,
            f"{quote(value)} looks like a value, but the first row must name the columns. "
            "Name them with --columns, add a header row above it, or rename that column.",
        )
    seen = set()
    for name in filled:
        if name in seen:
            raise file.error(place, f"two columns are named {quote(name)}. Rename one of them.")
        seen.add(name)
    _refuse_units(file, [row for row in head[index + 1 :] if _filled(row[1])])
    shown = ", ".join(map(quote, filled[:_NAMES_SHOWN])) + (", …" if len(filled) > _NAMES_SHOWN else "")
    file.guessed("header", place, f"read as the columns' names: {shown}. If it is a record, give --columns.")
    return Header(place, names, index + 1)


def _given_header(names: list[str], head: list[Row]) -> Header:
    """Builds a header from names that the user gave. A first row with the same names is skipped."""
    place, cells = head[0]
    if [cell.casefold() for cell in _filled(cells)] == [name.casefold() for name in names]:
        given = iter(names)
        return Header(place, [next(given) if cell.strip() else "" for cell in cells], 1)
    return Header(None, names, 0)


def _refuse_units(file: InputFile, rows: list[Row]) -> None:
    """Refuses a row of units, such as `,,EUR,kg`: only words, above columns of numbers."""
    if len(rows) < 3:
        return
    (place, cells), *others = rows
    used = [index for index, cell in enumerate(cells) if cell.strip()]
    numbers_below = all(index < len(row) and is_number(row[index]) for _, row in others for index in used)
    if used[0] > 0 and numbers_below and not any(map(is_number, cells)):
        raise file.error(
            place,
            f"this row has only {quote(cells[used[0]])} or the like above numbers, so it looks like units. "
            "Delete it, or move it down if it is a record.",
        )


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
        "Delete it if it is a title; otherwise delete the empty row below it.",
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
