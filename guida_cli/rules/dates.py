"""Reading a date as a page shows it, such as `5. März 2024` or `03/05/2024`."""

import re
from contextlib import suppress
from datetime import date, datetime, time

# English, German, French, Spanish, Italian, Portuguese, Dutch, the Scandinavian languages, Polish and Russian.
_MONTH_NAMES = """january januar jänner janvier enero gennaio janeiro januari stycznia января
february februar février febrero febbraio fevereiro februari lutego февраля
march märz mrz mars marzo março maart mrt marts marca марта
april avril abril aprile kwietnia апреля
may mai mayo maggio maio mei maj maja мая
june juni juin junio giugno junho czerwca июня
july juli juillet julio luglio julho lipca июля
august août agosto augustus augusti sierpnia августа
september septembre septiembre setiembre settembre setembro września сентября
october oktober octobre octubre ottobre outubro października октября
november novembre noviembre novembro listopada ноября
december dezember décembre diciembre dicembre dezembro desember grudnia декабря"""
# Czech, Ukrainian, Romanian, Turkish, Catalan and Indonesian.
_MORE_MONTH_NAMES = """ledna січня ianuarie ocak gener
února лютого februarie şubat febrer
března березня martie març maret
dubna квітня aprilie nisan
května травня mayıs maig
června червня iunie haziran juny
července липня iulie temmuz juliol
srpna серпня ağustos agustus
září вересня septembrie eylül setembre
října жовтня octombrie ekim
listopadu листопада noiembrie kasım
prosince грудня decembrie aralık desembre"""  # noqa: RUF001
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?(?! ?[ap]\.?m|[\d:])", re.I
)
_DATE = re.compile(
    r"""(?<![\d.:/-])(?:
      (?P<y1>\d{4})\s?[-/.年년]\s?(?P<m1>\d\d?)\s?[-/.月월]\s?(?P<d1>\d\d?)
    | (?P<first>\d\d?)(?P<sign>[-/.])\s?(?P<second>\d\d?)(?P=sign)\s?(?P<y2>\d{4})
    | (?P<d3>\d\d?)(?:st|nd|rd|th|er|º|\.)?[\s/-]*(?:de\s|of\s)?
      (?P<m3>[^\W\d]{3,12})\.?,?[\s/-]*(?:del?\s)?(?P<y3>\d{4})
    | \b(?P<m4>[^\W\d]{3,12})\.?\s(?P<d4>\d\d?)(?:st|nd|rd|th)?,?\s(?P<y4>\d{4})
    )(?!\d)""",
    re.VERBOSE,
)
_TIME = re.compile(
    r"""(?<![\d:])(?P<hour>\d\d?)(?:(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)|(?=\s?[ap]\.?\s?m\b))
    (?:\s?(?P<half>[ap])\.?\s?m\b\.?)?(?:\s?\(?(?P<utc>utc|gmt)?(?P<offset>(?<=[a-z\s])[+-]\d\d:?\d\d)?(?![+-]))?
    | \b(?P<word>noon|midnight)\b""",
    re.VERBOSE,
)
_HALVES = {"am": "오전|上午|午前|凌晨|π\\.?μ\\.?", "pm": "오후|下午|午後|晚上|μ\\.?μ\\.?"}
_HOUR_BESIDE_A_WORD = re.compile(
    r"(?<![\d:])(?:[1-9]|1[0-2]):\d\d(?::\d\d)? ?(?!utc|gmt|[ap]\.? ?m\b)[^\W\d]"
)
_KNOWN_CLOCKS = "en de fr es it pt nl sv da nb nn no pl ru cs uk ro tr ca"
"""In another language, the word after an hour may say that it is in the afternoon."""
_RANGE = re.compile(r"\d\.?\s?(?:[-\u2013]|to|bis)\s?$")
_EITHER_ORDER = ("", "en", "en-ca", "en-ph")


def read_date(text: str, language: str | None) -> str:
    """Returns ISO 8601, with the time if there is one. Raises ValueError, with the reason, rather than guess."""
    words = " ".join(text.lower().split())
    found = [one for one in _DATE.finditer(words) if not (name := one["m3"] or one["m4"]) or _month(name)]
    if len(found) != 1 or _RANGE.search(words, 0, found[0].start()):
        raise ValueError(
            "it has several dates" if found else "it has no date with a day, a month and a four-digit year"
        )
    if stamp := _ISO.search(text):
        with suppress(ValueError):
            return datetime.fromisoformat(stamp[0].upper()).isoformat(timespec="seconds")
    year, month, day = _parts(found[0], language)
    rest = _with_am_or_pm(f"{words[: found[0].start()]} | {words[found[0].end() :]}")
    tongue = re.split("[-_]", (language or "en").strip().lower())[0]
    if tongue not in _KNOWN_CLOCKS.split() and _HOUR_BESIDE_A_WORD.search(rest):
        raise ValueError("its time may be before or after noon")
    if tongue in ("hr", "bs") and (found[0]["m3"] or found[0]["m4"] or "").startswith(("li", "sr")):
        raise ValueError("its month has the name of another in Polish or Czech")
    clocks = list(_TIME.finditer(rest))
    try:
        when = date(year, month, day)
        return (datetime.combine(when, _time(clocks[0])) if len(clocks) == 1 else when).isoformat()
    except ValueError:
        raise ValueError("there is no such day or time") from None


def _with_am_or_pm(words: str) -> str:
    """`오후 3:07` becomes `3:07 pm`."""
    for half, signs in _HALVES.items() if not words.isascii() else ():
        words, times = re.subn(signs, " ", words)
        words = re.sub(r"\d\d?:\d\d(:\d\d)?", rf"\g<0> {half} ", words) if times else words
    return words


def _parts(found: re.Match[str], language: str | None) -> tuple[int, int, int]:
    if found["y1"]:
        return int(found["y1"]), int(found["m1"]), int(found["d1"])
    if not found["y2"]:
        return (
            int(found["y3"] or found["y4"]),
            _month(found["m3"] or found["m4"]),
            int(found["d3"] or found["d4"]),
        )
    first, second, year = int(found["first"]), int(found["second"]), int(found["y2"])
    tag = (language or "").strip().lower().replace("_", "-")
    if first > 12 or second > 12 or first == second:
        is_month_first = second > 12
    elif tag in _EITHER_ORDER and found["sign"] != ".":
        raise ValueError("the day or the month may come first, and the page's language does not tell")
    else:
        is_month_first = tag == "en-us"
    return (year, first, second) if is_month_first else (year, second, first)


def _month(name: str) -> int:
    """A name may be shortened. Returns 0 unless it is that of just one month."""
    lines = enumerate(zip(_MONTH_NAMES.splitlines(), _MORE_MONTH_NAMES.splitlines(), strict=True), 1)
    months = [number for number, both in lines if any(one.startswith(name) for one in " ".join(both).split())]
    return months[0] if len(months) == 1 else 0


def _time(found: re.Match[str]) -> time:
    if found["word"]:
        return time(12 if found["word"] == "noon" else 0)
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    zone = found["offset"] or ("Z" if found["utc"] else "")
    return time.fromisoformat(f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{zone}")
