"""The worker loop: claim an item, execute its script, settle its outcome."""

import asyncio
import time
from collections.abc import Sequence
from contextvars import Context
from functools import partial
from typing import Protocol

from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.work.claims import Claims
from guida_cli.errors import UsageError
from guida_cli.rules.work.causes import FailureStreak
from guida_cli.store.transaction import Tx
from guida_cli.store.work.checkouts import Checkout


class Work(Protocol):
    """What a loop works on: a pool's queue, a batch or a dispatch. Methods that take a `tx` run on another thread."""

    def claim(self, tx: Tx, wanted: int) -> list[Checkout]:
        """Checks items out, unless the store says that the work is paused or stopped."""

    def may_claim_ahead(self, checkout: Checkout, outcome: Outcome) -> bool:
        """Whether items like this one could wait a moment between their checkout and their start."""

    async def execute(self, worker: Worker, checkout: Checkout) -> Outcome: ...

    def on_settling(self, tx: Tx, accepted: Sequence[Outcome]) -> None:
        """Adds to the transaction that saves these outcomes."""

    def on_settled(self, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None: ...

    def halt(self, why: str | UsageError) -> None:
        """Items fail alike one after another or, with a UsageError, no item could work."""


class Pacer(Protocol):
    """When the next claim may happen."""

    async def turn(self, *, has_just_worked: bool) -> bool:
        """Waits until a worker may claim an item. False ends that worker's loop."""

    async def found_nothing(self) -> None: ...

    async def rest(self, outcome: Outcome, began: float) -> None:
        """Waits after an item, which began at that `time.monotonic()`."""


class WorkerLoops:
    """One loop for each worker at work."""

    def __init__(
        self, runtime: Runtime, group: WorkerGroup, work: Work, pacer: Pacer, stop_after: int
    ) -> None:
        self._runtime = runtime
        self._group = group
        self._work = work
        self._pacer = pacer
        self._claims = Claims(runtime, work.claim)
        self._streak = FailureStreak(stop_after)
        self._loops: set[asyncio.Task[None]] = set()
        self.size = 0
        """How many loops are going."""

    def start(self, number: int, delay: float = 0.0) -> None:
        for _ in range(number):
            self.size += 1
            # A fresh context, or the loop would count as part of a script that has lent its slot.
            loop = Context().run(self._runtime.lifecycle.spawn, self._loop(delay))
            self._loops.add(loop)
            loop.add_done_callback(self._loops.discard)

    async def finish(self) -> None:
        """Waits until every loop has ended, and all is on disk."""
        while self._loops:
            await asyncio.wait(self._loops)
        await self._claims.close()

    async def _loop(self, delay: float) -> None:
        pacer, checkout = self._pacer, None
        try:
            if delay > 0:
                await self._runtime.lifecycle.sleep(delay)
            while await pacer.turn(has_just_worked=checkout is not None):
                if (checkout := await self._claims.take()) is None:
                    await pacer.found_nothing()
                    continue
                began, worker = time.monotonic(), self._group.borrow()
                try:
                    outcome = await self._work.execute(worker, checkout)
                finally:
                    self._group.give_back(worker)
                self._settle(checkout, outcome)
                await pacer.rest(outcome, began)
        finally:
            self.size -= 1

    def _settle(self, checkout: Checkout, outcome: Outcome) -> None:
        # Not awaited, so that this outcome and the next claim share a transaction.
        saving = self._runtime.committer.submit(self._save, outcome)
        saving.add_done_callback(partial(self._on_saved, checkout))
        self._claims.note_end(may_claim_ahead=self._work.may_claim_ahead(checkout, outcome))
        if why := outcome.setup_error or outcome.hold_reason or self._note_streak(checkout, outcome):
            self._work.halt(why)

    def _note_streak(self, checkout: Checkout, outcome: Outcome) -> str | None:
        """Returns why to stop, if it is time to. Retries do not count, since those of a few bad items come in a row."""
        transition, failure = outcome.transition, outcome.failure
        assert transition
        if transition.state == "done":
            self._streak.length = 0
        is_own_fault = not (
            transition.refund or outcome.found_nothing or (failure and failure.blame == "nobody")
        )
        if transition.error and is_own_fault and not (transition.is_deliberate or checkout.is_retried):
            return self._streak.note_failure(transition.error)
        return None

    def _save(self, tx: Tx, ended: list[Outcome]) -> list[tuple[Outcome, bool]]:
        final = outcomes.checked(tx, ended)
        saved = list(zip(final, outcomes.save(tx, final), strict=True))
        self._work.on_settling(tx, [outcome for outcome, accepted in saved if accepted])
        return saved

    def _on_saved(self, checkout: Checkout, saved: asyncio.Future[tuple[Outcome, bool]]) -> None:
        if error := saved.exception():
            return self._runtime.lifecycle.fail(error)
        outcome, accepted = saved.result()
        return self._work.on_settled(checkout, outcome, accepted=accepted)
