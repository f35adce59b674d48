"""A task's planned times."""

from bisect import bisect
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from msgspec import Struct

from guida_cli.config.schedules import TaskConfig
from guida_cli.rules.schedules import calendars, zones
from guida_cli.rules.schedules.calendars import Calendar

SHORTEST_INTERVAL = 0.1


class Once(Struct, frozen=True):
    at: float


class Interval(Struct, frozen=True):
    milliseconds: int

    def origin(self, now: float) -> float:
        """Returns a time to count from: a whole minute if possible, so that a tick from cron is not too early."""
        return now // 60 * 60 if self.milliseconds % 60_000 == 0 else now // 1


class Timetable(Struct, frozen=True):
    rule: Once | Interval | Calendar
    zone_name: str | None = None
    days_off: frozenset[date] = frozenset()

    @classmethod
    def of(cls, task: TaskConfig) -> "Timetable | None":
        """Returns None for a task that runs on demand. Raises ValueError in words for the user."""
        rule = _rule_of(task)
        return None if rule is None else cls(rule, task.timezone, frozenset(task.days_off))

    @property
    def zone(self) -> tzinfo:
        return zones.zone_named(self.zone_name)

    def after(self, instant: float, anchor: float | None = None) -> Iterator[float]:
        """Yields the planned times after an instant. An interval keeps in step with `anchor`, any of its times."""
        match self.rule:
            case Once(at):
                return iter([at] if at > instant and not self._is_off(at) else [])
            case Interval() as interval:
                return self._steps(interval.milliseconds, instant, anchor or interval.origin(instant))
            case calendar:
                return self._times(calendar, instant)

    def _steps(self, step: int, instant: float, anchor: float) -> Iterator[float]:
        # Whole milliseconds, so that every process arrives at the very same numbers.
        origin = round(anchor * 1000)
        at = origin + (int(instant * 1000) - origin) // step * step
        while at / 1000 < _END_OF_TIME:
            if at / 1000 > instant and self._is_off(at / 1000):
                tomorrow = datetime.combine(self._day_of(at / 1000) + timedelta(1), time(), self.zone)
                at += max(0, int(zones.fixed_instant(tomorrow) * 1000 - at - 1) // step) * step
            elif at / 1000 > instant:
                yield at / 1000
            at += step

    def _times(self, calendar: Calendar, instant: float) -> Iterator[float]:
        # A gap can push a time of the day before into this one.
        day = self._day_of(instant) - timedelta(1)
        while day.year < zones.YEARS.stop:
            if calendar.has(day) and day not in self.days_off:
                instants = _instants_on(day, calendar.times, self.zone, calendar.frequent)
                for later in instants[bisect(instants, instant) :]:
                    yield (instant := later)
            day += timedelta(1)

    def _is_off(self, instant: float) -> bool:
        return bool(self.days_off) and self._day_of(instant) in self.days_off

    def _day_of(self, instant: float) -> date:
        return datetime.fromtimestamp(instant, self.zone).date()


_END_OF_TIME = (date(zones.YEARS.stop, 1, 1) - date(1970, 1, 1)).total_seconds()


@lru_cache(maxsize=512)
def _instants_on(day: date, times: tuple[int, ...], zone: tzinfo, frequent: bool) -> list[float]:
    midnight = datetime.combine(day, time(), zone)
    walls = (midnight + timedelta(seconds=seconds) for seconds in times)
    if frequent:
        return sorted(instant for wall in walls for instant in zones.instants_of(wall))
    return sorted({float(zones.fixed_instant(wall)) for wall in walls})


def _rule_of(task: TaskConfig) -> Once | Interval | Calendar | None:
    if task.once is not None:
        return Once(round(zones.parse_instant(task.once, task.timezone), 3))
    if task.every is not None:
        if task.every < SHORTEST_INTERVAL:
            raise ValueError(f"the shortest interval is {SHORTEST_INTERVAL} seconds")
        return Interval(round(task.every * 1000))
    if task.daily is not None:
        return calendars.daily(task.daily)
    if task.weekly:
        return calendars.weekly(task.weekly.days, task.weekly.at)
    if task.monthly:
        return calendars.monthly(task.monthly.day, task.monthly.at)
    return None if task.cron is None else calendars.cron(task.cron)
