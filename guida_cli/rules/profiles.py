"""Dispatcher profiles: the pace that earlier dispatches measured, and the starting pace and forecast it gives."""

import math
from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import Literal

from msgspec import Struct

from guida_cli.config.dispatch import MAX_BLOCK, DispatcherConfig, ServerConfig
from guida_cli.rules.regulator import AIM, TEMPLATES, Load, within_range

LARGE = 100
"""The fewest children that must succeed for a dispatch to update the profile."""
LAST_TICKS = 3

Light = Literal["green", "amber", "red"]


class Rhythm(Struct, frozen=True):
    block: int
    pause: float

    @property
    def rate(self) -> float:
        return self.block / self.pause


class Lesson(Struct, frozen=True, rename="camel"):
    rhythm: Rhythm
    configured: Rhythm
    """The block and pause that the config had at the time."""
    child_seconds: float
    """How long a child runs, its waits left out."""
    server_seconds: dict[str, float]
    """How long a child holds an instance of each server."""


class Profile(Struct, frozen=True):
    lesson: Lesson | None = None
    pinned: Rhythm | None = None

    def under(self, config: DispatcherConfig) -> "Profile":
        """Returns the profile that applies to a config. Editing the block or the pause discards what was learned."""
        stands = self.lesson and self.lesson.configured == configured(config)
        return self if stands else Profile(None, self.pinned)


class Outset(Struct, frozen=True):
    block: int
    base_rate: float
    """Children a second at 100%."""
    percent: int
    origin: Literal["configured", "learned", "pinned"]

    @property
    def rate(self) -> float:
        return self.base_rate * self.percent / 100


class ServerForecast(Struct, frozen=True, rename="camel"):
    server: str
    instances: int
    allowed: int
    """How many instances the template lets a dispatch use."""
    busy: float
    """How many instances it will keep busy."""


class Forecast(Struct, frozen=True, rename="camel"):
    light: Light
    reason: str
    total: int
    block: int
    pause: float
    origin: str
    starting_rate: float
    """Children a second."""
    rate: float
    """Children a second, once the regulator has settled."""
    seconds: float
    servers: list[ServerForecast]


def configured(config: DispatcherConfig) -> Rhythm:
    return Rhythm(config.block, float(config.pause))


def outset(config: DispatcherConfig, profile: Profile, servers: Mapping[str, ServerConfig]) -> Outset:
    if profile.pinned:
        return Outset(profile.pinned.block, profile.pinned.rate, 100, "pinned")
    base_rate, lesson = configured(config).rate, profile.lesson
    if not lesson or config.rules == "manual":
        return Outset(config.block, base_rate, 100, "configured")
    top = min((load.capacity for load in _loads(config, lesson, servers)), default=base_rate)
    percent = within_range(100 * min(lesson.rhythm.rate, top) / base_rate)
    return Outset(lesson.rhythm.block, base_rate, percent, "learned")


def learned_rhythm(config: DispatcherConfig, rates: Sequence[float], tightest: Load | None) -> Rhythm:
    """Derives a block and pause from the rate after each tick. The block just fills a server, so no child waits."""
    rate = median_high(rates[-LAST_TICKS:])
    block = config.block
    if tightest:
        block = min(max(round(rate * tightest.seconds_per_child), 1), MAX_BLOCK)
    return Rhythm(block, float(f"{block / rate:.4g}"))


def forecast(
    config: DispatcherConfig, profile: Profile, servers: Mapping[str, ServerConfig], total: int
) -> Forecast:
    start, lesson = outset(config, profile, servers), profile.lesson
    loads = _loads(config, lesson, servers) if lesson else []
    tightest = min(loads, key=lambda load: load.capacity, default=None)
    possible = config.max_running / max(lesson.child_seconds, 1e-6) if lesson else math.inf
    settled = start.rate
    if tightest:
        possible = min(possible, tightest.capacity)
        settled = tightest.capacity * AIM if config.rules == "auto" else settled
    settled = min(settled, possible)
    seconds = _launching(config, max(total - start.block, 0), min(start.rate, possible), settled)
    return Forecast(
        *_light(config, start, lesson, tightest, possible),
        total=total,
        block=start.block,
        pause=round(start.block / start.rate, 3),
        origin=start.origin,
        starting_rate=round(start.rate, 2),
        rate=round(settled, 2),
        seconds=round(seconds + (lesson.child_seconds if lesson and total else 0), 1),
        servers=[
            ServerForecast(x.server, x.instances, int(x.room), round(settled * x.seconds_per_child, 1))
            for x in loads
        ],
    )


def allowance(config: DispatcherConfig, instances: int) -> int:
    return TEMPLATES[config.template].allowance(instances) if config.rules == "auto" else instances


def _loads(config: DispatcherConfig, lesson: Lesson, servers: Mapping[str, ServerConfig]) -> list[Load]:
    return [
        Load(name, servers[name].instances, allowance(config, servers[name].instances), seconds)
        for name, seconds in lesson.server_seconds.items()
        if name in servers
    ]


def _launching(config: DispatcherConfig, left: float, rate: float, settled: float) -> float:
    """Returns the seconds that launching takes, with a step up at each tick."""
    seconds = 0.0
    while rate < settled and left > rate * config.tick:
        seconds, left = seconds + config.tick, left - rate * config.tick
        rate *= TEMPLATES[config.template].up
    return seconds + left / min(rate, settled)


def _light(
    config: DispatcherConfig, start: Outset, lesson: Lesson | None, tightest: Load | None, possible: float
) -> tuple[Light, str]:
    if not lesson:
        return "amber", "no large dispatch has been measured yet, so this assumes that the target keeps up"
    if start.rate <= possible * 1.02:
        return "green", "the pace fits what was measured"
    limit = tightest.server if tightest and tightest.capacity <= possible else "max_running"
    words = f"{limit} has room for {possible:.3g} children a second, and {start.rate:.3g} are due"
    if config.rules == "manual":
        return "red", f"{words}; with manual rules, nothing will slow them"
    return ("red" if start.rate > 2 * possible else "amber"), f"{words}; they will wait until the pace falls"
