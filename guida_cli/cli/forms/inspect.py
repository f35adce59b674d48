"""`guida inspect`."""

import json as json_module
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.cli.options import Headed, Json, any_workspace
from guida_cli.cli.work import running
from guida_cli.engine.forms import inspecting
from guida_cli.engine.forms.inspecting import FormPlace, Inspection
from guida_cli.errors import UsageError
from guida_cli.formats.records import RecordSource
from guida_cli.network import urls
from guida_cli.network.errors import NavigationError
from guida_cli.operations import sessions
from guida_cli.rules.forms import values
from guida_cli.rules.forms.matching import PageField

_OPTIONS_SHOWN = 5
_ROWS_READ = 100


def inspect(
    url: Annotated[str, Argument(metavar="URL", help="The page that has the form.")],
    pool: Annotated[str | None, Option(metavar="QUEUE", help="Sign in as this pool does.")] = None,
    login: Annotated[str | None, Option(metavar="SCRIPT", help="Sign in with this script.")] = None,
    session: Annotated[str | None, Option(metavar="NAME", help="A sign-in that `guida login` saved.")] = None,
    file: Annotated[
        Path | None,
        Option("--file", "-f", metavar="FILE", help="The rows, whose columns are matched to fields."),
    ] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet.")] = None,
    click: Annotated[
        list[str] | None, Option(metavar="SELECTOR", help="What to click to make the form appear.")
    ] = None,
    frame: Annotated[str | None, Option(metavar="SELECTOR", help="The iframe that the form is in.")] = None,
    headed: Headed = False,
    json: Json = False,
) -> None:
    """It opens each dropdown to read its options, and sets and submits nothing."""
    workspace = any_workspace()
    try:
        urls.check_url(url)
    except NavigationError as error:
        raise UsageError(str(error)) from None
    options = sessions.options_to_look_with(workspace, pool, session, login)
    columns = _columns_of(file, sheet) if file else None
    process = running.new_process(workspace, headed=headed, grace=0)
    place = FormPlace(url, click or (), frame)
    found = process.run(lambda engine: inspecting.inspect(engine.executor, place, options, columns))
    if json:
        output.as_json(found)
    else:
        _show(found, url)
    process.exit(0)


def _columns_of(file: Path, sheet: str | None) -> dict[str, list[str]]:
    """Each column, with its first cells that are not empty."""
    with RecordSource(file, sheet=sheet) as source:
        rows = [record.value for record in islice(source, _ROWS_READ)]
    if not (rows and all(isinstance(row, dict) for row in rows)):
        raise UsageError(f"{file} has no rows with columns")
    columns: dict[str, list[str]] = {column: [] for row in rows for column in row}
    for row in rows:
        for column, cell in row.items():
            if not values.is_blank(cell):
                columns[column].append(values.as_text(cell).strip())
    return columns


def _show(found: Inspection, asked_for: str) -> None:
    output.say(f"{found.title}  {found.url}".strip(), "bold")
    if found.fields:
        rows = [(one.label, _kind_of(one), _takes(one), one.selector) for one in found.fields]
        output.table(["Field", "Kind", "Takes", "Selector"], rows)
    if found.buttons:
        output.say()
        output.table(["Button", "Selector"], [(one.label, one.selector) for one in found.buttons])
    if found.form:
        output.say()
        output.say("For the pool in queues.json:")
        output.say()
        for line in f'"form": {json_module.dumps(found.form, indent=2, ensure_ascii=False)}'.split("\n"):
            output.say(line)
        output.say()
        output.note(
            "Check each column's field. Then enqueue the rows, and try `guida workers run-one QUEUE --dry-run`.",
            "",
        )
    else:
        output.note("The page has no fields. If a button opens the form, name it with --click.", "yellow")
    if found.unmatched_columns:
        output.note(f"No field was found for these columns: {', '.join(found.unmatched_columns)}", "yellow")
    if found.unmatched_required_fields:
        output.note(
            f"These required fields have no column: {', '.join(found.unmatched_required_fields)}", "yellow"
        )
    if found.frames:
        output.note(f"To look inside an iframe, give --frame with one of: {', '.join(found.frames)}")
    if found.url != asked_for and any(one.kind == "password" for one in found.fields):
        output.note("This looks like a sign-in page. Sign in with --pool, --login or --session.", "yellow")


def _kind_of(field: PageField) -> str:
    notes = {"several": field.multiple, "required": field.required, "disabled": field.disabled}
    return ", ".join([field.kind, *(note for note, holds in notes.items() if holds)])


def _takes(field: PageField) -> str:
    more = len(field.options) - _OPTIONS_SHOWN
    options = " | ".join(field.options[:_OPTIONS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
    limits = [f"{name} {value}" for name, value in field.limits.items()]
    return ", ".join(filter(None, [options or field.placeholder, *limits]))
