"""How `render: "auto"` sorts pages into kinds, and when it takes a kind's cheap answer on trust."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

Way = Literal["http", "light", "browser"]

WAYS: tuple[Way, ...] = ("http", "light", "browser")
"""The cheapest first."""
FIRST_CHECKS = 3
MOST_QUESTIONS = 200
REDONE_BEFORE_A_CHECK = 1000
"""A good check says little for its neighbours if only a few pages need JavaScript. So a redo reaches back past it."""

_FIRST_GAP, _LONGEST_GAP = 20, 200
_ID = re.compile(r".*\d.*|.*(-.*){2}|.{25,}")
_PLACEHOLDER = re.compile(r"\W*((loading|please wait|one moment)\b.{0,30}|\{\{.*\}\})?\W*", re.I | re.S)
_LONGEST_PLACEHOLDER = 60


class Kind(Struct):
    """Pages whose URLs look alike, and that have the same scripts."""

    key: str
    render: Way = "http"
    why: str = ""
    """If that is not http."""
    checks: int = 0
    """How many have agreed with Chromium that way."""
    questions: dict[str, set[str]] = {}
    """The reads that were checked, each with the parts of its answer that have had a value."""
    markup: set[str] = set()
    """The classes and attributes of the pages that agreed. Only the kind that stands for a whole site has them."""

    def move_up(self, render: Way, why: str) -> None:
        self.render, self.why, self.checks, self.questions = render, why, 0, {}


class Reason(Struct, frozen=True):
    render: Way
    pages: int
    why: str


class Rendering(Struct, frozen=True):
    """How many items went each way. One that was redone counts twice."""

    http: int = 0
    light: int = 0
    browser: int = 0
    redone: int = 0
    reasons: list[Reason] = []

    @classmethod
    def of(cls, reasons: Iterable[Reason], redone: int) -> "Rendering":
        pages: dict[tuple[Way, str], int] = {}
        for one in reasons:
            pages[one.render, one.why] = pages.get((one.render, one.why), 0) + one.pages
        merged = sorted(
            (Reason(way, count, why) for (way, why), count in pages.items()), key=lambda one: -one.pages
        )
        http, light, browser = (sum(one.pages for one in merged if one.render == way) for way in WAYS)
        return cls(http, light, browser, redone, merged)

    @classmethod
    def total(cls, parts: Iterable["Rendering | None"]) -> "Rendering | None":
        known = [one for one in parts if one]
        reasons = [reason for one in known for reason in one.reasons]
        return cls.of(reasons, sum(one.redone for one in known)) if known else None

    def lines(self, most_reasons: int = 5) -> list[str]:
        head = f"{self.http:,} by plain fetch, {self.light:,} in Lightpanda, {self.browser:,} in Chromium"
        named = {"http": "by plain fetch", "light": "in Lightpanda", "browser": "in Chromium"}
        return [
            head + (f"; {self.redone:,} redone after a check failed" if self.redone else ""),
            *(f"{one.pages:,} {named[one.render]}: {one.why}" for one in self.reasons[:most_reasons]),
        ]


def pattern_of(url: str) -> str:
    """The host, the first two folders unless they are ids, and the names of the parameters."""
    address, _, fragment = url.partition("//")[2].partition("#")
    path, _, query = address.partition("?")
    host, *folders = path.rstrip("/").split("/")
    named = ["*" if _ID.fullmatch(name) else name for name in folders[:-1][:2]]
    names = sorted({re.sub(r"\d+", "", pair.partition("=")[0]) for pair in query.split("&") if pair})
    pattern = "/".join([host.rpartition("@")[2], *named, "*" if folders else ""])
    return (
        f"{pattern}{'?' if names else ''}{'&'.join(names)}{'#*' if fragment.startswith(('/', '!')) else ''}"[
            :300
        ]
    )


def checks_wanted(kind: Kind, site: Kind, *, has_scripts: bool) -> int:
    """Before the kind is trusted. Fewer will do if that way has served other pages with the same scripts."""
    return (
        1 if not has_scripts or (kind.render == site.render and site.checks >= FIRST_CHECKS) else FIRST_CHECKS
    )


def gap_after(samples: int) -> int:
    """How many pages are taken on trust before the next is checked."""
    return int(min(_FIRST_GAP * 2 ** min(samples, 10), _LONGEST_GAP))


def parts_with_a_value(answer: Any) -> set[str]:
    """The fields of records, or empty text for any other answer. A placeholder is no value."""
    if isinstance(answer, list) and answer and isinstance(answer[0], dict):
        return {name for row in answer for name, value in row.items() if _has_a_value(value)}
    return {""} if _has_a_value(answer) else set()


def _has_a_value(answer: Any) -> bool:
    if isinstance(answer, str):
        return len(answer) > _LONGEST_PLACEHOLDER or not _PLACEHOLDER.fullmatch(answer)
    return any(map(_has_a_value, answer)) if isinstance(answer, list | tuple) else answer is not None
