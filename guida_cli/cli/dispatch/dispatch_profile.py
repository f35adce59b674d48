"""`guida dispatch profile`."""

from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, Yes, duration_option, workspace
from guida_cli.config.dispatch import MAX_BLOCK
from guida_cli.operations.dispatch import dispatch_profiles
from guida_cli.operations.dispatch.dispatch_profiles import ProfileStatus
from guida_cli.rules.dispatch.profiles import BlockRate
from guida_cli.rules.times import span

app = options.group()

Name = Annotated[str, Argument(metavar="NAME", help="A dispatcher of schedules.toml.")]


@app.command()
def show(name: Name, json: Json = False) -> None:
    """Show the block and the pause that the next dispatch starts from."""
    _show(dispatch_profiles.show(workspace(), name), json)


@app.command()
def pin(
    name: Name,
    block: Annotated[int | None, Option(min=1, max=MAX_BLOCK, metavar="N", help="Children a block.")] = None,
    pause: Annotated[float | None, duration_option("From one block to the next.")] = None,
    json: Json = False,
) -> None:
    """Fix the block and the pause, at these values or as they stand. They are then not relearned."""
    _show(dispatch_profiles.pin(workspace(), name, block, pause), json)


@app.command()
def unpin(name: Name, json: Json = False) -> None:
    """Let the dispatcher learn again."""
    _show(dispatch_profiles.unpin(workspace(), name), json)


@app.command()
def delete(name: Name, yes: Yes = False, json: Json = False) -> None:
    """Forget what was learned and pinned."""
    dispatch_profiles.show(workspace(), name)
    options.confirm(f"Forget the profile of {name}?", yes)
    _show(dispatch_profiles.delete(workspace(), name), json)


def _show(profile: ProfileStatus, json: bool) -> None:
    if json:
        return output.as_json(profile)
    held = "".join(f", {span(seconds)} on {server}" for server, seconds in profile.server_seconds.items())
    return output.fields(
        {
            "Next dispatch": f"{_words(BlockRate(profile.block, profile.pause))}, as {profile.origin}",
            "Configured": _words(profile.configured),
            "Learned": _words(profile.learned) if profile.learned else "nothing yet",
            "Pinned": profile.pinned and _words(profile.pinned),
            "A child takes": None if profile.child_seconds is None else span(profile.child_seconds) + held,
        }
    )


def _words(block_rate: BlockRate) -> str:
    return f"{block_rate.block} every {block_rate.pause:g}s ({block_rate.rate:,.1f} a second)"
