"""Telling links that never end from a site that is only large.

A URL's shape only raises a doubt. A calendar's or a filter's pages are followed while they keep showing something new.
"""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from guida_cli.rules.links import Trap, origin_of

CREDIT = 100
"""A family is closed once its pages with nothing new outnumber the others by so many."""
MOST_HOPS = 1000
HOPS_UNREAD = 20
"""Up to here, a chain of numbered pages is not worth reading for what is new."""

_LONGEST_URL = 2000
_MOST_FOLDERS = 25
_WORDS_KEPT = 300_000
_YEAR = r"(?<![0-9a-z])(?:1[89]|2\d)\d\d"
_DATE = re.compile(
    rf"""{_YEAR}(?:[-/_.]|%2F|-?W)\d\d?(?!\d) | {_YEAR}[01]\d(?:[0-3]\d)?(?!\d) | (?<!\d)\d\d?(?:[-/.]|%2F){_YEAR}(?!\d)
    | (?:[ck]alend|agenda|[/?&_-](?:year|month|week|day|date)[=/]).*\d""",
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERS = re.compile(r"(?<!%)(?<!%\w)(?:(?<=[=/])-)?\d+")
_MONTHS = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(r?uary|ch|il|e|y|ust|t?ember|ober)?\b",
    re.IGNORECASE,
)
_PAGING = re.compile(
    r"_?(p|pg|page\w*|\w+_page|next|after|cursor|offset|start|skip|from|seite)=", re.IGNORECASE
)
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_WHOLE_NUMBER = re.compile(r"(?<![\w.:])\d{1,6}(?![\w:]|\.\d)")


class Shape(Struct, frozen=True, gc=False):
    pattern: str
    """The URL with * for each number."""
    unpaged: str = ""
    """The URL without the parameters that turn pages."""
    trap: Trap | None = None
    family: str | None = None


def shape_of(url: str) -> Shape:
    origin = origin_of(url)
    place = url[len(origin) :]
    path, _, query = place.partition("?")
    pattern = origin + _NUMBERS.sub("*", place)
    if repeated := _repetition(path, len(url)):
        return Shape(pattern, trap="repeats", family=origin + repeated)
    pairs = [pair for pair in query.split("&") if pair and not _PAGING.match(pair)]
    unpaged, folder = f"{origin}{path}?{'&'.join(pairs)}", origin + _NUMBERS.sub("*", path)
    if _DATE.search(path):
        return Shape(pattern, unpaged, "calendar", origin + _MONTHS.sub("*", _NUMBERS.sub("*", path)))
    if query and _DATE.search(place):
        return Shape(pattern, unpaged, "calendar", f"{folder}?*")
    if len(pairs) > 1 or (pairs and not pairs[0].partition("=")[2].isdigit()):
        return Shape(pattern, unpaged, "facets", f"{folder}?*")
    return Shape(pattern)


def is_doubtful(link: Shape, page: Shape, *, page_is_doubtful: bool) -> bool:
    """A link from an ordinary page is always followed, and so is the next page of one that was."""
    return bool(link.family and page.family) and (page_is_doubtful or link.unpaged != page.unpaged)


class TrapWatch:
    """What the doubtful pages of one pass have shown so far."""

    def __init__(self, closed: Iterable[str] = ()) -> None:
        self.closed = set(closed)
        self._credit: dict[str, int] = {}
        self._seen: set[int] = set()

    def shows_something_new(self, family: str, text: str, links: Iterable[str], *, numbers: bool) -> bool:
        """`links` are those that lead out of the family. On a calendar, new `numbers` mean nothing."""
        words = {*_WORD.findall(text), *(_WHOLE_NUMBER.findall(text) if numbers else ()), *links}
        if len(self._seen) > _WORDS_KEPT:
            self._seen.clear()
        before = len(self._seen)
        self._seen.update(hash((family, word)) for word in words)
        return len(self._seen) > before

    def note_page(self, family: str, *, is_new: bool) -> None:
        self._credit[family] = min(self._credit.get(family, CREDIT) + (1 if is_new else -1), CREDIT)
        if self._credit[family] <= 0:
            self.closed.add(family)


def _repetition(path: str, length: int) -> str | None:
    """A pattern for a path that a relative link has grown, such as /a/b/a/b/a/b/."""
    folders = path.split("/")[1:-1]
    if len(folders) < 3 and length <= _LONGEST_URL:
        return None
    counts = Counter(folder for folder in folders if not folder.isdigit())
    name, times = counts.most_common(1)[0] if counts else ("", 0)
    # Manuals do have paths such as /std/io/io/ and /com/x/api/x/, so three times count only in a row.
    if times > 3 or (times == 3 and re.search(r"((?:/[^/]+){1,5}?)\1\1/", path)):
        return f"/*{name}/*{name}/*{name}/*"
    if len(folders) > _MOST_FOLDERS:
        return "/*" * _MOST_FOLDERS
    return f"{path[:100]}*" if length > _LONGEST_URL else None
