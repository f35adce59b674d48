"""Derives how a scheduled run has ended from its own work, and from all the work that it started."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs

from guida_cli.rules.text import count
from guida_cli.rules.work.failures import Blame, FailureCause


class Part(Struct, frozen=True):
    """One piece of a run's work: a batch's records, a queue's items or a dispatch's children."""

    kind: Literal["batch", "queue", "dispatch"]
    name: str
    succeeded: int
    failed: int
    left: int
    error: str | None = None
    """Why its pool could not go on, or its dispatch could not start."""
    cause: str | None = None
    """The commonest among its failures."""
    halt: str | None = None
    """Why its pool is held, or its dispatch has stopped."""
    unknown: int = 0
    """How many of `failed` may have had their effect."""
    alerts: Sequence[str] = ()
    """Those of its pass."""
    run_id: int | None = None
    """A batch's."""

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
    # A dispatch whose list could not be read has nothing to add to the run's own error.
    parts = [part for part in parts if not (own and part.error and part.error in own.reason)]
    causes = list(filter(None, [own, *map(_failure, parts)]))
    if not causes:
        left = [words for part in parts if part.left for words in (trouble_of(part), _left(part)) if words]
        return (cut_short or FailureCause("stopped", "; ".join(left), permanent=True)) if left else None
    first = min(causes, key=lambda cause: (cause.status == "stopped", cause.blame == "records"))
    others = [cause.reason for cause in causes if cause.reason not in first.reason]
    return structs.replace(first, reason="; ".join([first.reason, *others]))


def trouble_of(part: Part) -> str | None:
    """What has gone wrong with it, in words."""
    name, cause = shlex.quote(part.name), f" ({part.cause})" if part.cause and not part.halt else ""
    if part.error:
        what = "the pool {} has stopped" if part.kind == "queue" else "the dispatch {} could not start"
        return f"{what.format(part.name)}: {part.error}"
    halt = (
        f"the pool {part.name} is on hold"
        if part.kind == "queue"
        else f"the dispatch {part.name} has stopped"
    )
    unknown = f", and {part.unknown:,} of those may have had their effect" if part.unknown else ""
    how_many = "every record" if part.failed == part.total else count(part.failed, "record")
    failures = {
        "batch": f"{how_many} failed{cause}: `guida batch failures {name}`",
        "queue": f"{part.name} has {count(part.failed, 'new dead letter')}{cause}: `guida dead-letter list {name}`",
        "dispatch": f"{part.failed:,} of its children did not succeed{cause}{unknown}: "
        f"`guida dispatch failures {name}`",
    }
    words = [
        *[f"{halt}: {part.halt}"] * bool(part.halt),
        *[failures[part.kind]] * bool(part.failed),
        *part.alerts,
    ]
    return "; ".join(words) or None


def _failure(part: Part) -> FailureCause | None:
    # Each is permanent, since a second attempt would find the work gone and call that a success.
    if not (part.error or part.failed or part.alerts) or (part.kind == "batch" and part.failed < part.total):
        return None
    blame: Blame = (
        "records" if part.kind == "batch" else "setup" if part.kind == "queue" and part.error else "work"
    )
    return FailureCause("failed", str(trouble_of(part)), blame, permanent=True)


def _left(part: Part) -> str:
    if part.kind == "queue":
        return f"{part.name} has {count(part.left, 'item')} left: `guida queue show {shlex.quote(part.name)}`"
    advice = f": `guida dispatch status {part.name}`" if part.kind == "dispatch" else ""
    return f"the {part.kind} has {count(part.left, 'record')} left{advice}"
