"""Days and times of day, as `daily`, `weekly`, `monthly` and `cron` spell them.

Every function raises ValueError, in words for the user, on what it cannot read.
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from msgspec import Struct

_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")
_VALUE = "[0-9]{1,9}|[a-z]{3}"
# Leaves out croniter's extensions (L, W, #, ?, H and R), which a Calendar cannot hold.
_TERM = re.compile(rf"(?:\*|(?P<first>{_VALUE})(?:-(?P<last>{_VALUE}))?)(?:/(?P<step>[0-9]{{1,9}}))?")


class Calendar(Struct, frozen=True):
    times: tuple[int, ...]
    """Seconds after midnight on the wall clock."""
    days: frozenset[int] = frozenset(range(1, 32))
    months: frozenset[int] = frozenset(range(1, 13))
    weekdays: frozenset[int] = frozenset(range(7))
    """Sunday is 0."""
    either_day: bool = False
    """Whether a match in either the day of the month or the day of the week is enough."""
    or_last_day: bool = False
    frequent: bool = False
    """Whether it keeps its pace when the clocks change. Otherwise each time of day runs once."""

    def has(self, day: date) -> bool:
        by_month, by_week = day.day in self.days, day.isoweekday() % 7 in self.weekdays
        if self.or_last_day and (day + timedelta(1)).day == 1:
            by_month |= max(self.days) > day.day
        return day.month in self.months and (by_month or by_week if self.either_day else by_month and by_week)


def daily(at: str) -> Calendar:
    return Calendar(_time_of_day(at))


def weekly(days: Iterable[str], at: str) -> Calendar:
    return Calendar(_time_of_day(at), weekdays=frozenset(map(_weekday, days)))


def monthly(day: int, at: str) -> Calendar:
    return Calendar(_time_of_day(at), days=frozenset([day]), or_last_day=True)


def cron(line: str) -> Calendar:
    """Five fields, read as Vixie cron reads them."""
    fields = _NICKNAMES.get(line.strip().lower(), line).lower().split()
    if len(fields) != len(_FIELDS):
        raise ValueError(
            f"{line!r:.80} has {len(fields)} fields, and a cron line has five: minute, hour, day of month, "
            'month and day of week. For seconds, write every = "30s"'
        )
    minutes, hours, days, months, weekdays = (
        kind.read(text) for kind, text in zip(_FIELDS, fields, strict=True)
    )
    any_minute, any_hour, any_day, _, any_weekday = (text.startswith("*") for text in fields)
    either_day = not (any_day or any_weekday)
    if not either_day and all(min(days) > _LONGEST_MONTHS[month - 1] for month in months):
        raise ValueError(f"{line!r:.80} would never run, since none of its months has a day {min(days)}")
    return Calendar(
        tuple(sorted(hour * 3600 + minute * 60 for hour in hours for minute in minutes)),
        days,
        months,
        frozenset(day % 7 for day in weekdays),
        either_day,
        frequent=any_minute or any_hour or len(hours) == 24,
    )


class _Field(Struct, frozen=True):
    position: int
    name: str
    least: int
    most: int

    def read(self, text: str) -> frozenset[int]:
        return frozenset(value for term in text.split(",") for value in self._expand(self._checked(term)))

    def _checked(self, text: str) -> str:
        """Returns the term spelled so that croniter reads it as Vixie cron does."""
        if not (term := _TERM.fullmatch(text)):
            raise self._refusal(text)
        step = int(term["step"] or 1)
        if not 1 <= step <= self.most - self.least + 1:
            raise ValueError(f'the step of {text!r} does not fit in the {self.name} field; use every = "…"')
        if not (term["first"] and (term["last"] or term["step"])):
            return text
        first, last = self._number(term["first"]), self._number(term["last"] or str(self.most))
        if self.most == 7 and last == 0 < first:
            last = 7  # Sunday is at both ends of the week.
        if first > last:
            raise ValueError(f"the {self.name} range {text!r} runs backwards; write it as two, with a comma")
        # To croniter, 5-5 is the whole field.
        return str(first) if first == last else f"{first}-{last}/{step}"

    def _number(self, text: str) -> int:
        [number] = self._expand(text)
        return int(text) if text.isdigit() else number

    def _expand(self, term: str) -> Iterable[int]:
        from croniter import CroniterError, croniter

        line = " ".join(term if position == self.position else "*" for position in range(len(_FIELDS)))
        try:
            values = croniter.expand(line)[0][self.position]
        except CroniterError:
            raise self._refusal(term) from None
        return range(self.least, self.most + 1) if "*" in values else map(int, values)

    def _refusal(self, text: str) -> ValueError:
        return ValueError(
            f"{text!r:.40} cannot be the {self.name}. Write {self.least} to {self.most}, *, "
            "a range (1-5), a step (*/2) or a list (1,3)"
        )


_FIELDS = (
    _Field(0, "minute", 0, 59),
    _Field(1, "hour", 0, 23),
    _Field(2, "day of month", 1, 31),
    _Field(3, "month", 1, 12),
    _Field(4, "day of week", 0, 7),
)


def _time_of_day(text: str) -> tuple[int]:
    if not (found := _TIME.fullmatch(text.strip())):
        raise ValueError(f'{text!r:.40} is not a time of day; write one from "00:00" to "23:59"')
    hours, minutes, seconds = map(int, found.groups("0"))
    return (hours * 3600 + minutes * 60 + seconds,)


def _weekday(text: str) -> int:
    for number, name in enumerate(_WEEKDAYS):
        if len(text) >= 3 and name.startswith(text.lower()):
            return number
    raise ValueError(f"{text!r:.40} is not a day; choose from mon, tue, wed, thu, fri, sat, sun")
