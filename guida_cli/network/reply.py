"""The result of one request, in the terms that rate limits and resending need."""

from typing import Generic, TypeVar

from msgspec import Struct

from guida_cli.network.errors import NavigationError

T = TypeVar("T")


class Reply(Struct, Generic[T], frozen=True):
    """How one request went."""

    result: T | NavigationError
    status: int | None = None
    """None if the network failed."""
    retry_after: str | None = None
    redirected: bool = False
    """Whether an earlier hop was answered, and so may have had its effect."""
    connected: bool = True
    """False only if no hop had a connection to be written to."""
    sent_at: float = 0.0
    """When a browser sent it, by the monotonic clock. That may be well after the rate limit let it go."""
    spent_for: float | None = None
    """See `Answer.spent_for`."""
