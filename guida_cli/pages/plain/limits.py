"""Refuses HTML that would take the parser too much time or memory, before it is parsed."""

import re
from collections import defaultdict

from guida_cli.pages.messages import past_limit
from guida_cli.pages.queries import MOST_ELEMENTS

DEEPEST = 10_000
_FEW_TAGS = 60_000
"""However these are nested, the parser takes under a second."""

# The parser looks through the open elements for each tag, so many tags at a great depth cost as much as a greater.
_MOST_STEPS = 300_000_000
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/>]*)", re.S)
_NEVER_NEST = """a area base body br button col dd dt embed form head hr html img input li link meta option p param
source tbody td th thead tr track wbr path circle rect line polygon use stop"""
_FLAT = frozenset(_NEVER_NEST.split())


def check(url: str, html: bytes) -> None:
    """Raises PermanentNavigationError if the page is past a limit. The counts are estimates, from the tags alone."""
    if len(html) < 3 * _FEW_TAGS or (tags := html.count(b"<")) < _FEW_TAGS:
        return
    # UTF-16 has NULs in its words.
    html = html.replace(b"\0", b"")
    if tags - html.count(b"</") > MOST_ELEMENTS:
        raise past_limit(url, f"{MOST_ELEMENTS:,} elements")
    _check_nesting(url, html.decode("latin-1"))


def _check_nesting(url: str, html: str) -> None:
    stack: list[str] = []
    opened = defaultdict[str, int](int)
    steps = 0
    for _, is_end, name in _TAG.findall(html.lower()):
        if is_end and stack and stack[-1] == name:
            opened[stack.pop()] -= 1
            continue
        if is_end:
            while opened[name] and stack[-1] != name:
                opened[stack.pop()] -= 1
            if opened[name]:
                opened[stack.pop()] -= 1
        steps += len(stack)
        if name and not is_end and name not in _FLAT:
            stack.append(name)
            opened[name] += 1
        if len(stack) > DEEPEST or steps > _MOST_STEPS:
            raise past_limit(url, f"{DEEPEST:,} levels of nesting")
