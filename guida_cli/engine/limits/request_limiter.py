"""The steps around each request of an execution. `RequestLimiter._send` lists them in order."""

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
from guida_cli.engine.limits.exchange import Exchange, is_up
from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.limits.hosts import HostLimiter, HostLimiters
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.server_usage import ServerUsage
from guida_cli.engine.limits.servers import Servers
from guida_cli.engine.limits.slots import Slot
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.errors import NAME_NOT_RESOLVED
from guida_cli.network.identity import Identity
from guida_cli.network.messages import SAFE_METHODS, Request
from guida_cli.network.reply import Reply
from guida_cli.network.urls import names_host
from guida_cli.rules.dispatch.servers import url_parts
from guida_cli.rules.work import host_limits as rules
from guida_cli.rules.work.answers import AnswerKind
from guida_cli.rules.work.causes import GAVE_UP
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.policies import WaitPolicy
from guida_cli.scripting.effects import Effects
from guida_cli.scripting.errors import Stopped

T = TypeVar("T")

RESENDS = 5
LONG_WAIT = 10.0
_WAITS_AFTER_A_BARE_503 = (0.25, 0.5, 1.0, 2.0)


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
    record: Any = None
    """What the script works on. A host that it names may be a wrong address."""
    found_nothing = False
    """Its latest request got a 404 or a 410, which says nothing of other records."""
    _waiting = _sending = 0
    _waited = 0.0
    _closed = _used_servers = _has_been_answered = False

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
        self.effects = Effects(limits.servers.refusals_at)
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
        self.effects.note_step()
        place, slot = url_parts(request.url), self.slot
        server, host = self._limits.servers.at(place), self._limits.hosts.of(place.host)
        host.last_probe = partial(is_up, self._identity, f"{place.scheme}://{place.host}", place.path)
        if request.method not in SAFE_METHODS:
            attempt = partial(self.effects.send, request, attempt)
        exchange = Exchange(request, attempt, host, server, host.last_probe, once=once)
        if not (slot and slot.host == place.host):
            return await self._send(exchange)
        end = slot.watch()
        try:
            return await self._send(exchange)
        finally:
            end()
            if slot.is_lent and not (self._closed or self.deferral):
                with self._waiting_for(None):
                    await slot.take_back()

    def keep_apart(self, url: str, seconds: float) -> None:
        if self.gate:
            self.gate.keep_apart(url_parts(url).host, seconds)

    async def _send(self, exchange: Exchange[T]) -> T:
        if not exchange.is_safe:
            await self.effects.prepare()
        while True:
            await self._wait_while_paused()
            async with self._servers.for_request(exchange.server) as started:
                # The host comes last, so that no other wait can bunch up the requests that it has spaced.
                if not exchange.host.is_unlimited:
                    await self._wait_for_host(exchange)
                if self._closed or self._is_paused():
                    continue
                await self._try(exchange, started)
            exchange.report(self._meter)
            if not await self._should_resend(exchange):
                return exchange.reply.result_or_raise()

    async def _should_resend(self, exchange: Exchange[Any]) -> bool:
        if exchange.kind is AnswerKind.RATE_LIMITED:
            return self._after_refusal(exchange)
        if not exchange.kind.may_be_an_outage:
            return False
        if await self._is_down(exchange):
            return self._during_outage(exchange)
        return exchange.kind is AnswerKind.UNAVAILABLE and await self._after_overload(exchange)

    def _after_refusal(self, exchange: Exchange[Any]) -> bool:
        """The host's limiter has closed, so the next try waits there."""
        if not exchange.may_be_resent:
            return False
        exchange.refusals_met += not exchange.host.outage
        if exchange.refusals_met <= RESENDS:
            return True
        # A host that serves others meanwhile has something against this one request.
        if self._waits == "requeue" and 0 < exchange.host.served_at < exchange.began:
            raise self._defer(exchange.host)
        return False

    async def _is_down(self, exchange: Exchange[Any]) -> bool:
        """Whether the whole host has failed, and not one URL. Between tries after a 503, it is not asked again."""
        host = exchange.host
        if not (host.outage or host.answered or self._is_expected_to_answer(exchange)):
            return False
        if not host.outage and 0 < exchange.overloads_met < len(_WAITS_AFTER_A_BARE_503):
            return False
        with self._waiting_for(None):
            return await host.on_failure(exchange.failure, exchange.probe)

    def _is_expected_to_answer(self, exchange: Exchange[Any]) -> bool:
        """Whether a host that has never answered is the work's target, and not a wrong address.

        An address that the record names, or that the script came across on its way, may well be wrong.
        """
        if self._policy == "fail" or not exchange.reply.may_pass:
            return False
        if exchange.server:
            return True
        is_for_the_target = not (exchange.is_safe and self._has_been_answered)
        is_named = names_host(str(self.record), exchange.url)
        return is_for_the_target and not is_named and exchange.reply.failure != NAME_NOT_RESOLVED

    def _during_outage(self, exchange: Exchange[Any]) -> bool:
        if self._waits == "requeue":
            raise self._defer(exchange.host)
        is_unserved = exchange.was_turned_away or exchange.kind is AnswerKind.UNAVAILABLE
        return self._waits == "wait" and exchange.may_be_resent and is_unserved

    async def _after_overload(self, exchange: Exchange[Any]) -> bool:
        """A host that is up answers a bare 503 for a broken page, and for too many requests."""
        if not exchange.overloads_met:
            exchange.host.on_unavailable(exchange.sent_at, is_harmless=exchange.is_harmless)
        if not exchange.may_be_resent or exchange.overloads_met == len(_WAITS_AFTER_A_BARE_503):
            return False
        with self._waiting_for(None):
            await asyncio.sleep(_WAITS_AFTER_A_BARE_503[exchange.overloads_met] * random.uniform(1, 1.25))
        exchange.overloads_met += 1
        exchange.overloaded_at = exchange.sent_at
        return True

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
        self.effects.close(succeeded=succeeded)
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

    async def _wait_for_host(self, exchange: Exchange[Any]) -> None:
        def may_wait(host: HostLimiter) -> bool:
            if not host.outage:
                return self._waits != "requeue" or host.closed_for <= LONG_WAIT
            return self._waits == "wait" and time.monotonic() - exchange.began < self._limits.outage_limit

        host = exchange.host
        self._meter.note_trouble(host)
        if self.slot and self.slot.host == host.host and host.closed_for:
            self.slot.lend()
        with self._waiting_for(host.host):
            if await host.wait(exchange.probe, may_wait):
                return
        if self._waits == "requeue":
            raise self._defer(host)
        if self._waits == "wait":
            raise GuidaError(f"{GAVE_UP}: {host.reason}")

    async def _try(self, exchange: Exchange[Any], started: list[float]) -> None:
        """Sends the request once, within the pool's own limits for the host."""
        leave = None
        if self.gate and self.gate.limits(exchange.host.host):
            with self._waiting_for(None):
                leave = await self.gate.enter(exchange.host.host)
        started.append(sent_at := time.monotonic())
        self._sending += 1
        reached = True
        try:
            exchange.note_reply(reply := await exchange.attempt(), sent_at)
            sent_at, self.found_nothing = exchange.sent_at, exchange.kind is AnswerKind.MISSING
            reached = reply.redirected or (reply.connected and exchange.kind is not AnswerKind.RATE_LIMITED)
            self._has_been_answered = self._has_been_answered or not exchange.kind.may_be_an_outage
        finally:
            self._sending -= 1
            self.effects.reached_out |= reached
            if leave:
                leave(sent_at)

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
