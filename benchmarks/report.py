"""Prints figures as Markdown on stdout, and progress on stderr."""

import platform
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import psutil


def print_machine() -> None:
    memory = psutil.virtual_memory().total / 2**30
    print_text(
        f"{platform.system()} on {platform.machine()}, {psutil.cpu_count()} cores, {memory:.0f} GiB. "
        f"Python {platform.python_version()}, guida {version('guida')}."
    )


def print_heading(text: str) -> None:
    print_text(f"## {text}")


def print_text(text: str) -> None:
    print(text, end="\n\n", flush=True)


def print_table(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    """Each row maps the columns' names to its cells. The first column is text and the others are figures."""
    label, *figures = widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    header = {name: name for name in widths}
    rule = {name: ":".rjust(width, "-") for name, width in widths.items()} | {label: "-" * widths[label]}

    def line(row: Mapping[str, str]) -> str:
        cells = [row[label].ljust(widths[label]), *(row[name].rjust(widths[name]) for name in figures)]
        return f"| {' | '.join(cells)} |"

    print_text(f"### {title}")
    print_text("\n".join(map(line, [header, rule, *rows])))


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
