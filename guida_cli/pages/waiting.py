"""Waiting for an element or a text, in either kind of tab."""

from typing import Any

from guida_cli.masking import excerpt
from guida_cli.pages import messages, text
from guida_cli.pages.backend import ElementState, TabBackend
from guida_cli.pages.queries import Field, Query, Target
from guida_cli.rules.patterns import regex_of


async def for_selector(tab: TabBackend, target: Target, state: ElementState, timeout: float) -> None:
    by_looks = state in ("visible", "hidden")
    if by_looks:
        tab.need_browser(f'g.dom.waitForSelector with the state "{state}"')

    def holds(rows: list[list[Any]]) -> bool:
        return bool(rows and all(rows[0])) == (state in ("attached", "visible"))

    if not await tab.wait_for(Query(target, [Field("visible")] * by_looks, first=True), holds, timeout):
        raise messages.not_in_time(str(target), f"was not {state}", timeout)


async def for_text(tab: TabBackend, target: Target, wanted: Any, timeout: float) -> str:
    """Returns the text of the first match that has the wanted text or pattern."""
    regex = regex_of(wanted)
    seen: list[str] = []

    def has_it(found: str) -> bool:
        return bool(regex.search(found)) if regex else text.normalised(wanted) in text.normalised(found)

    def holds(rows: list[list[Any]]) -> bool:
        seen[:] = (text.readable(marked) for [marked] in rows)
        return any(map(has_it, seen))

    if await tab.wait_for(Query(target, [Field("text")]), holds, timeout):
        return next(filter(has_it, seen))
    shown = f"/{regex.pattern}/" if regex else excerpt(wanted)
    instead = f"it shows {excerpt(seen[0])}" if seen else "nothing matches it"
    raise messages.not_in_time(str(target), f"did not show {shown}", timeout, instead)
