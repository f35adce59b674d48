"""A task's keys as a person types them, on the command line or in a form."""

import re
import shlex
from collections.abc import Callable, Iterable
from typing import Any

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.rules.schedules.expressions import OWN_EXPRESSION

QUESTIONS = {
    "process": "The script",
    "command": "The command line",
    "drain": "The queue",
    "crawl": "The crawl",
    "dispatch": "The dispatcher",
    "steps": "The tasks (a, b + c)",
    "once": "Date and time (2027-12-24T18:00)",
    "every": "Interval (15m)",
    "daily": "Time of day (02:30)",
    "weekly": "Days and time (mon,thu 08:00)",
    "monthly": "Day and time (31 06:00)",
    "cron": "Cron line (0 9 * * 1-5)",
}


def spelled(given: dict[str, Any]) -> dict[str, Any]:
    """Options and answers, as the file spells them."""
    table = {}
    for key, value in given.items():
        try:
            if value is not None:
                table[key] = _READERS[key](value) if key in _READERS else value
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{key}: {error}") from None
    return table


def origin_key(file: str) -> str:
    """Whether a batch's records come from that file's result, or from its content."""
    return "producer" if file.lower().endswith((".py", ".js")) else "source"


def _days_and_time(text: str, example: str) -> tuple[list[str], str]:
    words = text.replace(",", " ").replace("@", " ").split()
    if len(words) < 2:
        raise ValueError(f"write it as '{example}'")
    return words[:-1], words[-1]


def _weekly(text: str) -> dict[str, Any]:
    days, at = _days_and_time(text, "mon,thu 08:00")
    return {"days": days, "at": at}


def _monthly(text: str) -> dict[str, Any]:
    days, at = _days_and_time(text, "31 06:00")
    day = " ".join(days)
    return {"day": int(day) if day.isdecimal() else day, "at": at}


def pairs(texts: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise UsageError(f'write "{text}" as a name, = and a value')
        pairs[name.strip()] = value.strip()
    return pairs


def _words(line: str) -> list[str]:
    """As a shell would split them, but with each ${…} left whole."""
    pieces = OWN_EXPRESSION.split(line)
    words = shlex.split("".join("\0" if index % 2 else piece for index, piece in enumerate(pieces)))
    expressions = iter(pieces[1::2])
    return [re.sub("\0", lambda _: next(expressions), word) for word in words]


def _steps(line: str) -> list[str | list[str]]:
    stages = ([name.strip() for name in stage.split("+")] for stage in line.split(","))
    return [names if len(names) > 1 else names[0] for names in stages]


def _listed(texts: list[str]) -> list[str]:
    return [word for text in texts for word in text.replace(",", " ").split()]


_READERS: dict[str, Callable[[Any], Any]] = {
    "command": _words,
    "steps": _steps,
    "input": jsontext.loads,
    "map": pairs,
    "weekly": _weekly,
    "monthly": _monthly,
    "except": _listed,
    "alerts": _listed,
}
