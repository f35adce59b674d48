"""Number formats that make a code of a number, such as a postcode's `00000` or a phone number's `(###) ###-####`."""

import operator
import re
from functools import lru_cache
from typing import NamedTuple

_SECTION = re.compile(r'((?:"[^"]*"|\\.|[^;])*);?')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?[\d.]+)]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
# A digit's place, something that is shown as it stands, or a colour, a condition, a locale or padding.
_PART = re.compile(
    r'(?P<place>[0#])|"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|(?P<plain>[-+() /1-9])|\[[^]]*]|[_*].'
)
_THOUSANDS = re.compile(r"#{1,3}(?:[\s.,'\u2019][#0]{3})+")
_FRACTION = re.compile(r"#/[#\d]+$")


class _Mask(NamedTuple):
    places: str
    """`0` for a digit that is always shown, and `#` for one that is shown if the number has it."""
    texts: list[str]
    """What stands before each place, and after the last."""


def as_shown(number: str, number_format: str) -> str:
    """1067 under `00000` is 01067. A quantity stays as it is, whatever its grouping or unit."""
    if not (number_format and number.isdigit()):
        return number
    mask = _mask(_section_for(int(number), number_format))
    if not mask:
        return number
    places, texts = mask
    digits = number.zfill(len(places.lstrip("#")))
    surplus = max(len(digits) - len(places), 0)
    filled = [""] * (len(places) - len(digits)) + [digits[: surplus + 1], *digits[surplus + 1 :]]
    return "".join(text + digit for text, digit in zip(texts, [*filled, ""], strict=True)).strip()


def _section_for(number: int, number_format: str) -> str:
    """The first section whose condition holds, or that has none."""
    if "[" not in number_format and ";" not in number_format:
        return number_format
    sections: list[str] = _SECTION.findall(number_format)
    for section in sections:
        condition = _CONDITION.search(section)
        if not condition or _COMPARISONS[condition[1]](number, float(condition[2])):
            return section
    return ""


@lru_cache(maxsize=256)
def _mask(section: str) -> _Mask | None:
    if _PART.sub("", section) or _FRACTION.search(section):
        return None
    places, texts = "", [""]
    for part in _PART.finditer(section):
        if part["place"]:
            places += part["place"]
            texts.append("")
        elif part.lastgroup:
            texts[-1] += part[part.lastgroup]
    if not places:
        return None
    pattern = places[0] + "".join(text + place for text, place in zip(texts[1:], places[1:], strict=False))
    adds_digits = len(places.lstrip("#")) > 1 or any(character.isdigit() for character in texts[0])
    has_separators = pattern != places and not _THOUSANDS.fullmatch(pattern)
    return _Mask(places, texts) if adds_digits or has_separators else None
