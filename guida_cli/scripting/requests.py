"""What `g` needs from the host gates and servers that every request goes through."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from guida_cli.network.reply import Reply

T = TypeVar("T")


class RequestLimiter(Protocol):
    """One execution's requests."""

    put_off: tuple[str, float] | None
    """Why its item is to go back at no cost, and for how many seconds."""
    in_doubt: bool
    """A request that cannot be repeated safely went out, and no answer came."""

    @property
    def is_child(self) -> bool: ...

    @property
    def excused(self) -> bool:
        """It is waiting its turn, on time that is not its own."""

    async def send(self, url: str, attempt: Callable[[], Awaitable[Reply[T]]], *, idempotent: bool) -> T: ...

    async def acquire(self, name: str) -> None: ...

    def release(self, name: str) -> None: ...
