"""`guida mcp`."""

import signal
import sys
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from guida_cli.cli import output
from guida_cli.cli.options import workspace
from guida_cli.errors import UsageError


def mcp(
    allow_destructive: Annotated[
        bool,
        Option("--allow-destructive", help="Also offer the tools that delete data or cannot be taken back."),
    ] = False,
) -> None:
    """The client can run only what the workspace declares. Give it the command `guida -w DIR mcp`."""
    if not find_spec("mcp"):
        raise UsageError("the MCP server needs guida's mcp extra: in its checkout, run pip install '.[mcp]'")
    here = workspace()
    from guida_cli.mcp.server import serve

    if sys.stdin.isatty():
        output.note("Waiting for an MCP client on standard input. Ctrl-C ends it.")
    # Nothing here needs winding down, and the SDK would wait for the next line of input first.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    serve(here, destructive=allow_destructive)
