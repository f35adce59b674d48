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
"""How many pages from before the last good check are redone, since a check can miss a rare page."""

_FIRST_GAP, _LONGEST_GAP = 20, 200
_ID = re.compile(r".*\d.*|.*(-.*){2}|.{25,}")
_PLACEHOLDER = re.compile(r"\W*((loading|please wait|one moment)\b.{0,30}|\{\{.*\}\})?\W*", re.I | re.S)
_LONGEST_PLACEHOLDER = 60
_PLACEHOLDER_LINE = re.compile(r"^\W{0,4}(loading|please wait)( [\w ]{1,30}(…|\.\.\.))?\W{0,5}$", re.I | re.M)


class PageKind(Struct):
    """Pages whose URLs look alike, and that have the same scripts."""

    key: str
    render: Way = "http"
    why: str = ""
    """Why its pages need more than a plain fetch."""
    has_scripts: bool = False
    """Whether any page that its items open has scripts."""
    checks: int = 0
    """How many of its pages gave the same answers as in Chromium."""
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
    unchecked: int = 0
    """Those that were taken on trust after their kind's last check, which the next run makes up for."""
    reasons: list[Reason] = []

    @classmethod
    def of(cls, reasons: Iterable[Reason], redone: int, unchecked: int) -> "Rendering":
        pages: dict[tuple[Way, str], int] = {}
        for one in reasons:
            pages[one.render, one.why] = pages.get((one.render, one.why), 0) + one.pages
        merged = sorted(
            (Reason(way, count, why) for (way, why), count in pages.items()), key=lambda one: -one.pages
        )
        http, light, browser = (sum(one.pages for one in merged if one.render == way) for way in WAYS)
        return cls(http, light, browser, redone, unchecked, merged)

    @classmethod
    def total(cls, parts: Iterable["Rendering | None"]) -> "Rendering | None":
        known = [one for one in parts if one]
        reasons = [reason for one in known for reason in one.reasons]
        return (
            cls.of(reasons, sum(one.redone for one in known), sum(one.unchecked for one in known))
            if known
            else None
        )

    def lines(self, most_reasons: int = 5) -> list[str]:
        head = f"{self.http:,} by plain fetch, {self.light:,} in Lightpanda, {self.browser:,} in Chromium"
        named = {"http": "by plain fetch", "light": "in Lightpanda", "browser": "in Chromium"}
        return [
            head + (f"; {self.redone:,} redone after a check failed" if self.redone else ""),
            *(f"{one.pages:,} {named[one.render]}: {one.why}" for one in self.reasons[:most_reasons]),
            *[f"{self.unchecked:,} came after the last check of their kind"] * bool(self.unchecked),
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


def checks_wanted(kind: PageKind, site: PageKind) -> int:
    """How many checks a kind must pass. One will do if its renderer has served other pages with the same scripts."""
    return (
        1
        if not kind.has_scripts or (kind.render == site.render and site.checks >= FIRST_CHECKS)
        else FIRST_CHECKS
    )


def gap_after(samples: int) -> int:
    """How many pages are taken on trust before the next is checked."""
    return int(min(_FIRST_GAP * 2 ** min(samples, 10), _LONGEST_GAP))


def parts_with_a_value(answer: Any) -> set[str]:
    """What can be said for an answer, or for each field of records. A placeholder is no value."""
    if isinstance(answer, list) and answer and isinstance(answer[0], dict):
        return {
            f"{name}: {part}"
            for name in answer[0]
            for part in parts_with_a_value([row[name] for row in answer])
        }
    values = answer if isinstance(answer, list) else [answer]
    filled = list(map(_has_a_value, values))
    holds = {
        "some": any(filled),
        "all": bool(filled) and all(filled),
        "no placeholder": not any(isinstance(value, str) and _shows_a_placeholder(value) for value in values),
    }
    return {part for part in holds if holds[part]}


def _has_a_value(answer: Any) -> bool:
    if isinstance(answer, str):
        return len(answer) > _LONGEST_PLACEHOLDER or not _PLACEHOLDER.fullmatch(answer)
    return any(map(_has_a_value, answer)) if isinstance(answer, list | tuple) else answer is not None


def _shows_a_placeholder(text: str) -> bool:
    return any(word in text for word in ("oading", "OADING", "lease wait")) and bool(
        _PLACEHOLDER_LINE.search(text)
    )
