"""A dispatch's hold on its children's requests."""

import asyncio
from collections.abc import Callable

from guida_cli.engine.servers import Server


class Reins:
    def __init__(self, allowed: Callable[[int], int]) -> None:
        """`allowed` says how many of a server's instances the children may use at once."""
        self.go = asyncio.Event()
        """While it is clear, no child sends its first request."""
        self._allowed = allowed
        self._allowances: dict[Server, asyncio.Semaphore] = {}

    def allowance(self, server: Server) -> asyncio.Semaphore:
        if server not in self._allowances:
            self._allowances[server] = asyncio.Semaphore(self._allowed(server.instances))
        return self._allowances[server]
