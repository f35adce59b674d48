"""One execution's requests, on their way through a server's instances and a host's gate."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.hosts import WITNESS_SECONDS, HealthProbe, HostLimiter
from guida_cli.engine.limits.servers import Server
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.errors import NavigationError
from guida_cli.network.reply import Reply
from guida_cli.rules import host_limits as rules
from guida_cli.rules.servers import Place, place_of
from guida_cli.scripting.errors import Stopped

if TYPE_CHECKING:
    from guida_cli.engine.execution.workers import WorkerGroup

T = TypeVar("T")
WaitPolicy = Literal["item", "patient", "plain"]
"""An item goes back to its queue rather than wait long. A patient run waits. A plain one meets an outage."""

RESENDS = 5
LONG_WAIT = 10.0
_SILENT = (None, 502, 503, 504)


class HostBusy(GuidaError):
    """The item goes back to its queue at no cost, to wait for its host there."""


class RequestLimiter:
    put_off: tuple[str, float] | None = None
    acted = False
    """A request or an instance may have had an effect."""
    in_doubt = False
    _waiting = _calling = 0
    _waited = 0.0
    _closed = False

    def __init__(self, crew: "WorkerGroup", manner: WaitPolicy, reins: DispatchControl | None) -> None:
        self._crew = crew
        self._manner = manner
        self._reins = reins
        self._held: dict[Server, tuple[float, asyncio.Lock]] = {}
        self._used: dict[Server, float] = {}
        self._since = time.monotonic()

    @property
    def is_child(self) -> bool:
        return self._reins is not None

    @property
    def excused(self) -> bool:
        # Not while it holds an instance, or two scripts could wait for each other's forever.
        return bool(self._waiting) and self._manner != "plain" and not self._held

    @property
    def awaits_first_request(self) -> bool:
        return bool(self._waiting) and not (self.acted or self._calling)

    async def send(self, url: str, attempt: Callable[[], Awaitable[Reply[T]]], *, idempotent: bool) -> T:
        place, engine = place_of(url), self._crew.engine
        server, gate = engine.servers.at(place), engine.gates.of(place.host)
        witness = partial(self._is_up, place)
        began, resends = time.monotonic(), 0
        while True:
            async with self._turn(server, gate, witness, began):
                sent_at = time.monotonic()
                reply = await self._call(attempt, idempotent)
            if not await self._comes_again(reply, gate, witness, max(sent_at, reply.sent_at), idempotent):
                break
            resends += not gate.outage
            if resends > RESENDS:
                # A host that serves others meanwhile has something against this one request.
                if self._manner == "item" and 0 < gate.served_at < began:
                    raise self._put_off(gate)
                break
        if isinstance(reply.result, NavigationError):
            raise reply.result
        return reply.result

    async def acquire(self, name: str) -> None:
        server = self._crew.engine.servers.named(name)
        if server in self._held:
            raise UsageError(f'this script holds an instance of "{name}" already')
        while True:
            await self._unless_held_back()
            await self._take(server)
            if not (self._closed or self._held_back or server in self._held):
                break
            self._give_back(server, 0)
            if server in self._held:
                return
        self._held[server], self.acted = (time.monotonic(), asyncio.Lock()), True

    def release(self, name: str) -> None:
        server = self._crew.engine.servers.named(name)
        if server not in self._held:
            raise UsageError(f'this script holds no instance of "{name}"')
        self._give_back(server, time.monotonic() - self._held.pop(server)[0])

    def close(self, *, succeeded: bool) -> None:
        self._closed = True
        while self._held:
            server, (since, _) = self._held.popitem()
            self._give_back(server, time.monotonic() - since)
        if self._reins:
            seconds = max(time.monotonic() - self._since - self._waited, 0)
            self._crew.meter.count(succeeded, seconds, self._used)

    @property
    def _held_back(self) -> bool:
        return bool(self._reins and not self.acted and self._reins.is_paused())

    @asynccontextmanager
    async def _turn(
        self, server: Server | None, gate: HostLimiter, witness: HealthProbe, began: float
    ) -> AsyncIterator[None]:
        """The gate comes last, so that no other wait can bunch up the requests that it has spaced."""
        while True:
            await self._unless_held_back()
            async with self._instance(server) as started:
                if not gate.is_clear:
                    await self._pass(gate, witness, began)
                if not (self._closed or self._held_back):
                    started.append(time.monotonic())
                    yield
                    return

    @asynccontextmanager
    async def _instance(self, server: Server | None) -> AsyncIterator[list[float]]:
        """Yields a place for the time at which the call starts."""
        started: list[float] = []
        if server is None:
            yield started
        elif server in self._held:
            async with self._held[server][1]:
                yield started
        else:
            await self._take(server)
            try:
                yield started
            finally:
                self._give_back(server, time.monotonic() - started[0] if started else 0)

    async def _unless_held_back(self) -> None:
        while self._reins and self._held_back and not self._closed:
            with self._waiting_on(None):
                await self._reins.go.wait()
        if self._closed:
            raise Stopped

    async def _take(self, server: Server) -> None:
        allowance = self._reins and self._reins.allowance(server)
        if not (allowance and allowance.locked()) and server.take_if_free():
            if allowance:
                await allowance.acquire()
            return
        with self._waiting_on(server.name):
            if allowance:
                await allowance.acquire()
            try:
                await server.take()
            except asyncio.CancelledError:
                if allowance:
                    allowance.release()
                raise

    def _give_back(self, server: Server, seconds: float) -> None:
        server.give_back(seconds)
        self._used[server] = self._used.get(server, 0) + seconds
        self._crew.meter.used[server] += seconds
        if self._reins:
            self._reins.allowance(server).release()

    async def _pass(self, gate: HostLimiter, witness: HealthProbe, began: float) -> None:
        def stays(gate: HostLimiter) -> bool:
            if not gate.outage:
                return self._manner != "item" or gate.closed_for <= LONG_WAIT
            return self._manner == "patient" and time.monotonic() - began < self._crew.engine.outage_limit

        self._crew.meter.meet(gate)
        with self._waiting_on(gate.host):
            passed = await gate.turn(witness, stays)
        if not passed and self._manner == "item":
            raise self._put_off(gate)
        if not passed and self._manner == "patient":
            raise GuidaError(f"gave up waiting: {gate.reason}")

    async def _call(self, attempt: Callable[[], Awaitable[Reply[T]]], idempotent: bool) -> Reply[T]:
        self._calling += 1
        had_effect = True
        try:
            reply = await attempt()
            had_effect = reply.redirected or (reply.connected and not _is_refusal(reply))
            self.in_doubt |= had_effect and not idempotent and reply.status in (None, 504)
            return reply
        finally:
            self._calling -= 1
            self.acted |= had_effect

    async def _comes_again(
        self, reply: Reply[Any], gate: HostLimiter, witness: HealthProbe, sent_at: float, idempotent: bool
    ) -> bool:
        """Tells the gate and the meter how a request went. True if it is safe and worthwhile to resend."""
        meter = self._crew.meter
        if reply.status and reply.status not in (429, *_SILENT):
            gate.served(sent_at, well=reply.status < 500)
            meter.now.answers += 1
            meter.now.latency += time.monotonic() - sent_at
            return False
        meter.meet(gate)
        meter.now.refusals += reply.status in (429, 503)
        meter.now.transport_failures += reply.status not in (429, 503)
        if _is_refusal(reply):
            gate.refused(sent_at, rules.retry_after(reply.retry_after, time.time()))
            return idempotent or (reply.status == 429 and not reply.redirected)
        with self._waiting_on(None):
            is_down = await gate.failed(_symptom(reply), witness)
        if not is_down and reply.status == 503:
            gate.unavailable(sent_at)
        if is_down and self._manner == "item":
            raise self._put_off(gate)
        harmless = not (reply.connected or reply.redirected) or (idempotent and reply.status == 503)
        return is_down and harmless and self._manner == "patient"

    async def _is_up(self, place: Place) -> bool:
        """Asks for the host's front page, since to repeat a script's own request might repeat its effect."""
        front = f"{place.scheme}://{place.host}/"
        return await self._crew.http.status_of(front, WITNESS_SECONDS) not in _SILENT

    def _put_off(self, gate: HostLimiter) -> HostBusy:
        why = gate.reason or f"{gate.host} keeps refusing"
        self.put_off = why, rules.LONGEST_PROBE_GAP / 2 if gate.outage else gate.closed_for
        return HostBusy(why)

    @contextmanager
    def _waiting_on(self, place: str | None) -> Iterator[None]:
        self._waiting += 1
        since = time.monotonic()
        try:
            if place is None:
                yield
            else:
                with self._crew.meter.queueing(place):
                    yield
        finally:
            self._waiting -= 1
            self._waited += time.monotonic() - since


def _is_refusal(reply: Reply[Any]) -> bool:
    return reply.status == 429 or (reply.status == 503 and reply.retry_after is not None)


def _symptom(reply: Reply[Any]) -> str:
    return f"it answers {reply.status}" if reply.status else str(reply.result).rpartition(": ")[2]
