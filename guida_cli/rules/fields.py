"""Finding a field in a record, as people name it."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from guida_cli.config.feeds import ListSource
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.masking import excerpt
from guida_cli.rules.text import record_key


def field(record: Any, path: str) -> Any:
    """Returns the value at `path`: a name, or names joined by dots. Letter case counts only if two fields match."""
    if isinstance(record, dict) and path in record:
        return record[path]
    if isinstance(record, dict) and (name := _spelling(record, path)) is not None:
        return record[name]
    value = record
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and (name := _spelling(value, step)) is not None:
            value = value[name]
        elif step == "0" and not isinstance(value, list):
            continue  # XML cannot tell a list of one from its only member.
        else:
            hint = suggest(step, value) if isinstance(value, dict) else ""
            raise UsageError(f'there is no field "{path}"{hint}')
    return value


def mapped(record: Any, paths: Mapping[str, str] | None) -> Any:
    """Picks a field for each path, or keeps the record whole. A path may end in `[]` (a list) and `?` (optional)."""
    if paths is None:
        return record
    return {name: _pick(record, path) for name, path in paths.items()}


def key_of(record: Any, input: Any, path: str) -> str:
    """The key of a batch's or a dispatch's record. `path` is a field of its mapped input, or else of the record."""
    try:
        return record_key(input[path] if isinstance(input, dict) and path in input else _pick(record, path))
    except UsageError as error:
        raise UsageError(f"it has no key: {error}") from None


def for_dispatch(record: Any, feed: ListSource) -> tuple[str, str, str]:
    """The JSON text of a child's input, its key, and the text of the record if a map has changed it."""
    input = mapped(record, feed.map)
    key = key_of(record, input, feed.key) if feed.key else ""
    return jsontext.payload(input), key, jsontext.dumps(record) if feed.map else ""


class UniqueKeys:
    """A dispatch must not act twice on what its list names twice."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def add(self, key: str, number: int) -> None:
        if key and (first := self._numbers.setdefault(key, number)) != number:
            raise UsageError(
                f"records {first:,} and {number:,} have the same key, {excerpt(key)}, so nothing was dispatched. "
                "Remove one, or name a key that tells them apart"
            )


def group_of(record: Any, path: str) -> Any:
    """As `field`, but "host" is the host of the record's URL, with its port if it names one."""
    if path != "host":
        return field(record, path)
    if isinstance(record, dict) and _spelling(record, "url") is None and _spelling(record, "host"):
        return field(record, "host")
    url = record if isinstance(record, str) else field(record, "url")
    try:
        host = urlsplit(url.strip()).netloc.rpartition("@")[2].lower()
    except (ValueError, AttributeError):
        host = ""
    if not host:
        raise UsageError(f"the URL {excerpt(url)} has no host to group by")
    return host


def _pick(record: Any, path: str) -> Any:
    if path == ".":
        return record
    if not path.endswith(("?", "[]")) or (isinstance(record, dict) and path in record):
        return field(record, path)
    required = path.removesuffix("?")
    try:
        value = field(record, required.removesuffix("[]"))
    except UsageError:
        if required == path:
            raise
        value = None
    if required.endswith("[]") and not isinstance(value, list):
        return [] if value is None else [value]
    return value


def _spelling(record: Mapping[str, Any], name: str) -> str | None:
    if name in record:
        return name
    # An XML attribute keeps its @ only where an element has the same name.
    name = name.removeprefix("@")
    alike = [key for key in record if key.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
