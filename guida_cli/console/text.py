"""Facts, payloads and small tables as Rich renderables. Users' text is never read as markup."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec
from rich.console import Group, RenderableType
from rich.highlighter import JSONHighlighter
from rich.table import Table
from rich.text import Text

from guida_cli.formats.jsontext import dumps
from guida_cli.formats.terminal import STYLES, local_time, safe, text_of
from guida_cli.store.work.items import Item

_LONGEST_PAYLOAD = 20_000
_WIDEST_LABEL = 30
_JSON_STYLES = {"json.key": "cyan", "json.number": "magenta", "json.str": "", "json.brace": "dim"}


def styled(value: Any) -> Text:
    if isinstance(value, Text):
        return value
    text = _safe_lines(text_of(value))
    return Text(text, STYLES.get(text, "dim" if value is None or text == "0" else ""))


def words(text: str, style: str = "") -> Text:
    return Text(_safe_lines(text), style)


def alarming(number: int) -> Text:
    return Text(f"{number:,}", "bold red" if number else "dim", justify="right")


def clock(instant: str | None) -> str | None:
    """The time of day, with the date unless that is today."""
    shown = local_time(instant)
    return shown and shown.removeprefix(f"{date.today()} ")


def lines(rows: Iterable[Sequence[Any]]) -> Table:
    """Columns that line up. The first is faint, and the last wraps."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        while len(grid.columns) < len(row):
            last = len(grid.columns) == len(row) - 1
            grid.add_column(
                style="" if grid.columns else "dim",
                no_wrap=not last,
                max_width=None if last else _WIDEST_LABEL,
                overflow="fold" if last else "ellipsis",
            )
        grid.add_row(*(styled("" if value is None else value) for value in row))
    return grid


def facts(pairs: dict[str, Any]) -> Table:
    """Shows labelled values, leaving out the missing ones."""
    return lines(pair for pair in pairs.items() if pair[1] is not None)


def payload_of(item: Item) -> Any:
    """An item's data without its workflow envelope, as the JSON text that it came as."""
    if item.ledger_item_id is None:
        return item.data
    with suppress(msgspec.DecodeError):  # Half a surrogate pair.
        return msgspec.json.decode(item.data, type=dict[str, msgspec.Raw]).get("payload", item.data)
    return item.data


def progress(good: int, bad: int, left: int, width: int) -> Text:
    """Draws a progress bar in which even one failure, or one item left, can be seen."""
    total = good + bad + left
    label = f" {good + bad:,} of {total:,}"
    room = max(width - len(label), 10)
    cells = [math.ceil(part * room / total) for part in (good, bad, left)] if total else [0, 0, room]
    cells[cells.index(max(cells))] -= sum(cells) - room
    bar = [("━" * length, style) for length, style in zip(cells, ("green", "red", "grey27"), strict=True)]
    return Text.assemble(*bar, label)


def payload(data: Any) -> Text:
    text = dumps(data)
    if len(text) > _LONGEST_PAYLOAD:
        return words(f"{text[:_LONGEST_PAYLOAD]}… ({len(text) - _LONGEST_PAYLOAD:,} more characters)")
    with suppress(msgspec.DecodeError):  # Half a surrogate pair.
        text = msgspec.json.format(text)
    shown = JSONHighlighter()(Text(_safe_lines(text), overflow="fold"))
    shown.spans = [span._replace(style=_JSON_STYLES.get(str(span.style), "yellow")) for span in shown.spans]
    return shown


def section(title: str, rows: Iterable[Sequence[Any]]) -> RenderableType | None:
    """Returns a titled list, or None if there are no rows."""
    body = lines(rows)
    return Group(Text(title, "bold"), body) if body.row_count else None


def stack(*parts: RenderableType | None) -> Group:
    """Joins the parts that are not None, with a blank line between them."""
    present = [part for part in parts if part is not None and not (isinstance(part, Table) and not part.rows)]
    return Group(*[piece for part in present for piece in ("", part)][1:])


def _safe_lines(text: str) -> str:
    return "\n".join(map(safe, text.expandtabs(4).split("\n")))
