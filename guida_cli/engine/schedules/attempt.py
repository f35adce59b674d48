"""One attempt at a scheduled task: a script, a command, a batch, a drain, a crawl, a dispatch or steps."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct, structs

from guida_cli.config.schedules import DEFAULT_TIMEOUT
from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.command import run_program
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.engine.schedules import leftovers
from guida_cli.engine.schedules.batch import Batch
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED, Body, BuiltinTask, failure_of
from guida_cli.engine.schedules.leftovers import UnfinishedWork
from guida_cli.engine.schedules.run_work import RunWork
from guida_cli.engine.schedules.steps import Bounds, RunStep, StepRunner
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import pass_reports, passes
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.work import terms, workers
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules import run_status
from guida_cli.rules.schedules.jobs import Job, Order, RunInput
from guida_cli.rules.text import count, storable
from guida_cli.rules.work.failures import FailureCause
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.runner import Script
from guida_cli.store.crawls import passes as stored_passes
from guida_cli.store.database import StoreInterrupted
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx
from guida_cli.store.work import tasks


class ActiveRun(Struct, frozen=True):
    """A run that is under way."""

    job: Job
    run: ScheduleRun
    order: Order
    """With its planned time and its clock filled in."""
    given: RunInput
    work: RunWork
    bounds: Bounds


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        executor: Executor,
        pools: PoolManager,
        dispatches: DispatchManager,
        run_step: RunStep,
        running: ActiveRun,
    ) -> None:
        self._runtime = runtime
        self._executor = executor
        self._pools = pools
        self._dispatches = dispatches
        self._run_step = run_step
        self._job, self._run, self._order, self._given, self._work, self._bounds = structs.astuple(running)
        self._task = running.job.task
        self._deadline = running.bounds.deadline
        self._repeatable = True

    async def run(self) -> FailureCause | None:
        """Returns None if it succeeded."""
        runtime, job, amend = self._runtime, self._job, None
        script: Script
        resumes = self._order.resumes
        left = (
            await runtime.watcher.read(lambda tx: leftovers.of(tx, self._task, resumes)) if resumes else None
        )
        if self._task.process and not left:
            script = await single_run.load(self._executor, self._task.process)
        else:
            body = partial(self._go_on, left) if left else self._body()
            builtin = BuiltinTask(runtime.lifecycle, runtime.workspace.root, self._task.kind, body)
            script, amend = builtin, builtin.amend
        start = tasks.Start(
            "scheduler", job.name, storable(job.work), runtime.lease.id, self._run.correlation_id
        )
        task_id = await runtime.committer.submit(_start_attempts, (self._run.id, start))
        self._bounds.task_ids.add(task_id)
        outcome = await single_run.run(
            self._executor,
            runtime.committer,
            script,
            task_id,
            job.name,
            self._given.input,
            self._timeout,
            identity=self._run.identity,
            origin=self._run.correlation_id,
            amend=amend,
        )
        self._work.dequeued += outcome.dequeued
        if outcome.setup_error:
            return structs.replace(failure_of(outcome.setup_error), permanent=True)
        if not (failure := outcome.failure):
            return None
        # A script's own PermanentError is about one item, so a scheduled task is retried all the same.
        final = failure.status == "cancelled" or (failure.permanent and bool(amend))
        return structs.replace(failure, permanent=final or not self._repeatable)

    def _body(self) -> Body:
        bodies = {
            "command": self._command,
            "batch": self._batch,
            "drain": self._drain,
            "crawl": self._crawl,
            "dispatch": self._dispatch,
            "steps": self._steps,
        }
        return bodies[self._task.kind]

    @property
    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    @property
    def _timeout(self) -> float | None:
        """The budget cuts a script or a command off. Other work only stops starting things."""
        timeout = self._task.attempt_timeout
        return (
            min(timeout, self._time_left)
            if timeout and self._task.kind in ("process", "command")
            else timeout
        )

    async def _command(self, context: ExecutionContext) -> FailureCause | None:
        given = self._given
        failure = await run_program(context.workspace, given.command, context.input, given.env, context.log)
        return FailureCause("failed", failure) if failure else None

    async def _steps(self, context: ExecutionContext) -> FailureCause | None:
        order = structs.replace(self._order, input=self._given.input, parent=self._run.id)
        steps = StepRunner(self._executor, self._run_step, self._job, order, self._deadline)
        try:
            return await steps.run(context)
        finally:
            self._work.steps |= steps.parts

    async def _batch(self, context: ExecutionContext) -> FailureCause | None:
        config, run, workspace = self._task.batch, self._run, self._runtime.workspace
        assert config
        given = await self._runtime.watcher.read(
            lambda tx: terms.of_list(
                workspace, tx, config, run.name, run.correlation_id, again=self._order.again
            )
        )
        batch = Batch(self._executor, config, run, given, self._deadline)
        try:
            return await batch.run(self._given, self._task.timeout or DEFAULT_TIMEOUT)
        finally:
            self._repeatable = not batch.started

    async def _drain(self, context: ExecutionContext) -> FailureCause | None:
        queue = str(self._task.drain)
        # Read anew, so that an edit of the pool applies without a restart.
        pool = workers.pool_of(self._runtime.workspace, queue, Workspace(self._runtime.workspace.root))
        await self._pools.drain_one(pool, self._time_left, self._work.add_pool)
        return await self._failure_of_work(queue)

    async def _crawl(self, context: ExecutionContext) -> FailureCause | None:
        pool = passes.declared_crawl(Workspace(self._runtime.workspace.root), str(self._task.crawl))
        current, is_new = await self._pools.go_on_or_begin(pool)
        context.log(f"{'began' if is_new else 'went on with'} pass {current.number} of {pool.queue}")
        await self._pools.drain_one(pool, self._time_left, self._work.add_pool)
        report = await self._runtime.watcher.read(
            lambda tx: pass_reports.of(stored_passes.get(tx, current.id))
        )
        if report.problem:
            return FailureCause("failed", f"{pool.queue} found nothing: {report.problem}")
        if report.withheld:
            context.log("\n".join(report.lines()))
        elif report.finished_at:
            context.log(
                f"{count(report.pages, 'page')}: {report.new:,} new, {report.changed:,} changed, {report.gone:,} gone"
                + (f"; {count(report.dead, 'dead letter')}" if report.dead else "")
            )
        return await self._failure_of_work(pool.queue)

    async def _dispatch(self, context: ExecutionContext) -> FailureCause | None:
        if self._order.resumes and (failure := await self._finish_blocking_dispatch(context)):
            return failure
        id = await self._dispatches.start(
            str(self._task.dispatch),
            input=self._given.input,
            correlation_id=self._run.correlation_id,
            again=self._order.again,
            announce=self._work.add_dispatch,
        )
        self._repeatable = False
        context.log(f"started the dispatch {id}")
        await self._until_ended(id)
        return await self._failure_of_work(id)

    async def _finish_blocking_dispatch(self, context: ExecutionContext) -> FailureCause | None:
        """For a run that found its dispatcher busy with an earlier run's list. Returns None if its own may start."""
        name = str(self._task.dispatch)
        await asyncio.to_thread(dispatches.recover, self._runtime.workspace)
        if not (earlier := await self._runtime.watcher.read(lambda tx: leftovers.blocking(tx, name))):
            return None
        self._repeatable = False
        self._work.add_dispatch(earlier.id)
        context.log(f"first going on with the dispatch {earlier.id}, which an earlier run has left")
        await asyncio.to_thread(dispatch_control.resume, self._runtime.workspace, earlier.id)
        await self._until_ended(earlier.id)
        if cut_short := self._cut_short():
            return cut_short
        if earlier.config.key:
            return None
        reason = (
            f"it went on with {earlier.id}, but did not start its own list, since a dispatcher with no `key` "
            f"cannot tell whether that has the same records. To start it: `guida schedule run {self._job.name}`"
        )
        return FailureCause("stopped", reason, permanent=True)

    async def _go_on(self, left: UnfinishedWork, context: ExecutionContext) -> FailureCause | None:
        """Launches what is left of earlier dispatches, and redoes their failed records, which have had no effect."""
        workspace, self._repeatable = self._runtime.workspace, False
        for one in left.dispatches:
            self._work.add_dispatch(one.id)
            # A rejection is final. If it failed each resume, one declined card would hold up the later steps for good.
            self._work.reported_rejections[one.id] = one.counts.rejected
        for one in (one for one in left.dispatches if not one.finished_at):
            context.log(f"going on with the dispatch {one.id}")
            await asyncio.to_thread(dispatch_control.resume, workspace, one.id)
            await self._until_ended(one.id)
        # A redo is followed by no other, and so one that fails is not in this list.
        for one in left.dispatches:
            parts = await self._runtime.watcher.read(self._work.parts)
            has_failed = any(part.name == one.id and part.failed for part in parts)
            if has_failed and not (self._cut_short() or any(part.left for part in parts)):
                id = await self._dispatches.redo(
                    one.id, unknown=False, if_sent_since="skip", announce=self._work.add_dispatch
                )
                context.log(f"redoing the failed records of {one.id} as {id}")
                await self._until_ended(id)
        for queue in left.queues:
            await self._pools.drain_one(
                workers.pool_of(workspace, queue), self._time_left, self._work.add_pool
            )
        return await self._failure_of_work(*self._work.dispatch_ids, *left.queues)

    async def _until_ended(self, id: str) -> None:
        lifecycle = self._runtime.lifecycle
        ended = lifecycle.spawn(self._dispatches.until_ended(id))
        try:
            await asyncio.wait([ended], timeout=self._time_left)
        finally:
            # One that a shutdown cuts off is left as it is, for the next process to go on with.
            if not (ended.done() or lifecycle.is_stopping):
                await asyncio.to_thread(self._stop_dispatch, id)
        await ended

    async def _failure_of_work(self, *names: str) -> FailureCause | None:
        """For the attempt's own task. What scripts have started may still be going on, and is left to the run."""
        parts = await self._runtime.watcher.read(self._work.parts)
        return run_status.failure_of(None, [part for part in parts if part.name in names], self._cut_short())

    def _stop_dispatch(self, id: str) -> None:
        while True:
            with suppress(StoreInterrupted):
                with suppress(UsageError):
                    dispatch_control.stop(self._runtime.workspace, id)
                return

    def _cut_short(self) -> FailureCause | None:
        if self._runtime.lifecycle.is_stopping:
            return INTERRUPTED
        return BUDGET_SPENT if time.monotonic() >= self._deadline else None


def _start_attempts(tx: Tx, attempts: Sequence[tuple[int, tasks.Start]]) -> list[int]:
    """A bulk write: starts a task for each run's attempt, and returns their ids."""
    ids = tasks.start(tx, [start for _, start in attempts])
    schedule_runs.note_attempts(tx, [(id, run_id) for id, (run_id, _) in zip(ids, attempts, strict=True)])
    return ids
