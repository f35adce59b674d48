"""Refuses HTML that would take the parser too much time or memory, before it is parsed."""

import re
from collections import Counter

from guida_cli.pages.messages import past_limit
from guida_cli.pages.queries import MOST_ELEMENTS

DEEPEST = 10_000
SMALL_BYTES = 8_000
"""Too short to be past any limit."""

# The parser looks through the open elements for each tag, so many tags at a great depth cost as much as a greater.
_MOST_STEPS = 300_000_000
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/>]*)", re.I | re.S)
_FORMATTING = re.compile(r"<(?:b|big|code|em|font|i|s|small|strike|strong|tt|u)\s[^<>]*", re.IGNORECASE)
_NEVER_NEST = """a area base body br button col dd dt embed form head hr html img input li link meta option p param
source tbody td th thead tr track wbr path circle rect line polygon use stop"""
_FLAT = frozenset(_NEVER_NEST.split())


def check(url: str, html: str) -> None:
    """Raises PermanentNavigationError if the page is past a limit. The counts are estimates, from the tags alone."""
    tags = html.count("<")
    if tags > MOST_ELEMENTS and tags - html.count("</") > MOST_ELEMENTS:
        raise past_limit(url, f"{MOST_ELEMENTS:,} elements")
    # The parser copies each distinct formatting element that was left open into every later paragraph.
    if (
        tags * tags > 4 * MOST_ELEMENTS
        and (distinct := len(set(_FORMATTING.findall(html)))) * tags > MOST_ELEMENTS
    ):
        _check_structure(url, html, copies=distinct)
    elif tags > 2 * DEEPEST or tags - html.count("</") > DEEPEST:
        _check_structure(url, html, copies=0)


def _check_structure(url: str, html: str, copies: int) -> None:
    stack: list[str] = []
    opened: Counter[str] = Counter()
    steps = elements = 0
    for _, is_end, name in _TAG.findall(html):
        name = name.lower()
        if is_end:
            while opened[name] and stack[-1] != name:
                opened[stack.pop()] -= 1
            if opened[name]:
                opened[stack.pop()] -= 1
            continue
        steps += len(stack)
        elements += 1 + min(copies, len(stack)) * (name in ("p", "li", "dd", "dt") and len(stack) > 100)
        if name and name not in _FLAT:
            stack.append(name)
            opened[name] += 1
        if len(stack) > DEEPEST or steps > _MOST_STEPS:
            raise past_limit(url, f"{DEEPEST:,} levels of nesting")
    if elements > MOST_ELEMENTS:
        raise past_limit(url, f"{MOST_ELEMENTS:,} elements")
