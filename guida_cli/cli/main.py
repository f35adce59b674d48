"""The `guida` command. A subcommand's module is imported only when it is used, so that start-up stays quick."""

import atexit
import errno
import gc
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from guida_cli.cli import json_errors, output, plain_help, suspending
from guida_cli.cli.exiting import limit_exit_wait
from guida_cli.errors import GuidaError

_START, _WORK, _INSPECT = "Get started", "Do the work", "See what happened"
COMMANDS = {
    "demo": ("demo:demo", _START, "Crawl a small bundled shop, to see guida at work."),
    "init": ("setup:init", _START, "Write a starter workspace."),
    "check": ("setup:check", _START, "Validate the config and the scripts."),
    "doctor": ("setup:doctor", _START, "Check the browser and the store, and say what to do."),
    "browser": ("setup:browser", _START, "Get a browser."),
    "login": ("login:login", _START, "Sign in by hand once, for pools to start signed in."),
    "schema": ("setup:schema", _START, "Print a config file's JSON Schema, for editors."),
    "crawl": (
        "crawls.crawl:crawl",
        _WORK,
        "Crawl a site to Markdown or a spreadsheet, and learn what has changed.",
    ),
    "inspect": ("forms.inspect:inspect", _WORK, "List a page's fields, and propose a form for a pool."),
    "enqueue": ("work.enqueue:enqueue", _WORK, "Add items to a queue, from arguments or a file."),
    "workers": ("work.workers:app", _WORK, "Start, watch and steer pools."),
    "run": ("work.run:run", _WORK, "Run a script once, and print what it returns."),
    "schedule": ("schedules.schedule:app", _WORK, "Declare, inspect and run scheduled tasks."),
    "batch": ("schedules.batch:app", _WORK, "Run a consumer over a producer's records."),
    "dispatch": ("dispatch.dispatch:app", _WORK, "Hand a list out at a pace that regulates itself."),
    "up": ("up:up", _WORK, "Run every pool, the scheduler and unfinished dispatches."),
    "review": ("reviews.review:review", _WORK, "Decide a queue's items by hand."),
    "mcp": ("mcp:mcp", _WORK, "Serve the workspace to an MCP client, on standard input and output."),
    "console": ("console:console", _INSPECT, "Watch and steer everything, full screen."),
    "queue": ("work.queue:app", _INSPECT, "Look into queues; hold, cool or remove items."),
    "dead-letter": ("work.dead_letter:app", _INSPECT, "See why items failed, and retry them."),
    "outcomes": (
        "forms.outcomes:outcomes",
        _INSPECT,
        "Write a sheet of what became of each row, to hand back.",
    ),
    "store": ("results.store:app", _INSPECT, "Read and export results."),
    "ledger": ("ledger.ledger:app", _INSPECT, "Account for every item of a workflow."),
    "tasks": ("work.tasks:app", _INSPECT, "List, read and cancel executions."),
    "find": ("reports.find:find", _INSPECT, "Tell what has happened to one record, by its key."),
    "report": (
        "reports.report:report",
        _INSPECT,
        "Set the last run beside those before it, also as an HTML file.",
    ),
    "alerts": ("alerts.alerts:alerts", _INSPECT, "List what has gone wrong, and what to do about it."),
    "notify": ("alerts.notify:app", _INSPECT, "Try out the notifiers that alerts go to."),
    "metrics": (
        "reports.metrics:metrics",
        _INSPECT,
        "Print queue depths, rates and schedule health for Prometheus.",
    ),
    "db": ("db:app", _INSPECT, "Back the store up, or copy it between SQLite and PostgreSQL."),
    "prune": ("work.tasks:prune", _INSPECT, "Delete old tasks."),
}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class _Commands(TyperGroup):
    _listing = False

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with json_errors.noting_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with json_errors.noting_usage_errors():
            return super().invoke(ctx)

    def get_command(self, ctx: Any, name: str) -> Any:
        if name not in COMMANDS:
            from guida_cli.config.validation import suggest

            return (
                None if ctx.resilient_parsing else ctx.fail(f'no command "{name}"{suggest(name, COMMANDS)}')
            )
        target, panel, summary = COMMANDS[name]
        if self._listing:
            return TyperCommand(name, help=summary, rich_help_panel=panel)
        found = pkgutil.resolve_name(f"guida_cli.cli.{target}")
        if isinstance(found, typer.Typer):
            command: Any = typer.main.get_group(found)
        else:
            single = typer.Typer(add_completion=False)
            single.command(name)(found)
            command = typer.main.get_command(single)
        command.name, command.help = name, f"{summary}\n\n{command.help or ''}".strip()
        plain_help.attach(command)
        if ctx.resilient_parsing:
            from guida_cli.cli import completion

            completion.attach(command, name)
        return command

    def shell_complete(self, ctx: Any, incomplete: str) -> Any:
        self._listing = True
        return super().shell_complete(ctx, incomplete)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._listing = True
        plain_help.hide_types(self, ctx)
        super().format_help(ctx, formatter)
        self._listing = False


app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"guida {version('guida')}")
        raise typer.Exit


@app.callback()
def guida(
    workspace: Annotated[
        Path | None,
        typer.Option(
            "--workspace",
            "-w",
            envvar="GUIDA_WORKSPACE",
            metavar="DIR",
            help="The workspace. By default, the nearest folder upward with a config file.",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Work through long lists reliably, and account for every item."""
    if workspace:
        os.environ["GUIDA_WORKSPACE"] = str(workspace.absolute())


def main() -> None:
    # Looking for cycles among the modules, as they load and again at exit, is a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    output.prepare()
    suspending.between_writes()
    try:
        with json_errors.reported(sys.argv[1:]):
            _run()
    finally:
        limit_exit_wait()


def _run() -> None:
    try:
        with _naming_a_full_disk():
            app(prog_name="guida")
    except GuidaError as error:
        from guida_cli.operations import background

        output.error(str(error))
        background.report_failure(str(error))
        sys.exit(error.exit_code)


@contextmanager
def _naming_a_full_disk() -> Iterator[None]:
    """Whatever writes to the store or to a user's file says so itself. Any command may also need temporary files."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise GuidaError(
            f"cannot write {error.filename or 'a temporary file, or the output'}: {error.strerror}. "
            "Make room, or set TMPDIR to a folder that has some"
        ) from None
