"""What a dispatch asks of its children's requests: to wait while it is paused, and to keep to its share of a server."""

import asyncio
from collections.abc import Callable

from guida_cli.engine.limits.servers import ServerLimiter


class DispatchControl:
    def __init__(self, allowed: Callable[[int], int], refresh: Callable[[], None]) -> None:
        """`allowed` says how many of a server's instances the children may use at once. `refresh` reads the store."""
        self.unpaused = asyncio.Event()
        """While it is clear, no child sends its first request."""
        self._allowed = allowed
        self._refresh = refresh
        self._shares: dict[ServerLimiter, asyncio.Semaphore] = {}

    def is_paused(self) -> bool:
        """Reads the store first, so that no child starts sending once `dispatch pause` has returned."""
        self._refresh()
        return not self.unpaused.is_set()

    def share_of(self, server: ServerLimiter) -> asyncio.Semaphore:
        if server not in self._shares:
            self._shares[server] = asyncio.Semaphore(self._allowed(server.instances))
        return self._shares[server]
