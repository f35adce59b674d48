"""Applies the regulator to one dispatch: at each tick it reads the meter, decides, and records both."""

import time
from collections import deque
from functools import partial

from msgspec import structs

from guida_cli.engine.limits.meter import Meter
from guida_cli.engine.runtime.committer import Committer
from guida_cli.engine.runtime.runtime import Reporter
from guida_cli.rules.dispatch import profiles, regulator
from guida_cli.rules.dispatch.profiles import Learned, MetLimit
from guida_cli.rules.dispatch.regulator import TEMPLATES, Observation, PaceDecision, ServerLoad, Setting
from guida_cli.store.dispatch import dispatch_history, dispatches
from guida_cli.store.dispatch.dispatches import Dispatch
from guida_cli.store.transaction import Tx


class Regulation:
    def __init__(self, committer: Committer, reporter: Reporter, dispatch: Dispatch, meter: Meter) -> None:
        self.behind = False
        """A block came due before the last one had been launched."""
        self._committer = committer
        self._reporter = reporter
        self._config = dispatch.config
        self._meter = meter
        self._began = time.monotonic()
        self._ticks_since_refusal = regulator.WARY_TICKS
        self._rates = deque[float](maxlen=profiles.LAST_TICKS)
        self._tightest: ServerLoad | None = None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._meter.now.since >= self._config.tick

    def skip(self) -> None:
        """Drops the counts while an operator has paused the children, since they say nothing of the target."""
        self._meter.restart()
        self.behind = False

    async def tick(self, dispatch: Dispatch, running: int) -> None:
        seen = self._meter.observe(partial(profiles.allowance, self._config), running, self.behind)
        self.behind = False
        decision = self._decide(dispatch, seen)
        if await self._committer.write(partial(_record, dispatch, seen, decision)) and decision:
            self._reporter.log(dispatch.dispatcher, decision.reason)
        if seen.succeeded and dispatch.state == "running":
            self._rates.append(dispatch.base_rate * (decision or dispatch).percent / 100)
            self._tightest = seen.tightest

    def learn(self, tx: Tx, dispatch: Dispatch) -> None:
        """Saves the profile that the next dispatch starts from. A pace that was pinned or set by hand is left out."""
        config, usage = self._config, self._meter.lifetime
        if usage.succeeded < profiles.LARGE:
            return
        profile = dispatch_history.profile(tx, dispatch.dispatcher).under(config)
        if config.rules == "auto" and not (profile.pinned or dispatch.percent_limit):
            block_rate = profiles.learned_block_rate(
                config, list(self._rates) or [dispatch.rate], self._tightest
            )
        else:
            block_rate = profile.learned.block_rate if profile.learned else profiles.configured(config)
        learned = Learned(
            block_rate,
            profiles.configured(config),
            round(usage.seconds / usage.succeeded, 6),
            {server.name: round(used / usage.succeeded, 6) for server, used in usage.server_seconds.items()},
        )
        dispatch_history.save_profile(tx, dispatch.dispatcher, structs.replace(profile, learned=learned))

    def note_limit(self, tx: Tx, dispatch: Dispatch) -> None:
        """Saves a host's limit that the children have met, or drops one that they have since gone past."""
        meter, profile = self._meter, dispatch_history.profile(tx, dispatch.dispatcher)
        host, succeeded = meter.troubled, meter.lifetime.succeeded
        limit: MetLimit | None
        if host and host.pace and succeeded and meter.answers:
            limit = MetLimit(host.host, round(host.pace.rate * succeeded / meter.answers, 3) or 0.001)
        elif profile.limit and succeeded >= profiles.LARGE and not host:
            is_past = succeeded / (time.monotonic() - self._began) > profile.limit.rate
            limit = None if is_past else profile.limit
        else:
            return
        dispatch_history.save_profile(tx, dispatch.dispatcher, structs.replace(profile, limit=limit))

    def _decide(self, dispatch: Dispatch, seen: Observation) -> PaceDecision | None:
        self._ticks_since_refusal = 0 if seen.refused and not seen.cut_off else self._ticks_since_refusal + 1
        if self._config.rules == "manual":
            return None
        setting = Setting(
            dispatch.percent,
            dispatch.base_rate,
            TEMPLATES[self._config.template],
            paused=dispatch.state == "paused",
            limit=dispatch.percent_limit,
            ticks_since_refusal=self._ticks_since_refusal,
        )
        return regulator.decide(setting, seen)


def _record(before: Dispatch, seen: Observation, decision: PaceDecision | None, tx: Tx) -> bool:
    """Returns whether the decision stands: an operator who stepped in meanwhile wins."""
    now = dispatches.locked(tx, before.id)
    dispatch_history.record_tick(tx, now.id, before.percent, seen)
    if not decision or (now.state, now.percent, now.paused_by) != (
        before.state,
        before.percent,
        before.paused_by,
    ):
        return False
    if decision.paused:
        dispatches.pause(tx, now, "regulator", decision.reason)
    else:
        dispatches.move(tx, now.id, "running", decision.reason)
    dispatches.change(tx, now.id, percent=decision.percent)
    dispatch_history.record_decision(tx, now.id, decision)
    return True
