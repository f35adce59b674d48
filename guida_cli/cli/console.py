"""`guida console`."""

import sys

from typer import Exit

from guida_cli.cli.options import workspace
from guida_cli.errors import UsageError


def console() -> None:
    """Pools, runs and dispatches that you start in it go on after you quit."""
    here = workspace()
    require_terminal("guida console", "`guida queue list` and `guida workers status` print the same facts")
    from guida_cli.console.app import ConsoleApp

    # Opened here, so that a store that cannot be used is an error and not an empty screen.
    _ = here.db
    app = ConsoleApp(here)
    app.run()
    raise Exit(app.return_code or 0)


def require_terminal(command: str, instead: str) -> None:
    """Textual reads standard input, and draws on standard error."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(f"`{command}` needs a terminal; {instead}")
