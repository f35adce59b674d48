"""Derives how a scheduled run has ended from its own work, and from all the work that it started."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct, structs

from guida_cli.rules.text import count
from guida_cli.rules.work.failures import Blame, FailureCause


class SkippedRecords(Struct, frozen=True):
    """The records that a list has left out."""

    sent: int = 0
    """Their keys had been sent."""
    blocked: int = 0
    """They are unknown from an earlier list."""
    differing: Sequence[str] = ()
    """The first of the keys that were sent with other data."""
    is_meant: bool = True
    """Whether `once` says that leaving sent keys out is what the user wants."""

    @property
    def total(self) -> int:
        return self.sent + self.blocked

    @property
    def needs_a_person(self) -> bool:
        return bool(self.blocked or (self.sent and not self.is_meant))

    def sentences(self) -> Iterator[str]:
        if self.sent:
            hint = '. If that is meant, set once = "ever"; to send keys anew, once = "day", "week", "month" or "run"'
            yield f"left out {count(self.sent, 'key')} that had been sent{hint * (not self.is_meant)}"
        if self.differing:
            yield f"these had been sent with other data: {', '.join(f'{key!r:.80}' for key in self.differing)}"
        if self.blocked:
            yield f"left out {count(self.blocked, 'unknown record')} of earlier runs, which must be resolved first"


class Part(Struct, frozen=True):
    """One piece of a run's work: a batch's records, a queue's items or a dispatch's children."""

    kind: Literal["batch", "queue", "dispatch"]
    name: str
    succeeded: int = 0
    failed: int = 0
    left: int = 0
    error: str | None = None
    """Why its pool could not go on, or its dispatch could not start."""
    cause: str | None = None
    """The commonest among its failures."""
    halt: str | None = None
    """Why its pool is held, or its dispatch has stopped."""
    unknown: int = 0
    rejected: int = 0
    left_out: SkippedRecords = SkippedRecords()
    failed_after_commit: int = 0
    alerts: Sequence[str] = ()
    """Those of its pass."""
    run_id: int | None = None
    """A batch's."""
    dispatcher: str | None = None
    """A dispatch's."""

    @property
    def unsuccessful(self) -> int:
        return self.failed + self.rejected + self.unknown

    @property
    def total(self) -> int:
        return self.succeeded + self.unsuccessful + self.left_out.total + self.left

    @property
    def has_failed(self) -> bool:
        """Whether it fails what started it, be that a scheduled run or a command."""
        if (
            self.error
            or self.unknown
            or self.alerts
            or self.left_out.needs_a_person
            or self.failed_after_commit
        ):
            return True
        # A batch goes on past some failures, and calls that a success.
        is_tolerated = self.kind == "batch" and (self.succeeded or self.left)
        return bool(self.unsuccessful and not is_tolerated)


def dequeued_parts(endings: Iterable[tuple[str, str]]) -> list[Part]:
    """For the items that a script took itself, given each one's queue, and its fate or else its state."""
    counts = Counter(endings)
    return [
        Part(
            "queue",
            queue,
            counts[queue, "done"],
            counts[queue, "failed"],
            unknown=counts[queue, "unknown"],
            rejected=counts[queue, "rejected"],
        )
        for queue in dict.fromkeys(queue for queue, _ in counts)
    ]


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
    first = min(causes, key=lambda cause: cause.status == "stopped")
    others = [cause.reason for cause in causes if cause.reason not in first.reason]
    return structs.replace(first, reason="; ".join([first.reason, *others]))


def trouble_of(part: Part) -> str | None:
    """What has gone wrong with it, in words."""
    if part.error:
        what = "the pool {} has stopped" if part.kind == "queue" else "the dispatch {} could not start"
        return f"{what.format(part.name)}: {part.error}"
    words, name = [], shlex.quote(part.name)
    if part.halt:
        what = "the pool {} is on hold" if part.kind == "queue" else "the dispatch {} has stopped"
        words.append(f"{what.format(part.name)}: {part.halt}")
    if part.unsuccessful:
        listing = "dead-letter list" if part.kind == "queue" else f"{part.kind} failures"
        words.append(f"{_failures(part)}: `guida {listing} {name}`")
    if part.left_out.needs_a_person:
        words.append(f"it {'; '.join(part.left_out.sentences())}: `guida {part.kind} skipped {name}`")
    if part.failed_after_commit:
        words.append(f"{count(part.failed_after_commit, 'script')} failed after committing")
    return "; ".join([*words, *part.alerts]) or None


def _failures(part: Part) -> str:
    cause = f" ({part.cause})" if part.cause and not part.halt else ""
    apart = [f"{part.rejected:,} rejected"] if part.rejected else []
    apart += [f"{part.unknown:,} unknown, which may have had their effect"] if part.unknown else []
    of_which = f", with {' and '.join(apart)}" if apart else ""
    if part.kind == "queue":
        return f"{part.name} has {count(part.unsuccessful, 'new dead letter')}{cause}{of_which}"
    if part.kind == "dispatch":
        return f"{part.unsuccessful:,} of its children did not succeed{cause}{of_which}"
    how_many = "every record" if part.unsuccessful == part.total else count(part.unsuccessful, "record")
    return f"{how_many} {'did not succeed' if apart else 'failed'}{cause}{of_which}"


def _failure(part: Part) -> FailureCause | None:
    if not part.has_failed:
        return None
    blame: Blame = "setup" if part.kind == "queue" and part.error else "work"
    # It is permanent, since a second attempt would find the work gone and call that a success.
    return FailureCause("failed", str(trouble_of(part)), blame, permanent=True)


def _left(part: Part) -> str:
    if part.kind == "queue":
        return f"{part.name} has {count(part.left, 'item')} left: `guida queue show {shlex.quote(part.name)}`"
    advice = f": `guida dispatch status {part.name}`" if part.kind == "dispatch" else ""
    return f"the {part.kind} has {count(part.left, 'record')} left{advice}"
