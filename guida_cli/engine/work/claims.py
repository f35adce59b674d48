"""Hands checked-out items to a loop's workers. While items are very quick, it claims some before they are asked for."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial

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
        self._claimed: deque[Checkout] = deque()
        self._ahead = 0
        """How many to keep in stock."""
        self._is_restocking = False
        self._quick = 0
        self._measured = 0, 0.0
        """The value of `_quick` when the pace was last measured, and the time."""
        self._stale_check: asyncio.TimerHandle | None = None

    async def take(self) -> Checkout | None:
        """Returns None if no item is eligible."""
        committer = self._runtime.committer
        # Another worker may take the item that this one has asked for.
        while not self._claimed:
            if not await committer.submit(self._check_out, True, last=True):
                break
        if self._ahead and len(self._claimed) <= self._ahead // 2 and not self._is_restocking:
            self._is_restocking = True
            committer.submit(self._check_out, False, last=True).add_done_callback(self._on_restocked)
        return self._claimed.popleft() if self._claimed else None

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
        await self._runtime.committer.flush()
        if self._claimed:
            self._give_back()
            await self._runtime.committer.flush()

    def _check_out(self, tx: Tx, waiting: list[bool]) -> list[bool]:
        """A bulk write. Returns, for each worker that is waiting, whether there is an item for it."""
        self._runtime.lease.renew(tx)
        wanted = sum(waiting) + max(self._ahead - len(self._claimed), 0)
        taken = self._claim(tx, wanted) if wanted and not self._runtime.lifecycle.is_stopping else []
        tx.on_commit.append(partial(self._claimed.extend, taken))
        served = iter(taken)
        return [is_waiting and next(served, None) is not None for is_waiting in waiting]

    def _on_restocked(self, restocked: asyncio.Future[bool]) -> None:
        self._runtime.lifecycle.fail_on_error(restocked)
        self._is_restocking = False
        if not self._stale_check:
            self._check_if_stale(None)

    def _check_if_stale(self, front: Checkout | None) -> None:
        """Items that have turned slow must not keep those in stock from other workers, or from a pause."""
        self._stale_check = None
        if front and front in self._claimed:
            self._stop_claiming_ahead()
            self._give_back()
        elif self._claimed:
            loop = self._runtime.lifecycle.loop
            self._stale_check = loop.call_later(_STALE_SECONDS, self._check_if_stale, self._claimed[-1])

    def _stop_claiming_ahead(self) -> None:
        was_ahead, self._ahead, self._quick, self._measured = self._ahead, 0, 0, (0, 0.0)
        if was_ahead:
            self._give_back()

    def _give_back(self) -> None:
        if unused := [self._claimed.popleft() for _ in range(len(self._claimed))]:
            giving_back = self._runtime.committer.submit(_give_back, unused)
            giving_back.add_done_callback(self._runtime.lifecycle.fail_on_error)


def _give_back(tx: Tx, unused: list[list[Checkout]]) -> list[None]:
    """A bulk write, so that it comes before the claims of its transaction."""
    checkouts.give_back(tx, [checkout for some in unused for checkout in some])
    return [None] * len(unused)
