"""A dispatch's hold on its children's requests."""

import asyncio
from collections.abc import Callable

from guida_cli.engine.limits.servers import Server


class DispatchControl:
    def __init__(self, allowed: Callable[[int], int], catch_up: Callable[[], None]) -> None:
        """`allowed` says how many of a server's instances the children may use at once."""
        self.go = asyncio.Event()
        """While it is clear, no child sends its first request."""
        self._allowed = allowed
        self._catch_up = catch_up
        self._allowances: dict[Server, asyncio.Semaphore] = {}

    def is_paused(self) -> bool:
        """As of now, so that no first request follows a pause or the brake that has returned."""
        self._catch_up()
        return not self.go.is_set()

    def allowance(self, server: Server) -> asyncio.Semaphore:
        if server not in self._allowances:
            self._allowances[server] = asyncio.Semaphore(self._allowed(server.instances))
        return self._allowances[server]
