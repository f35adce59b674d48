"""A batch: a consumer, run once for each record. It remembers nothing, so no record is ever run again."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from guida_cli.config.schedules import DEFAULT_TIMEOUT, BatchConfig
from guida_cli.engine import feeds
from guida_cli.engine.execution import outcomes, single_run
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED, SUCCEEDED, Ending
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.rules import fields
from guida_cli.rules.jobs import RunInput
from guida_cli.rules.text import message
from guida_cli.store import batches, schedule_runs, tasks
from guida_cli.store.batches import BatchFailure
from guida_cli.store.schedule_runs import Counts
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

_MOST_IDS_AHEAD = 1024
_QUICK_SECONDS = 0.25


class _Done(Struct, frozen=True):
    outcome: Outcome
    failure: BatchFailure | None
    counts: Counts
    """The batch's, with this record."""


def supply_for(
    engine: "Engine",
    name: str,
    config: BatchConfig,
    order: RunInput,
    correlation_id: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> AbstractAsyncContextManager[feeds.Supply]:
    feed = structs.replace(config, source=order.source) if order.source else config
    return feeds.supply(
        engine, feed, name, "batch", input=order.input, correlation_id=correlation_id, timeout=timeout
    )


class Batch:
    def __init__(
        self, engine: "Engine", name: str, config: BatchConfig, run_id: int, deadline: float
    ) -> None:
        """No record starts past `deadline`, which is on the monotonic clock."""
        self.started = False
        """Whether any record has."""
        self._engine = engine
        self._config = config
        self._run_id = run_id
        self._deadline = deadline
        self._counts = Counts()
        correlation = schedule_runs.correlation_id(run_id)
        self._start = tasks.Start("batch", name, config.consumer, engine.lease.id, correlation)
        self._ids = _TaskIds(engine)
        self._running: set[int] = set()
        self._halt: Ending | None = None
        self._caller = asyncio.current_task()

    async def run(self, order: RunInput, producer_timeout: float) -> Ending:
        engine, start = self._engine, self._start
        consumer = await single_run.load(engine, self._config.consumer)
        engine.chromium.session(self._config.browser)
        timeout = min(producer_timeout, max(self._deadline - time.monotonic(), 0.001))
        try:
            async with supply_for(
                engine, start.name, self._config, order, start.correlation_id, timeout
            ) as supply:
                self._counts.total = supply.total
                crew = WorkerGroup(
                    engine, consumer, min(self._config.workers, supply.total) or 1, self._config.browser
                )
                await single_run.finish_despite_cancel(engine, self._consume(crew, supply), self._running)
        except feeds.ProducerFailed as failure:
            if failure.status == "timeout" and timeout < producer_timeout:
                return BUDGET_SPENT
            return Ending(failure.status, str(failure), final=failure.status == "cancelled")
        return self._halt or SUCCEEDED

    async def _consume(self, crew: WorkerGroup, supply: feeds.Supply) -> None:
        engine, records = self._engine, enumerate(supply.lines(), 1)
        try:
            await engine.committer.write(partial(_save_counts, self._run_id, structs.replace(self._counts)))
            await asyncio.wait([engine.spawn(self._work(worker, records)) for worker in crew.workers])
            await engine.committer.write(lambda tx: None)
        finally:
            await crew.close()

    async def _work(self, worker: Worker, records: Iterator[tuple[int, bytes]]) -> None:
        engine = self._engine
        for number, record in records:
            await engine.chromium.ready()
            task_id = await self._ids.take()
            if self._must_halt():
                return
            self.started = True
            self._watch(engine.committer.submit(self._begin, task_id))
            outcome = await self._attempt(worker, task_id, number, record)
            failure = None if outcome.task.status == "succeeded" else self._failure(outcome, number, record)
            self._counts.failed += bool(failure)
            self._counts.succeeded += not failure
            done = _Done(outcome, failure, structs.replace(self._counts))
            self._watch(engine.committer.submit(self._land, done, last=True))

    def _must_halt(self) -> bool:
        if self._engine.stopping.is_set() or self._engine.interrupted:
            self._halt = self._halt or INTERRUPTED
        elif time.monotonic() >= self._deadline:
            self._halt = self._halt or BUDGET_SPENT
        return bool(self._halt or (self._caller and self._caller.cancelling()))

    async def _attempt(self, worker: Worker, task_id: int, number: int, record: bytes) -> Outcome:
        try:
            input = fields.mapped(loads(record), self._config.map)
        except UsageError as error:
            advice = "if some records lack it, end its path with ?"
            return Outcome(tasks.End(task_id, "failed", message(f"map: {error} ({advice})")))
        self._running.add(task_id)
        try:
            label = f"{self._start.name} #{number}"
            return await worker.run(task_id, label, timeout=self._config.timeout, input=input, patient=True)
        finally:
            self._running.discard(task_id)

    def _failure(self, outcome: Outcome, number: int, record: bytes) -> BatchFailure:
        task = outcome.task
        if outcome.setup_error:
            # The consumer can work for no record, as when a secret is not set.
            self._halt = Ending.by(outcome.setup_error)
        elif task.status == "interrupted":
            self._must_halt()
        self._engine.reporter.warn(
            f"{self._start.name}: record {number} failed (task {task.id}): {task.error}"
        )
        return BatchFailure(
            number, task.id, str(task.error), message(self._engine.secrets.mask(record.decode().rstrip()))
        )

    def _begin(self, tx: Tx, task_ids: list[int]) -> list[int]:
        batches.start_tasks(tx, self._start, task_ids)
        return task_ids

    def _land(self, tx: Tx, finished: list[_Done]) -> list[bool]:
        accepted = outcomes.land(tx, [done.outcome for done in finished])
        batches.add_failures(tx, self._run_id, [done.failure for done in finished if done.failure])
        schedule_runs.set_counts(tx, self._run_id, finished[-1].counts)
        return accepted

    def _watch(self, write: asyncio.Future[Any]) -> None:
        """It is not awaited, so that the writes of many quick records share a transaction."""
        write.add_done_callback(self._on_written)

    def _on_written(self, write: asyncio.Future[Any]) -> None:
        if error := write.exception():
            self._engine.fail(error)


class _TaskIds:
    """Reserves more at a time while records are quick. Waiting for them keeps the batch in step with the disk."""

    def __init__(self, engine: "Engine") -> None:
        self._committer = engine.committer
        self._free: deque[int] = deque()
        self._reserving = asyncio.Lock()
        self._size = 1
        self._reserved_at = 0.0

    async def take(self) -> int:
        async with self._reserving:
            if not self._free:
                quick = time.monotonic() - self._reserved_at < _QUICK_SECONDS
                self._size = min(self._size * 2, _MOST_IDS_AHEAD) if quick else 1
                self._free += await self._committer.write(lambda tx: batches.reserve_task_ids(tx, self._size))
                self._reserved_at = time.monotonic()
            return self._free.popleft()


def _save_counts(run_id: int, counts: Counts, tx: Tx) -> None:
    schedule_runs.set_counts(tx, run_id, counts)
