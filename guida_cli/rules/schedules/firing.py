"""Applies the `missed` and `overlap` policies to the planned times that have come due."""

from itertools import takewhile
from typing import Literal

from msgspec import Struct

from guida_cli.config.schedules import Overlap, TaskConfig
from guida_cli.rules.schedules.timetables import Timetable
from guida_cli.rules.schedules.zones import with_offset
from guida_cli.rules.text import count

MOST_QUEUED = 100
"""The most runs of one task that may wait, because of an overlap or to make up for missed times."""
LATE_FOR_A_SCHEDULER = 60
LATE_FOR_A_TICK = 3600
CLOCK_CORRECTION = 3 * 3600
"""If the clock goes back by more than this, it was wrong, and the plans made by it are made again."""


class RunAdmission(Struct, frozen=True):
    planned_at: float | None
    status: Literal["running", "queued", "skipped", "missed"]
    reason: str | None = None


class Due(Struct, frozen=True):
    times: list[float]
    """The latest due times, oldest first."""
    more_from: float | None
    """The first due time, if there were too many to list."""

    @classmethod
    def between(cls, timetable: Timetable, first: float, now: float) -> "Due":
        """Lists the due times. It looks back over ever longer spans, since a year of seconds is too many to walk."""
        span = LATE_FOR_A_SCHEDULER
        while True:
            since = max(first, now - span)
            times = list(takewhile(lambda time: time <= now, timetable.after(since, first)))
            if since == first:
                return cls([first, *times], None)
            if len(times) > MOST_QUEUED:
                return cls(times, first)
            span *= 2


def days_between(first: float, last: float, timetable: Timetable) -> tuple[str, str]:
    return with_offset(first, timetable.zone)[:10], with_offset(last, timetable.zone)[:10]


def admit(planned_at: float | None, overlap: Overlap, unfinished: int) -> RunAdmission:
    """Applies the overlap policy to one run. `unfinished` counts the task's running and queued runs."""
    if not unfinished or overlap == "allow":
        return RunAdmission(planned_at, "running")
    if overlap == "skip":
        return RunAdmission(planned_at, "skipped", "the run before it was still going on")
    if unfinished > MOST_QUEUED:
        return RunAdmission(planned_at, "skipped", f"{MOST_QUEUED} runs were waiting already")
    return RunAdmission(planned_at, "queued")


def decide(
    task: TaskConfig, timetable: Timetable, due: Due, now: float, unfinished: int, *, ticking: bool
) -> list[RunAdmission]:
    """Decides what becomes of each due time. Those that do not run share one entry, under the last of them."""
    if not due.times:
        return []
    if ticking:
        timely = sum(now - time <= LATE_FOR_A_TICK for time in due.times)
    else:
        timely = int(now - due.times[-1] <= LATE_FOR_A_SCHEDULER)
    runs = min(_wanted(task, len(due.times), timely), MOST_QUEUED)
    first_run, first_timely = len(due.times) - runs, len(due.times) - timely
    admissions = []
    if missed := due.times[: min(first_run, first_timely)]:
        words = _span_of(missed, due.more_from, timetable)
        admissions.append(RunAdmission(missed[-1], "missed", f"{words} passed with no scheduler to run it"))
    if together := due.times[first_timely:first_run]:
        words = _span_of(together, None if missed else due.more_from, timetable)
        admissions.append(RunAdmission(together[-1], "skipped", f"{words} came due along with a later one"))
    # A backlog is worked through in order, and never all at once.
    overlap = task.overlap if runs == 1 else "queue"
    for earlier, time in enumerate(due.times[first_run:]):
        admissions.append(admit(time, overlap, unfinished + earlier))
    return admissions


def clock_of_run(task: TaskConfig, planned: float, started: float) -> float:
    """The instant that `today()` and its kin mean. A run that makes up for a time takes that time."""
    return planned if task.missed == "all" or started - planned > LATE_FOR_A_SCHEDULER else started


def _wanted(task: TaskConfig, due: int, timely: int) -> int:
    """How many of the latest times run."""
    if task.missed == "all":
        return due
    if timely:
        return 1 if task.overlap == "skip" else timely
    return 1 if task.missed == "once" else 0


def _span_of(times: list[float], more_from: float | None, timetable: Timetable) -> str:
    first, last = (with_offset(time, timetable.zone) for time in (more_from or times[0], times[-1]))
    if first == last:
        return f"the time {first}"
    return f"each {'time' if more_from else 'of ' + count(len(times), 'time')} from {first} to {last}"
