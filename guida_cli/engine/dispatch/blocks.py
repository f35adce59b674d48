"""A dispatch's pacer: turns come a block at a time, at the pace that the regulator has set."""

import asyncio
import time

from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.limits.meter import Meter
from guida_cli.store.dispatch.dispatches import Dispatch

MOST_WAITING = 10
"""While this many children wait for a server or a host, no more are launched."""
_POLL_SECONDS = 0.05
_TIMER_SLACK = 0.05


class Blocks:
    """A worker that finds no turn ends, and the dispatch starts new ones when the next block is due."""

    def __init__(self, meter: Meter) -> None:
        self.due = 0
        """How many children may be launched now."""
        self.busy = 0
        """How many turns are being used."""
        self.child_ended = asyncio.Event()
        self._meter = meter
        self._block_at = float("-inf")

    @property
    def has_room(self) -> bool:
        return not self.busy or (self._meter.waiting.total() < MOST_WAITING and not self._meter.outage)

    def update(self, dispatch: Dispatch) -> bool:
        """Makes a block due when its time has come. Returns whether the one before had yet to be launched.

        Blocks are not saved up, so none burst out after a wait.
        """
        now, interval = time.monotonic(), _interval(dispatch)
        self._block_at = max(self._block_at, now - interval - _TIMER_SLACK)
        blocks = int((now - self._block_at) / interval)
        if not blocks or not dispatch.counts.left:
            return False
        is_behind, self.due = bool(self.due), blocks * dispatch.block
        self._block_at += blocks * interval
        return is_behind

    def seconds_to_sleep(self, dispatch: Dispatch) -> float:
        until_block = self._block_at + _interval(dispatch) - time.monotonic()
        return until_block if 0 < until_block < _POLL_SECONDS else min(_POLL_SECONDS, _interval(dispatch))

    async def turn(self, *, has_just_worked: bool) -> bool:
        if not (self.due and self.has_room):
            return False
        self.due -= 1
        self.busy += 1
        return True

    async def found_nothing(self) -> None:
        self.due = 0
        self.busy -= 1

    async def rest(self, outcome: Outcome, began: float) -> None:
        self.busy -= 1
        self.child_ended.set()


def _interval(dispatch: Dispatch) -> float:
    return dispatch.block / dispatch.rate
