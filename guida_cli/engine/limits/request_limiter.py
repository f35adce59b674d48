"""The steps around each request of an execution. `RequestLimiter.send` lists them in order."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from msgspec import Struct

from guida_cli.config.durations import parse_duration
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.hosts import PROBE_SECONDS, HealthProbe, HostLimiter, HostLimiters
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.server_usage import ServerUsage
from guida_cli.engine.limits.servers import Servers
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import SAFE_METHODS
from guida_cli.network.reply import Reply
from guida_cli.rules import host_limits as rules
from guida_cli.rules.failures import FailureCause
from guida_cli.rules.policies import WaitPolicy
from guida_cli.rules.servers import UrlParts, url_parts
from guida_cli.scripting.effects import Effects, was_turned_away
from guida_cli.scripting.errors import Stopped

T = TypeVar("T")

RESENDS = 5
LONG_WAIT = 10.0
_OUTAGE_STATUSES = (None, 502, 503, 504)


class HostBusy(GuidaError):
    """The item goes back to its queue at no cost, to wait for its host there."""


class Limits(Struct, frozen=True):
    """The limits that all executions of a process share."""

    hosts: HostLimiters
    servers: Servers
    outage_limit: float
    """The seconds for which a drain or a child waits for a host that is down."""

    @classmethod
    def of(cls, runtime: Runtime) -> Self:
        try:
            outage_limit = parse_duration(os.environ.get("GUIDA_OUTAGE_LIMIT", "15m"))
        except ValueError as error:
            raise UsageError(f"GUIDA_OUTAGE_LIMIT: {error}") from None
        return cls(HostLimiters(runtime), Servers(runtime), outage_limit)


class RequestLimiter:
    """One execution's requests."""

    deferral: FailureCause | None = None
    """Set if its item is to go back to the queue, to wait for its host."""
    _waiting = _sending = 0
    _waited = 0.0
    _closed = _used_servers = False

    def __init__(
        self,
        limits: Limits,
        policy: WaitPolicy,
        meter: Meter,
        identity: Identity,
        control: DispatchControl | None,
    ) -> None:
        self._limits = limits
        self._policy = policy
        self.effects = Effects()
        self._meter = meter
        self._identity = identity
        self._control = control
        self._since = time.monotonic()

    @property
    def clock_is_stopped(self) -> bool:
        """Whether it is waiting on time that does not count towards its timeout."""
        # Not while it holds an instance, or two scripts could wait for each other's forever.
        return bool(self._waiting) and self._policy != "fail" and not self._servers.held

    @property
    def awaits_first_request(self) -> bool:
        return bool(self._waiting) and not (self.effects.reached_out or self._sending)

    async def send(
        self, url: str, attempt: Callable[[], Awaitable[Reply[T]]], *, method: str = "GET", once: bool = False
    ) -> T:
        place = url_parts(url)
        server, host = self._limits.servers.at(place), self._limits.hosts.of(place.host)
        probe = partial(self._is_up, place)
        began, resends, safe = time.monotonic(), 0, method in SAFE_METHODS
        if not safe:
            await self.effects.prepare()
            attempt = partial(self.effects.send, attempt)
        while True:
            await self._wait_while_paused()
            async with self._servers.for_request(server) as started:
                # The host comes last, so that no other wait can bunch up the requests that it has spaced.
                if not host.is_unlimited:
                    await self._wait_for_host(host, probe, began)
                if self._closed or self._is_paused():
                    continue
                started.append(time.monotonic())
                reply = await self._attempt(attempt)
            worth_resending = await self._report(reply, host, probe, max(started[0], reply.sent_at))
            if once or not (worth_resending and (safe or was_turned_away(reply))):
                break
            resends += not host.outage
            if resends > RESENDS:
                # A host that serves others meanwhile has something against this one request.
                if self._waits == "requeue" and 0 < host.served_at < began:
                    raise self._defer(host)
                break
        if isinstance(reply.result, NavigationError):
            raise reply.result
        return reply.result

    async def acquire(self, name: str) -> None:
        server, held = self._limits.servers.named(name), self._servers.held
        if server in held:
            raise UsageError(f'this script holds an instance of "{name}" already')
        await self.effects.prepare()
        while True:
            await self._wait_while_paused()
            await self._servers.acquire(server)
            if not (self._closed or self._is_paused() or server in held):
                break
            self._servers.release(server, 0)
            if server in held:
                return
        held[server] = time.monotonic(), asyncio.Lock()
        await self.effects.begin()

    def release(self, name: str) -> None:
        server = self._limits.servers.named(name)
        if server not in self._servers.held:
            raise UsageError(f'this script holds no instance of "{name}"')
        self._servers.release_held(server)

    def close(self, *, succeeded: bool) -> None:
        """Releases the instances that the script still holds, and counts a child in its dispatch's meter."""
        self._closed = True
        for server in list(self._servers.held) if self._used_servers else ():
            self._servers.release_held(server)
        if self._control:
            seconds = max(time.monotonic() - self._since - self._waited, 0)
            self._meter.count(succeeded, seconds, self._servers.seconds)

    @cached_property
    def _servers(self) -> ServerUsage:
        self._used_servers = True
        return ServerUsage(self._meter, self._control, self._waiting_for)

    @property
    def _waits(self) -> WaitPolicy:
        """An item that may have had an effect waits where it is, since to requeue it would repeat the effect."""
        return "wait" if self._policy == "requeue" and self.effects.possible else self._policy

    def _is_paused(self) -> bool:
        """A pause holds back only a child that has not reached its target yet."""
        return bool(self._control and not self.effects.reached_out and self._control.is_paused())

    async def _wait_while_paused(self) -> None:
        while self._control and self._is_paused() and not self._closed:
            with self._waiting_for(None):
                await self._control.unpaused.wait()
        if self._closed:
            raise Stopped

    async def _wait_for_host(self, host: HostLimiter, probe: HealthProbe, began: float) -> None:
        def may_wait(host: HostLimiter) -> bool:
            if not host.outage:
                return self._waits != "requeue" or host.closed_for <= LONG_WAIT
            return self._waits == "wait" and time.monotonic() - began < self._limits.outage_limit

        self._meter.note_trouble(host)
        with self._waiting_for(host.host):
            if await host.wait(probe, may_wait):
                return
        if self._waits == "requeue":
            raise self._defer(host)
        if self._waits == "wait":
            raise GuidaError(f"gave up waiting: {host.reason}")

    async def _attempt(self, attempt: Callable[[], Awaitable[Reply[T]]]) -> Reply[T]:
        self._sending += 1
        reached = True
        try:
            reply = await attempt()
            reached = reply.redirected or (reply.connected and not _is_refusal(reply))
            return reply
        finally:
            self._sending -= 1
            self.effects.reached_out |= reached

    async def _report(self, reply: Reply[Any], host: HostLimiter, probe: HealthProbe, sent_at: float) -> bool:
        """Tells the host's limiter and the meter how a request went. Returns whether another try may do better."""
        counts = self._meter.now
        if reply.status and reply.status not in (429, *_OUTAGE_STATUSES):
            host.on_answer(sent_at, ok=reply.status < 500)
            counts.answers += 1
            counts.latency += time.monotonic() - sent_at
            return False
        self._meter.note_trouble(host)
        counts.refusals += reply.status in (429, 503)
        counts.transport_failures += reply.status not in (429, 503)
        if _is_refusal(reply):
            host.on_refusal(sent_at, rules.retry_after(reply.retry_after, time.time()))
            return True
        with self._waiting_for(None):
            is_down = await host.on_failure(_symptom(reply), probe)
        if not is_down and reply.status == 503:
            host.on_unavailable(sent_at)
        if is_down and self._waits == "requeue":
            raise self._defer(host)
        return is_down and self._waits == "wait" and was_turned_away(reply)

    async def _is_up(self, place: UrlParts) -> bool:
        """Asks for the host's front page, since to repeat a script's own request might repeat its effect."""
        front = f"{place.scheme}://{place.host}/"
        return await Client(self._identity).status_of(front, PROBE_SECONDS) not in _OUTAGE_STATUSES

    def _defer(self, host: HostLimiter) -> HostBusy:
        why = host.reason or f"{host.host} keeps refusing"
        delay = rules.LONGEST_PROBE_GAP / 2 if host.outage else host.closed_for
        self.deferral = FailureCause("deferred", why, "nobody", delay=delay)
        return HostBusy(why)

    @contextmanager
    def _waiting_for(self, name: str | None) -> Iterator[None]:
        """Counts a wait. The meter gets those for a server or a host, by its name."""
        self._waiting += 1
        since = time.monotonic()
        try:
            with self._meter.queueing(name) if name else nullcontext():
                yield
        finally:
            self._waiting -= 1
            self._waited += time.monotonic() - since


def _is_refusal(reply: Reply[Any]) -> bool:
    return reply.status == 429 or (reply.status == 503 and reply.retry_after is not None)


def _symptom(reply: Reply[Any]) -> str:
    return f"it answers {reply.status}" if reply.status else str(reply.result).rpartition(": ")[2]
