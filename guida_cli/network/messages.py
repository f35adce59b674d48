"""A request and its answer, as they pass between the client and libcurl."""

import time
from collections.abc import Callable

from msgspec import Struct

from guida_cli.rules.work.host_limits import RATE_LIMIT_HEADERS, spent_for

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


class Request(Struct, frozen=True):
    """One hop of a request. Header names are in title case."""

    method: str
    url: str
    headers: dict[str, str] = {}
    body: bytes | None = None


class Answer(Struct):
    url: str
    status: int = 0
    reason: str = ""
    headers: dict[str, list[str]] = {}
    """By name, in lower case. A byte that is not UTF-8 is a surrogate escape."""
    body: bytes = b""

    def header(self, name: str) -> str | None:
        values = self.headers.get(name)
        return values[0] if values else None

    @property
    def spent_for(self) -> float | None:
        """The seconds until the host's allowance is renewed, if its headers say that none is left."""
        return None if RATE_LIMIT_HEADERS.isdisjoint(self.headers) else spent_for(self.header, time.time())

    @property
    def retry_after(self) -> str | None:
        """That header, or what a spent allowance amounts to. A server's error may have come after the work."""
        seconds = self.spent_for if self.status < 500 else None
        return self.header("retry-after") or (f"{seconds:f}" if seconds else None)

    @property
    def content_type(self) -> str | None:
        """Of several, the last counts, with the parameters of an earlier one of the same type."""
        values = self.headers.get("content-type")
        if not values or len(values) == 1:
            return values[0] if values else None
        return next(value for value in values if value.startswith(values[-1]))


class Progress(Struct):
    """How far a request got."""

    connected: bool = False
    """Whether any of it was sent to the server, past any proxy's tunnel and the TLS handshake."""
    redirected: bool = False


Write = Callable[[bytes], object]
OpenBody = Callable[[Answer], Write | None]
"""Is given an answer's head. Returns where its body goes, or None if it is not wanted."""
