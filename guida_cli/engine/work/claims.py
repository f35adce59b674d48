"""Hands checked-out items to a loop's workers. While items are very quick, it claims some before they are asked for."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts
from guida_cli.store.work.checkouts import Checkout

_WARM_UP = 64
"""So many quick items in a row come before any is claimed ahead."""
_SECONDS_AHEAD = 0.04
_MOST_AHEAD = 1024
_STALE_SECONDS = 0.1


class Claims:
    def __init__(self, runtime: Runtime, claim: Callable[[Tx, int], list[Checkout]]) -> None:
        self._runtime = runtime
        self._claim = claim
        self._stock: deque[Checkout] = deque()
        self._ahead = 0
        """How many to claim at once. Up to twice as many are in stock."""
        self._restocking: asyncio.Future[list[Checkout]] | None = None
        self._quick = 0
        self._measured = 0, 0.0
        """The value of `_quick` when the pace was last measured, and the time."""
        self._stale_check: asyncio.TimerHandle | None = None

    async def take(self) -> Checkout | None:
        """Returns None if no item is eligible."""
        committer = self._runtime.committer
        if self._ahead and len(self._stock) <= self._ahead and not self._restocking:
            # The store claims the next lot while the workers go through this one.
            self._restocking = committer.submit(self._check_out, self._ahead, last=True)
            committer.hurry()
            self._restocking.add_done_callback(self._on_restocked)
        # Those items are ahead of any that this worker could claim for itself.
        if self._restocking and not self._stock:
            # This yields even if the future is done, so that `_on_restocked` comes first.
            await asyncio.wait([self._restocking])
        if self._stock:
            return self._stock.popleft()
        return next(iter(await committer.submit(self._check_out, 1, last=True)), None)

    def note_end(self, *, may_claim_ahead: bool) -> None:
        if not may_claim_ahead:
            return self._stop_claiming_ahead()
        self._quick += 1
        (before, since), now = self._measured, time.monotonic()
        if self._quick - before >= max(_WARM_UP, self._ahead):
            self._measured = self._quick, now
            if before:
                in_a_moment = int((self._quick - before) / (now - since) * _SECONDS_AHEAD)
                self._ahead = min(in_a_moment, self._quick, _MOST_AHEAD)
        return None

    async def close(self) -> None:
        self._stop_claiming_ahead()
        if self._restocking:
            await asyncio.wait([self._restocking])
        await self._runtime.committer.flush()

    def _check_out(self, tx: Tx, wanted: list[int]) -> list[list[Checkout]]:
        """A bulk write: up to so many items for each request."""
        self._runtime.lease.renew(tx)
        taken = iter([] if self._runtime.lifecycle.is_stopping else self._claim(tx, sum(wanted)))
        return [list(islice(taken, number)) for number in wanted]

    def _on_restocked(self, restocked: asyncio.Future[list[Checkout]]) -> None:
        self._restocking = None
        if error := restocked.exception():
            return self._runtime.lifecycle.fail(error)
        self._stock += restocked.result()
        if not self._ahead:
            self._give_back()
        elif not self._stale_check:
            self._check_if_stale(None)
        return None

    def _check_if_stale(self, last: Checkout | None) -> None:
        """Items that have turned slow must not keep those in stock from other workers, or from a pause."""
        self._stale_check = None
        if any(one is last for one in self._stock):
            self._stop_claiming_ahead()
        elif self._stock:
            loop = self._runtime.lifecycle.loop
            self._stale_check = loop.call_later(_STALE_SECONDS, self._check_if_stale, self._stock[-1])

    def _stop_claiming_ahead(self) -> None:
        self._ahead, self._quick, self._measured = 0, 0, (0, 0.0)
        if self._stock:
            self._give_back()

    def _give_back(self) -> None:
        if unused := [self._stock.popleft() for _ in range(len(self._stock))]:
            giving_back = self._runtime.committer.submit(_give_back, unused)
            giving_back.add_done_callback(self._runtime.lifecycle.fail_on_error)


def _give_back(tx: Tx, unused: list[list[Checkout]]) -> list[None]:
    """A bulk write, so that it comes before the claims of its transaction."""
    checkouts.give_back(tx, [checkout for some in unused for checkout in some])
    return [None] * len(unused)
