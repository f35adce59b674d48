"""Values for fields, and whether a field that shows other text has only reformatted what it was given."""

import re
from decimal import Decimal

from guida_cli.rules.forms import numbers

_YES = ("true", "yes", "y", "x", "1", "on", "checked", "✓", "✔", "ja", "wahr", "sí", "si", "oui", "vrai")
_NO = ("false", "no", "n", "0", "off", "unchecked", "nein", "falsch", "non", "faux")
_MASK_SIGNS = " ()-/."
_CURRENCY_SIGNS = re.compile("[$€£¥₹₽₩₺₪฿%]")
_SHORTEST_PHONE = 7


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return numbers.plain(Decimal(repr(value))) if isinstance(value, float) else str(value)


def is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def as_tick(value: object) -> bool | None:
    """None if it is neither a yes nor a no."""
    word = as_text(value).strip().lower()
    return True if word in _YES else False if word in _NO else None


def pieces_of(cell: str) -> list[str]:
    """The several options or files that one cell names."""
    separator = "[;\n]" if re.search("[;\n]", cell) else ","
    return [piece.strip() for piece in re.split(separator, cell) if piece.strip()]


def is_kept(given: str, shown: str) -> bool:
    """True for `1250` and `$1,250.00`, or for a phone number in its mask. False for `12.50` and `1250`."""
    given, shown = " ".join(given.split()), " ".join(shown.split())
    if given == shown:
        return True
    if len({*_CURRENCY_SIGNS.findall(given), *_CURRENCY_SIGNS.findall(shown)}) > 1:
        return False
    meant = numbers.meant(given)
    if meant and not re.match(r"0\d|\+", given):
        if len(meant) == 1 and numbers.is_shown(next(iter(meant)), shown):
            return True
        if not given.isdecimal() or numbers.PLAIN.fullmatch(shown) or re.fullmatch(r"[\d.]+\.\d\d?", shown):
            return _is_same_phone(given, shown) and not numbers.PLAIN.fullmatch(given)
    return _is_same_phone(given, shown) or _is_same_code(given, shown)


def _is_same_phone(given: str, shown: str) -> bool:
    """A mask may put the country's code in front."""
    if not all(re.fullmatch(r"\+?[\d(][\d ()\-/.]*", text) for text in (given, shown)):
        return False
    national = shown if given.startswith("+") else re.sub(r"^\+\d{1,3}(?=[ (-])", "", shown)
    digits = _without_signs(given)
    is_amount = any(numbers.readings(text) and re.search(r"\.\d\d?$", text) for text in (given, shown))
    return len(digits) >= _SHORTEST_PHONE and not is_amount and digits == _without_signs(national)


def _is_same_code(given: str, shown: str) -> bool:
    """Such as an IBAN or a postcode, in which a mask adds signs, and moves spaces."""
    if not (re.search(r"\d", given) and _without_signs(given) == _without_signs(shown)):
        return False
    if shown.startswith(("-", ".")) or (numbers.PLAIN.fullmatch(shown.replace(" ", "")) and "." in shown):
        return False
    rest = iter(shown)
    return all(sign in rest for sign in given.replace(" ", ""))


def _without_signs(text: str) -> str:
    return "".join(sign for sign in text if sign not in _MASK_SIGNS)
