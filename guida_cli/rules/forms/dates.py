"""Dates and times as people write them, and as fields want them."""

import re
from contextlib import suppress
from datetime import date, time
from typing import Literal

from msgspec import Struct

Order = Literal["dmy", "mdy"]

_MONTHS = (
    "january januar enero janvier",
    "february februar febrero février",
    "march märz marzo mars",
    "april abril avril",
    "may mai mayo",
    "june juni junio juin",
    "july juli julio juillet",
    "august agosto août",
    "september septiembre septembre",
    "october oktober octubre octobre",
    "november noviembre novembre",
    "december dezember diciembre décembre",
)
_TIME = re.compile(
    r"(?:^|[T\s,]+)(\d{1,2}):(\d\d)(?::(\d\d)(?:\.0+)?)?\s*(?:([ap])\.?m\.?)?$", re.IGNORECASE | re.ASCII
)
_DIGITS = re.compile(r"(\d{1,4})\s?([-/.])\s?(\d{1,2})\s?\2\s?(\d{1,4})\.?", re.ASCII)
_YEAR, _DAY = "yyyy|yy|aaaa|jjjj", "dd?|tt|jj"
_FORMAT = re.compile(
    rf"(?<![a-z])({_YEAR}|{_DAY}|mm?)([-/. ])({_DAY}|m{{1,4}})\2({_YEAR}|{_DAY})(?![a-z])", re.IGNORECASE
)


class Moment(Struct, frozen=True):
    day: date
    at: time = time()

    @property
    def iso(self) -> str:
        return f"{self.day} {clock(self.at)}" if self.at != time() else str(self.day)


class DateFormat(Struct, frozen=True):
    """Such as DD.MM.YYYY."""

    units: tuple[str, str, str]
    """Each is d, dd, m, mm, mmm, mmmm, yy or yyyy."""
    separator: str

    @classmethod
    def in_text(cls, text: str) -> "DateFormat | None":
        """The format that a placeholder or an attribute names, in English, German, French or Spanish letters."""
        if not (found := _FORMAT.search(text)):
            return None
        same = {"aaaa": "yyyy", "jjjj": "yyyy", "tt": "dd", "jj": "dd"}
        first, second, third = (same.get(unit.lower(), unit.lower()) for unit in found.group(1, 3, 4))
        is_whole = {first[0], second[0], third[0]} == {"d", "m", "y"}
        return cls((first, second, third), found[2]) if is_whole else None

    @property
    def order(self) -> Order | None:
        """None if it starts with the year."""
        orders: dict[str, Order] = {"d": "dmy", "m": "mdy"}
        return orders.get(self.units[0][0])

    def write(self, moment: Moment) -> str:
        day = moment.day
        name = _MONTHS[day.month - 1].split()[0].title()
        parts = {"d": f"{day.day}", "dd": f"{day.day:02}", "m": f"{day.month}", "mm": f"{day.month:02}"}
        # Some pickers write a whole year as yy, and a year of two digits is in doubt.
        parts |= {"mmm": name[:3], "mmmm": name, "yy": f"{day.year:04}", "yyyy": f"{day.year:04}"}
        written = self.separator.join(parts[unit] for unit in self.units)
        return f"{written} {clock(moment.at)}" if moment.at != time() else written

    def __str__(self) -> str:
        return self.separator.join(self.units).upper()


ISO = DateFormat(("yyyy", "mm", "dd"), "-")
COMMON_FORMATS = (
    DateFormat(("dd", "mm", "yyyy"), "/"),
    DateFormat(("mm", "dd", "yyyy"), "/"),
    DateFormat(("dd", "mm", "yyyy"), "."),
    DateFormat(("dd", "mm", "yyyy"), "-"),
    DateFormat(("mm", "dd", "yyyy"), "-"),
    DateFormat(("yyyy", "mm", "dd"), "/"),
)


def readings(text: str, order: Order | None = None) -> set[Moment]:
    """Each date that the text could be. 03/02/2027 has two, unless `order` says which comes first."""
    text, at = text.strip(), time()
    if found := _TIME.search(text):
        if (read := time_in(found[0])) is None:
            return set()
        text, at = text[: found.start()], read
    days = set()
    for year, month, day in _candidates(text, order):
        with suppress(ValueError):
            days.add(Moment(date(year, month, day), at))
    return days


def time_in(text: str) -> time | None:
    if not (found := _TIME.fullmatch(text.rstrip())):
        return None
    hour, half = int(found[1]), (found[4] or "").lower()
    if half and not 1 <= hour <= 12:
        return None
    with suppress(ValueError):
        return time(hour % 12 + 12 * (half == "p") if half else hour, int(found[2]), int(found[3] or 0))
    return None


def clock(at: time) -> str:
    return at.isoformat("seconds" if at.second else "minutes")


def has_short_year(text: str) -> bool:
    """Such as 03/02/27, in which any of the three numbers could be the year."""
    return bool(re.fullmatch(r"\d{1,2}([-/])\d{1,2}\1\d\d", text.strip()))


def _candidates(text: str, order: Order | None) -> list[tuple[int, int, int]]:
    if digits := _DIGITS.fullmatch(text):
        first, second, third = map(int, digits.group(1, 3, 4))
        if len(digits[1]) == 4 and len(digits[4]) <= 2:
            return [(first, second, third)]
        if len(digits[4]) != 4 or len(digits[1]) > 2:
            return []
        orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
        # No country writes the month first with points.
        order = order or ("dmy" if digits[2] == "." else None)
        return [orders[order]] if order else list(orders.values())
    words = re.findall(r"\d+(?:st|nd|rd|th)?|[^\W\d]+", text.lower())
    numbers = sorted((word.rstrip("stndrh") for word in words if word[0].isdecimal()), key=len)
    names = [word for word in words if not word[0].isdecimal() and word not in ("de", "of")]
    if len(numbers) != 2 or len(numbers[0]) > 2 or len(numbers[1]) != 4 or not 1 <= len(names) <= 2:
        return []
    if len(names) == 2 and not re.match("mon|tue|wed|thu|fri|sat|sun", names[0]):
        return []
    return [
        (int(numbers[1]), month, int(numbers[0]))
        for month, known in enumerate(_MONTHS, 1)
        if len(names[-1]) >= 3 and any(name.startswith(names[-1]) for name in known.split())
    ]
