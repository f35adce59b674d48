"""What a pass has left out, by kind, and how to get each kind after all."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls.actions import ACTIONS, Action
from guida_cli.rules.crawls.links import origin_of
from guida_cli.rules.crawls.traps import exclude_for
from guida_cli.rules.text import count
from guida_cli.store.crawls import pages
from guida_cli.store.crawls.pages import State
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

KEEPING_NOINDEX = 'To store them, give --keep-noindex, or set "noindex": false'

_TRAPS_SHOWN = 10
_KINDS_LISTED, _KINDS_IN_WORDS = 100, 3
"""Of the links that may act, for each reason."""
_PLAIN: tuple[State, ...] = ("cap", "depth", "robots", "nofollow", "sign-in")
_PAGES: tuple[State, ...] = ("noindex", "copy", "blank")
_REASONS = {
    "cap": "past the most pages",
    "depth": "past the greatest depth",
    "robots": "that robots.txt disallows",
    "nofollow": "marked nofollow",
    "sign-in": "that lead to a sign-in",
    "noindex": "marked noindex",
    "copy": "with the content of another",
    "blank": "with nothing on them",
    "sorted": "that only sort a list",
    "calendar": "in a calendar",
    "facets": "that only sort or filter",
    "repeats": "whose path repeats",
    "endless": "in a chain that shows nothing new",
    "token": "with a one-time token",
    "confirm": "that ask for confirmation",
    "method": "with a method other than GET",
    "script": "that only a page's script is meant to send",
    "admin": "into the site's administration",
    "verb": "with a verb that may act",
    "parameter": "with a parameter that may act",
}
_NO_TRAPS = 'If those are pages that you want, give --no-traps, or set "traps": false'
_OVERRIDES = {"noindex": KEEPING_NOINDEX, "copy": 'To store them, give --keep-copies, or set "copies": true'}


class LeftOut(Struct, frozen=True, omit_defaults=True):
    reason: State
    count: int
    example: str
    exclude: str | None = None
    """The pattern that would keep a crawl out of this trap."""
    include: str | None = None
    """The pattern that would allow these links."""
    beside: str | None = None
    """The `include` that keeps the rest of the crawl, if it has none yet."""

    def in_words(self) -> str:
        what = count(self.count, "page" if self.reason in _PAGES else "link")
        advice = _OVERRIDES.get(self.reason)
        if self.exclude:
            advice = f"To keep out of them: --exclude {shlex.quote(self.exclude)}"
        if self.include:
            advice = f"To allow them: --include {shlex.quote(self.include)}"
        return f"Left out {what} {_REASONS[self.reason]}, such as {self.example}" + (
            f". {advice}" if advice else ""
        )


def of_pass(tx: Tx, current: Pass, plan: CrawlPlan, states: dict[State, int]) -> list[LeftOut]:
    found = [_plain(tx, current, reason, states[reason]) for reason in _PLAIN if reason in states]
    acting = (one for action in ACTIONS if action in states for one in _acting(tx, current, plan, action))
    return [*found, *_traps(tx, current), *acting]


def not_stored(tx: Tx, current: Pass, states: dict[State, int]) -> list[LeftOut]:
    """Pages that the pass has opened, and passed through."""
    return [_plain(tx, current, reason, states[reason]) for reason in _PAGES if reason in states]


def in_words(kinds: Sequence[LeftOut]) -> Iterator[str]:
    yield from (one.in_words() for one in kinds if one.reason not in ACTIONS)
    if any(one.reason in ("sorted", "calendar", "facets", "endless") for one in kinds):
        yield _NO_TRAPS
    for action in ACTIONS:
        own = [one for one in kinds if one.reason == action]
        yield from (one.in_words() for one in own[:_KINDS_IN_WORDS])
        if more := sum(one.count for one in own[_KINDS_IN_WORDS:]):
            yield f"Left out {count(more, 'more link')} {_REASONS[action]}; --json lists them"
    if beside := next((one.beside for one in kinds if one.beside), None):
        yield f"With --include, only links that match one are followed, so give --include {shlex.quote(beside)} too"


def _plain(tx: Tx, current: Pass, reason: State, number: int) -> LeftOut:
    return LeftOut(reason, number, pages.in_state(tx, current.queue, current.id, reason, 1)[0].url)


def _acting(tx: Tx, current: Pass, plan: CrawlPlan, action: Action) -> list[LeftOut]:
    """The commonest kinds first."""
    kinds: dict[str, LeftOut] = {}
    root = pages.root_of(tx, current.queue, current.id, plan.starts[0].key)
    beside = f"{root.removeprefix(origin_of(root))}*" if root and not plan.include else None
    keys = pages.keys_in_state(tx, current.queue, current.id, action)
    patterns = {key: (plan.gate.include_for(key), plan.gate.include_for(key, any_name=True)) for key in keys}
    covered = Counter(wide for _, wide in set(patterns.values()))
    for key, (narrow, wide) in patterns.items():
        pattern = wide if covered[wide] > _KINDS_IN_WORDS else narrow
        known = kinds.get(pattern) or LeftOut(action, 0, key, include=pattern, beside=beside)
        kinds[pattern] = structs.replace(known, count=known.count + 1)
    ranked = sorted(kinds.values(), key=lambda one: -one.count)
    rest = ranked[_KINDS_LISTED:]
    others = [LeftOut(action, sum(one.count for one in rest), rest[0].example)] if rest else []
    return ranked[:_KINDS_LISTED] + others


def _traps(tx: Tx, current: Pass) -> list[LeftOut]:
    counted = pages.traps(tx, current.queue, current.id)
    families = [one.family for one in counted]
    traps: dict[str, LeftOut] = {}
    for one in counted:
        pattern = exclude_for(one.family, families) if len(traps) < _TRAPS_SHOWN else None
        pattern = pattern and pattern.removeprefix(origin_of(one.family))
        earlier = traps.get(pattern or one.kind, LeftOut(one.kind, 0, one.example))
        traps[pattern or one.kind] = LeftOut(
            earlier.reason, earlier.count + one.links, earlier.example, pattern
        )
    return list(traps.values())
