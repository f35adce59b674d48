"""YAML that means the same to readers of version 1.1 and of 1.2."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import yaml

from guida_cli.formats import jsontext
from guida_cli.formats.writers.row import AnyRow
from guida_cli.formats.writers.table import Number

# Text that no reader takes for anything else. All other text gets quotes.
_is_plain = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][A-Za-z0-9_ ./-]*").fullmatch
_EXPONENT = re.compile(r"(?P<whole>-?\d+)(?P<fraction>\.\d+)?[eE](?P<sign>[-+])?(?P<power>\d+)")
_decode = json.JSONDecoder(parse_int=Number, parse_float=Number).decode
_NO_FOLDING = 2**30


def write(rows: Iterable[AnyRow], out: BinaryIO) -> int:
    count = 0

    def document() -> Iterator[yaml.Event]:
        nonlocal count
        yield yaml.StreamStartEvent(encoding="utf-8")
        yield yaml.DocumentStartEvent()
        yield yaml.SequenceStartEvent(None, None, True)
        for row in rows:
            yield from _events(_decode(jsontext.spell_out_surrogates(row.as_json())))
            count += 1
        yield yaml.SequenceEndEvent()
        yield yaml.DocumentEndEvent()
        yield yaml.StreamEndEvent()

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    yaml.emit(document(), out, Dumper=dumper, allow_unicode=True, width=_NO_FOLDING)
    return count


def _events(value: Any) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for name, member in value.items():
            yield _scalar(name)
            yield from _events(member)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for member in value:
            yield from _events(member)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def _scalar(value: str | bool | None) -> yaml.ScalarEvent:
    if isinstance(value, Number):
        text, style = _number(value), None
    elif isinstance(value, str):
        text, style = value, None if _is_plain(value) else '"'
    else:
        text, style = jsontext.dumps(value), None
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)


def _number(number: Number) -> str:
    """To YAML 1.1, 1e5 is text, and only 1.0e+5 is a number."""
    if parts := _EXPONENT.fullmatch(number):
        return f"{parts['whole']}{parts['fraction'] or '.0'}e{parts['sign'] or '+'}{parts['power']}"
    return str(number)
