"""Declared servers, whose instances all processes share.

A process claims instances in the store and lends them to its own calls. Alone, it claims them all once. It
goes back to the store only while another process wants some.
"""

import asyncio
import time
from collections import deque
from typing import TYPE_CHECKING

from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import SCHEDULES_FILE
from guida_cli.rules.servers import Claim, Place, server_of, share
from guida_cli.scripting.errors import SetupError
from guida_cli.store import servers
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.config.dispatch import ServerConfig
    from guida_cli.engine.engine import Engine

_DEMAND_LASTS = 0.25


class Server:
    def __init__(self, engine: "Engine", name: str, instances: int) -> None:
        self.name = name
        self.instances = instances
        self.busy_seconds = 0.0
        """What this process's calls have used so far."""
        self.used_elsewhere = 0
        self._engine = engine
        self._usable = self._busy = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._peak, self._peak_at = 0, 0.0
        self._claiming = False

    def take_if_free(self) -> bool:
        if self._queue or self._busy >= self._usable:
            return False
        self._busy += 1
        self._demand()
        return True

    async def take(self) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._demand()
        self._lend()
        if self._usable < self.instances:
            self._engine.watcher.look_within()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back(0)
            elif turn in self._queue:
                self._queue.remove(turn)
            raise

    def give_back(self, seconds_used: float) -> None:
        self.busy_seconds += seconds_used
        self._busy -= 1
        self._lend()

    def look(self, tx: Tx) -> None:
        if self._claiming:
            return
        mine, others = servers.claims(tx, self.name, self._engine.lease.id)
        wanted = self._demand()
        due = share(self.instances, Claim(mine.process_id, mine.held, wanted, mine.served_at), others)
        within_reach = max(min(due, self.instances - sum(other.held for other in others)), 0)
        self._usable = min(within_reach, mine.held)
        self._lend()
        self.used_elsewhere = sum(min(other.held, other.wanted) for other in others)
        contended = any(other.wanted for other in others) or within_reach < wanted
        if contended:
            self._engine.watcher.look_within()
        if mine.held != max(within_reach, self._busy) or (contended and mine.wanted != wanted):
            self._claiming = True
            self._engine.spawn(self._claim(wanted, keep=max(self._usable, self._busy)))

    async def _claim(self, wanted: int, keep: int) -> None:
        engine = self._engine

        def claim(tx: Tx) -> int:
            engine.lease.renew(tx)
            return servers.claim(tx, self.name, self.instances, engine.lease.id, wanted, keep)

        self._usable = await engine.committer.write(claim)
        self._claiming = False
        self._lend()

    def _lend(self) -> None:
        while self._queue and self._busy < self._usable:
            if not (turn := self._queue.popleft()).cancelled():
                self._busy += 1
                turn.set_result(None)

    def _demand(self) -> int:
        """The recent peak, so that instances do not change hands between one call and the next."""
        now, demand = time.monotonic(), min(self._busy + len(self._queue), self.instances)
        if demand >= self._peak or now - self._peak_at > _DEMAND_LASTS:
            self._peak, self._peak_at = demand, now
        return self._peak


class Servers:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._servers: dict[str, Server] = {}

    def at(self, place: Place) -> Server | None:
        name = server_of(place, self._declared())
        return None if name is None else self.named(name)

    def named(self, name: str) -> Server:
        declared = self._declared()
        if name not in declared:
            hint = suggest(str(name), declared) or "; declare one as [servers.NAME]"
            raise SetupError(f'{SCHEDULES_FILE} has no server "{name}"{hint}')
        if not (server := self._servers.get(name)):
            server = self._servers[name] = Server(self._engine, name, declared[name].instances)
            self._engine.watcher.subscribers.append(server.look)
            self._engine.watcher.poll_fast = True
        server.instances = declared[name].instances
        return server

    def _declared(self) -> dict[str, "ServerConfig"]:
        try:
            return self._engine.workspace.schedules.servers
        except UsageError as error:
            raise SetupError(f"no request goes out while the servers' limits are unknown: {error}") from None
