"""Tables that Markdown can hold. Grids of other elements become tables, and tables of blocks become those blocks."""

import copy
import re

from turbohtml import Element, Text, XPath

from guida_cli.pages.markdown.tree import children_of, label

BREAK = "guida-break"
"""A line break in a cell."""

_MOST_ADDED_CELLS = 100_000
_LONGEST_REPEAT = 200
_IS_IRREGULAR = XPath(
    "boolean(.//tr[count(*) != $width or */@colspan or */@rowspan] | (.//tr)[position() > 1][parent::thead or not(td)])"
)
_BLOCKS = "p, div, pre, ul, ol, dl, blockquote, h1, h2, h3, h4, h5, h6"
_COLUMNS = re.compile(r"(two|three|four)-column-")
_COUNTS = {"two": 2, "three": 3, "four": 4}
_ROLES = {"table": "table", "grid": "table", "rowgroup": "tbody", "row": "tr", "columnheader": "th"}
_ROLES |= {"rowheader": "td", "cell": "td", "gridcell": "td"}


def gather(page: Element, classes: str) -> None:
    """Javadoc lays its tables out with a CSS grid."""
    for grid in page.select("div.summary-table, div.details-table") if "-column-" in classes else ():
        if named := _COLUMNS.search(grid.attr("class") or ""):
            cells, width = children_of(grid), _COUNTS[named[1]]
            grid.tag = "table"
            for place, cell in enumerate(cells):
                if not place % width:
                    grid.append(row := Element("tr"))
                cell.tag = "th" if cell.has_class("table-header") else "td"
                row.append(cell)


def tidy(content: Element) -> None:
    found = content.select("table, div[role=table], div[role=grid]")
    for table in reversed([content, *found] if content.tag == "table" else found):
        if table.tag == "div":
            _from_roles(table)
        if table.tag == "table":
            _unroll(table) if _holds_blocks(table) else _square(table)


def _from_roles(grid: Element) -> None:
    rows = [children_of(row) for row in grid.select("[role=row]")]
    if rows and all(cell.attr("role") in _ROLES for row in rows for cell in row):
        lines = [Element("tr") for _ in rows]
        grid.clear()
        grid.tag = "table"
        grid.extend(lines)
        for line, cells in zip(lines, rows, strict=True):
            for cell in cells:
                cell.tag = "th" if cell.attr("role") == "columnheader" else "td"
                line.append(cell)


def _holds_blocks(table: Element) -> bool:
    """A cell of Markdown has one line. Code never fits, and other blocks do only where the table is one of data."""
    if table.attr("role") == "presentation" or table.select_one("pre, table, [data-unrolled]"):
        return True
    if not table.select_one("tr + tr, td + td, th"):
        return True
    return not table.select_one("th") and bool(table.select_one("h1, h2, h3, ul, blockquote, p + p"))


def _square(table: Element) -> None:
    """Markdown has one row of headings and no spans. A cell is repeated down its rows, and padded along its columns."""
    for line_break in list(table.iter_elements("br")):
        line_break.tag = BREAK
    first = table.select_one("tr")
    if not (first and _IS_IRREGULAR(table, width=len(children_of(first)))):
        return
    rows = table.select("tr")
    room = _MOST_ADDED_CELLS
    above: dict[int, tuple[int, Element]] = {}
    """By column, the row at which a spanning cell ends, and what stands for it until then."""
    for number, row in enumerate(rows):
        cells, squared = children_of(row)[::-1], list[Element]()
        while cells or above.get(len(squared), (0,))[0] > number:
            end, repeated = above.get(len(squared), (0, row))
            if end > number:
                squared.append(copy.deepcopy(repeated))
                continue
            cell = cells.pop()
            width, height = _span(cell, "colspan"), _span(cell, "rowspan")
            if (room := room - (width * height - 1)) < 0:
                width = height = 1
            cell.tag = "td"
            for one in (cell, *(Element("td") for _ in range(width - 1))):
                is_short = len(one.html) < _LONGEST_REPEAT if height > 1 else True
                above[len(squared)] = number + height, one if is_short else Element("td")
                squared.append(one)
        row.extend(squared)
    width = max(len(children_of(row)) for row in rows)
    if width * len(rows) > _MOST_ADDED_CELLS + len(table.select("td")):
        _unroll(table)
        return
    for row in rows:
        row.extend(Element("td") for _ in range(width - len(children_of(row))))
    table.strip_tags("thead, tbody, tfoot")


def _span(cell: Element, name: str) -> int:
    given = str(cell.attrs.pop(name, "")).strip()
    return max(1, int(given)) if given.isdecimal() and len(given) < 4 else 1


def _unroll(table: Element) -> None:
    """Writes cell after cell, each under the heading of its column. Inner tables are done first."""
    rows = [children_of(row) for row in table.select("tr") if row.closest("table") == table]
    has_head = len(rows) > 1 and len(rows[0]) > 1 and all(cell.tag == "th" for cell in rows[0])
    heads = [cell.text.strip() for cell in rows[0]] if has_head else []
    is_regular = has_head and all(len(row) == len(heads) for row in rows)
    parts = [one for one in table.select("caption, thead, tbody, tfoot, tr") if one.closest("table") == table]
    for row in rows[is_regular:]:
        is_a_line = not is_regular and not any(cell.select_one(_BLOCKS) for cell in row)
        for place, cell in enumerate(row):
            cell.tag = "span" if is_a_line else "div"
            cell.append(Text(" "))
            if is_regular and heads[place] and cell.text.strip():
                cell.insert(0, label(heads[place]))
    for cell in rows[0] if is_regular else ():
        cell.extract()
    for part in (*parts, table):
        part.tag = "div"
    table.attrs["data-unrolled"] = ""
