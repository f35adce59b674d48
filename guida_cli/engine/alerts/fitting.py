"""Cutting an alert's text to the size that a service takes."""

from typing import NamedTuple

_GAP = " […] "


class Parts(NamedTuple):
    cause: str
    advice: str
    origin: str
    """Which alert it is, and where from."""


def fitted(parts: Parts, most_bytes: int) -> str:
    """The cause is cut first, but keeps half of the room. Some services count bytes, so all are held to those."""
    rest = "".join(f"\n\n{part}" for part in (parts.advice, parts.origin) if part)
    cause = _without_middle(parts.cause, max(most_bytes - _size(rest), most_bytes // 2))
    whole = cause + rest
    return whole if _size(whole) <= most_bytes else _start(whole, most_bytes - _size("…")) + "…"


def _without_middle(text: str, room: int) -> str:
    """An error's point is at its start or, after a long quotation, at its end."""
    if _size(text) <= room:
        return text
    room = max(room - _size(_GAP), 0)
    return _start(text, room - room // 4) + _GAP + _start(text[::-1], room // 4)[::-1]


def _start(text: str, room: int) -> str:
    return text.encode(errors="replace")[: max(room, 0)].decode(errors="ignore")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
