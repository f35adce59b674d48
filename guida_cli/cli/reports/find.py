"""`guida find`."""

from typing import Annotated

from typer import Argument, Exit

from guida_cli.cli import output
from guida_cli.cli.options import Json, workspace
from guida_cli.operations.reports import stories


def find(key: Annotated[str, Argument(help="The whole key.")], json: Json = False) -> None:
    """It looks in queues, the ledger, results, batches and dispatches. Exits with 1 if none has the key."""
    story = stories.of(workspace(), key)
    if json:
        output.as_json(story)
    elif story.events:
        rows = [
            (
                output.local_time(one.at),
                f"{one.place} {one.name}",
                one.state,
                ", ".join(filter(None, [one.ref, f"task {one.task_id}" if one.task_id else None])) or None,
                one.error or one.value,
            )
            for one in story.events
        ]
        output.table(["When", "Where", "What", "Which", "Detail"], rows)
        for command in dict.fromkeys(one.command for one in story.events if one.command):
            output.say(f"Next: `{command}`")
    else:
        output.note(stories.NOT_FOUND)
    raise Exit(0 if story.events else 1)
