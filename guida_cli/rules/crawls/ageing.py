"""Tells a page that has changed from one that is only older: "3 minutes ago" is now "2 hours ago", and its links have
new one-time tokens."""

import re

from msgspec import Struct

from guida_cli.rules.crawls.actions import is_a_token

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_UNITS = {
    r"s|secs?|seconds?|sekunden?|secondes?|segundos?|moments?": 1,
    r"m|mins?|minutes?|minuten|minutos?": _MINUTE,
    r"h|hrs?|hours?|stunden?|heures?|horas?": _HOUR,
    r"d|days?|tag(?:en)?|jours?|días?": _DAY,
    r"w|weeks?|wochen?|semaines?|semanas?": 7 * _DAY,
    r"mo|months?|monat(?:en)?|mois|mes(?:es)?": 31 * _DAY,
    r"y|yrs?|years?|jahr(?:en)?|ans?|años?": 366 * _DAY,
}
_ROUGHLY = r"(?:(?:about|over|almost|less than|half|etwa|mehr als|fast|weniger als|environ) )?"
_SPAN = rf"{_ROUGHLY}(?:(\d{{1,4}}) ?|(?:an?|one|a few|eine[mr]|une?|una) )({'|'.join(_UNITS)})\b"
_AGE = re.compile(
    rf"\b(?:{_SPAN}(?=(?:\]\([^)\s]*\))? ago\b)|(?:(?<=vor )|(?<=vor \[)|(?<=il y a )|(?<=hace )){_SPAN})",
    re.IGNORECASE,
)
_IN_OTHER_WORDS = {
    "just now": "0 seconds ago",
    "yesterday": "1 day ago",
    "last week": "1 week ago",
    "last month": "1 month ago",
    "last year": "1 year ago",
}
_OTHER_WORDS = re.compile(rf"\b(?:{'|'.join(_IN_OTHER_WORDS)})\b", re.IGNORECASE)
_SIGNS = (" ago", "vor ", "il y a ", "hace ", *_IN_OTHER_WORDS)
_PARAMETER = re.compile(r"([?&])([\w.@-]+)=([^&)\s#]+)")


class _Age(Struct, frozen=True):
    seconds: int
    unit: int


def ageless(text: str) -> str:
    """The text without its ages, and without the values of its links' tokens."""
    return _split(text)[0]


def is_only_older(before: str, after: str, elapsed: float) -> bool:
    """Whether time alone explains the difference. An age that has shrunk, or leapt, tells of an event or an edit."""
    (old_text, old_ages), (new_text, new_ages) = _split(before), _split(after)
    return old_text == new_text and all(
        _may_become(old, new, elapsed) for old, new in zip(old_ages, new_ages, strict=False)
    )


def _may_become(old: _Age, new: _Age, elapsed: float) -> bool:
    """Sites round, so "89 minutes" may become "1 hour". A page may also have been a few minutes in a cache."""
    least = -new.unit if new.unit > old.unit else 0
    return least <= new.seconds - old.seconds <= elapsed + max(old.unit, new.unit, _HOUR)


def _split(text: str) -> tuple[str, list[_Age]]:
    if "=" in text:
        text = _PARAMETER.sub(lambda found: found[1] if is_a_token(found[2], found[3]) else found[0], text)
    lower = text.lower()
    if not any(sign in lower for sign in _SIGNS):
        return text, []
    text = _OTHER_WORDS.sub(lambda found: _IN_OTHER_WORDS.get(found[0].lower(), found[0]), text)
    return _AGE.sub("", text), [_age(found) for found in _AGE.finditer(text)]


def _age(found: re.Match[str]) -> _Age:
    number, name = found[1] or found[3] or "1", found[2] or found[4]
    unit = next(seconds for names, seconds in _UNITS.items() if re.fullmatch(names, name, re.IGNORECASE))
    return _Age(int(number) * unit, unit)
