"""A batch: runs a consumer script once for each record of a list. No record is ever run again."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from functools import partial

from msgspec import structs

from guida_cli.config.schedules import DEFAULT_TIMEOUT, BatchConfig
from guida_cli.engine import feeds
from guida_cli.engine.execution import outcomes, single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.runtime.committer import Committer
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED, failure_of
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.rules import fields
from guida_cli.rules.schedules.jobs import RunInput
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.text import count, message
from guida_cli.rules.work.causes import FailureStreak, commonest
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.policies import BATCH_RECORD
from guida_cli.scripting.errors import SetupError
from guida_cli.store.schedules import batches, schedule_runs
from guida_cli.store.schedules.batches import BatchFailure
from guida_cli.store.schedules.run_parts import ERRORS_READ
from guida_cli.store.schedules.schedule_runs import Counts, ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import keyed_records, tasks
from guida_cli.store.work.keyed_records import Entry

_MOST_IDS_AHEAD = 1024
_QUICK_SECONDS = 0.25


def read_list(
    runtime: Runtime,
    executor: Executor,
    name: str,
    config: BatchConfig,
    given: RunInput,
    correlation_id: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> AbstractAsyncContextManager[feeds.RecordList]:
    feed = structs.replace(config, source=given.source) if given.source else config
    return feeds.read_list(
        runtime,
        executor,
        feed,
        name,
        "batch",
        input=given.input,
        correlation_id=correlation_id,
        timeout=timeout,
    )


class Batch:
    def __init__(
        self,
        runtime: Runtime,
        executor: Executor,
        name: str,
        config: BatchConfig,
        run: ScheduleRun,
        deadline: float,
    ) -> None:
        """No record starts past `deadline`, which is on the monotonic clock."""
        self.started = False
        """Whether any record has."""
        self.counts = Counts()
        self.listed = False
        """Whether its list has been read."""
        self._runtime = runtime
        self._executor = executor
        self._config = config
        self._run_id, self._resumes = run.id, run.resumes_id
        self._earlier_runs: set[str] = set()
        """Those that this run goes on with, by their correlation ids."""
        self._errors: list[str] = []
        self._streak = FailureStreak(config.stop_after)
        self._identity = run.identity
        self._deadline = deadline
        self._start = tasks.Start("batch", name, config.consumer, runtime.lease.id, run.correlation_id)
        self._ids = _TaskIds(runtime.committer)
        self._running: set[int] = set()
        self._halted_by: FailureCause | None = None
        self._caller = asyncio.current_task()

    @property
    def part(self) -> Part | None:
        """None until its list has been read."""
        total, succeeded, failed = structs.astuple(self.counts)
        left, cause = total - succeeded - failed, commonest(self._errors)
        part = Part("batch", self._start.name, succeeded, failed, left, cause=cause, run_id=self._run_id)
        return part if self.listed else None

    async def run(self, given: RunInput, producer_timeout: float) -> FailureCause | None:
        """Returns None if every record had its turn, even if some failed."""
        executor, config, start = self._executor, self._config, self._start
        await self._runtime.watcher.read(self._note_earlier_runs)
        consumer = await executor.load_soon(config.consumer)
        executor.identities.of(config.browser)
        timeout = min(producer_timeout, max(self._deadline - time.monotonic(), 0.001))
        try:
            async with read_list(
                self._runtime, executor, start.name, config, given, start.correlation_id, timeout
            ) as records:
                self.counts.total, self.listed = records.total, True
                size = min(config.workers, records.total) or 1
                group = WorkerGroup(
                    executor,
                    consumer,
                    BATCH_RECORD,
                    size,
                    config.browser.for_independent_runs(),
                    origin=start.correlation_id,
                )
                await single_run.finish_despite_cancel(
                    executor.deadlines, self._consume(group, records), self._running
                )
        except feeds.ProducerFailed as error:
            return (
                BUDGET_SPENT
                if error.cause.status == "timeout" and timeout < producer_timeout
                else error.cause
            )
        return self._halted_by

    def _note_earlier_runs(self, tx: Tx) -> None:
        runs = schedule_runs.with_those_resumed(tx, self._resumes)
        self._earlier_runs = {run.correlation_id for run in runs}
        if self._config.source and not self._config.key and (done := sum(run.succeeded or 0 for run in runs)):
            raise SetupError(
                f"to go on would repeat {count(done, 'record')}, since a batch with no `key` cannot tell which have "
                "succeeded. Take them out of its source, and run it without --resume"
            )

    async def _consume(self, group: WorkerGroup, records: feeds.RecordList) -> None:
        runtime, numbered = self._runtime, enumerate(records.lines(), 1)
        try:
            counts = structs.replace(self.counts)
            await runtime.committer.write(partial(schedule_runs.set_counts, id=self._run_id, counts=counts))
            await asyncio.wait(
                [runtime.lifecycle.spawn(self._work(worker, numbered)) for worker in group.workers]
            )
            await runtime.committer.flush()
        finally:
            await group.close()

    async def _work(self, worker: Worker, records: Iterator[tuple[int, bytes]]) -> None:
        """One worker's loop. Its writes are not awaited, so that those of many quick records share a transaction."""
        submit, fail_on_error = self._runtime.committer.submit, self._runtime.lifecycle.fail_on_error
        for number, record in records:
            await self._executor.chromium.ready()
            task_id = await self._ids.take()
            if self._must_halt():
                return
            self.started = True
            entry = Entry(task_id, "", number)
            submit(self._start_tasks, entry).add_done_callback(fail_on_error)
            outcome = await self._run_record(worker, entry, record)
            failure = (
                None if outcome.task.status == "succeeded" else self._on_failure(outcome, number, record)
            )
            self.counts.failed += bool(failure)
            self.counts.succeeded += not failure
            if not failure:
                self._streak.length = 0
            if entry.key:
                entry.error, entry.value = outcome.task.error or "", keyed_records.value_text(outcome.value)
                entry.state = (
                    "unknown" if outcome.may_have_had_effect else "failed" if failure else "succeeded"
                )
            finished = outcome, failure, structs.replace(self.counts), entry
            submit(self._save, finished, last=True).add_done_callback(fail_on_error)

    def _must_halt(self) -> bool:
        if self._runtime.lifecycle.is_stopping:
            self._halted_by = self._halted_by or INTERRUPTED
        elif time.monotonic() >= self._deadline:
            self._halted_by = self._halted_by or BUDGET_SPENT
        return bool(self._halted_by or (self._caller and self._caller.cancelling()))

    async def _run_record(self, worker: Worker, entry: Entry, record: bytes) -> Outcome:
        """Gives the entry its key, if the batch keeps its records."""
        task_id, number, whole = entry.task_id, entry.number, loads(record)
        try:
            input = fields.mapped(whole, self._config.map)
        except UsageError as error:
            advice = "if some records lack it, end its path with ?"
            return Outcome(tasks.End(task_id, "failed", message(f"map: {error} ({advice})")))
        try:
            key = fields.key_of(whole, input, self._config.key) if self._config.key else ""
        except UsageError as error:
            return Outcome(tasks.End(task_id, "failed", message(str(error))))
        if key and self._earlier_runs and (earlier := await self._earlier_outcome(task_id, key)):
            return earlier
        entry.key = key
        self._running.add(task_id)
        try:
            return await worker.run(
                task_id,
                f"{self._start.name} #{number}",
                timeout=self._config.timeout,
                input=input,
                identity=f"{self._identity} record {number}",
            )
        finally:
            self._running.discard(task_id)

    async def _earlier_outcome(self, task_id: int, key: str) -> Outcome | None:
        """For a record that a run which this one resumes has done, or may have."""
        for kept in await self._runtime.watcher.read(lambda tx: keyed_records.of_key(tx, key)):
            if kept.run in self._earlier_runs and kept.state == "succeeded":
                return Outcome(
                    tasks.End(task_id, "succeeded", warning=f"it had succeeded in task {kept.task_id}")
                )
            if kept.run in self._earlier_runs and kept.state == "unknown":
                why = f"it may have had its effect in task {kept.task_id}, and so was not run again"
                return Outcome(tasks.End(task_id, "failed", why))
        return None

    def _on_failure(self, outcome: Outcome, number: int, record: bytes) -> BatchFailure:
        task, runtime = outcome.task, self._runtime
        if outcome.setup_error:
            # The consumer can work for no record, as when a secret is not set.
            self._halted_by = failure_of(outcome.setup_error)
        elif task.status == "interrupted":
            self._must_halt()
        elif why := self._streak.note_failure(str(task.error)):
            self._halted_by = FailureCause("failed", f"the batch has stopped: {why}", permanent=True)
        if len(self._errors) < ERRORS_READ:
            self._errors.append(str(task.error))
        runtime.reporter.warn(f"{self._start.name}: record {number} failed (task {task.id}): {task.error}")
        return BatchFailure(number, task.id, str(task.error), message(record.decode().rstrip()))

    def _start_tasks(self, tx: Tx, entries: list[Entry]) -> list[Entry]:
        batches.start_tasks(tx, self._start, [entry.task_id for entry in entries])
        # A quick record has ended by now, and gets its row only once.
        self._keep(tx, [entry for entry in entries if entry.key and entry.state == "running"])
        return entries

    def _keep(self, tx: Tx, entries: list[Entry]) -> None:
        keyed_records.save(tx, self._start.name, str(self._start.correlation_id), entries)

    def _save(self, tx: Tx, finished: list[tuple[Outcome, BatchFailure | None, Counts, Entry]]) -> list[bool]:
        accepted = outcomes.save(tx, [one[0] for one in finished])
        batches.add_failures(tx, self._run_id, [one[1] for one in finished if one[1]])
        self._keep(tx, [one[3] for one in finished if one[3].key])
        schedule_runs.set_counts(tx, self._run_id, finished[-1][2])
        return accepted


class _TaskIds:
    """Reserves task ids, more at a time while records are quick. The wait keeps a batch in step with the disk."""

    def __init__(self, committer: Committer) -> None:
        self._committer = committer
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
