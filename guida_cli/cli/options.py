"""What many commands take, and the workspace that they act on."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import typer

from guida_cli.config import env_file
from guida_cli.config.durations import parse_duration
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace

MAX_ID = 2**63 - 1

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Limit = Annotated[int, typer.Option(min=0, max=MAX_ID, metavar="N", help="Show at most this many.")]
Offset = Annotated[int, typer.Option(min=0, max=MAX_ID, metavar="N", help="Skip this many first.")]
Queue = Annotated[str, typer.Argument(metavar="QUEUE", help="The queue's name.")]
Headed = Annotated[bool, typer.Option("--headed", help="Show the browser's windows.")]
Detach = Annotated[bool, typer.Option("--detach", help="Leave the work to a background process.")]


def duration(text: str | float) -> float:
    try:
        return float(parse_duration(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def duration_option(help: str, *names: str) -> object:
    return typer.Option(*names, parser=duration, metavar="DURATION", help=help)


Grace = Annotated[float, duration_option("How long running work may go on after a Ctrl-C or SIGTERM.")]


DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show what would be written and sent, and do neither.")
]
Answer = Annotated[
    str | None,
    typer.Option(
        "--answer",
        metavar="JSON",
        help="With --dry-run, go on past each request that is held back, as if it had got a 200 with this body.",
    ),
]
Tried = Annotated[
    int,
    typer.Option("--limit", min=1, max=MAX_ID, metavar="N", help="With --dry-run, how many records to try."),
]


def json_input(text: str) -> Any:
    from guida_cli.formats import jsontext

    try:
        value = jsontext.loads(text)
    except RecursionError:
        raise jsontext.too_deep() from None
    except ValueError as error:
        raise UsageError(f"""--input is not JSON: {error}. Write it as '{{"name": "value"}}'""") from None
    jsontext.payload(value)
    return value


def made_up_answer(text: str | None, *, dry_run: bool) -> bytes | None:
    if text is not None and not dry_run:
        raise UsageError("--answer is only for --dry-run. Without that, the requests would really be sent")
    return None if text is None else text.encode(errors="surrogateescape")


def group() -> typer.Typer:
    return typer.Typer(no_args_is_help=True, add_completion=False)


@cache
def any_workspace() -> Workspace:
    """Perhaps one with no config and no store yet."""
    given = os.environ.get("GUIDA_WORKSPACE")
    found = Workspace.find(Path(given) if given else None)
    env_file.export(found.root)
    return found


def workspace() -> Workspace:
    return any_workspace().existing()


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{question} There is no terminal to ask on, so nothing was changed; pass --yes")
    if not typer.confirm(question, err=True):
        raise UsageError("nothing was changed")
