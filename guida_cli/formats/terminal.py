"""Values as text that is safe to show on a terminal."""

import re
from typing import Any

_STATES_BY_STYLE = {
    "green": "running succeeded completed done ready ok scheduled",
    "yellow": "waiting paused stopping held delayed retry_ready interrupted suspended degraded overdue missed",
    "red": "failed dead timeout failing broken",
    "dim": "stopped idle cancelled skipped deferred disabled discarded superseded",
}
STYLES = {state: style for style, states in _STATES_BY_STYLE.items() for state in states.split()}
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_CELL = 300


def safe(text: str, *, lines: bool = False) -> str:
    """Escapes control characters, so that a page cannot control the terminal or forge a log line."""
    if lines:
        return "\n  ".join(map(safe, text.replace("\t", "    ").split("\n")))
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cell(value: Any) -> str:
    text = text_of(value)
    return safe(text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…")


def text_of(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}"
    if isinstance(value, str):
        return value
    from guida_cli.formats.jsontext import dumps

    return dumps(value)


def local_time(instant: str | None) -> str | None:
    from datetime import datetime

    return instant and f"{datetime.fromisoformat(instant).astimezone():%Y-%m-%d %H:%M:%S}"
