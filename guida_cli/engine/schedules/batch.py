"""A batch as a loop's work: it fills a list, and runs the consumer for each record as quickly as its workers can."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager

from msgspec import structs

from guida_cli import masking
from guida_cli.config.schedules import DEFAULT_TIMEOUT, BatchConfig
from guida_cli.engine import feeds
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import Worker, WorkerGroup
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED, failure_of
from guida_cli.engine.work import records
from guida_cli.engine.work.loop import WorkerLoops
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.rules import fields
from guida_cli.rules.schedules.jobs import RunInput
from guida_cli.rules.text import count, masked_json, message
from guida_cli.rules.work.failures import FailureCause
from guida_cli.rules.work.policies import BATCH_RECORD
from guida_cli.rules.work.repeats import Terms
from guida_cli.scripting.errors import SetupError
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, lists, sent_keys
from guida_cli.store.work.checkouts import Checkout, Claimant
from guida_cli.store.work.states import NewRecord

_POLL_SECONDS = 0.02


def read_list(
    runtime: Runtime,
    executor: Executor,
    name: str,
    config: BatchConfig,
    given: RunInput,
    correlation_id: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> AbstractAsyncContextManager[feeds.Spool]:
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
    """It is its own pacer: a turn comes at once, for as long as there are records and time."""

    def __init__(
        self, executor: Executor, config: BatchConfig, run: ScheduleRun, terms: Terms, deadline: float
    ) -> None:
        """No record starts past `deadline`, which is on the monotonic clock."""
        self.started = False
        """Whether any record has."""
        self._runtime = executor.runtime
        self._executor = executor
        self._config = config
        self._run = run
        self._identity = run.identity
        self._deadline = deadline
        self._list = lists.RecordList(run.correlation_id, "batch", run.name, bool(config.key), terms)
        self._claimant = Claimant(self._runtime.lease.id, "batch", config.consumer)
        self._runner = records.RecordRunner(
            run.name, config.consumer, config.timeout, idempotent=config.idempotent
        )
        self._unmasked: dict[int, str] = {}
        """The data of the records that hold a secret, by number. The store gets it masked."""
        self._secrets_known = 0
        """When the list was stored. The consumer may name more."""
        self._running: set[int] = set()
        self._has_records = True
        self._halted_by: FailureCause | None = None
        self._failed_after_commit = 0
        self._was_cut_off = False
        self._caller = asyncio.current_task()

    async def run(self, given: RunInput, producer_timeout: float) -> FailureCause | None:
        """Returns None if every record had its turn, even if some failed."""
        runtime, executor, config = self._runtime, self._executor, self._config
        await runtime.watcher.read(self._check_resume)
        consumer = await executor.load_soon(config.consumer)
        executor.identities.of(config.browser)
        timeout = min(producer_timeout, max(self._deadline - time.monotonic(), 0.001))
        try:
            async with read_list(
                runtime, executor, self._run.name, config, given, self._list.id, timeout
            ) as spool:
                await runtime.committer.write(self._begin_list)
                if not await records.fill(runtime, self._records(spool), self._add):
                    return INTERRUPTED
        except feeds.ProducerFailed as error:
            return (
                BUDGET_SPENT
                if error.cause.status == "timeout" and timeout < producer_timeout
                else error.cause
            )
        size = min(config.workers, spool.total) or 1
        options = config.browser.for_independent_runs()
        group = WorkerGroup(executor, consumer, BATCH_RECORD, size, options, origin=self._list.id)
        await single_run.finish_despite_cancel(executor.deadlines, self._work(group), self._running)
        if self._failed_after_commit and not self._halted_by:
            reason = f"the consumer threw after its commit, for {count(self._failed_after_commit, 'record')}"
            return FailureCause("failed", reason, permanent=True)
        return self._halted_by

    async def turn(self, *, has_just_worked: bool) -> bool:
        await self._executor.chromium.ready()
        return self._has_records and not self._must_halt()

    async def found_nothing(self) -> None:
        """The next record may have put itself off, or wait for another with its key."""
        counts = await self._runtime.watcher.read(lambda tx: lists.counts(tx, self._list.id))
        self._has_records = bool(counts and (counts.left or counts.running))
        if self._has_records:
            await asyncio.sleep(_POLL_SECONDS)

    async def rest(self, outcome: Outcome, began: float) -> None:
        """A batch has no pace."""

    def claim(self, tx: Tx, wanted: int) -> list[Checkout]:
        return [] if self._halted_by else checkouts.take(tx, self._list.queue, wanted, self._claimant)

    def may_claim_ahead(self, checkout: Checkout, outcome: Outcome) -> bool:
        return True

    async def execute(self, worker: Worker, checkout: Checkout) -> Outcome:
        self.started = True
        checkout.data = self._unmasked.get(checkout.number or 0, checkout.data)
        self._running.add(checkout.token)
        try:
            return await self._runner.run(worker, checkout, f"{self._identity} record {checkout.number}")
        finally:
            self._running.discard(checkout.token)

    def on_settling(self, tx: Tx, accepted: Sequence[Outcome]) -> None:
        """The list's counts are all that it keeps."""

    def on_settled(self, checkout: Checkout, outcome: Outcome, *, accepted: bool) -> None:
        self._failed_after_commit += outcome.failed_after_commit
        self._was_cut_off |= outcome.task.status == "interrupted"
        if trouble := records.trouble(outcome, accepted=accepted):
            what, why = trouble
            self._runtime.reporter.warn(
                f"{self._run.name}: record {checkout.number} {what} (task {checkout.token}): {why}"
            )

    def halt(self, why: str | UsageError) -> None:
        if isinstance(why, UsageError):
            self._halted_by = failure_of(why)
        else:
            self._halted_by = FailureCause("failed", f"the batch has stopped: {why}", permanent=True)

    async def _work(self, group: WorkerGroup) -> None:
        loops = WorkerLoops(self._runtime, group, self, self, self._config.stop_after)
        try:
            loops.start(len(group.workers))
            await loops.finish()
        finally:
            await group.close()
        if masking.known() != self._secrets_known:
            await self._runtime.committer.write(lambda tx: lists.rewrite(tx, self._list, masked_json))
        # A budget that ran out during the last record has cut nothing short.
        counts = await self._runtime.watcher.read(lambda tx: lists.counts(tx, self._list.id))
        if (
            self._halted_by in (BUDGET_SPENT, INTERRUPTED)
            and counts
            and not (counts.left or self._was_cut_off)
        ):
            self._halted_by = None

    def _must_halt(self) -> bool:
        if self._runtime.lifecycle.is_stopping:
            self._halted_by = self._halted_by or INTERRUPTED
        elif time.monotonic() >= self._deadline:
            self._halted_by = self._halted_by or BUDGET_SPENT
        return bool(self._halted_by or (self._caller and self._caller.cancelling()))

    def _check_resume(self, tx: Tx) -> None:
        """Without a key, a resume would repeat all that its list brings again."""
        if self._config.key:
            return
        runs = schedule_runs.with_those_resumed(tx, self._run.resumes_id)
        unknown = lists.unresolved(tx, "batch", self._run.name) if runs else 0
        if self._config.source and (done := sum(run.succeeded or 0 for run in runs) + unknown):
            raise SetupError(
                f"to go on would repeat {count(done, 'record')}, since a batch with no `key` cannot tell which have "
                "succeeded. Take them out of its source, and run it without --resume"
            )
        if unknown:
            raise SetupError(
                f"to go on could repeat {count(unknown, 'unknown record')}, since a batch with no `key` cannot leave "
                f"them out. See `guida batch failures {self._run.name}`, and `guida batch resolve` them first"
            )

    def _begin_list(self, tx: Tx) -> None:
        # An earlier attempt may have been cut off while it stored the list.
        lists.delete(tx, self._list.id)
        lists.create(tx, self._list)

    def _add(self, some: list[NewRecord], tx: Tx) -> None:
        sent_keys.add_records(tx, self._list, some)

    def _records(self, spool: feeds.Spool) -> Iterator[NewRecord]:
        self._secrets_known = masking.known()
        for number, line in enumerate(spool.lines(), 1):
            text = line.decode().rstrip()
            record = _record(number, text, self._config)
            if masking.mask(text) != text:
                self._unmasked[number] = record.data
                record.data, record.whole = (
                    masked_json(record.data),
                    record.whole and masked_json(record.whole),
                )
            yield record


def _record(number: int, text: str, config: BatchConfig) -> NewRecord:
    """One that lacks a field is kept with its error, and fails when its turn comes."""
    if not (config.map or config.key):
        return NewRecord(number, text)
    whole = loads(text)
    try:
        input = fields.mapped(whole, config.map)
    except UsageError as error:
        return NewRecord(
            number, text, error=message(f"map: {error} (if some records lack it, end its path with ?)")
        )
    try:
        key = fields.key_of(whole, input, config.key) if config.key else ""
    except UsageError as error:
        return NewRecord(number, text, error=message(str(error)))
    return NewRecord(number, dumps(input), key, text) if config.map else NewRecord(number, text, key)
