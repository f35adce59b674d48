"""The steps around each request of an execution. `RequestLimiter.send` lists them in order."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any, Self, TypeVar

from msgspec import Struct

from guida_cli.config.durations import parse_duration
from guida_cli.engine.limits.dispatch_control import DispatchControl
from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.limits.hosts import PROBE_SECONDS, Failure, HealthProbe, HostLimiter, HostLimiters
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.server_usage import ServerUsage
from guida_cli.engine.limits.servers import Servers
from guida_cli.engine.limits.slots import Slot
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import SAFE_METHODS, Request
from guida_cli.network.reply import Reply
from guida_cli.rules.dispatch.servers import UrlParts, url_parts
from guida_cli.rules.work import host_limits as rules
from guida_cli.rules.work.causes import GAVE_UP
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.policies import WaitPolicy
from guida_cli.scripting.effects import Effects, was_turned_away
from guida_cli.scripting.errors import Stopped

T = TypeVar("T")

RESENDS = 5
LONG_WAIT = 10.0
_WAITS_AFTER_A_BARE_503 = (0.25, 0.5, 1.0, 2.0)
# From 520 on they are Cloudflare's, for an origin server that it cannot reach.
_OUTAGE_STATUSES = frozenset({None, 502, 503, 504, *range(520, 528), 530})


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
    gate: HostGate | None = None
    """This and the next are its pool's."""
    slot: Slot | None = None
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
        self, request: Request, attempt: Callable[[], Awaitable[Reply[T]]], *, once: bool = False
    ) -> T:
        place, slot = url_parts(request.url), self.slot
        if not (slot and slot.host == place.host):
            return await self._send(request, place, attempt, once)
        end = slot.watch()
        try:
            return await self._send(request, place, attempt, once)
        finally:
            end()
            if slot.is_lent and not (self._closed or self.deferral):
                with self._waiting_for(None):
                    await slot.take_back()

    def keep_apart(self, url: str, seconds: float) -> None:
        if self.gate:
            self.gate.keep_apart(url_parts(url).host, seconds)

    async def _send(
        self, request: Request, place: UrlParts, attempt: Callable[[], Awaitable[Reply[T]]], once: bool
    ) -> T:
        url, safe = request.url, request.method in SAFE_METHODS
        server, host = self._limits.servers.at(place), self._limits.hosts.of(place.host)
        probe = host.last_probe = partial(is_up, self._identity, f"{place.scheme}://{place.host}", place.path)
        began, resends, overloads, overloaded_at = time.monotonic(), 0, 0, 0.0
        if not safe:
            await self.effects.prepare()
            attempt = partial(self.effects.send, request, attempt)
        while True:
            await self._wait_while_paused()
            async with self._servers.for_request(server) as started:
                # The host comes last, so that no other wait can bunch up the requests that it has spaced.
                if not host.is_unlimited:
                    await self._wait_for_host(host, probe, began)
                if self._closed or self._is_paused():
                    continue
                reply = await self._attempt(attempt, place.host, started)
            sent_at = max(started[0], reply.sent_at)
            may_resend = not once and (safe or was_turned_away(reply))
            failure = self._report(url, reply, host, sent_at, safe)
            if overloads and not (failure or _is_refusal(reply)):
                host.on_second_try(overloaded_at)
            if failure and not await self._is_down(
                failure, host, probe, asks=overloads in (0, len(_WAITS_AFTER_A_BARE_503))
            ):
                if failure.status != 503:
                    break
                # A host that is up answers so for a broken page, and for too many requests.
                if not overloads:
                    host.on_unavailable(sent_at)
                if not may_resend or overloads == len(_WAITS_AFTER_A_BARE_503):
                    break
                with self._waiting_for(None):
                    await asyncio.sleep(_WAITS_AFTER_A_BARE_503[overloads] * random.uniform(1, 1.25))
                overloads, overloaded_at = overloads + 1, sent_at
                continue
            waits_for_outage = failure and self._waits == "wait" and was_turned_away(reply)
            if not (may_resend and (waits_for_outage or _is_refusal(reply))):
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
        await self.effects.make(f'g.server.acquire("{name}")')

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
        if self.slot and self.slot.host == host.host and host.closed_for:
            self.slot.lend()
        with self._waiting_for(host.host):
            if await host.wait(probe, may_wait):
                return
        if self._waits == "requeue":
            raise self._defer(host)
        if self._waits == "wait":
            raise GuidaError(f"{GAVE_UP}: {host.reason}")

    async def _attempt(
        self, attempt: Callable[[], Awaitable[Reply[T]]], host: str, started: list[float]
    ) -> Reply[T]:
        leave = None
        if self.gate and self.gate.limits(host):
            with self._waiting_for(None):
                leave = await self.gate.enter(host)
        started.append(sent_at := time.monotonic())
        self._sending += 1
        reached = True
        try:
            reply = await attempt()
            sent_at = max(sent_at, reply.sent_at)
            reached = reply.redirected or (reply.connected and not _is_refusal(reply))
            return reply
        finally:
            self._sending -= 1
            self.effects.reached_out |= reached
            if leave:
                leave(sent_at)

    def _report(
        self, url: str, reply: Reply[Any], host: HostLimiter, sent_at: float, safe: bool
    ) -> Failure | None:
        """Tells the host's limiter and the meter how a request went. Returns a failure that may be an outage."""
        counts, is_refusal = self._meter.now, _is_refusal(reply)
        if reply.status and not is_refusal and reply.status not in _OUTAGE_STATUSES:
            host.on_answer(url, sent_at, ok=reply.status < 500)
            if reply.spent_for:
                self._meter.note_trouble(host)
                host.on_spent(reply.spent_for)
            counts.answers += 1
            self._meter.answers += 1
            counts.latency += time.monotonic() - sent_at
            return None
        self._meter.note_trouble(host)
        if is_refusal or reply.status == 503:
            counts.refusals += 1
        else:
            counts.transport_failures += 1
        if is_refusal:
            host.on_refusal(sent_at, rules.retry_after(reply.retry_after, time.time()))
            return None
        return Failure(url, reply.status, _symptom(reply), safe)

    async def _is_down(self, failure: Failure, host: HostLimiter, probe: HealthProbe, *, asks: bool) -> bool:
        """Raises HostBusy if the host is down and the item can wait in its queue."""
        with self._waiting_for(None):
            is_down = (asks or bool(host.outage)) and await host.on_failure(failure, probe)
        if is_down and self._waits == "requeue":
            raise self._defer(host)
        return is_down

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


async def is_up(identity: Identity, origin: str, path: str) -> bool:
    """Asks for the front page, and then for the folder of `path`. A script's own request might have an effect."""
    for folder in dict.fromkeys(["/", path.rstrip("/").rpartition("/")[0] + "/"]):
        status = await Client(identity).status_of(origin + folder, PROBE_SECONDS)
        if status is None or status not in _OUTAGE_STATUSES:
            return status is not None
    return False


def _is_refusal(reply: Reply[Any]) -> bool:
    return reply.status == 429 or (reply.status in (403, 503) and reply.retry_after is not None)


def _symptom(reply: Reply[Any]) -> str:
    return f"it answers {reply.status}" if reply.status else str(reply.result).rpartition(": ")[2]
