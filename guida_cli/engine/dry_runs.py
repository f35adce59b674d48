"""`--dry-run`: running scripts to see what they would write and send, with neither done."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import Struct, structs

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.dispatch import DispatcherConfig
from guida_cli.config.feeds import ListSource
from guida_cli.config.queues import PoolConfig
from guida_cli.config.schedules import BatchConfig
from guida_cli.engine import feeds
from guida_cli.engine.execution import outcomes, single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.pools import item_attempt
from guida_cli.operations.crawls import passes
from guida_cli.operations.work import terms
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.work.policies import QUEUE_ITEM
from guida_cli.scripting.dry_run import DryRun
from guida_cli.store.crawls import passes as stored_passes
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, lists, sent_keys
from guida_cli.store.work.checkouts import Checkout
from guida_cli.store.work.states import NewRecord

_NO_TASK = 0


class HeldCall(Struct, frozen=True):
    call: str
    values: Any


class Tried(Struct, frozen=True, rename="camel"):
    subject: str
    """Such as "item 12" or "record 3"."""
    status: str
    """That of a task, `skipped` for a key that would be left out, `stopped` at a held request, or `cut short`."""
    error: str | None
    would: list[HeldCall]
    value: Any = None


class DryRuns(Struct, frozen=True, rename="camel"):
    runs: list[Tried]
    total: int | None = None
    """The length of a batch's or a dispatch's list."""
    dry_run: bool = True

    @property
    def exit_code(self) -> int:
        statuses = {run.status for run in self.runs} - {"succeeded", "deferred", "stopped", "skipped"}
        return 1 if statuses - {"cut short"} else 3 if statuses else 0


async def of_script(
    executor: Executor,
    name: str,
    input: Any,
    timeout: float | None,
    options: BrowserOptions,
    answer: bytes | None,
) -> DryRuns:
    """`answer` is the body of a made-up answer to each request that is held back. Without it, the first stops a run."""
    with _dry_run(answer) as dry_run:
        outcome = await single_run.run(
            executor,
            executor.runtime.committer,
            executor.load(name),
            _NO_TASK,
            "",
            input,
            timeout,
            options=options,
            dry_run=dry_run,
        )
    return DryRuns([_tried(name, outcome, dry_run)])


async def of_next_item(executor: Executor, pool: PoolConfig, answer: bytes | None) -> DryRuns | None:
    """None if no item is eligible."""
    runtime = executor.runtime

    def next_up(tx: Tx) -> list[Checkout]:
        is_in_a_pass = stored_passes.current(tx, pool.queue)
        passes.begin_if_none(tx, pool)
        taken = checkouts.take(tx, pool.queue, 1, item_attempt.claimant(runtime.lease.id, pool, "manual"))
        return [
            structs.replace(one, token=_NO_TASK, pass_id=one.pass_id if is_in_a_pass else None)
            for one in taken
        ]

    for checkout in await asyncio.to_thread(runtime.workspace.db.transact, next_up, keep=False):
        with _dry_run(answer) as dry_run:
            group = WorkerGroup(executor, item_attempt.script_of(executor, pool), QUEUE_ITEM, 1, pool.browser)
            group.workers[0].intercept = dry_run.intercept
            try:
                outcome = await item_attempt.run(group.workers[0], checkout, pool)
            finally:
                await group.close()
        if visit := outcome.writes.visit:
            dry_run.record(
                "write", "queue.enqueue_links", [link.url for link in visit.links if not link.left_out]
            )
        return DryRuns([_tried(f"item {checkout.id}", outcome, dry_run)])
    return None


async def of_list(
    executor: Executor,
    name: str,
    feed: BatchConfig | DispatcherConfig,
    limit: int,
    file: Path | None,
    input: Any,
    answer: bytes | None,
) -> DryRuns:
    """The producer's run is dry too. The first records are then tried, one at a time."""
    runtime, runs = executor.runtime, []
    script = executor.load(feed.consumer if isinstance(feed, BatchConfig) else feed.child)
    with _dry_run(answer) as producer:
        try:
            async with feeds.read_list(
                runtime, executor, feed, name, "manual", file=file, input=input, dry_run=producer
            ) as records:
                first = list(islice(records, limit))
        except feeds.ProducerFailed:
            if not (producer.stopped_at or producer.obstacle):
                raise
            why = producer.obstacle or f"its list depends on the answer to {producer.stopped_at}"
            return DryRuns([Tried(str(feed.producer), "cut short", why, _calls(producer))])
    if would := _calls(producer):
        runs.append(Tried(str(feed.producer), "succeeded", None, would))
    refusals = await runtime.watcher.read(lambda tx: _refusals(runtime.workspace, tx, name, feed, first))
    for record, refusal in zip(first, refusals, strict=True):
        number, data = record.number, record.data
        subject = f"record {number}" + (f", key {record.key}" if record.key else "")
        if refusal:
            runs.append(Tried(subject, "skipped", refusal.reason, []))
            continue
        if runtime.lifecycle.is_stopping:
            break
        with _dry_run(answer) as dry_run:
            outcome = await single_run.run(
                executor,
                runtime.committer,
                script,
                _NO_TASK,
                f"{name} #{number}",
                json.loads(data),
                feed.timeout,
                options=feed.browser.for_independent_runs(),
                dry_run=dry_run,
            )
        runs.append(_tried(subject, outcome, dry_run))
    return DryRuns(runs, records.total)


def _refusals(
    workspace: Workspace, tx: Tx, name: str, feed: ListSource, records: list[NewRecord]
) -> list[sent_keys.Refusal | None]:
    kind: lists.Kind = "batch" if isinstance(feed, BatchConfig) else "dispatch"
    given = terms.of_list(workspace, tx, feed, name, None, again=False)
    return sent_keys.refusals_of_new(tx, lists.RecordList("", kind, name, bool(feed.key), given), records)


@contextmanager
def _dry_run(answer: bytes | None) -> Iterator[DryRun]:
    with TemporaryDirectory(prefix="guida-dry-run-") as scratch:
        yield DryRun(Path(scratch).resolve(), {}, compares=False, made_up=answer)


def _tried(subject: str, outcome: Outcome, dry_run: DryRun) -> Tried:
    if outcome.setup_error:
        raise outcome.setup_error
    if dry_run.obstacle:
        return Tried(subject, "cut short", dry_run.obstacle, _calls(dry_run))
    if dry_run.stopped_at:
        return Tried(subject, "stopped", None, _calls(dry_run))
    value = json.loads(outcomes.value_text(outcome.value) or "null")
    return Tried(subject, outcome.task.status, outcome.task.error, _calls(dry_run), value)


def _calls(dry_run: DryRun) -> list[HeldCall]:
    return [HeldCall(step.call, step.values) for step in dry_run.steps if step.role == "write"]
