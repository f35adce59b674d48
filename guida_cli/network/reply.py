"""The result of one request, in the terms that rate limits and resending need."""

from collections.abc import Collection
from typing import Generic, TypeVar

from msgspec import Struct

from guida_cli.network.errors import PASSING_FAILURES, NavigationError
from guida_cli.rules.work.answers import turns_away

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
    """False only if no hop had a connection to be written to, or HTTP/2 says that the request was not processed."""
    sent_at: float = 0.0
    """When a browser sent it, by the monotonic clock. That may be well after the rate limit let it go."""
    spent_for: float | None = None
    """See `Answer.spent_for`."""

    @property
    def failure(self) -> str | None:
        return self.result.failure if isinstance(self.result, NavigationError) else None

    @property
    def may_pass(self) -> bool:
        """False if it failed in a way that waiting will not mend, as by a bad certificate."""
        return self.failure is None or self.failure in PASSING_FAILURES

    def was_turned_away(self, refusals: Collection[int] = ()) -> bool:
        """Whether the server plainly did nothing with the request. Behind a redirect, an earlier hop was answered."""
        is_refused = not self.connected or turns_away(self.status, self.retry_after, refusals)
        return is_refused and not self.redirected

    def result_or_raise(self) -> T:
        if isinstance(self.result, NavigationError):
            raise self.result
        return self.result
