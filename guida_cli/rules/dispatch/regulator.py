"""The regulator: fixed rules that turn a tick's measurements into a dispatch's next pace, with the reason."""

import math
from typing import Literal

from msgspec import Struct

from guida_cli.config.dispatch import Template
from guida_cli.rules.times import span

Rule = Literal["transport", "recovery", "refusals", "waiting", "no-waiting", "operator"]

SLOWEST, FASTEST = 1, 100_000
AIM = 0.98
"""The fraction of a server's capacity to aim for. The rest lets a queue drain."""
_DEAD_BAND = 0.05
_FEWEST_FAILURES = 3
_REFUSED_SHARE = 0.01
_HOLD_TICKS, WARY_TICKS, _CAUTIOUS_STEP = 2, 12, 1.1


class Tuning(Struct, frozen=True):
    share: float
    """The fraction of a server's instances that a dispatch may use."""
    up: float
    down: float

    def allowance(self, instances: int) -> int:
        return max(math.floor(instances * self.share), 1)


TEMPLATES: dict[Template, Tuning] = {
    "careful": Tuning(share=0.5, up=1.25, down=0.5),
    "balanced": Tuning(share=0.75, up=1.5, down=0.7),
    "agile": Tuning(share=1.0, up=2.0, down=0.8),
}


class ServerLoad(Struct, frozen=True, rename="camel"):
    """A declared server, as one dispatch's children use it."""

    server: str
    instances: int
    room: float
    """The instances that the template and other users leave to this dispatch."""
    seconds_per_child: float
    """How long a child that succeeds holds an instance."""

    @property
    def capacity(self) -> float:
        """Children a second."""
        return self.room / max(self.seconds_per_child, 1e-6)


class Wait(Struct, frozen=True, rename="camel"):
    """The children that queued for a server's instance or for a host's rate limit."""

    place: str
    most: int
    fewest: int
    """The shortest the queue got. Above 0 it is a backlog, and not just a block's arrival."""
    seconds: float
    """The mean wait."""


class Observation(Struct, frozen=True, rename="camel"):
    """The measurements of one tick."""

    seconds: float
    succeeded: int = 0
    failed: int = 0
    running: int = 0
    behind: bool = False
    """A block came due before the last one had been launched."""
    answers: int = 0
    refusals: int = 0
    """Answers of 429 and 503."""
    transport_failures: int = 0
    latency: float | None = None
    """The mean seconds of a call that was answered."""
    troubled_host: str | None = None
    outage: str | None = None
    """Why a host counts as down."""
    loads: tuple[ServerLoad, ...] = ()
    waits: tuple[Wait, ...] = ()

    @property
    def throughput(self) -> float:
        return (self.succeeded + self.failed) / self.seconds

    @property
    def tightest(self) -> ServerLoad | None:
        return min(self.loads, key=lambda load: load.capacity, default=None)

    @property
    def longest_queue(self) -> Wait | None:
        return max(self.waits, key=lambda wait: (wait.fewest, wait.most), default=None)

    @property
    def cut_off(self) -> str | None:
        """Why the target seems out of reach."""
        if self.outage:
            return self.outage
        if self.transport_failures >= max(_FEWEST_FAILURES, self.answers):
            return f"{self.transport_failures} transport errors on {self.troubled_host}"
        return None

    @property
    def refused(self) -> str | None:
        calls = self.answers + self.refusals
        if self.refusals and self.refusals >= calls * _REFUSED_SHARE:
            return f"{self.refusals} of {calls} calls refused by {self.troubled_host}"
        return None


class Setting(Struct, frozen=True):
    """Where a dispatch stands when a tick ends."""

    percent: int
    base_rate: float
    """Children a second at 100%."""
    tuning: Tuning
    paused: bool = False
    limit: int | None = None
    """The percent that an operator has slowed it to."""
    ticks_since_refusal: int = WARY_TICKS

    def percent_for(self, rate: float) -> float:
        return 100 * rate / self.base_rate


class PaceDecision(Struct, frozen=True):
    rule: Rule
    percent: int
    reason: str
    paused: bool = False


def decide(now: Setting, seen: Observation) -> PaceDecision | None:
    """Applies the first rule that matches. Returns None to leave the pace as it is."""
    if now.paused:
        return _recover(now, seen)
    if seen.cut_off:
        return PaceDecision("transport", now.percent, f"{seen.cut_off}: paused until it answers", paused=True)
    if seen.refused:
        return _move("refusals", seen.refused, now, math.floor(now.percent * now.tuning.down))
    return _slow_for_waits(now, seen) or _speed_up(now, seen)


def bottleneck(seen: Observation, rate: float, max_running: int) -> str:
    """What keeps a dispatch from going faster. `rate` is its pace in children a second."""
    if trouble := seen.cut_off or seen.refused:
        return f"the target: {trouble}"
    queue, load = seen.longest_queue, seen.tightest
    if load and rate >= load.capacity * (AIM - 2 * _DEAD_BAND):
        held = f"{span(load.seconds_per_child)} a child"
        if load.room >= load.instances - 0.5:
            return f"{load.server}: all {load.instances} instances are busy, {held}. Only more instances would help"
        return (
            f"{load.server}: this dispatch fills its {load.room:.0f} of {load.instances} instances, {held}. "
            "The rest are left to other users"
        )
    if queue and queue.fewest:
        return f"{queue.place}: {children(queue.most)} waiting, {span(queue.seconds)} each"
    if seen.behind:
        if seen.running >= max_running * 0.9:
            return f"max_running: {children(seen.running)} running at once. Raising it would help"
        return "this machine: children do not start as fast as they are due"
    if load:
        return f"the pace: {load.server} has room for {load.capacity:.3g} children a second"
    return "the pace: no child waits. It passes 100% only against a declared server, or with `faster`"


def children(number: int) -> str:
    return f"{number:,} {'child' if number == 1 else 'children'}"


def within_range(percent: float) -> int:
    return min(max(round(percent), SLOWEST), FASTEST)


def _recover(now: Setting, seen: Observation) -> PaceDecision | None:
    if seen.outage or not seen.answers:
        return None
    percent = within_range(now.percent * now.tuning.down)
    return PaceDecision("recovery", percent, f"{seen.troubled_host} answers again: resumed at {percent}%")


def _slow_for_waits(now: Setting, seen: Observation) -> PaceDecision | None:
    if not (queue := seen.longest_queue):
        return None
    rates = [seen.tightest.capacity] if seen.tightest else []
    if queue.fewest and seen.throughput:
        rates.append(seen.throughput)
    if not (rates or queue.fewest):
        return None
    target = now.percent_for(min(rates) * AIM) if rates else now.percent * now.tuning.down
    if target > now.percent * (1 - _DEAD_BAND):
        return None
    return _move("waiting", f"{children(queue.most)} waiting on {queue.place}", now, target)


def _speed_up(now: Setting, seen: Observation) -> PaceDecision | None:
    backlog = seen.behind or any(wait.fewest for wait in seen.waits)
    unhealthy = seen.refusals or seen.transport_failures or seen.succeeded <= seen.failed
    if backlog or unhealthy or now.ticks_since_refusal < _HOLD_TICKS:
        return None
    load = seen.tightest
    top = min(now.percent_for(load.capacity * AIM) if load else 100, now.limit or FASTEST)
    if top <= now.percent * (1 + (_DEAD_BAND if load else 0)):
        return None
    step = now.tuning.up if now.ticks_since_refusal >= WARY_TICKS else _CAUTIOUS_STEP
    why = f"no backlog on {load.server}, which has room for {load.capacity:.3g} a second" if load else None
    return _move("no-waiting", why or "no child waiting", now, min(math.ceil(now.percent * step), top))


def _move(rule: Rule, why: str, now: Setting, target: float) -> PaceDecision | None:
    percent = within_range(target)
    return (
        PaceDecision(rule, percent, f"{why}: {now.percent}% to {percent}%")
        if percent != now.percent
        else None
    )
