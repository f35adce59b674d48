"""The server instances that one execution uses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager

from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.servers import ServerLimiter


class ServerUsage:
    def __init__(
        self,
        meter: Meter,
        control: DispatchControl | None,
        waiting: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self.held: dict[ServerLimiter, tuple[float, asyncio.Lock]] = {}
        """Instances from `g.server.acquire`: since when, and a lock by which requests take turns on each."""
        self.seconds: dict[ServerLimiter, float] = {}
        self._meter = meter
        self._control = control
        self._waiting = waiting

    @asynccontextmanager
    async def for_request(self, server: ServerLimiter | None) -> AsyncIterator[list[float]]:
        """Has an instance for the length of the block. Append the time at which the request starts to the list."""
        started: list[float] = []
        if server is None:
            yield started
        elif server in self.held:
            async with self.held[server][1]:
                yield started
        else:
            await self.acquire(server)
            try:
                yield started
            finally:
                self.release(server, time.monotonic() - started[0] if started else 0)

    async def acquire(self, server: ServerLimiter) -> None:
        """Takes a place in the dispatch's share, if this is a child, and then an instance."""
        share = self._control and self._control.share_of(server)
        if not (share and share.locked()) and server.try_acquire():
            if share:
                await share.acquire()
            return
        with self._waiting(server.name):
            if share:
                await share.acquire()
            try:
                await server.acquire()
            except asyncio.CancelledError:
                if share:
                    share.release()
                raise

    def release(self, server: ServerLimiter, seconds: float) -> None:
        server.release(seconds)
        self.seconds[server] = self.seconds.get(server, 0) + seconds
        self._meter.used[server] += seconds
        if self._control:
            self._control.share_of(server).release()

    def release_held(self, server: ServerLimiter) -> None:
        self.release(server, time.monotonic() - self.held.pop(server)[0])
