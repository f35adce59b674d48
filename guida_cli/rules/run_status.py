"""Derives how a scheduled run has ended from its own work, and from all the work that it started."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs

from guida_cli.rules.failures import FailureCause
from guida_cli.rules.text import count


class Part(Struct, frozen=True):
    """One piece of a run's work: a batch's records, a queue's items or a dispatch's children."""

    kind: Literal["batch", "queue", "dispatch"]
    name: str
    succeeded: int
    failed: int
    left: int
    error: str | None = None
    """Why its pool could not go on, or its dispatch could not start."""

    @property
    def total(self) -> int:
        return self.succeeded + self.failed + self.left


def dequeued_parts(states: Iterable[tuple[str, str]]) -> list[Part]:
    """For the items that a script took itself, given each one's queue and new state."""
    counts = Counter(states)
    queues = dict.fromkeys(queue for queue, _ in counts)
    return [Part("queue", queue, counts[queue, "done"], counts[queue, "dead"], 0) for queue in queues]


def failure_of(
    own: FailureCause | None, parts: Sequence[Part], cut_short: FailureCause | None
) -> FailureCause | None:
    """Returns None if the run succeeded. `cut_short` explains work that is left, if a budget or a signal does.

    The worst cause sets the status, and the reason names them all.
    """
    causes = list(filter(None, [own, *map(_failure, parts)]))
    if not causes:
        left = [_left(part) for part in parts if part.left]
        return (cut_short or FailureCause("stopped", "; ".join(left), permanent=True)) if left else None
    first = min(causes, key=lambda cause: (cause.status == "stopped", cause.blame == "records"))
    others = [cause.reason for cause in causes if cause.reason not in first.reason]
    return structs.replace(first, reason="; ".join([first.reason, *others]))


def _failure(part: Part) -> FailureCause | None:
    # Each is permanent, since a second attempt would find the work gone and call that a success.
    name = shlex.quote(part.name)
    if part.kind == "batch":
        why = f"every record failed: `guida batch failures {name}`"
        return (
            FailureCause("failed", why, "records", permanent=True) if part.failed == part.total > 0 else None
        )
    if part.kind == "queue" and part.error:
        return FailureCause(
            "failed", f"the pool {part.name} has stopped: {part.error}", "setup", permanent=True
        )
    if part.error:
        why = f"the dispatch {part.name} could not start: {part.error}"
    elif not part.failed:
        return None
    elif part.kind == "queue":
        why = f"{part.name} has {count(part.failed, 'new dead letter')}: `guida dead-letter list {name}`"
    else:
        why = f"{part.failed:,} of its children did not succeed: `guida dispatch failures {name}`"
    return FailureCause("failed", why, permanent=True)


def _left(part: Part) -> str:
    if part.kind == "queue":
        return f"{part.name} has {count(part.left, 'item')} left: `guida queue show {shlex.quote(part.name)}`"
    advice = f": `guida dispatch status {part.name}`" if part.kind == "dispatch" else ""
    return f"the {part.kind} has {count(part.left, 'record')} left{advice}"
