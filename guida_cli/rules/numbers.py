"""Reading a number as a page shows it, such as `1.234,50 €` or `$1,234.50`."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"\d+(?:[.,'\u2019]\d+|\s\d{3}(?!\d))*|(?<![\w.])\.\d+")
_CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺]|[A-Z]{3})"
_MINUS = re.compile(
    rf"(?:(?<![\w-])-|\u2212|(?<!\S)\u2013)(?:\s?{_CURRENCY}\s?)?$|^[-\u2212\u2013]\s$|[$€£¥₹₩₽₺]-$"
)
_SCALE = re.compile(
    r"[kKMmB]\b|\s?(?:K|bn|mio|mrd|tsd|thousand|[mb]illi?[oó]n\w*|milliard\w*|lakh|crore)\b|\s?[万億亿千]",
    re.I,
)
_GROUPS = re.compile(r"[1-9]\d{0,2}(?:_\d{3})+|[1-9]\d?(?:_\d\d)+_\d{3}")
_DECIMAL_COMMA = """af az be bg bs ca cs da de el eo es et eu fi fr gl hr hu hy id is it ka kk ky lt lv mk nb nl nn no
pl pt ro ru sk sl sq sr sv tg tk tr uk uz vi"""
_DECIMAL_POINT_AFTER_ALL = (
    "de-ch de-li it-ch es-mx es-us es-pr es-do es-gt es-hn es-ni es-pa es-pe es-sv es-419"
)


def read_number(text: str, language: str | None) -> int | float:
    """Raises ValueError, with the reason, unless the text has one number and leaves no doubt about it."""
    found = list(_NUMBER.finditer(text))
    if len(found) != 1:
        raise ValueError("it has several numbers" if found else "it has no number")
    before, after = text[: found[0].start()], text[found[0].end() :]
    if _SCALE.match(after):
        raise ValueError("it is shortened, or has a unit that may multiply it")
    if after.rstrip() in ("-", "\u2212") or (
        re.search(rf"\(\s*{_CURRENCY}\s?$", before) and after.strip() == ")"
    ):
        raise ValueError("it may be negative")
    number = _decimal(found[0][0], language) * (-1 if _MINUS.search(before) else 1)
    if number == number.to_integral_value() and len(found[0][0]) < 28:
        return int(number)
    if Decimal(repr(float(number))) != number or len(found[0][0]) >= 28:
        raise ValueError("it has more digits than a number holds")
    return float(number)


def _decimal(digits: str, language: str | None) -> Decimal:
    signs = re.findall(r"\D", digits)
    whole, fraction = digits, ""
    if signs and signs[-1] in ".," and signs.count(signs[-1]) == 1:
        whole, _, fraction = digits.rpartition(signs[-1])
        may_group = len(signs) == 1 and _GROUPS.fullmatch(f"{whole}_{fraction}")
        if may_group and signs[0] != _decimal_sign(language):
            whole, fraction = digits, ""
    grouped = re.sub(r"\D", "_", whole)
    if "_" in grouped and not (_GROUPS.fullmatch(grouped) and len(set(re.findall(r"[^\d\s]", whole))) < 2):
        raise ValueError("its digits are not grouped as a number's are")
    return Decimal(f"{grouped.replace('_', '') or 0}.{fraction or 0}")


def _decimal_sign(language: str | None) -> str:
    if not (tag := (language or "").strip().lower().replace("_", "-")):
        raise ValueError(
            "its separator may stand for thousands or for decimals, and the page names no language"
        )
    has_comma = (
        tag.partition("-")[0] in _DECIMAL_COMMA.split() and tag not in _DECIMAL_POINT_AFTER_ALL.split()
    )
    return "," if has_comma else "."
