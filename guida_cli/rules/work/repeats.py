"""May this run again? `obstacle` decides that for every route: a retry, a crash, a redo, a resume or a new list."""

from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from guida_cli.config.feeds import Once

Obstacle = Literal["unknown", "sent since", "sent"]
Days = tuple[tuple[int, int], ...]
"""Spans of days, each as its first and its last day's ordinal, in order."""

_MOST_SPANS = 100


class Past(Struct, frozen=True):
    """What is known of the earlier attempts at one record."""

    is_unknown: bool = False
    """One may have had an effect, and nobody has said whether it did."""
    succeeded_at: float | None = None
    sent_on: Days = ()
    """The days of the runs in which it succeeded, if those count as having sent it."""


class Terms(Struct, frozen=True):
    """What the user has said about repeats. The default allows none."""

    repeat_unknown: bool = False
    again: bool = False
    """`--again`, which overrides everything."""
    once: Once | None = None
    day: int = 0
    """The ordinal of the run's planned day."""
    since: float | None = None
    """For a redo or a resume: when the run began whose work it goes on with."""


NO_REPEATS = Terms()
KNOWINGLY = Terms(repeat_unknown=True)
UNKNOWN = Past(is_unknown=True)


def obstacle(past: Past, terms: Terms) -> Obstacle | None:
    """Returns why a record must not run, or None if it may."""
    if terms.again:
        return None
    if past.is_unknown and not terms.repeat_unknown:
        return "unknown"
    if terms.since is not None and past.succeeded_at is not None and past.succeeded_at >= terms.since:
        return "sent since"
    if not past.sent_on or terms.once == "run":
        return None
    first, last = _period(terms.once, date.fromordinal(terms.day))
    is_sent = any(start <= last.toordinal() and first.toordinal() <= end for start, end in past.sent_on)
    return "sent" if is_sent else None


def with_day(days: Days, day: int) -> Days:
    """Adds a day. Past a limit the oldest gap is closed, which can only prevent a repeat."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*days, (day, day)]):
        if spans and start <= spans[-1][1] + 1:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    if len(spans) > _MOST_SPANS:
        spans[:2] = [(spans[0][0], spans[1][1])]
    return tuple(spans)


def _period(once: Once | None, day: date) -> tuple[date, date]:
    """The first and the last day of the period in which a key is sent once."""
    if once == "day":
        return day, day
    if once == "week":
        monday = day - timedelta(day.weekday())
        return monday, monday + timedelta(6)
    if once == "month":
        first = day.replace(day=1)
        return first, (first + timedelta(31)).replace(day=1) - timedelta(1)
    return date.min, date.max
