"""Instants and spans as text."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import overload


@overload
def iso(instant: float) -> str: ...
@overload
def iso(instant: float | None) -> str | None: ...
def iso(instant: float | None) -> str | None:
    """Formats an instant as JavaScript's `toISOString` does."""
    return None if instant is None else _iso(instant)


@lru_cache(256)
def _iso(instant: float) -> str:
    """Cached, since all that one transaction writes has the same time."""
    second, milliseconds = divmod(int(instant * 1000), 1000)
    return f"{_to_the_second(second)}.{milliseconds:03}Z"


@lru_cache(256)
def _to_the_second(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:-6]


def span(seconds: float) -> str:
    """A length of time to two units, such as "3m 20s"."""
    if seconds < 9.95:
        return f"{round(max(seconds, 0), 2 if seconds < 1 else 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)
