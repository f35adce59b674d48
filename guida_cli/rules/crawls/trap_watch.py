"""What the doubtful pages of one pass have shown so far, and which of their families have proved to be traps."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from guida_cli.rules.crawls.links import Link, origin_of
from guida_cli.rules.crawls.traps import Shape

_CALENDAR_CREDIT, _FACET_CREDIT, _LEAST_CREDIT, _MOST_CREDIT = 100, 30, 5, 1000
"""A page with nothing new costs its family 1, and a family with no credit left is closed."""
_NEW_TO_THE_PATH, _NEW_TO_THE_FAMILY = 10, 2
_MOST_KINDS = 50
_WORDS_KEPT, _NAMES_KEPT = 300_000, 10_000
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")
_ID = re.compile(r"[?&](\w+=\d{1,9})\b")


class TrapWatch:
    def __init__(self, closed: Iterable[str] = ()) -> None:
        self.closed = set(closed)
        self._closed_by_path = Counter(map(_path_of, self.closed))
        self._balance: dict[str, int] = {}
        self._seen: set[int] = set()
        self._kinds: dict[str, set[str]] = {}
        self._first_depth: dict[str, int] = {}
        self._movable: set[str] = set()
        """Folders that links add to paths of more than one length, as a shop does its filters."""

    def family_of(self, kind: str) -> str:
        """Filters combine into kinds without number, so a path's later kinds are all one family."""
        if len(self._kinds) > _NAMES_KEPT:
            self._kinds.clear()
        kinds = self._kinds.setdefault(path := _path_of(kind), set())
        if len(kinds) < _MOST_KINDS:
            kinds.add(kind)
        return kind if kind in kinds or kind in self.closed else f"{path}?*"

    def family_of_path(self, link: str, page: str) -> str | None:
        """For a link between filters that are folders, as from /shoes/red/ to /shoes/red/suede/."""
        own, linked = _folders(page), _folders(link)
        if len(linked) == len(own) + 1 and len(added := set(linked).difference(own)) == 1:
            if len(self._first_depth) > _NAMES_KEPT:
                self._first_depth.clear()
            name = added.pop()
            if self._first_depth.setdefault(name, len(own)) != len(own) and not name.isdigit():
                self._movable.add(name)
        if self._movable.isdisjoint(own):
            return None
        places = [place for place, name in enumerate(linked) if name in self._movable]
        if len(places) < 2:
            return None
        return "/".join([origin_of(link), *linked[: places[0]], *["*"] * (2 + _path_of(link).endswith("/"))])

    def shows_something_new(self, pattern: str, text: str, links: Sequence[Link]) -> bool:
        """For a page in a chain of numbered ones."""
        return self._learn(pattern, _signs(text, links))

    def note_page(self, family: str, shape: Shape, text: str = "", links: Sequence[Link] = ()) -> bool:
        """Credits or debits a doubtful page's family. Returns whether the page shows anything new."""
        signs, path, is_calendar = _signs(text, links), _path_of(family), shape.trap == "calendar"
        if not is_calendar:
            # A number may be a visitors' counter. One that a URL holds too is an id.
            signs |= set(_WITH_A_DIGIT.findall(text)).intersection(_WITH_A_DIGIT.findall(shape.unpaged))
            signs.update(id for link in links if link.family != family for id in _ID.findall(link.key))
        gain = _NEW_TO_THE_FAMILY if self._learn(family, signs) else -1
        if not is_calendar and self._learn(f"{path}?", signs):
            gain = _NEW_TO_THE_PATH
        self._balance[family] = min(self._balance.get(family, 0) + gain, _MOST_CREDIT)
        # Where some filters have shown nothing, the next are unlikely to.
        credit = max(_FACET_CREDIT - _LEAST_CREDIT * self._closed_by_path[path], _LEAST_CREDIT)
        if self._balance[family] <= -(_CALENDAR_CREDIT if is_calendar else credit):
            self._closed_by_path[path] += family not in self.closed
            self.closed.add(family)
        return gain > 0

    def _learn(self, group: str, signs: set[str]) -> bool:
        if len(self._seen) > _WORDS_KEPT:
            self._seen.clear()
        before = len(self._seen)
        self._seen.update(hash((group, sign)) for sign in signs)
        return len(self._seen) > before


def _signs(text: str, links: Sequence[Link]) -> set[str]:
    """Its words, and its links to ordinary pages."""
    return {*_WORD.findall(text), *(one.key for one in links if not (one.left_out or one.family or one.hops))}


def _path_of(url: str) -> str:
    return url.partition("?")[0]


def _folders(url: str) -> list[str]:
    return _path_of(url).rstrip("/").split("/")[3:]
