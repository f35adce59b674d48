"""One gate for each host. It stands open until the host refuses or goes down, and all processes share it."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from guida_cli.rules import host_limits as rules
from guida_cli.rules.host_limits import Pace
from guida_cli.rules.times import span
from guida_cli.store import hosts
from guida_cli.store.hosts import HostStatus
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

HealthProbe = Callable[[], Awaitable[bool]]
"""Asks a host something harmless, and says whether it is up."""

WITNESS_SECONDS = 10.0
_LOOK_SECONDS = 0.1
_TIMER_SLACK = 0.01
_REAL_PROBE_EVERY = 6
_OVERLOADED_AFTER = 5
_SERVED_KEPT = 4096
_GATES_KEPT = 2000
_LATE_COMMITS = 2.0


class HostLimiter:
    def __init__(self, host: str, tell: Callable[["HostLimiter"], None]) -> None:
        self.host = host
        self.pace: Pace | None = None
        self.outage: str | None = None
        self.answered = False
        """The host has served a request, so a silence is an outage and not a wrong address."""
        self.served_at = 0.0
        self._tell = tell
        self._closed_until = 0.0
        self._changed_at = 0.0
        """Requests sent before this say nothing about the gate as it now stands."""
        self._refusal: tuple[float, float] | None = None
        self._served: deque[float] = deque(maxlen=_SERVED_KEPT)
        self._closures = self._probes = self._unavailable = 0
        self._next_slot = 0.0
        self._line = asyncio.Lock()
        self._asking: asyncio.Future[bool] | None = None

    @property
    def is_clear(self) -> bool:
        return not (self.pace or self._refusal or self.outage)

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

    async def turn(self, witness: HealthProbe, stays: Callable[["HostLimiter"], bool]) -> bool:
        """Waits until a request may go. False if the caller would not stay for that."""
        while True:
            if self.outage and not self.closed_for:
                if await self._probe(witness):
                    return True
            elif self.closed_for:
                if not stays(self):
                    return False
                await asyncio.sleep(min(self.closed_for, _LOOK_SECONDS))
            elif await self._slot():
                return True

    def served(self, sent_at: float, *, well: bool) -> None:
        """An error of the host's own shows that it is up, but not that it could take more."""
        self.answered, self.served_at, self._unavailable = True, time.monotonic(), 0
        if well:
            self._served.append(sent_at)
        if sent_at < self._changed_at:
            return
        self._closures = 0
        if self.outage:
            self._recover()
        elif self.pace and well:
            self.pace = rules.after_success(self.pace)

    def refused(self, sent_at: float, asked: float | None) -> None:
        """`asked` is the wait that the host named."""
        is_news = sent_at >= self._changed_at
        if is_news or (asked or 0) > self.closed_for:
            self._close(asked or rules.guessed_wait(self._closures))
            self._closures += is_news
            self._tell(self)

    def unavailable(self, sent_at: float) -> None:
        """A bare 503 from a host that is up: one broken page, or after several in a row, overload."""
        self._unavailable += 1
        if self._unavailable >= _OVERLOADED_AFTER:
            self._unavailable = 0
            self.refused(sent_at, rules.guessed_wait(0))

    async def failed(self, why: str, witness: HealthProbe) -> bool:
        """Returns whether the whole host is down, and not just the one URL."""
        if self.outage:
            self._hold(min(self.closed_for, rules.probe_gap(self._probes)))
        elif self.answered and not await self._ask(witness) and not self.outage:
            self._go_down(f"{self.host} is down ({why})", rules.probe_gap(0))
            self._tell(self)
        return bool(self.outage)

    def hear(self, news: HostStatus) -> None:
        """From another process, whose refusal is a lesson for this one too."""
        if news.outage:
            self._go_down(news.outage, news.closed_for)
        elif news.closed_for > (0 if self.outage else self.closed_for):
            self._close(news.closed_for)
        elif self.outage:
            self.outage, self._closed_until = None, 0.0
        if news.rate and not (self.answered or self.pace):
            self.pace = rules.pace_from_peer(news.rate)

    async def _slot(self) -> bool:
        async with self._line:
            if self._refusal and not self.closed_for:
                self._reopen(*self._refusal)
            while (early := self._next_slot - time.monotonic()) > 0 and not self.closed_for:
                await asyncio.sleep(min(early, _LOOK_SECONDS))
            if self._refusal or self.outage:
                return False
            if self.pace:
                self._next_slot = max(self._next_slot, time.monotonic() - _TIMER_SLACK) + 1 / self.pace.rate
            return True

    def _close(self, wait: float) -> None:
        now = time.monotonic()
        self._closed_until = max(0.0 if self.outage else self._closed_until, now + wait)
        self._refusal = (self._refusal[0], max(self._refusal[1], wait)) if self._refusal else (now, wait)
        self._changed_at, self.outage = now, None

    def _reopen(self, refused_at: float, wait: float) -> None:
        """The limit is judged only now, when the requests that were in flight have come back."""
        self.pace = rules.after_refusal(self.pace, sorted(self._served), refused_at, wait)
        self._served.clear()
        self._refusal, self._next_slot = None, 0.0
        self._tell(self)

    async def _probe(self, witness: HealthProbe) -> bool:
        """True if the caller's own request is to be the probe, in case only the witness's URL is broken."""
        self._probes += 1
        self._hold(WITNESS_SECONDS)
        if not self._probes % _REAL_PROBE_EVERY:
            return True
        is_up = await self._ask(witness)
        if self.outage and is_up:
            self._recover()
        elif self.outage:
            self._hold(rules.probe_gap(self._probes))
        return False

    def _ask(self, witness: HealthProbe) -> Awaitable[bool]:
        if not self._asking or self._asking.done():
            self._asking = asyncio.ensure_future(witness())
        return asyncio.shield(self._asking)

    def _hold(self, seconds: float) -> None:
        self._closed_until = time.monotonic() + seconds
        self._tell(self)

    def _go_down(self, why: str, seconds: float) -> None:
        if not self.outage:
            self._changed_at, self._probes = time.monotonic(), 0
        self.outage, self.answered, self._closed_until = why, True, time.monotonic() + seconds

    def _recover(self) -> None:
        self.outage = None
        self._served.clear()
        self._hold(0)


class HostLimiters:
    """A host that never refuses is never written to the store."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._gates: dict[str, HostLimiter] = {}
        self._heard: dict[str, float] = {}
        self._heard_until = 0.0

    def of(self, host: str) -> HostLimiter:
        if not self._gates:
            with self._engine.workspace.db.read() as tx:
                self._look(tx)
            self._engine.watcher.subscribers.append(self._look)
        return self._gate(host)

    def _gate(self, host: str) -> HostLimiter:
        gate = self._gates.pop(host, None) or HostLimiter(host, self._tell)
        self._gates[host] = gate
        if len(self._gates) > _GATES_KEPT:
            oldest = self._gates.pop(next(iter(self._gates)))
            if oldest.closed_for:
                self._gates[oldest.host] = oldest
        return gate

    def _tell(self, gate: HostLimiter) -> None:
        rate = gate.pace.rate if gate.pace else None
        news = HostStatus(gate.host, gate.closed_for, rate, gate.outage, self._engine.lease.id)
        self._engine.spawn(self._write(news))

    async def _write(self, news: HostStatus) -> None:
        await self._engine.committer.submit(hosts.tell, news)

    def _look(self, tx: Tx) -> None:
        recent = hosts.changed_since(tx, self._heard_until - _LATE_COMMITS)
        for news in recent:
            if news.process_id != self._engine.lease.id and self._heard.get(news.host) != news.changed_at:
                self._gate(news.host).hear(news)
        self._heard, self._heard_until = {news.host: news.changed_at for news in recent}, tx.now
