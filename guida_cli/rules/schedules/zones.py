"""Time zones, and the wall-clock times that happen twice or never."""

from bisect import bisect
from datetime import datetime, tzinfo
from functools import cache

from guida_cli.config.validation import suggest

YEARS = range(1971, 9990)


@cache
def zone_named(name: str | None) -> tzinfo:
    """Returns a zone, or the machine's for no name. Raises ValueError in words for the user."""
    from zoneinfo import ZoneInfo, available_timezones

    if name is None:
        return _local_zone()
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        known = sorted(available_timezones())
        cities = [zone for zone in known if zone.lower().endswith(f"/{name.lower().replace(' ', '_')}")]
        hint = suggest(cities[0] if cities else name, known)
        hint = hint if hint.endswith("?") else '; write a name such as "Europe/Berlin" or "UTC"'
        raise ValueError(f"{name!r:.80} is not a time zone{hint}") from None


def instants_of(wall: datetime) -> list[float]:
    """When a zone's clocks show this time: never in a gap, and twice in a repeated hour."""
    first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
    return [] if first > second else [first] if first == second else [first, second]


def fixed_instant(wall: datetime) -> float:
    """Returns one instant for a wall time: the first of a repeated time, or the end of the gap that skips it."""
    if instants := instants_of(wall):
        return instants[0]
    around = range(int(wall.replace(fold=1).timestamp()), int(wall.timestamp()) + 1)
    return around[bisect(around, wall, key=lambda instant: datetime.fromtimestamp(instant, wall.tzinfo))]


def parse_instant(text: str, zone: str | None) -> float:
    """An ISO date or time. Without an offset, it is the zone's. Raises ValueError in words for the user."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = None
    if moment is None or moment.year not in YEARS:
        raise ValueError(f"{text!r:.80} is not a date and time; write it as 2027-12-24T18:00:00")
    return moment.timestamp() if moment.tzinfo else fixed_instant(moment.replace(tzinfo=zone_named(zone)))


def with_offset(instant: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(instant, zone).isoformat(
        timespec="milliseconds" if instant % 1 else "seconds"
    )


def _local_zone() -> tzinfo:
    from tzlocal import get_localzone

    try:
        return get_localzone()
    except (LookupError, ValueError, OSError):
        raise ValueError(
            'the machine\'s time zone has no name that guida knows; name one, such as "UTC"'
        ) from None
