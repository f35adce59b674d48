"""What guida prints: Rich on a terminal, plain lines elsewhere. Users' text is never read as markup."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from guida_cli.errors import GuidaError
from guida_cli.formats.terminal import STYLES as STYLES
from guida_cli.formats.terminal import cell as cell
from guida_cli.formats.terminal import local_time as local_time
from guida_cli.formats.terminal import safe as safe
from guida_cli.formats.terminal import text_of as text_of

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_CONTROLS_IN_JSON = re.compile("[\x7f-\x9f]")


class _Printed:
    def __init__(self) -> None:
        self.json = False
        self.errors: list[str] = []


printed = _Printed()
"""What this command has printed so far."""


def prepare() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    stdout()


@cache
def stdout() -> TextIO:
    """The real standard output. While scripts run, descriptor 1 leads to standard error."""
    return open(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")  # noqa: PTH123


def stderr() -> TextIO:
    assert sys.__stderr__
    return sys.__stderr__


@cache
def console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str = "", *, to: TextIO | None = None) -> None:
    stream = to or stdout()
    text = safe(text, lines=True)
    if stream.isatty():
        from rich.segment import Segment, Segments
        from rich.style import Style

        # Not print's own `style` and `soft_wrap`, which would apply to a live table below the line too.
        console(stream).print(Segments([Segment(text, Style.parse(style)), Segment.line()]), crop=False)
    else:
        stream.write(f"{text}\n")
        stream.flush()


def note(text: str, style: str = "dim") -> None:
    say(text, style, to=stderr())


def error(text: str) -> None:
    printed.errors.append(text)
    note(f"guida: {text}", "red")


def as_json(value: Any, failure: GuidaError | None = None) -> None:
    """With the `failure` that the command is about to raise, `value` is a Struct, and gains an error."""
    from msgspec import structs

    from guida_cli.formats.jsontext import dumps

    if failure:
        value = {field.encode_name: getattr(value, field.name) for field in structs.fields(value)}
        value |= {"error": str(failure), "exitCode": failure.exit_code}
    json_text(dumps(value))


def json_text(text: str) -> None:
    json_part(text + "\n")
    stdout().flush()


def json_part(text: str) -> None:
    printed.json = True
    stdout().write(_CONTROLS_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def result(value: Any, words: str, *, json: bool) -> None:
    """What a command did, for a program or for a person."""
    if json:
        as_json(value)
    else:
        say(words)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], *, to: TextIO | None = None) -> None:
    stream = to or stdout()
    if stream.isatty():
        return console(stream).print(rich_table(columns, rows))
    cells = [list(columns), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    stream.writelines("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)
    return stream.flush()


def rich_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> "RenderableType":
    from guida_cli.console.fitting import FittingTable

    return FittingTable(columns, list(rows))


def fields(pairs: dict[str, Any]) -> None:
    """One thing's facts, whole, leaving out those that it lacks."""
    shown = {name: value for name, value in pairs.items() if value is not None}
    width = max(map(len, shown))
    for name, value in shown.items():
        say(f"{name.ljust(width)}  {text_of(value)}")
