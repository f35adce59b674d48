"""JSON text, as payloads and results are stored, and the limits on it."""

import json
import re
from typing import Any

import msgspec

from guida_cli.errors import UsageError

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
ALWAYS_WITHIN_LIMITS = 2 * MAX_DEPTH
"""Text of this length needs no check, as each level takes two brackets."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_ESCAPES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..))", re.IGNORECASE)


def dumps(value: Any) -> str:
    try:
        return _encode(value).decode()
    except UnicodeEncodeError:
        # Half a surrogate pair has no UTF-8 form, but JSON can hold it as an escape.
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def dump_bytes(value: Any) -> bytes:
    """As `dumps`, in UTF-8."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return dumps(value).encode()


def loads(text: str | bytes | bytearray) -> Any:
    """Raises ValueError on text that is not JSON."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError):
        # msgspec refuses half a surrogate pair, which JSON allows.
        return json.loads(text, parse_constant=refuse_constant)


def payload(value: Any) -> str:
    """The text to store for a script's value. Raises UsageError if it is not JSON or is past a limit."""
    try:
        text = dumps(value)
    except RecursionError:
        raise too_deep() from None
    except TypeError as error:
        raise UsageError(f"the data cannot be stored as JSON: {error}") from None
    check_limits(text)
    return text


def check_limits(text: str) -> None:
    """Raises UsageError if valid JSON text is too large or too deep."""
    if len(text) <= ALWAYS_WITHIN_LIMITS:
        return
    if len(text) > MAX_BYTES // 4 and len(text.encode()) > MAX_BYTES:
        raise too_large()
    if text.count("[") + text.count("{") > MAX_DEPTH:
        try:
            level = [loads(text)]
        except RecursionError:
            raise too_deep() from None
        for _ in range(MAX_DEPTH + 1):
            nested = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
            if not nested:
                return
            level = [child for children in nested for child in children]
        raise too_deep()


def one_line(text: str) -> str:
    """Valid JSON text without its line breaks and indentation. No string can hold a raw line break."""
    if "\n" not in text and "\r" not in text:
        return text
    return "".join(line.strip(" \t") for line in text.replace("\r", "\n").split("\n"))


def spell_out_surrogates(text: str) -> str:
    """Escapes lone surrogates in JSON text, for the formats that cannot hold one."""
    return _ESCAPES.sub(lambda match: "\\" + match[0] if match["half"] else match[0], text)


def too_large() -> UsageError:
    return UsageError(f"the data is larger than the limit of {MAX_BYTES >> 20} MiB")


def too_deep() -> UsageError:
    return UsageError(f"the data is nested deeper than the limit of {MAX_DEPTH} levels")


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
