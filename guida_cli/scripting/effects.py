"""What one execution may have done to the world outside guida.

Whether a dispatch child is `unknown`, whether a request is sent again, and whether an item may run again at no
cost all follow from this record.
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from guida_cli.network.reply import Reply

T = TypeVar("T")


def was_turned_away(reply: Reply[Any]) -> bool:
    """Whether the server plainly did nothing with a request. Behind a redirect, an earlier hop was answered."""
    refused = reply.status is not None and (400 <= reply.status < 500 or reply.status in (501, 503))
    return not reply.redirected and (refused or not reply.connected)


class Effects:
    reached_out = False
    """It has had an effect, or a request, even a GET, may have reached its target. A pause no longer holds it."""
    _made = False
    _in_flight = 0
    before_each: Callable[[], Awaitable[None]] | None = None
    """Awaited at the last moment before each possible effect. An exception from it prevents the effect."""
    before_first: Callable[[], Awaitable[None]] | None = None
    """Awaited before the first possible effect. An exception from it prevents the effect."""

    @property
    def possible(self) -> bool:
        """Whether it may have had an effect. A request counts from when it is sent until it is turned away."""
        return self._made or self._in_flight > 0

    async def prepare(self) -> None:
        """Call it before anything that may have an effect."""
        if self.before_first and not self._made:
            await self.before_first()

    async def begin(self) -> None:
        """Call it just before an action on a page, and on taking a server's instance."""
        if self.before_each:
            await self.before_each()
        self._record()

    async def send(self, attempt: Callable[[], Awaitable[Reply[T]]]) -> Reply[T]:
        """Sends a request whose method may have an effect, and notes whether it was turned away."""
        if self.before_each:
            await self.before_each()
        reply = None
        self._in_flight += 1
        try:
            reply = await attempt()
            return reply
        finally:
            self._in_flight -= 1
            if not (reply and was_turned_away(reply)):
                self._record()

    def disclaim(self) -> None:
        """Takes a script's word that what it has done so far had no effect."""
        self._made = False

    def _record(self) -> None:
        self._made = self.reached_out = True
