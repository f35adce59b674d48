"""What `g` needs from the host gates and servers that every request goes through."""

from collections.abc import Awaitable, Callable
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from guida_cli.browser.errors import NavigationError

T = TypeVar("T")

IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})


class Reply(Struct, Generic[T], frozen=True):
    """How one request went."""

    result: T | NavigationError
    status: int | None = None
    """None if the network failed."""
    retry_after: str | None = None
    redirected: bool = False
    """An earlier hop was answered, and so may have had its effect."""
    connected: bool = True
    sent_at: float = 0.0
    """When a browser sent it, by the monotonic clock. That may be well after its turn at the gate."""


class Traffic(Protocol):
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
