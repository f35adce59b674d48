"""A pass's account, and its changes."""

from itertools import islice
from json import loads
from typing import TextIO

from guida_cli.cli import output
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.crawls.changes import KINDS, LastPass
from guida_cli.operations.crawls.pass_reports import PassReport


def show(report: PassReport, to: TextIO | None = None) -> None:
    head, *rest = report.lines()
    output.say(
        head,
        "red" if report.problem or report.withheld else "bold" if report.finished_at else "yellow",
        to=to,
    )
    for line in rest:
        output.say(f"  {line}", to=to)


def show_changes(last: LastPass, limit: int) -> None:
    counts = last.counts()
    output.say(
        ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS) + f", {counts[None]:,} unchanged", "bold"
    )
    if shown := list(islice(last.every(loads), limit)):
        output.table(["Change", "Key", "Data"], [(kind, one.key, one.in_words()) for kind, one in shown])
    if len(shown) < sum(counts[kind] for kind in KINDS):
        output.note(f"These are the first {limit:,}; see --limit, or --json for all.")
    for warning in last.warnings:
        output.note(f"guida: {warning}", "yellow")


def print_changes(last: LastPass) -> None:
    """A record at a time, since all of a first pass is new."""
    for opening, kind in zip(("{", "],", "],"), KINDS, strict=True):
        output.json_part(f'{opening}"{kind}":[')
        for number, change in enumerate(last.stream(kind)):
            output.json_part("," * bool(number) + dumps(change))
    output.json_text("]" + (f',"warnings":{dumps(last.warnings)}' if last.warnings else "") + "}")
