"""`guida report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.cli.options import Json, workspace
from guida_cli.errors import UsageError
from guida_cli.operations.reports import report_tables, reports
from guida_cli.operations.reports.reports import Report
from guida_cli.operations.results import results


def report(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A task, a dispatcher or a queue. By default, all.")
    ] = None,
    file: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.html", help="One file, with plots and screenshots."),
    ] = None,
    json: Json = False,
) -> None:
    """It has counts, durations, the pace over time, the causes of failure, and what has changed."""
    if file and file.suffix.lower() not in ("", ".html", ".htm"):
        raise UsageError(
            f"a report is an HTML page, so name it {file.with_suffix('.html').name}. "
            f"For a table of each row's result, run `guida outcomes {name or 'NAME'} -o {file.name}`"
        )
    found = reports.of(workspace(), name)
    if file:
        from guida_cli.operations.reports.report_page import page

        results.to_file(
            file, lambda out: out.write(page(workspace(), found).encode(errors="backslashreplace"))
        )
        output.result({"path": str(file), "reports": len(found)}, f"Wrote {file}.", json=json)
    elif json:
        output.as_json(found)
    elif not found:
        output.note("Nothing has run yet.")
    for number, one in enumerate(() if file or json else found):
        output.say("\n\n" * bool(number) + report_tables.heading(one), "bold")
        _show(one)


def _show(report: Report) -> None:
    for words in report_tables.sentences(report):
        output.say(words)
    for columns, rows in report_tables.tables(report):
        output.say()
        output.table(columns, rows)
    if report.advice:
        output.say("\n".join(["", *report.advice]))
