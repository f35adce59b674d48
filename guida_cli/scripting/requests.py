"""What `g` needs from the limits that every request goes through. `engine/limits/` implements it."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from guida_cli.network.reply import Reply

T = TypeVar("T")


class Requests(Protocol):
    """One execution's requests."""

    async def send(self, url: str, attempt: Callable[[], Awaitable[Reply[T]]], *, idempotent: bool) -> T:
        """Calls `attempt` once the limits allow it, and again after a refusal if that is safe."""

    async def acquire(self, server: str) -> None:
        """Waits for one of a declared server's instances, and holds it."""

    def release(self, server: str) -> None: ...
