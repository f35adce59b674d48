"""Measures one worker group's requests: waits, latency, refusals and failures."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct, field

from guida_cli.engine.limits.hosts import HostLimiter
from guida_cli.engine.limits.servers import ServerLimiter
from guida_cli.rules.dispatch.regulator import Observation, ServerLoad, Wait


class _Queue(Struct):
    most: int = 0
    fewest: int = 0
    served: int = 0
    seconds: float = 0.0


class Usage(Struct):
    """What the executions that succeeded have used."""

    succeeded: int = 0
    seconds: float = 0.0
    server_seconds: defaultdict[ServerLimiter, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, seconds: float, held: dict[ServerLimiter, float]) -> None:
        self.succeeded += 1
        self.seconds += seconds
        for server, used in held.items():
            self.server_seconds[server] += used


class Reading(Struct):
    """The counts since the last observation."""

    since: float = field(default_factory=time.monotonic)
    usage: Usage = field(default_factory=Usage)
    failed: int = 0
    answers: int = 0
    latency: float = 0.0
    refusals: int = 0
    transport_failures: int = 0
    queues: dict[str, _Queue] = {}


class Meter:
    def __init__(self) -> None:
        self.now = Reading()
        self.lifetime = Usage()
        self.answers = 0
        """In its lifetime."""
        self.waiting = Counter[str]()
        """By the name of the server or the host."""
        self.troubled: HostLimiter | None = None
        """The host that last refused, failed or made a request wait."""
        self.used: defaultdict[ServerLimiter, float] = defaultdict(float)
        self._used_by_others: dict[ServerLimiter, float] = {}
        self._last_usage = Usage()

    @property
    def outage(self) -> str | None:
        return self.troubled.outage if self.troubled else None

    def note_trouble(self, host: HostLimiter) -> None:
        if not self.outage:
            self.troubled = host

    def count(self, succeeded: bool, seconds: float, held: dict[ServerLimiter, float]) -> None:
        if succeeded:
            self.now.usage.add(seconds, held)
            self.lifetime.add(seconds, held)
        else:
            self.now.failed += 1

    @contextmanager
    def queueing(self, name: str) -> Iterator[None]:
        since = time.monotonic()
        self.waiting[name] += 1
        queue = self.now.queues.setdefault(name, _Queue())
        queue.most = max(queue.most, self.waiting[name])
        try:
            yield
        finally:
            self.waiting[name] -= 1
            queue = self.now.queues[name]
            queue.fewest = min(queue.fewest, self.waiting[name])
            queue.served += 1
            queue.seconds += time.monotonic() - since
            if not self.waiting[name]:
                del self.waiting[name]

    def restart(self) -> None:
        self.now = Reading(queues={name: _Queue(number, number) for name, number in self.waiting.items()})

    def waiting_reason(self) -> str | None:
        """Why requests are waiting, for a pool's status. It drops the counts, which only a dispatch uses."""
        self.restart()
        host = self.troubled
        if host and (host.outage or host.closed_for or host.host in self.waiting):
            return host.reason
        return next(
            (f"{n} waiting for an instance of {name}" for name, n in self.waiting.most_common(1)), None
        )

    def observe(self, allowance: Callable[[int], int], running: int, behind: bool) -> Observation:
        """Returns what has happened since the last observation, for the regulator."""
        now = self.now
        self.restart()
        seconds = max(self.now.since - now.since, 1e-3)
        usage = self._last_usage = now.usage if now.usage.succeeded else self._last_usage
        return Observation(
            seconds=round(seconds, 3),
            succeeded=now.usage.succeeded,
            failed=now.failed,
            running=running,
            behind=behind,
            answers=now.answers,
            refusals=now.refusals,
            transport_failures=now.transport_failures,
            latency=round(now.latency / now.answers, 4) if now.answers else None,
            troubled_host=self.troubled.host if self.troubled else None,
            outage=self.outage,
            loads=tuple(
                ServerLoad(
                    s.name,
                    s.instances,
                    self._capacity(s, allowance, seconds),
                    round(used / usage.succeeded, 6),
                )
                for s, used in usage.server_seconds.items()
            ),
            waits=tuple(
                Wait(name, queue.most, queue.fewest, round(queue.seconds / max(queue.served, 1), 3))
                for name, queue in now.queues.items()
            ),
        )

    def _capacity(self, server: ServerLimiter, allowance: Callable[[int], int], seconds: float) -> float:
        so_far = server.busy_seconds - self.used[server]
        others = (so_far - self._used_by_others.get(server, so_far)) / seconds + server.used_elsewhere
        self._used_by_others[server] = so_far
        return round(min(allowance(server.instances), max(server.instances - others, 1)), 2)
