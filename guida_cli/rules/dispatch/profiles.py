"""Dispatcher profiles: the pace that earlier dispatches measured, and the starting pace and forecast it gives."""

import math
from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import Literal

from msgspec import Struct, field

from guida_cli.config.dispatch import MAX_BLOCK, DispatcherConfig, ServerConfig
from guida_cli.rules.dispatch.regulator import AIM, TEMPLATES, ServerLoad, within_range

LARGE = 100
"""The fewest children that must succeed for a dispatch to update the profile."""
LAST_TICKS = 3

Light = Literal["green", "amber", "red"]


class BlockRate(Struct, frozen=True):
    block: int
    pause: float

    @property
    def rate(self) -> float:
        return self.block / self.pause


class Learned(Struct, frozen=True, rename="camel"):
    """What the last dispatch found out. It is stored as JSON, under the fields' `name`."""

    block_rate: BlockRate = field(name="rhythm")
    configured: BlockRate
    """The block and pause that the config had at the time."""
    child_seconds: float
    """How long a child runs, its waits left out."""
    server_seconds: dict[str, float]
    """How long a child holds an instance of each server."""


class MetLimit(Struct, frozen=True):
    """A host's rate limit that a dispatch has run into."""

    host: str
    rate: float
    """The children a second that it lets through."""


class PaceProfile(Struct, frozen=True):
    learned: Learned | None = field(default=None, name="lesson")
    pinned: BlockRate | None = None
    limit: MetLimit | None = None

    def under(self, config: DispatcherConfig) -> "PaceProfile":
        """Returns the profile that applies to a config. Editing the block or the pause discards what was learned."""
        stands = self.learned and self.learned.configured == configured(config)
        return self if stands else PaceProfile(None, self.pinned, self.limit)


class StartingPace(Struct, frozen=True):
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


def configured(config: DispatcherConfig) -> BlockRate:
    return BlockRate(config.block, float(config.pause))


def starting_pace(
    config: DispatcherConfig, profile: PaceProfile, servers: Mapping[str, ServerConfig]
) -> StartingPace:
    if profile.pinned:
        return StartingPace(profile.pinned.block, profile.pinned.rate, 100, "pinned")
    base_rate, learned = configured(config).rate, profile.learned
    if not learned or config.rules == "manual":
        return StartingPace(config.block, base_rate, 100, "configured")
    top = min((load.capacity for load in _loads(config, learned, servers)), default=base_rate)
    percent = within_range(100 * min(learned.block_rate.rate, top) / base_rate)
    return StartingPace(learned.block_rate.block, base_rate, percent, "learned")


def learned_block_rate(
    config: DispatcherConfig, rates: Sequence[float], tightest: ServerLoad | None
) -> BlockRate:
    """Derives a block and pause from the rate after each tick. The block just fills a server, so no child waits."""
    rate = median_high(rates[-LAST_TICKS:])
    block = config.block
    if tightest:
        block = min(max(round(rate * tightest.seconds_per_child), 1), MAX_BLOCK)
    return BlockRate(block, float(f"{block / rate:.4g}"))


def forecast(
    config: DispatcherConfig, profile: PaceProfile, servers: Mapping[str, ServerConfig], total: int
) -> Forecast:
    start, learned = starting_pace(config, profile, servers), profile.learned
    loads = _loads(config, learned, servers) if learned else []
    tightest = min(loads, key=lambda load: load.capacity, default=None)
    possible = config.max_running / max(learned.child_seconds, 1e-6) if learned else math.inf
    settled = start.rate
    if tightest:
        possible = min(possible, tightest.capacity)
        settled = tightest.capacity * AIM if config.rules == "auto" else settled
    limit = (
        profile.limit
        if profile.limit and profile.limit.rate < min(possible, max(settled, start.rate))
        else None
    )
    possible = limit.rate if limit else possible
    settled = min(settled, possible)
    seconds = _launching(config, max(total - start.block, 0), min(start.rate, possible), settled)
    return Forecast(
        *(_limited(limit, start) if limit else _light(config, start, learned, tightest, possible)),
        total=total,
        block=start.block,
        pause=round(start.block / start.rate, 3),
        origin=start.origin,
        starting_rate=round(start.rate, 2),
        rate=round(settled, 2),
        seconds=round(seconds + (learned.child_seconds if learned and total else 0), 1),
        servers=[
            ServerForecast(x.server, x.instances, int(x.room), round(settled * x.seconds_per_child, 1))
            for x in loads
        ],
    )


def allowance(config: DispatcherConfig, instances: int) -> int:
    return TEMPLATES[config.template].allowance(instances) if config.rules == "auto" else instances


def _loads(
    config: DispatcherConfig, learned: Learned, servers: Mapping[str, ServerConfig]
) -> list[ServerLoad]:
    return [
        ServerLoad(name, servers[name].instances, allowance(config, servers[name].instances), seconds)
        for name, seconds in learned.server_seconds.items()
        if name in servers
    ]


def _launching(config: DispatcherConfig, left: float, rate: float, settled: float) -> float:
    """Returns the seconds that launching takes, with a step up at each tick."""
    seconds = 0.0
    while rate < settled and left > rate * config.tick:
        seconds, left = seconds + config.tick, left - rate * config.tick
        rate *= TEMPLATES[config.template].up
    return seconds + left / min(rate, settled)


def _limited(limit: MetLimit, start: StartingPace) -> tuple[Light, str]:
    words = f"the rate limit of {limit.host} has let {limit.rate:.3g} children a second through"
    return "amber", f"{words}, and {start.rate:.3g} are due at the start; they will wait their turn"


def _light(
    config: DispatcherConfig,
    start: StartingPace,
    learned: Learned | None,
    tightest: ServerLoad | None,
    possible: float,
) -> tuple[Light, str]:
    if not learned:
        return "amber", "no large dispatch has been measured yet, so this assumes that the target keeps up"
    if start.rate <= possible * 1.02:
        return "green", "the pace fits what was measured"
    limit = tightest.server if tightest and tightest.capacity <= possible else "max_running"
    words = f"{limit} has room for {possible:.3g} children a second, and {start.rate:.3g} are due"
    if config.rules == "manual":
        return "red", f"{words}; with manual rules, nothing will slow them"
    return ("red" if start.rate > 2 * possible else "amber"), f"{words}; they will wait until the pace falls"
