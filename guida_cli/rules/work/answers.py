"""What an HTTP status means. Every judgement of one is made here."""

from collections.abc import Collection
from enum import Enum, auto

# From 520 on they are Cloudflare's, for an origin server that it cannot reach.
_GATEWAY_STATUSES = frozenset({502, 504, *range(520, 528), 530})


class AnswerKind(Enum):
    SERVED = auto()
    """A status under 400."""
    MISSING = auto()
    """404 or 410: there is nothing at that URL, and asking again will not help."""
    DENIED = auto()
    """401, 403 or 406: the site will not serve this client."""
    BAD_REQUEST = auto()
    """Any other 4xx."""
    RATE_LIMITED = auto()
    """429, or a 403 or 503 with Retry-After."""
    UNAVAILABLE = auto()
    """A 503 without Retry-After. It may come from a rate limit, a broken page, or a gateway that lost the answer."""
    GATEWAY_ERROR = auto()
    SERVER_ERROR = auto()
    NO_ANSWER = auto()

    @property
    def may_be_an_outage(self) -> bool:
        return self in (AnswerKind.UNAVAILABLE, AnswerKind.GATEWAY_ERROR, AnswerKind.NO_ANSWER)


def classify(
    status: int | None, retry_after: str | None = None, refusals: Collection[int] = ()
) -> AnswerKind:
    """`status` is None if the network failed. `refusals` are those that its server is declared with."""
    if not status:
        return AnswerKind.NO_ANSWER
    if status < 400:
        return AnswerKind.SERVED
    if status == 429 or (status in (403, 503) and retry_after is not None):
        return AnswerKind.RATE_LIMITED
    if status in (404, 410):
        return AnswerKind.MISSING
    if status < 500:
        return AnswerKind.DENIED if status in (401, 403, 406) else AnswerKind.BAD_REQUEST
    if status == 503 or status in refusals:
        return AnswerKind.UNAVAILABLE
    return AnswerKind.GATEWAY_ERROR if status in _GATEWAY_STATUSES else AnswerKind.SERVER_ERROR


def is_missing(status: int | None) -> bool:
    return classify(status) is AnswerKind.MISSING


def turns_away(status: int | None, retry_after: str | None = None, refusals: Collection[int] = ()) -> bool:
    """Whether the answer says plainly that the server did nothing with the request."""
    is_rate_limited = classify(status, retry_after) is AnswerKind.RATE_LIMITED
    return bool(status) and (is_rate_limited or status in range(400, 500) or status in (501, *refusals))
