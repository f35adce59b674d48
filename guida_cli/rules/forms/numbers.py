"""Numbers as people write them. `1,250` has two readings, and `1,250.00` has one."""

import re
from decimal import Decimal

PLAIN = re.compile(r"-?\d+(\.\d+)?", re.ASCII)

_CURRENCIES = (
    "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ARS|CLP|COP|ZAR|TRY|AED|SAR|ILS"
    "|SGD|HKD|KRW|THB|IDR|MYR"
)
"""Other letters make a code, and INV123 is not the number 123."""
_UNIT = rf"(?:[A-Z]{{0,3}}[$€£¥₹₽₩₺₪฿¢]|%|{_CURRENCIES}|kr\.?|zł|Kč|Fr\.?)?"
_WRITTEN = re.compile(rf"(?P<sign>[-+]?)\s*{_UNIT}\s*(?P<inner>-?)(?P<digits>[\d.,' ]*\d[.,]?)\s*{_UNIT}")


def readings(text: str) -> set[Decimal]:
    """Each number that the text could be, with either a point or a comma before its decimals."""
    text = " ".join(text.replace("\u2212", "-").replace("\u2019", "'").split())
    if not (written := _WRITTEN.fullmatch(text)):
        return set()
    sign = "-" if "-" in written["sign"] + written["inner"] else ""
    found = set()
    for point, groupers in ((".", ",' "), (",", ".' ")):
        whole, _, decimals = written["digits"].partition(point)
        grouped = rf"[1-9]\d{{0,2}}(?:([{groupers}])\d{{3}})(?:\1\d{{3}})*|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        if re.fullmatch(rf"\d*|{grouped}", whole, re.ASCII) and re.fullmatch(r"\d*", decimals, re.ASCII):
            found.add(Decimal(f"{sign}{re.sub(r'[^0-9]', '', whole) or 0}.{decimals or 0}"))
    return found


def meant(text: str) -> set[Decimal]:
    """As `readings`, but a plain number such as 1.125, which is how workbooks and JSON give them, has only one."""
    return {Decimal(text)} if PLAIN.fullmatch(text := text.strip()) else readings(text)


def plain(number: Decimal) -> str:
    written = f"{number:f}"
    return written.rstrip("0").rstrip(".") if "." in written else written


def is_shown(number: Decimal, shown: str) -> bool:
    """Whether a field that was given this number shows it.

    `1,250` shows 1250. It may not pass for 1.25, since a field that drops the point of 1.250 shows the same.
    """
    found = readings(shown)
    return number in found and (len(found) == 1 or number == max(found, key=abs) or "," not in shown)
