"""Durations as config files and options spell them."""

import re

from guida_cli.masking import excerpt

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER})\s*(ms|[smhdw])\s*")
_LONGEST_TEXT = 64
MAX_SECONDS = 100 * 365 * 86400


class Duration(float):
    """Seconds, written as a number or as text such as "90s", "5m" or "1h30m"."""


def parse_duration(value: object) -> Duration:
    """Returns a duration in seconds. Raises ValueError, in words for the user, on anything else."""
    seconds = _seconds(value)
    if seconds is None:
        raise ValueError(
            f'{excerpt(value)} is not a duration; write seconds, or text like "90s", "5m" or "2h"'
        )
    if not 0 <= seconds <= MAX_SECONDS:
        raise ValueError(f"a duration is between 0 and 100 years, not {excerpt(value)}")
    return Duration(seconds)


def _seconds(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if not isinstance(value, str) or len(value) > _LONGEST_TEXT:
        return None
    text = value.strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
