"""A rate limiter and circuit breaker for each host, shared by all processes through the store."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from msgspec import Struct

from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.rules.times import span
from guida_cli.rules.work import host_limits as rules
from guida_cli.rules.work.answers import AnswerKind
from guida_cli.rules.work.host_limits import Pace
from guida_cli.store.transaction import Tx
from guida_cli.store.work import hosts
from guida_cli.store.work.hosts import HostStatus

HealthProbe = Callable[[], Awaitable[bool]]
"""Sends a harmless request to a host, and returns whether it is up."""

PROBE_SECONDS = 10.0
_POLL_SECONDS = 0.1
_TIMER_SLACK = 0.01
_REAL_PROBE_EVERY = 6
_OVERLOADED_AFTER = 5
_SERVED_KEPT = 4096
_HOSTS_KEPT = 2000
_NAMES_KEPT = 1_000_000
_TROUBLE_KEPT_SECONDS = 600
_BRIEF_OUTAGE_PROBES = 3
_OVERLOAD_WINDOW = 10.0
_CULPRITS_KEPT = 100
_LATE_COMMITS = 2.0


class HostFailure(Struct, frozen=True):
    """A request that got no answer, or a gateway's."""

    url: str
    kind: AnswerKind
    symptom: str
    is_harmless: bool
    """Whether it surely had no effect."""


class HostLimiter:
    """Lets every request through, until the host refuses one or goes down.

    After a refusal it is closed for a while, and then paces requests. During an outage it is closed, and probes.
    """

    def __init__(self, host: str, publish: Callable[["HostLimiter"], None]) -> None:
        self.host = host
        self.pace: Pace | None = None
        self.outage: str | None = None
        self.answered = False
        """The host has served a request, so a silence is an outage and not a wrong address."""
        self.served_at = 0.0
        self.last_probe: HealthProbe | None = None
        """As the latest request would probe the host. None if only other processes have asked it."""
        self._publish = publish
        self._closed_until = 0.0
        self._changed_at = 0.0
        """Requests sent before this say nothing about the host as it is now."""
        self._refusal: tuple[float, float] | None = None
        self._served: deque[float] = deque(maxlen=_SERVED_KEPT)
        self._closures = self._probes = self._unavailable = 0
        self.next_slot = 0.0
        self._slot_lock = asyncio.Lock()
        self._probing: asyncio.Future[bool] | None = None
        self._cause: HostFailure | None = None
        """What began the outage."""
        self._culprits: deque[str] = deque(maxlen=_CULPRITS_KEPT)
        """URLs whose failure looked like an outage, until another URL was served."""
        self._overloaded_at = float("-inf")

    @property
    def is_unlimited(self) -> bool:
        return not (self.pace or self._refusal or self.outage)

    @property
    def has_refused(self) -> bool:
        """From a refusal until the first request after it, which finds the pace."""
        return bool(self._refusal)

    @property
    def is_forgettable(self) -> bool:
        last_used = max(self._closed_until, self.served_at, self.next_slot)
        return self.is_unlimited or time.monotonic() > last_used + _TROUBLE_KEPT_SECONDS

    @property
    def probes_with_a_request(self) -> bool:
        """Whether the next probe is a script's own request, since the front page need not tell the truth.

        A request that is turned away with a 503 costs nothing, while a probe would use up what a rate limit allows.
        """
        cause = self._cause
        if not self.last_probe:
            return True
        kind = cause.kind if cause and cause.is_harmless else None
        if kind is AnswerKind.UNAVAILABLE or (kind is AnswerKind.GATEWAY_ERROR and not self._probes):
            return True
        rounds, rest = divmod(self._probes + 1, _REAL_PROBE_EVERY)
        # A request that fails in this way leaves its record in doubt, so each waits twice as long as the last.
        return not rest and (not cause or cause.is_harmless or rounds.bit_count() == 1)

    @property
    def closed_for(self) -> float:
        return max(self._closed_until - time.monotonic(), 0.0)

    @property
    def reason(self) -> str | None:
        if self.outage:
            return self.outage
        if self.closed_for:
            return f"{self.host} refused, and is left alone for {span(self.closed_for)}"
        return (
            f"{self.host} is paced to {self.pace.rate:.3g} a second, under its limit" if self.pace else None
        )

    async def wait(self, probe: HealthProbe, may_wait: Callable[["HostLimiter"], bool]) -> bool:
        """Waits until a request may be sent. Returns False as soon as `may_wait` says that the wait is too long."""
        while True:
            if self.outage and not self.closed_for:
                if await self.probe(probe):
                    return True
            elif self.closed_for:
                if not may_wait(self):
                    return False
                await asyncio.sleep(min(self.closed_for, _POLL_SECONDS))
            elif await self._take_slot():
                return True

    def on_answer(self, url: str, sent_at: float, *, ok: bool) -> None:
        """Notes an answer. A server error shows that the host is up, but not that it could take more."""
        self.answered, self.served_at, self._unavailable = True, time.monotonic(), 0
        if ok:
            self._served.append(sent_at)
        if sent_at < self._changed_at:
            return
        self._closures = 0
        if self.outage:
            self._recover_by_request(url)
        elif self.pace and ok:
            earlier, self.pace = self.pace, rules.after_success(self.pace)
            if rules.is_worth_sharing(earlier, self.pace):
                self._publish(self)

    def on_refusal(self, sent_at: float, asked: float | None) -> None:
        """Closes after a rate-limit answer. `asked` is the wait that the host named."""
        is_current = sent_at >= self._changed_at
        if is_current or (asked or 0) > self.closed_for:
            self._close(asked or rules.guessed_wait(self._closures))
            self._closures += is_current
            self._publish(self)

    def on_spent(self, seconds: float) -> None:
        """Closes after an answer that says that the next request would be refused."""
        if seconds > self.closed_for and not self.outage:
            self._close(seconds)
            self._publish(self)

    def on_unavailable(self, sent_at: float, *, is_harmless: bool) -> None:
        """Notes a bare 503 from a host that is up. One is a broken page; several in a row are overload.

        If the request may have had an effect, its record is left in doubt, so one is enough to slow down.
        """
        self._unavailable += 1
        if self._unavailable >= _OVERLOADED_AFTER or not is_harmless:
            self._unavailable = 0
            self.on_refusal(sent_at, rules.guessed_wait(0))

    def on_second_try(self, refused_at: float) -> None:
        """Notes that a request was served after a bare 503. Twice in a short time, that is a rate limit."""
        earlier, self._overloaded_at = self._overloaded_at, time.monotonic()
        # A 503 from before the present pace says nothing against it.
        if self._overloaded_at - earlier < _OVERLOAD_WINDOW and refused_at >= self._changed_at:
            self.on_refusal(refused_at, rules.SHORTEST_WAIT)

    async def on_failure(self, failure: HostFailure, probe: HealthProbe) -> bool:
        """Probes after a network or gateway failure. Returns whether the whole host is down, and not one URL."""
        if self.outage:
            self._stay_closed(min(self.closed_for, rules.probe_gap(self._probes)))
        elif failure.url not in self._culprits and not await self._shared_probe(probe) and not self.outage:
            self._go_down(f"{self.host} is down ({failure.symptom})", rules.probe_gap(0))
            self._cause = failure
            self._publish(self)
        return bool(self.outage)

    def apply_peer_status(self, status: HostStatus) -> None:
        """Takes over what another process has found out about the host."""
        if status.outage:
            self._go_down(status.outage, status.closed_for)
        elif status.closed_for > (0 if self.outage else self.closed_for):
            self._close(status.closed_for)
        elif self.outage:
            self.outage, self._closed_until = None, 0.0
        if status.rate and not (self.answered or self.pace):
            self.pace = rules.pace_from_peer(status.rate)

    async def _take_slot(self) -> bool:
        async with self._slot_lock:
            if self._refusal and not self.closed_for:
                self._reopen(*self._refusal)
            while (early := self.next_slot - time.monotonic()) > 0 and not self.closed_for:
                await asyncio.sleep(min(early, _POLL_SECONDS))
            if self._refusal or self.outage:
                return False
            if self.pace:
                self.next_slot = max(self.next_slot, time.monotonic() - _TIMER_SLACK) + 1 / self.pace.rate
            return True

    def _close(self, wait: float) -> None:
        now = time.monotonic()
        self._closed_until = max(0.0 if self.outage else self._closed_until, now + wait)
        self._refusal = (self._refusal[0], max(self._refusal[1], wait)) if self._refusal else (now, wait)
        self._changed_at, self.outage = now, None

    def _reopen(self, refused_at: float, wait: float) -> None:
        """Estimates the host's limit. That waits until now, when the requests that were in flight have come back."""
        self.pace = rules.after_refusal(self.pace, sorted(self._served), refused_at, wait)
        self._served.clear()
        self._refusal, self.next_slot = None, 0.0
        self._publish(self)

    async def probe(self, probe: HealthProbe) -> bool:
        """Probes a host that is down. Now and then it returns True, to have the caller's own request be the probe."""
        with_a_request = self.probes_with_a_request
        self._probes += 1
        self._stay_closed(PROBE_SECONDS)
        if with_a_request:
            return True
        is_up = await self._shared_probe(probe)
        if self.outage and is_up:
            self._recover()
        elif self.outage:
            self._stay_closed(rules.probe_gap(self._probes))
        return False

    def _shared_probe(self, probe: HealthProbe) -> Awaitable[bool]:
        if not self._probing or self._probing.done():
            self._probing = asyncio.ensure_future(probe())
        return asyncio.shield(self._probing)

    def _stay_closed(self, seconds: float) -> None:
        self._closed_until = time.monotonic() + seconds
        self._publish(self)

    def _go_down(self, why: str, seconds: float) -> None:
        if not self.outage:
            self._changed_at, self._probes, self._cause = time.monotonic(), 0, None
        self.outage, self.answered, self._closed_until = why, True, time.monotonic() + seconds

    def _recover_by_request(self, url: str) -> None:
        cause, began = self._cause, self._changed_at
        if cause and cause.url != url and self._probes == 1 and cause.kind is not AnswerKind.UNAVAILABLE:
            self._culprits.append(cause.url)
        if cause and cause.kind is AnswerKind.UNAVAILABLE and self._probes <= _BRIEF_OUTAGE_PROBES:
            # That is how nginx limits a rate, its front page included.
            self.outage, self._closed_until = None, 0.0
            return self._reopen(began, time.monotonic() - began)
        return self._recover()

    def _recover(self) -> None:
        self.outage = None
        self._served.clear()
        self._stay_closed(0)


class HostLimiters:
    """The limiters of the hosts that this process has asked lately. Only those in trouble reach the store."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.troubled: dict[str, HostLimiter] = {}
        """Those that have refused or gone down."""
        self._limiters: dict[str, HostLimiter] = {}
        self._answered: set[int] = set()
        """All that is kept of the other hosts: the hashes of those that have answered."""
        self._is_following = False
        self._sweep_at = _HOSTS_KEPT
        self._applied: dict[str, float] = {}
        self._applied_until = 0.0

    def follow_store(self) -> None:
        """From now on, takes over what other processes find out."""
        if not self._is_following:
            self._is_following = True
            with self._runtime.workspace.db.read() as tx:
                self._on_store_change(tx)
            self._runtime.watcher.subscribers.append(self._on_store_change)

    def of(self, host: str) -> HostLimiter:
        self.follow_store()
        recent = self._limiters.pop(host, None)
        limiter = self.troubled.get(host) or recent
        if not limiter:
            limiter = HostLimiter(host, self._publish)
            limiter.answered = hash(host) in self._answered
        self._limiters[host] = limiter
        if len(self._limiters) > _HOSTS_KEPT:
            self._forget(self._limiters.pop(next(iter(self._limiters))))
        return limiter

    def _forget(self, limiter: HostLimiter) -> None:
        if limiter.answered:
            if len(self._answered) == _NAMES_KEPT:
                self._answered.pop()
            self._answered.add(hash(limiter.host))

    def _note_trouble(self, limiter: HostLimiter) -> HostLimiter:
        if len(self.troubled) > self._sweep_at:
            for old in [one for one in self.troubled.values() if one.is_forgettable]:
                self._forget(self.troubled.pop(old.host))
            self._sweep_at = _HOSTS_KEPT + 2 * len(self.troubled)
        self.troubled[limiter.host] = limiter
        return limiter

    def _publish(self, limiter: HostLimiter) -> None:
        self._note_trouble(limiter)
        runtime, rate = self._runtime, limiter.pace.rate if limiter.pace else None
        status = HostStatus(limiter.host, limiter.closed_for, rate, limiter.outage, runtime.lease.id)
        runtime.committer.submit(hosts.save, status).add_done_callback(runtime.lifecycle.fail_on_error)

    def _on_store_change(self, tx: Tx) -> None:
        recent = hosts.changed_since(tx, self._applied_until - _LATE_COMMITS)
        for status in recent:
            if (
                status.process_id != self._runtime.lease.id
                and self._applied.get(status.host) != status.changed_at
            ):
                self._note_trouble(self.of(status.host)).apply_peer_status(status)
        self._applied, self._applied_until = {status.host: status.changed_at for status in recent}, tx.now
