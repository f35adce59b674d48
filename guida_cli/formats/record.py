"""A record, and the two ways in which one is spelled: JSON or a bare URL."""

import re
from typing import Any

import msgspec

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext

is_url = re.compile(r"https?://[^\s/?#,;]+(?:[/?#]\S*)?", re.IGNORECASE).fullmatch
_HALF_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(msgspec.Struct, gc=False):
    text: str
    """The payload's JSON text, on one line."""
    value: Any
    place: int
    """Its line, or its row or position where lines mean nothing."""


def record_from_argument(text: str) -> Record:
    """Parses an ITEM from the command line."""
    try:
        return parse_item(text.strip(), 1)
    except ValueError as error:
        raise UsageError(
            f"the item {quote(text)} is neither JSON nor an http(s) URL: {error}. "
            """Write it as '{"id": 7}' or https://example.com/, or use --file to read a file."""
        ) from None


def parse_item(text: str, place: int) -> Record:
    """Parses JSON or a URL. Raises ValueError on anything else, and UsageError if it is past a limit."""
    if _HALF_SURROGATE.search(text):
        raise ValueError("it has bytes that are not UTF-8")
    if is_url(text):
        value = {"url": text}
        return Record(jsontext.payload(value), value, place)
    try:
        value = jsontext.loads(text)
    except RecursionError:
        raise jsontext.too_deep() from None
    text = jsontext.one_line(text)
    jsontext.check_limits(text)
    return Record(text, value, place)


def without_secrets(url: str) -> str:
    """A URL as messages and the ledger name it."""
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", url)


def quote(text: str) -> str:
    """A user's text as a message shows it: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
