"""One record a line: JSON Lines, and lists of URLs."""

import json
from collections.abc import Iterator

import msgspec

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.record import Record, is_url, parse_item, quote


def read_json(file: InputFile) -> Iterator[Record]:
    decode = msgspec.json.Decoder().decode
    record, count = None, 0
    for place, line in enumerate(file.lines(), 1):
        if text := line.strip():
            try:
                value = decode(text)
            except (ValueError, RecursionError):
                record = _unusual_line(file, text, place)
            else:
                small = len(text) <= jsontext.ALWAYS_WITHIN_LIMITS
                record = Record(text, value, place) if small else file.record(text, value, place)
            count += 1
            yield record
    if count == 1 and record and isinstance(record.value, list) and dict in map(type, record.value):
        raise file.error(
            record.place,
            "the file's only line is a list of records. To take each of them, add --format json. "
            "To take the list as one record, also put [ ] around it.",
        )


def read_urls(file: InputFile) -> Iterator[Record]:
    for place, line in enumerate(file.lines(), 1):
        url = line.strip()
        if is_url(url):
            value = {"url": url}
            yield file.record(jsontext.dumps(value), value, place)
        elif url and not url.startswith("#"):
            raise file.error(
                place,
                f"{quote(url)} is not a URL. Each line needs one that starts with http:// or https:// "
                "and has no spaces. If this is not a list of URLs, name its format with --format.",
            )


def _unusual_line(file: InputFile, text: str, place: int) -> Record:
    try:
        return parse_item(text, place)
    except UsageError as limit:
        raise file.past_limit(place, limit) from None
    except ValueError as error:
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise file.error(
            place,
            f"{quote(text)} is not JSON ({cause}). Each line needs one whole JSON value or a URL. "
            "If this is not JSON Lines, name its format with --format.",
        ) from None
