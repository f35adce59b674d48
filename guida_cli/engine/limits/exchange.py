"""One request of a script, from its first try to its last, and what the limits learn from each try."""

import time
from collections.abc import Awaitable, Callable, Collection
from typing import Generic, TypeVar

from guida_cli.engine.limits.hosts import PROBE_SECONDS, HealthProbe, HostFailure, HostLimiter
from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.limits.servers import ServerLimiter
from guida_cli.network.client import Client
from guida_cli.network.identity import Identity
from guida_cli.network.messages import SAFE_METHODS, Request
from guida_cli.network.reply import Reply
from guida_cli.rules.work import host_limits
from guida_cli.rules.work.answers import AnswerKind, classify

T = TypeVar("T")


class Exchange(Generic[T]):
    reply: Reply[T]
    """This and the next two describe the latest try."""
    kind: AnswerKind
    sent_at: float
    refusals_met = overloads_met = 0
    """How often it has been sent again after a rate limit's refusal, and after a bare 503."""
    overloaded_at = 0.0

    def __init__(
        self,
        request: Request,
        attempt: Callable[[], Awaitable[Reply[T]]],
        host: HostLimiter,
        server: ServerLimiter | None,
        probe: HealthProbe,
        *,
        once: bool,
    ) -> None:
        self.url = request.url
        self.is_safe = request.method in SAFE_METHODS
        self.attempt = attempt
        self.host = host
        self.server = server
        self.probe = probe
        self.began = time.monotonic()
        self._once = once
        self._refusals: Collection[int] = server.refusals if server else ()

    @property
    def was_turned_away(self) -> bool:
        return self.reply.was_turned_away(self._refusals)

    @property
    def is_harmless(self) -> bool:
        """Whether the latest try surely had no effect."""
        return self.is_safe or self.was_turned_away

    @property
    def may_be_resent(self) -> bool:
        return self.is_harmless and not self._once

    @property
    def failure(self) -> HostFailure:
        reply = self.reply
        symptom = f"it answers {reply.status}" if reply.status else str(reply.result).rpartition(": ")[2]
        return HostFailure(self.url, self.kind, symptom, self.is_harmless)

    def note_reply(self, reply: Reply[T], started_at: float) -> None:
        self.reply, self.sent_at = reply, max(started_at, reply.sent_at)
        self.kind = classify(reply.status, reply.retry_after, self._refusals)

    def report(self, meter: Meter) -> None:
        """Tells the host's limiter and the dispatch's meter how the latest try went."""
        kind, host, counts = self.kind, self.host, meter.now
        if kind is AnswerKind.RATE_LIMITED:
            meter.note_trouble(host)
            counts.refusals += 1
            host.on_refusal(self.sent_at, host_limits.retry_after(self.reply.retry_after, time.time()))
            return
        if kind.may_be_an_outage:
            meter.note_trouble(host)
            counts.refusals += kind is AnswerKind.UNAVAILABLE
            counts.transport_failures += kind is not AnswerKind.UNAVAILABLE
        else:
            host.on_answer(self.url, self.sent_at, ok=kind is not AnswerKind.SERVER_ERROR)
            counts.answers += 1
            meter.answers += 1
            counts.latency += time.monotonic() - self.sent_at
            if self.overloads_met:
                host.on_second_try(self.overloaded_at)
        if self.reply.spent_for:
            meter.note_trouble(host)
            host.on_spent(self.reply.spent_for)


async def is_up(identity: Identity, origin: str, path: str) -> bool:
    """Asks for the front page, and then for the folder of `path`. A script's own request might have an effect."""
    for folder in dict.fromkeys(["/", path.rstrip("/").rpartition("/")[0] + "/"]):
        status = await Client(identity).status_of(origin + folder, PROBE_SECONDS)
        if status is None or not classify(status).may_be_an_outage:
            return status is not None
    return False
