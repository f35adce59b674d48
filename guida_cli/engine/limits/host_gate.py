"""What one pool may ask of each host: which hosts' items it may check out, and when a request may go."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.limits.hosts import HostLimiter, HostLimiters
from guida_cli.rules.times import span
from guida_cli.store.work.checkouts import Checkout

_LOOKAHEAD = 0.05
"""An item is checked out this long before its request may go, so that a paced host is never left waiting."""
_SWEEP_FROM = 1000


@dataclass
class _Host:
    places: asyncio.Semaphore
    crawl_delay: float = 0.0
    next_request: float = 0.0
    next_checkout: float = 0.0
    users: int = 0
    in_line: asyncio.Lock = field(default_factory=asyncio.Lock)
    has_answered: bool = False


class HostGate:
    """`room_at` and the calls around it run on the committer's thread, where they only read what the loop writes."""

    def __init__(self, config: PoolConfig, limiters: HostLimiters, is_shunned: Callable[[str], bool]) -> None:
        """`is_shunned` says whether a slow host has all the workers that it may have."""
        self.last_host = ""
        self.is_blocking = False
        """The latest checkout passed over some host."""
        self.reopens_at = float("inf")
        self.trouble: HostLimiter | None = None
        """One of those hosts that is down, or has refused."""
        self._limiters = limiters
        self._is_shunned = is_shunned
        self._most = min(config.host_concurrency or config.concurrency, config.concurrency)
        self._places = config.host_concurrency
        self._interval = 60 / config.per_minute_and_host if config.per_minute_and_host else 0.0
        self._hosts: dict[str, _Host] = {}
        self._running: dict[int, str] = {}
        self._counts = Counter[str]()
        self._down: set[HostLimiter] = set()
        self._paced: str | None = None
        self._sweep_at = _SWEEP_FROM

    def begin_checkout(self) -> None:
        self._counts = Counter(list(self._running.values()))
        self.is_blocking, self.reopens_at, self.trouble, self._paced = False, float("inf"), None, None

    def room_at(self, host: str) -> int:
        room = 0 if self._is_shunned(host) else self._most - self._counts[host]
        limiter = self._limiters.troubled.get(host)
        if limiter and (limiter.outage or limiter.has_refused):
            room = min(room, self._room_at_closed(limiter))
        elif interval := self._interval_of(host):
            own, now = self._hosts.get(host), time.monotonic()
            opens_at = max(
                now,
                limiter.next_slot if limiter else 0,
                *((own.next_request, own.next_checkout) if own else ()),
            )
            room = min(room, int((now + _LOOKAHEAD - opens_at) // interval) + 1)
            self.reopens_at = min(self.reopens_at, opens_at - _LOOKAHEAD + max(room, 0) * interval)
            self._paced = host
        self.is_blocking |= room < self._most
        return room

    def note_checkouts(self, taken: Sequence[Checkout]) -> None:
        for checkout in taken:
            if host := checkout.host:
                self._running[checkout.token] = host
                if interval := self._interval_of(host):
                    own = self._host(host)
                    own.next_checkout = max(own.next_checkout, time.monotonic()) + interval

    def note_end(self, checkout: Checkout) -> None:
        self._running.pop(checkout.token, None)
        if len(self._hosts) > self._sweep_at:
            self._sweep()

    def due_for_a_probe(self) -> Iterator[HostLimiter]:
        """The hosts that are down, and whose items have been passed over."""
        for _ in range(len(self._down)):
            limiter = self._down.pop()
            if limiter.outage and not (limiter.closed_for or limiter.probes_with_a_request):
                yield limiter

    @property
    def waiting_reason(self) -> str | None:
        if limiter := self.trouble or self._limiters.troubled.get(self._paced or ""):
            return limiter.reason
        host = self._paced
        return host and f"{host} gets one request in {span(self._interval_of(host))}"

    def keep_apart(self, host: str, seconds: float) -> None:
        self._host(host).crawl_delay = seconds

    def limits(self, host: str) -> bool:
        return bool(self._places or self._interval or ((own := self._hosts.get(host)) and own.crawl_delay))

    async def enter(self, host: str) -> Callable[[float], None]:
        """Waits until a request may go. When that has ended, call what this returns with the time of sending."""
        own = self._host(host)
        interval, held = max(self._interval, own.crawl_delay), list[asyncio.Semaphore | asyncio.Lock]()
        own.users += 1

        def leave(sent_at: float) -> None:
            own.users -= 1
            own.has_answered |= bool(sent_at)
            own.next_request = max(own.next_request, sent_at + interval)
            while held:
                held.pop().release()

        try:
            for turn in (own.places, own.in_line):
                await turn.acquire()
                held.append(turn)
            while (early := own.next_request - time.monotonic()) > 0:
                await asyncio.sleep(early)
        except BaseException:
            leave(0)
            raise
        own.next_request = time.monotonic() + interval
        # The first request may yet wait for the browser to start, and the next would then be on its heels.
        if own.has_answered or not interval:
            held.pop().release()
        return leave

    def _room_at_closed(self, limiter: HostLimiter) -> int:
        """One item, once it is time to learn from a request whether the host is back, or at what pace."""
        self.trouble = limiter
        if limiter.outage:
            self._down.add(limiter)
        if wait := limiter.closed_for:
            self.reopens_at = min(self.reopens_at, time.monotonic() + wait)
            return 0
        return int(not self._counts[limiter.host] and (limiter.probes_with_a_request or not limiter.outage))

    def _interval_of(self, host: str) -> float:
        own, limiter = self._hosts.get(host), self._limiters.troubled.get(host)
        pace = limiter.pace if limiter else None
        return max(self._interval, own.crawl_delay if own else 0, 1 / pace.rate if pace else 0)

    def _host(self, host: str) -> _Host:
        return self._hosts.get(host) or self._hosts.setdefault(
            host, _Host(asyncio.Semaphore(self._places or 2**31))
        )

    def _sweep(self) -> None:
        now = time.monotonic()
        for host, own in list(self._hosts.items()):
            if not (own.users or own.crawl_delay or max(own.next_request, own.next_checkout) > now):
                del self._hosts[host]
        self._sweep_at = _SWEEP_FROM + 2 * len(self._hosts)
