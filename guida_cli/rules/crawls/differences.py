"""Compares a script's run in the browser with its run over plain HTTP."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import UNSET, Struct

Calls = Mapping[str, Sequence[Any]]
"""The values of each use of a call, in order."""


class RenderDifference(Struct, frozen=True):
    """A value on which the two runs differ. A side that has nothing there is left unset."""

    where: str
    browser: Any = UNSET
    http: Any = UNSET


def between(browser: Calls, http: Calls) -> list[RenderDifference]:
    return [
        difference
        for call in {**browser, **http}
        for number, ours, theirs in _unmatched(browser.get(call, ()), http.get(call, ()))
        for difference in _within(f"{call} #{number}", " ", ours, theirs)
    ]


def is_chance(difference: RenderDifference, among_browsers: Sequence[RenderDifference]) -> bool:
    """Whether the value also varies between two browser runs, and is of the same sort on both sides."""
    varies = any(other.where == difference.where for other in among_browsers)
    return varies and _sort(difference.browser) == _sort(difference.http)


def _unmatched(ours: Sequence[Any], theirs: Sequence[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Drops the uses that both runs share, so that one missing link does not shift all that follow it."""
    spare: dict[str, list[int]] = {}
    for index, values in enumerate(theirs):
        spare.setdefault(repr(values), []).append(index)
    lonely = []
    for number, values in enumerate(ours, 1):
        if twins := spare.get(repr(values)):
            twins.pop(0)
        else:
            lonely.append(number)
    others = sorted(index for indexes in spare.values() for index in indexes)
    for rank, (own, other) in enumerate(zip_longest(lonely, others), 1):
        yield (
            own or len(ours) + rank - len(lonely),
            ours[own - 1] if own else UNSET,
            UNSET if other is None else theirs[other],
        )


def _within(where: str, joint: str, ours: Any, theirs: Any) -> Iterator[RenderDifference]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _within(f"{where}{joint}{key}", ".", ours.get(key, UNSET), theirs.get(key, UNSET))
    elif isinstance(ours, list) and isinstance(theirs, list):
        for index, pair in enumerate(zip_longest(ours, theirs, fillvalue=UNSET)):
            yield from _within(f"{where}[{index}]", ".", *pair)
    elif ours != theirs or isinstance(ours, bool) != isinstance(theirs, bool):
        yield RenderDifference(where, ours, theirs)


def _sort(value: Any) -> object:
    """Classifies a value, so that a time differs from the blank or dashes that stand in for it before scripts run."""
    if isinstance(value, str):
        return bool(value), any(map(str.isdigit, value))
    return float if type(value) is int else type(value)
