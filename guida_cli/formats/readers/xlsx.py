"""The sheets of an xlsx workbook. Its parts are found by their relationships, wherever a program has put them.

openpyxl's reader knows only Excel's layout. calamine drops number formats, and with them a code's leading zeros.
Both show a formula that was never calculated as an empty cell.
"""

import posixpath
from collections.abc import Iterator
from functools import cached_property, partial
from typing import IO, Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from defusedxml.ElementTree import parse
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from guida_cli.formats.readers.cells import cell_text, error_cell, uncalculated_cell
from guida_cli.formats.readers.sheets import Cell, Sheet, SheetRow, elements, local

# Built-in formats of East Asian and Thai editions. Some are a date in one and a time in another; the value tells which.
_REGIONAL_FORMATS = {
    **dict.fromkeys([*range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81], "yyyy-mm-dd"),
    **dict.fromkeys([32, 33, *range(75, 79), 80], "hh:mm:ss"),
    79: "[h]:mm:ss",
}
_TRUE = ("1", "true")


class Workbook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}
        [part] = (target for kind, target in self._related("").values() if kind == "officeDocument")
        self._root, self._parts = self._tree(part), self._related(part)
        is_1904 = any(one.get("date1904") in _TRUE for one in self._root.iterfind("{*}workbookPr"))
        self._epoch = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
        # XlsxWriter, and pandas through it, saves 0 as each formula's result, and sets this.
        self._awaits_calculation = any(
            one.get("fullCalcOnLoad") in _TRUE for one in self._root.iterfind("{*}calcPr")
        )

    def sheets(self) -> Iterator[Sheet]:
        for sheet in self._root.iterfind("{*}sheets/{*}sheet"):
            kind, part = self._parts[{local(name): value for name, value in sheet.items()}["id"]]
            if kind == "worksheet":
                yield Sheet(
                    sheet.get("name", ""),
                    sheet.get("state", "visible") == "visible",
                    partial(self._rows, part),
                )

    def _rows(self, part: str) -> Iterator[SheetRow]:
        number = 0
        for row, _ in elements(self._open(part), "row"):
            number, column, cells = int(row.get("r") or number + 1), 0, []
            for element in row.iterfind("{*}c"):
                letters = element.get("r", "").rstrip("0123456789")
                column = column_index_from_string(letters) if letters else column + 1
                if cell := self._cell(element, column):
                    cells.append(cell)
            yield SheetRow(number, cells, row.get("hidden") in _TRUE)

    def _cell(self, element: Element, column: int) -> Cell | None:
        kind, parts = element.get("t", "n"), {local(part.tag): part for part in element}
        saved = _text_in(parts["is"]) if "is" in parts else parts["v"].text if "v" in parts else None
        if "f" in parts and self._lacks_result(kind, saved, has_value="v" in parts):
            return uncalculated_cell(column)
        if not saved:
            return None
        if kind == "e":
            return error_cell(column, saved)
        if kind in ("s", "str", "inlineStr"):
            return Cell(column, cell_text(self._strings[int(saved)] if kind == "s" else saved), is_text=True)
        style = self._formats.get(int(element.get("s") or 0), "")
        value: Any = saved in _TRUE if kind == "b" else from_ISO8601(saved) if kind == "d" else _number(saved)
        if kind == "n" and style and is_date_format(style):
            try:
                value = from_excel(value, self._epoch, timedelta=is_timedelta_format(style))
            except (OverflowError, ValueError):
                return Cell(
                    column, "", problem=f"is formatted as a date, which {saved} cannot be. Correct it."
                )
        return Cell(column, cell_text(value, style))

    def _lacks_result(self, kind: str, saved: str | None, *, has_value: bool) -> bool:
        """Whether a formula's cell has no result, or only what a library writes in place of one."""
        if self._awaits_calculation and saved in ("0", "0.0") and kind != "b":
            return True
        # The result "" is saved as an empty value with the type "str".
        return not saved and not (kind == "str" and has_value)

    @cached_property
    def _strings(self) -> list[str]:
        parts = (part for kind, part in self._parts.values() if kind == "sharedStrings")
        return [_text_in(item) for part in parts for item, _ in elements(self._open(part), "si")]

    @cached_property
    def _formats(self) -> dict[int, str]:
        """By style. A plain number has none."""
        trees = [
            self._tree(part)
            for kind, part in self._parts.values()
            if kind == "styles" and part in self._names
        ]
        own = (one for tree in trees for one in tree.iterfind("{*}numFmts/{*}numFmt"))
        codes = {**BUILTIN_FORMATS, **_REGIONAL_FORMATS, 0: ""}
        codes |= {int(one.get("numFmtId", "")): one.get("formatCode", "") for one in own}
        styles = (one for tree in trees for one in tree.iterfind("{*}cellXfs/{*}xf"))
        return {index: codes.get(int(one.get("numFmtId") or 0), "") for index, one in enumerate(styles)}

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the name of each part that it refers to, by id."""
        folder, name = posixpath.split(part)
        return {
            one.get("Id", ""): (
                one.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, unquote(one.get("Target", ""))))
                .lstrip("/")
                .lower(),
            )
            for one in self._tree(posixpath.join(folder, "_rels", f"{name}.rels"))
        }

    def _open(self, part: str) -> IO[bytes]:
        if part not in self._names:
            raise ValueError(f"it has no {part}")
        return self._archive.open(self._names[part])

    def _tree(self, part: str) -> Element:
        with self._open(part) as source:
            root = parse(source).getroot()
        assert root is not None
        return root


def _text_in(item: Element) -> str:
    """Without the readings that Japanese text carries beside it."""
    runs = (
        part if local(part.tag) == "t" else part.find("{*}t")
        for part in item
        if local(part.tag) in ("t", "r")
    )
    return "".join(run.text or "" for run in runs if run is not None)


def _number(text: str) -> int | float:
    return int(text) if text.lstrip("-").isdigit() else float(text)
