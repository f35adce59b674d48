"""What an alert tells a person to do next, and which notifiers it concerns."""

import shlex
from collections.abc import Iterator

from guida_cli.config.notify import Event
from guida_cli.rules.schedules.run_status import Part


def events_of(part: Part) -> list[Event]:
    applies: dict[Event, object] = {
        "stopped": part.error or (part.halt and part.kind == "dispatch"),
        "held": part.halt and part.kind == "queue",
        "unknown": part.unknown,
        "dead-letters": part.failed and part.kind == "queue",
        "failure": part.alerts or (part.failed and part.kind != "queue"),
    }
    return [event for event in applies if applies[event]]


def to_mend(part: Part) -> Iterator[str]:
    """What a person must do, however the work is then taken further."""
    name = shlex.quote(part.name)
    if part.kind == "batch" and part.failed:
        yield f"See which records failed: `guida batch failures {name} --run {part.run_id}`"
    if part.kind == "dispatch" and part.unknown:
        yield f"Check whether each unknown record had its effect: `guida dispatch failures {name}`"
        yield f"Name those that did: `guida dispatch resolve {name} NUMBER… --as succeeded`"
        yield f"Mark the others: `guida dispatch resolve {name} --as failed`"
    if part.kind == "queue" and part.error:
        yield "Look for the cause: `guida doctor`"
    if part.kind == "queue" and part.halt:
        yield f"Mend the cause, then lift the hold: `guida workers resume {name}`"
    if part.kind == "queue" and part.failed:
        yield f"To give the dead letters another go: `guida dead-letter retry {name} --all`"
    if part.alerts:
        yield f"See what the pass has found: `guida report {name}`"


def to_finish(dispatch: Part) -> Iterator[str]:
    """For a dispatch that no scheduled run will take further."""
    if dispatch.left:
        yield f"Mend the cause, then launch the rest: `guida dispatch resume {dispatch.name}`"
    if dispatch.failed:
        yield f"Run the failed records again: `guida dispatch redo {dispatch.name}`"
