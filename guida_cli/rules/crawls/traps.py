"""Telling links that never end from a site that is only large.

A URL's shape only raises a doubt. A calendar's or a filter's pages are followed while they keep showing something new.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from guida_cli.rules.crawls.links import Trap, origin_of

MOST_HOPS = 1000
HOPS_UNREAD = 20
"""Up to here, a chain of numbered pages is not worth reading for what is new."""

_LONGEST_URL = 2000
_MOST_FOLDERS = 25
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
_WEEKDAYS = re.compile(r"\b(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
_PAGING = re.compile(
    r"_?(p|pg|page\w*|\w+_page|next|after|cursor|offset|start|skip|from|seite)=(?!/|%2F|http)", re.IGNORECASE
)
_ARRANGING = re.compile(
    r"[_@]?(((sort|order)_?(by|order|field|col|column|key|dir|direction|desc)|sort|ordering|per_?page|page_?size)=.*"
    r"|order=\D+|(dir|direction)=(asc|desc)|(asc|desc)=\w?)|C=[NMSD](;|%3B)O=[AD]",
    re.IGNORECASE,
)
_TURNS_A_PAGE = re.compile(rf"@?(?:{_PAGING.pattern}|startwith=)", re.IGNORECASE)
_NUMBERED_VALUE = re.compile(r"\d+([.,_-][a-z]{0,5}\d+){1,3}")
_ROUTER = re.compile(r"//[^/]*/$|\.(php|aspx?|cgi|jsp)$")
_MOST_KINDS_SUGGESTED = 3


class Shape(Struct, frozen=True, gc=False):
    key: str
    pattern: str
    """The key with * for each number."""
    unpaged: str = ""
    """The URL without the parameters that turn pages."""
    trap: Trap | None = None
    family: str | None = None
    """A pattern for the URLs of its kind. One script may serve several kinds, which its parameters tell apart."""


class _Listing(Struct, frozen=True):
    """The parameters of a list's URL, by what they do."""

    order: set[str]
    position: set[str]
    """Empty on its first page."""
    filters: set[str]

    @classmethod
    def of(cls, query: str) -> "_Listing":
        pairs = set(filter(None, query.split("&")))
        order = set(filter(_ARRANGING.fullmatch, pairs))
        paging = set(filter(_TURNS_A_PAGE.match, pairs - order))
        position = {pair for pair in paging if not pair.endswith("=0") and pair != "page=1"}
        return cls(order, position, pairs - order - paging)


@lru_cache(maxsize=1024)
def shape_of(url: str) -> Shape:
    origin = origin_of(url)
    place = url[len(origin) :]
    path, _, query = place.partition("?")
    pattern = origin + _NUMBERS.sub("*", place)
    if repeated := _repetition(path, len(url)):
        return Shape(url, pattern, trap="repeats", family=origin + repeated)
    pairs = [pair for pair in query.split("&") if pair and not _PAGING.match(pair)]
    unpaged, folder = f"{origin}{path}?{'&'.join(pairs)}", origin + _NUMBERS.sub("*", path)
    if _DATE.search(path):
        return Shape(url, pattern, unpaged, "calendar", origin + _MONTHS.sub("*", _NUMBERS.sub("*", path)))
    if query and _DATE.search(place):
        return Shape(url, pattern, unpaged, "calendar", f"{folder}?{_kind_of(pairs)}")
    if len(pairs) > 1 or (pairs and not pairs[0].partition("=")[2].isdigit()):
        return Shape(url, pattern, unpaged, "facets", f"{folder}?{_kind_of(pairs)}")
    return Shape(url, pattern)


def is_doubtful(link: Shape, page: Shape, *, page_is_doubtful: bool) -> bool:
    """A link from an ordinary page is always followed, and so is the next page of one that was."""
    return bool(link.family and page.family) and (page_is_doubtful or link.unpaged != page.unpaged)


def sorting_family(link: str, page: str) -> str | None:
    """A pattern for a link that shows its page's list in another order, or with more rows at a time. Both are keys."""
    (link_path, _, link_query), (path, _, query) = link.partition("?"), page.partition("?")
    if link_path != path:
        return None
    new, old = _Listing.of(link_query), _Listing.of(query)
    if new.filters != old.filters or not (added := new.order - old.order):
        return None
    # A list's links to its later pages may spell out the order that it has by default.
    if not old.order and new.position and new.position != old.position:
        return None
    return f"{origin_of(path)}{_NUMBERS.sub('*', path.removeprefix(origin_of(path)))}?{max(added).partition('=')[0]}=*"


def words_besides_dates(text: str) -> str:
    """The same for all the empty months of a calendar."""
    return " ".join(sorted(set(_WORD.findall(_WEEKDAYS.sub("", _MONTHS.sub("", text))))))


def exclude_for(family: str, closed: Sequence[str]) -> str | None:
    """The pattern to suggest against a family. It covers its siblings too, if they are many."""
    path, _, kind = family.partition("?")
    if _ROUTER.search(path) and kind:
        return None if kind == "*" else family
    siblings = sum(other.startswith(f"{path}?") for other in closed)
    is_one_of_many = "&" in kind and siblings > _MOST_KINDS_SUGGESTED
    return f"{path}?*&*" if is_one_of_many else family


def _kind_of(pairs: Sequence[str]) -> str:
    """Their names, and the form of a value such as a forum's `12.msg345`."""
    kinds = []
    for name, equals, value in (pair.partition("=") for pair in pairs):
        form = _NUMBERS.sub("*", value) if _NUMBERED_VALUE.fullmatch(value) else "*"
        kinds.append(re.sub(r"(%\w\w|[^A-Za-z_.-])+", "*", name) + equals + form)
    return "&".join(dict.fromkeys(kinds)) or "*"


def _repetition(path: str, length: int) -> str | None:
    """A pattern for a path that a relative link has grown, such as /a/b/a/b/a/b/."""
    folders = path.split("/")[1:-1]
    if len(folders) < min(len(set(folders)) + 2, _MOST_FOLDERS) and length <= _LONGEST_URL:
        return None
    counts = Counter(folder for folder in folders if not folder.isdigit())
    name, times = counts.most_common(1)[0] if counts else ("", 0)
    # Manuals do have paths such as /std/io/io/ and /com/x/api/x/, so three times count only in a row.
    if times > 3 or (times == 3 and re.search(r"((?:/[^/]+){1,5}?)\1\1/", path)):
        return f"/*{name}/*{name}/*{name}/*"
    if len(folders) > _MOST_FOLDERS:
        return "/*" * _MOST_FOLDERS
    return f"{path[:100]}*" if length > _LONGEST_URL else None
