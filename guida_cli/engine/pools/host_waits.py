"""A pool's waiting for hosts that are down or have refused: how long it has lasted, and the probes that may end it."""

import asyncio
import time

from guida_cli.engine.limits.host_gate import HostGate
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.rules.work.causes import cause_of

_DEFERRALS_AT_FULL_SPEED = 50
_DEFERRAL_PAUSE_SECONDS = 0.5


class HostWaits:
    def __init__(self, runtime: Runtime, queue: str) -> None:
        self._runtime = runtime
        self._queue = queue
        self._deferrals = 0
        """Items in a row that went back to wait for their host."""
        self._since: float | None = None
        self._warned_of = ""
        self._probes: set[asyncio.Task[bool]] = set()

    @property
    def seconds(self) -> float | None:
        """For how long the pool has done nothing else, or None if it is not waiting."""
        return time.monotonic() - self._since if self._since else None

    def note_waiting(self) -> None:
        self._since = self._since or time.monotonic()

    def note_progress(self) -> None:
        self._deferrals, self._since = 0, None

    async def after_deferral(self, why: str) -> None:
        """Goes on to other items, whose hosts may be well, but slows down if item after item is deferred."""
        self._deferrals += 1
        self.note_waiting()
        if self._deferrals > _DEFERRALS_AT_FULL_SPEED:
            await asyncio.sleep(_DEFERRAL_PAUSE_SECONDS)
        if self._warned_of != (cause := cause_of(why)):
            self._warned_of = cause
            self._runtime.reporter.warn(f"{self._queue}: items wait, at no cost in attempts: {why}")

    def probe(self, gate: HostGate) -> None:
        for host in gate.due_for_a_probe():
            assert host.last_probe
            probing = self._runtime.lifecycle.spawn(host.probe(host.last_probe))
            self._probes.add(probing)
            probing.add_done_callback(self._probes.discard)

    def cancel_probes(self) -> None:
        for probing in self._probes:
            probing.cancel()
