"""What `g` needs from the limits that every request goes through. `engine/limits/` implements it."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from guida_cli.network.messages import Request
from guida_cli.network.reply import Reply
from guida_cli.scripting.effects import Effects

T = TypeVar("T")


class Requests(Protocol):
    """One execution's requests."""

    effects: Effects

    async def send(
        self, request: Request, attempt: Callable[[], Awaitable[Reply[T]]], *, once: bool = False
    ) -> T:
        """Calls `attempt` when the limits allow it. Unless `once`, it does so again after a refusal with no effect."""

    def keep_apart(self, url: str, seconds: float) -> None:
        """Has the pool leave that much time between its requests to the URL's host."""

    async def acquire(self, server: str) -> None:
        """Waits for one of a declared server's instances, and holds it."""

    def release(self, server: str) -> None: ...
