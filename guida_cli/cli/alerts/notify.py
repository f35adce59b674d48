"""`guida notify`."""

from typing import Annotated

from typer import Argument, Exit

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, any_workspace
from guida_cli.engine.alerts import trial

app = options.group()


@app.command()
def test(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="By default, every notifier.")] = None,
    json: Json = False,
) -> None:
    """Send a test message now. Exits with 1 if a notifier did not take it."""
    trials = trial.send_to(any_workspace(), name)
    lines = [f"{one.notifier}: {'sent' if one.ok else f'not sent: {one.error}'}" for one in trials]
    output.result(trials, "\n".join(lines), json=json)
    raise Exit(0 if all(one.ok for one in trials) else 1)
