"""The sheets of an OpenDocument workbook, as LibreOffice saves it."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import partial
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from guida_cli.formats.readers.cells import cell_text, error_cell, uncalculated_cell
from guida_cli.formats.readers.sheets import MOST_COLUMNS, Cell, Sheet, SheetRow, elements, local

CONTENT = "content.xml"

_MOST_REPEATED_CELLS = 1_000_000
_MOST_SPACES = 10_000
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")
_CODE = re.compile(r"[A-Za-z+-]*[\d()/. -]+")
_DECIMAL = re.compile(r"[\d ]+\.\d+")
_CODE_SEPARATOR = re.compile(r"\d[)/-] ?\d|\d[ .]\d{1,2}[ .]\d")


def sheets(archive: ZipFile) -> Iterator[Sheet]:
    hidden = set()
    for element, ancestors in elements(archive.open(CONTENT), "table-properties", "table-row", "table"):
        own = _attributes(element)
        if local(element.tag) == "table" and local(ancestors[-1].tag) == "spreadsheet":
            yield Sheet(
                own["name"], own.get("style-name") not in hidden, partial(_rows, archive, own["name"])
            )
        elif own.get("display") == "false":
            hidden.add(_attributes(ancestors[-1]).get("name"))


def _rows(archive: ZipFile, title: str) -> Iterator[SheetRow]:
    number = repeated = 0
    for row, ancestors in elements(archive.open(CONTENT), "table-row"):
        if _attributes(ancestors[3]).get("name") != title:
            continue
        own, cells = _attributes(row), list(_cells(row))
        times = int(own.get("number-rows-repeated", 1))
        if (
            repeated := repeated + (times - 1) * len(cells) + max(len(cells) - 100 * len(row), 0)
        ) > _MOST_REPEATED_CELLS:
            raise ValueError(f"it repeats more than {_MOST_REPEATED_CELLS:,} cells")
        for copy in range(1, times + 1) if cells else ():
            yield SheetRow(number + copy, cells, own.get("visibility", "visible") != "visible")
        number += times


def _cells(row: Element) -> Iterator[Cell]:
    column = 0
    for element in row:
        own = _attributes(element)
        times = int(own.get("number-columns-repeated", 1))
        shown = "\n".join(map(_text_in, element.iterfind("{*}p")))
        if "formula" in own and not (len(element) or "value-type" in own):
            yield uncalculated_cell(column + 1)
        elif (shown or "value" in own) and local(element.tag) == "table-cell":
            if column + times > MOST_COLUMNS:
                raise ValueError(f"it has more than {MOST_COLUMNS:,} columns")
            yield from (_cell(column + copy, own, shown) for copy in range(1, times + 1))
        column += times


def _cell(column: int, own: dict[str, str], shown: str) -> Cell:
    match own.get("value-type"):
        case "error":
            return error_cell(column, shown)
        case "float" | "percentage" | "currency" as kind:
            text = cell_text(float(own["value"]))
            return Cell(column, shown if kind == "float" and _is_a_code(shown, text) else text)
        case "date":
            moment = own["date-value"]
            return Cell(column, cell_text((datetime if "T" in moment else date).fromisoformat(moment), "h"))
        case "time" if parts := _DURATION.fullmatch(own["time-value"]):
            span = timedelta(hours=int(parts[2]), minutes=int(parts[3]), seconds=float(parts[4]))
            return Cell(
                column, cell_text(-span if parts[1] else span if span.days else (datetime.min + span).time())
            )
        case "boolean":
            return Cell(column, cell_text(own["boolean-value"] == "true"))
    return Cell(column, shown, is_text=True)


def _is_a_code(shown: str, number: str) -> bool:
    """Whether its format puts digits before it, as `00000` does, or sets it out as no quantity is."""
    digits = re.sub(r"\D", "", shown)
    if not (_CODE.fullmatch(shown) and digits.endswith(number)) or _DECIMAL.fullmatch(shown):
        return False
    return digits != number or bool(_CODE_SEPARATOR.search(shown))


def _text_in(element: Element) -> str:
    own = {
        "s": " " * min(int(_attributes(element).get("c", 1)), _MOST_SPACES),
        "tab": "\t",
        "line-break": "\n",
    }
    return own.get(local(element.tag), element.text or "") + "".join(
        _text_in(one) + (one.tail or "") for one in element
    )


def _attributes(element: Element) -> dict[str, str]:
    """LibreOffice's own `value-type` comes after the standard's, and is the one that tells an error."""
    return {local(name): value for name, value in element.items()}
