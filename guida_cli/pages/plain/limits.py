"""Refuses HTML that would take the parser too much time or memory, before it is parsed."""

import re
from collections import defaultdict

from guida_cli.pages.messages import past_limit
from guida_cli.pages.queries import MOST_ELEMENTS

DEEPEST = 10_000
SMALL_BYTES = 8_000
"""Too short to be past any limit."""

# The parser looks through the open elements for each tag, so many tags at a great depth cost as much as a greater.
_MOST_STEPS = 300_000_000
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/>]*)", re.S)
_FORMATTING = re.compile(rb"<(?:b(?:ig)?|code|em|font|i|s(?:mall|trike|trong)?|tt|u)\s[^<>]*+", re.IGNORECASE)
_FEW_FORMATS = 50
_NEVER_NEST = """a area base body br button col dd dt embed form head hr html img input li link meta option p param
source tbody td th thead tr track wbr path circle rect line polygon use stop"""
_FLAT = frozenset(_NEVER_NEST.split())


def check(url: str, html: bytes) -> None:
    """Raises PermanentNavigationError if the page is past a limit. The counts are estimates, from the tags alone."""
    tags = html.count(b"<")
    starts = tags - html.count(b"</") if tags > DEEPEST else tags
    if starts > MOST_ELEMENTS:
        raise past_limit(url, f"{MOST_ELEMENTS:,} elements")
    # The parser copies each distinct formatting element that was left open into every later paragraph.
    distinct = len(set(_FORMATTING.findall(html))) if tags * tags > 4 * MOST_ELEMENTS else 0
    if distinct > _FEW_FORMATS and distinct * tags > MOST_ELEMENTS:
        _check_structure(url, html.decode(), copies=distinct)
    elif tags > 2 * DEEPEST or starts > DEEPEST:
        _check_structure(url, html.decode(), copies=0)


def _check_structure(url: str, html: str, copies: int) -> None:
    stack: list[str] = []
    opened = defaultdict[str, int](int)
    steps = elements = 0
    for _, is_end, name in _TAG.findall(html.lower()):
        if is_end and stack and stack[-1] == name:
            opened[stack.pop()] -= 1
            continue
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
