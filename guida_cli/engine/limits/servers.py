"""Declared servers, whose instances all processes share.

A process claims instances in the store, and hands them to its own calls as a semaphore would. Alone, it claims
them all once. It writes to the store again only while another process wants some.
"""

import asyncio
import time
from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING

from guida_cli.config.validation import suggest
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import SCHEDULES_FILE
from guida_cli.rules.dispatch.servers import Claim, UrlParts, server_of, share, url_parts
from guida_cli.scripting.errors import SetupError
from guida_cli.store.dispatch import servers
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.config.dispatch import ServerConfig

_DEMAND_LASTS = 0.25


class ServerLimiter:
    def __init__(self, runtime: Runtime, name: str, instances: int) -> None:
        self.name = name
        self.instances = instances
        self.refusals: Collection[int] = ()
        self.busy_seconds = 0.0
        """What this process's calls have used so far."""
        self.used_elsewhere = 0
        self._runtime = runtime
        self._usable = self._busy = 0
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._peak, self._peak_at = 0, 0.0
        self._claiming = False

    def try_acquire(self) -> bool:
        if self._waiters or self._busy >= self._usable:
            return False
        self._busy += 1
        self._demand()
        return True

    async def acquire(self) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.append(turn)
        self._demand()
        self._wake_waiters()
        if self._usable < self.instances:
            self._runtime.watcher.refresh_within()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(0)
            elif turn in self._waiters:
                self._waiters.remove(turn)
            raise

    def release(self, seconds_used: float) -> None:
        self.busy_seconds += seconds_used
        self._busy -= 1
        self._wake_waiters()

    def on_store_change(self, tx: Tx) -> None:
        if self._claiming:
            return
        mine, others = servers.claims(tx, self.name, self._runtime.lease.id)
        wanted = self._demand()
        due = share(self.instances, Claim(mine.process_id, mine.held, wanted, mine.served_at), others)
        within_reach = max(min(due, self.instances - sum(other.held for other in others)), 0)
        self._usable = min(within_reach, mine.held)
        self._wake_waiters()
        self.used_elsewhere = sum(min(other.held, other.wanted) for other in others)
        contended = any(other.wanted for other in others) or within_reach < wanted
        if contended:
            self._runtime.watcher.refresh_within()
        if mine.held != max(within_reach, self._busy) or (contended and mine.wanted != wanted):
            self._claiming = True
            self._runtime.lifecycle.spawn(self._claim(wanted, keep=max(self._usable, self._busy)))

    async def _claim(self, wanted: int, keep: int) -> None:
        runtime = self._runtime

        def claim(tx: Tx) -> int:
            runtime.lease.renew(tx)
            return servers.claim(tx, self.name, self.instances, runtime.lease.id, wanted, keep)

        self._usable = await runtime.committer.write(claim)
        self._claiming = False
        self._wake_waiters()

    def _wake_waiters(self) -> None:
        while self._waiters and self._busy < self._usable:
            if not (turn := self._waiters.popleft()).cancelled():
                self._busy += 1
                turn.set_result(None)

    def _demand(self) -> int:
        """How many instances this process wants. It is the recent peak, so that they do not move between calls."""
        now, demand = time.monotonic(), min(self._busy + len(self._waiters), self.instances)
        if demand >= self._peak or now - self._peak_at > _DEMAND_LASTS:
            self._peak, self._peak_at = demand, now
        return self._peak


class Servers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._servers: dict[str, ServerLimiter] = {}

    def at(self, place: UrlParts) -> ServerLimiter | None:
        name = server_of(place, self._declared())
        return None if name is None else self.named(name)

    def refusals_at(self, url: str) -> Collection[int]:
        """The statuses, besides the usual ones, with which the URL's server turns a request away."""
        declared = self._declared()
        name = server_of(url_parts(url), declared) if declared else None
        return () if name is None else declared[name].refusals

    def named(self, name: str) -> ServerLimiter:
        declared = self._declared()
        if name not in declared:
            hint = suggest(str(name), declared) or "; declare one as [servers.NAME]"
            raise SetupError(f'{SCHEDULES_FILE} has no server "{name}"{hint}')
        if not (server := self._servers.get(name)):
            server = self._servers[name] = ServerLimiter(self._runtime, name, declared[name].instances)
            self._runtime.watcher.subscribers.append(server.on_store_change)
            self._runtime.watcher.poll_fast = True
        server.instances, server.refusals = declared[name].instances, declared[name].refusals
        return server

    def _declared(self) -> dict[str, "ServerConfig"]:
        try:
            return self._runtime.workspace.schedules.servers
        except UsageError as error:
            raise SetupError(f"no request goes out while the servers' limits are unknown: {error}") from None
