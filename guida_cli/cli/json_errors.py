"""Under `--json`, a command that fails before it has printed its value prints its error as that value."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile

from typer import TyperException

from guida_cli.cli import output

_INTERRUPTED = 130


@contextmanager
def reported(arguments: Sequence[str]) -> Iterator[None]:
    """Surrounds the whole command. It reads the arguments itself, since parsing them may be what fails."""
    try:
        yield
    except BaseException as ending:
        code = ending.code if isinstance(ending, SystemExit) else 1
        if code and not output.printed.json and "--json" in takewhile("--".__ne__, arguments):
            output.as_json({"error": _reason(ending, code), "exitCode": code})
        raise


@contextmanager
def noting_usage_errors() -> Iterator[None]:
    """Typer prints these itself, and then only exits."""
    try:
        yield
    except TyperException as error:
        output.printed.errors.append(error.format_message())
        raise


def _reason(ending: BaseException, code: object) -> str:
    if not isinstance(ending, SystemExit):
        return f"guida failed unexpectedly: {type(ending).__name__}; standard error has the traceback"
    if output.printed.errors:
        return "\n".join(output.printed.errors)
    return "interrupted" if code == _INTERRUPTED else "the command failed; standard error says why"
