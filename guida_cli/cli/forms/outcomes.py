"""`guida outcomes`."""

from typing import Annotated, Literal

from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.cli.options import Json, workspace
from guida_cli.cli.results.exporting import Destination
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.forms import outcomes as operations
from guida_cli.operations.forms.outcomes import OutcomeSheet
from guida_cli.rules.forms.outcomes import STATUSES


def outcomes(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="A queue; or a batch or a dispatcher, for its latest list; or a dispatch's id.",
        ),
    ],
    file: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Its name gives the format. Without it, a table."),
    ] = None,
    format: Annotated[
        Literal["jsonl", "json", "csv", "yaml", "xlsx"] | None, Option(help="In place of the file's name.")
    ] = None,
    status: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Only these of done, rejected, failed, unknown, waiting and skipped."),
    ] = None,
    json: Json = False,
) -> None:
    """Each row has its own columns, then status, message, attempts and finishedAt, then what its script returned."""
    destination = Destination(file, format, json=json)
    if destination.format == "markdown":
        raise UsageError("outcomes go to a file, such as outcome.xlsx, and not to a folder")
    statuses = [word.strip() for one in status or () for word in one.split(",")]
    with operations.sheet_of(workspace(), name, statuses) as sheet:
        counts = {one: sheet.counts[one] for one in STATUSES}
        if destination.name:
            written = destination.write_with(lambda out: sheet.write(out, destination.format))
            result = {"path": destination.name, "rows": written, "counts": counts}
            output.result(result, f"{destination.in_words(written)} In all: {sheet.summary}.", json=json)
        elif file or format or json:
            destination.write_with(lambda out: sheet.write(out, destination.format))
        else:
            _show(sheet)
            output.note(f"In all: {sheet.summary}.")
        if sheet.pruned:
            output.note(f"{sheet.pruned:,} more needed nothing, and are past their retention.", "yellow")


def _show(sheet: OutcomeSheet) -> None:
    cells = (
        [cell if isinstance(cell, str | None) else dumps(cell) for cell in row.values()]
        for row in sheet.rows()
    )
    output.table(sheet.header, cells)
