"""The patterns that scripts and configs give for URLs and for text."""

import re
from typing import Any

from guida_cli.errors import UsageError
from guida_cli.masking import excerpt

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}
_ORIGIN = re.compile(r"[^/]*//[^/]*")


def regex_of(pattern: Any) -> re.Pattern[str] | None:
    """Returns a regular expression of either script language, or None for text."""
    if isinstance(pattern, str):
        return None
    if isinstance(pattern, re.Pattern):
        return pattern
    if not (isinstance(pattern, dict) and pattern.keys() == {"regex", "flags"}):
        raise UsageError(f"expected text or a regular expression, not {excerpt(pattern)}")
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in pattern["flags"])
    try:
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern["regex"]), flags)
    except re.error as error:
        raise UsageError(f"guida cannot use the regular expression /{pattern['regex']}/: {error}") from None


class UrlPattern:
    """`*` stands for any text.

    One that starts with `/` is for the path, and one with `://` for the whole URL, with or without the query.
    Any other may match anywhere, and so may a regular expression.
    """

    def __init__(self, pattern: Any) -> None:
        self._regex = regex_of(pattern)
        self.source: str = self._regex.pattern if self._regex else pattern
        if not self.source:
            raise UsageError('a URL pattern cannot be empty; "*" matches every URL')
        is_anchored = self.source.startswith(("/", "*")) or "://" in self.source
        self._pieces = (self.source if is_anchored else f"*{self.source}*").split("*")

    def matches(self, url: str) -> bool:
        if self._regex:
            return bool(self._regex.search(url))
        url = url.partition("#")[0]
        if self.source.startswith("/"):
            url = _ORIGIN.sub("", url, count=1)
        return self._covers(url) or self._covers(url.partition("?")[0])

    def _covers(self, text: str) -> bool:
        """Without a regular expression, which could take exponential time over many stars."""
        if len(self._pieces) == 1:
            return text == self.source
        first, *middle, last = self._pieces
        position = len(first)
        for piece in middle:
            if (position := text.find(piece, position)) < 0:
                return False
            position += len(piece)
        return text.startswith(first) and text.endswith(last) and position <= len(text) - len(last)
