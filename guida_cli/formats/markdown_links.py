"""Changing the links of Markdown that has been written already."""

import re
from collections.abc import Callable

CODE = r"""^[-\d.>\ ]*+(?P<fence>`{3,}+)[^`\n]*+$.*?^[>\ ]*+(?P=fence)$
    | (?P<ticks>`++)[^\n]{1,2000}?(?<!`)(?P=ticks)(?!`) | \\."""
"""A block or a span of code, or an escaped sign. Put first in a pattern, it keeps the rest out of those."""
FLAGS = re.DOTALL | re.MULTILINE | re.VERBOSE

_TARGET = r"\]\((?:<(?P<bracketed>[^>\n]*+)>|(?P<bare>(?:[^()\s\\]|\\.|\([^()\s]*+\))*+))\)"
_LINK_END = re.compile(f"{CODE}|{_TARGET}", FLAGS)
_LINK = re.compile(rf"{CODE}|!?\[(?P<words>(?:[^\[\]\\]|\\.)*+){_TARGET}", FLAGS)


def without_targets(markdown: str) -> str:
    return _LINK.sub(lambda found: found[0] if found["words"] is None else found["words"], markdown)


def retargeted(markdown: str, new_target: Callable[[str], str | None]) -> str:
    """`new_target` returns None for a link that is to stay. What only looks like a link, in code, stays too."""

    def replace(found: re.Match[str]) -> str:
        url = found["bracketed"] or found["bare"]
        target = new_target(re.sub(r"\\(?=[^\w\s])", "", url)) if url else None
        return found[0] if target is None else f"]({target})"

    return _LINK_END.sub(replace, markdown)
