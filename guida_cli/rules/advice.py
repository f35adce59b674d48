"""What an alert tells a person to do next, and which notifiers it concerns."""

import shlex
from collections.abc import Iterator

from guida_cli.config.notify import Event
from guida_cli.rules.schedules.run_status import Part


def events_of(part: Part) -> list[Event]:
    applies: dict[Event, object] = {
        "stopped": part.error or (part.halt and part.kind == "dispatch"),
        "held": part.halt and part.kind == "queue",
        "unknown": part.unknown or part.left_out.blocked,
        "dead-letters": part.unsuccessful and part.kind == "queue",
        "failure": part.alerts
        or part.failed_after_commit
        or part.left_out.needs_a_person
        or (part.unsuccessful and part.kind != "queue"),
    }
    return [event for event in applies if applies[event]]


def to_mend(part: Part) -> Iterator[str]:
    """What a person must do, however the work is then taken further."""
    name = shlex.quote(part.name)
    if part.kind == "batch" and part.unsuccessful:
        yield f"See which records failed: `guida batch failures {name} --run {part.run_id}`"
    if part.kind == "dispatch" and part.rejected:
        yield f"See why records were rejected: `guida dispatch failures {name}`"
    if part.left_out.blocked:
        yield from to_resolve(part.kind, part.dispatcher or part.name)
    elif part.unknown:
        yield from to_resolve(part.kind, part.name)
    if part.left_out.sent and not part.left_out.is_meant:
        yield f"See which records were left out, and why: `guida {part.kind} skipped {name}`"
    if part.kind == "queue" and part.error:
        yield "Look for the cause: `guida doctor`"
    if part.kind == "queue" and part.halt:
        yield f"Mend the cause, then lift the hold: `guida workers resume {name}`"
    if part.kind == "queue" and part.rejected:
        yield f"See why items were rejected: `guida dead-letter list {name} --rejected`"
    if part.kind == "queue" and part.failed:
        yield f"To give the failed items another go: `guida dead-letter retry {name} --all`"
    if part.alerts:
        yield f"See what the pass has found: `guida report {name}`"


def to_resolve(kind: str, name: str) -> Iterator[str]:
    """For the unknown records of a queue, a batch or a dispatch."""
    name = shlex.quote(name)
    command, record = ("dead-letter", "ID") if kind == "queue" else (kind, "NUMBER")
    listing = (
        f"list {name} --unknown" if kind == "queue" else f"failures {name}{' --unknown' * (kind == 'batch')}"
    )
    yield f"Check whether each unknown record had its effect: `guida {command} {listing}`"
    yield f"Name those that did: `guida {command} resolve {name} {record}… --as succeeded`"
    yield f"Mark the others: `guida {command} resolve {name} --as failed`"


def to_finish(dispatch: Part) -> Iterator[str]:
    """For a dispatch that no scheduled run will take further."""
    if dispatch.left:
        yield f"Mend the cause, then launch the rest: `guida dispatch resume {dispatch.name}`"
    if dispatch.failed:
        yield f"Run the failed records again: `guida dispatch redo {dispatch.name}`"
