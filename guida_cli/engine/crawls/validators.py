"""The headers with which a later pass asks whether a page has changed."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache

from guida_cli.network.messages import Answer


def conditions_from(answer: Answer) -> dict[str, str]:
    """Empty if the answer has nothing that would show a change."""
    tag, modified, now = (answer.header(name) for name in ("etag", "last-modified", "date"))
    with suppress(ValueError, OverflowError):
        second = _second_of(modified or "")
        # A second edit within that second would leave the time as it is, and with it the tag that nginx makes.
        if second >= _second_of(now or ""):
            tag, modified = None if f"{second:x}" in (tag or "") else tag, None
    if "no-store" in (answer.header("cache-control") or "").lower():
        return {}
    found = {"If-None-Match": tag} if tag else {"If-Modified-Since": modified} if modified else {}
    return {name: value for name, value in found.items() if value.isascii() and value.isprintable()}


@lru_cache(maxsize=64)
def _second_of(date: str) -> int:
    """A site's pages share a few dates."""
    return int(parsedate_to_datetime(date).timestamp())
