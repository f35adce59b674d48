"""JSON text, as payloads and results are stored, and the limits on it."""

import json
from typing import Any

import msgspec

from guida_cli.errors import UsageError

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def dumps(value: Any) -> str:
    try:
        return _encode(value).decode()
    except UnicodeEncodeError:
        # Half a surrogate pair has no UTF-8 form, but JSON can hold it as an escape.
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def loads(text: str | bytes) -> Any:
    """Raises ValueError on text that is not JSON."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError):
        # msgspec refuses half a surrogate pair, which JSON allows.
        return json.loads(text, parse_constant=_refuse_constant)


def payload(value: Any) -> str:
    """The text to store for a script's value. Raises UsageError if it is not JSON or is past a limit."""
    try:
        text = dumps(value)
    except RecursionError:
        raise _too_deep() from None
    except TypeError as error:
        raise UsageError(f"the data cannot be stored as JSON: {error}") from None
    check_limits(text)
    return text


def check_limits(text: str) -> None:
    """Raises UsageError if valid JSON text is too large or too deep."""
    if len(text) <= 2 * MAX_DEPTH:
        return
    if len(text) > MAX_BYTES // 4 and len(text.encode()) > MAX_BYTES:
        raise UsageError(f"the data is larger than the limit of {MAX_BYTES >> 20} MiB")
    if text.count("[") + text.count("{") > MAX_DEPTH:
        try:
            level = [loads(text)]
        except RecursionError:
            raise _too_deep() from None
        for _ in range(MAX_DEPTH + 1):
            nested = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
            if not nested:
                return
            level = [child for children in nested for child in children]
        raise _too_deep()


def _too_deep() -> UsageError:
    return UsageError(f"the data is nested deeper than the limit of {MAX_DEPTH} levels")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
