"""One attempt at a scheduled task, for each kind of work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from guida_cli.config.schedules import DEFAULT_TIMEOUT
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.schedules.batch import Batch
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED, SUCCEEDED, BuiltinTask, Ending
from guida_cli.engine.schedules.command import run_command
from guida_cli.errors import UsageError
from guida_cli.operations import dispatch_control
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.jobs import Job, RunInput
from guida_cli.rules.text import count, storable
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store import schedule_runs, tasks
from guida_cli.store.database import StoreInterrupted
from guida_cli.store.schedule_runs import Counts
from guida_cli.store.transaction import Tx

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine


class Attempt:
    def __init__(self, engine: "Engine", job: Job, run_id: int, order: RunInput, deadline: float) -> None:
        """`deadline` is the end of the run's budget, on the monotonic clock."""
        self._engine = engine
        self._job = job
        self._task = job.task
        self._run_id = run_id
        self._order = order
        self._deadline = deadline
        self._correlation_id = schedule_runs.correlation_id(run_id)
        self._repeatable = True

    async def make(self) -> Ending:
        if self._task.process:
            ending = await self._script(self._task.process)
        else:
            bodies = {
                "command": self._command,
                "batch": self._batch,
                "drain": self._drain,
                "dispatch": self._dispatch,
            }
            ending = await self._routine(bodies[self._task.kind])
        return ending if self._repeatable else structs.replace(ending, final=True)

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

    async def _script(self, name: str) -> Ending:
        script = await single_run.load_for_one_run(self._engine, name)
        task_id = await self._start_task()
        return _ending_of(
            await single_run.run(
                self._engine, script, task_id, self._job.name, self._order.input, self._timeout
            )
        )

    async def _routine(self, body: Callable[[ExecutionContext], Awaitable[Ending]]) -> Ending:
        routine = BuiltinTask(self._engine, self._task.kind, body)
        task_id = await self._start_task()
        outcome = await single_run.run(
            self._engine, routine, task_id, self._job.name, self._order.input, self._timeout, routine.settle
        )
        return routine.ending or _ending_of(outcome)

    async def _start_task(self) -> int:
        job, me = self._job, self._engine.lease.id
        start = tasks.Start("scheduler", job.name, storable(job.work), me, self._correlation_id)
        return await self._engine.committer.submit(_start_attempts, (self._run_id, start))

    async def _command(self, context: ExecutionContext) -> Ending:
        return await run_command(context, self._order.command)

    async def _batch(self, context: ExecutionContext) -> Ending:
        assert self._task.batch
        batch = Batch(self._engine, self._job.name, self._task.batch, self._run_id, self._deadline)
        try:
            return await batch.run(self._order, self._task.timeout or DEFAULT_TIMEOUT)
        finally:
            self._repeatable = not batch.started

    async def _drain(self, context: ExecutionContext) -> Ending:
        queue = str(self._task.drain)
        # Read anew, so that an edit of the pool applies without a restart.
        pool = Workspace(self._engine.workspace.root).pool(queue)
        summary = await self._engine.pools.work_off(pool, self._time_left)
        await self._count(summary.done + summary.dead + summary.remaining, summary.done, summary.dead)
        if summary.dead:
            # A second attempt would find the queue empty, and call that a success.
            advice = f"`guida dead-letter list {queue}`"
            return Ending("failed", f"it made {count(summary.dead, 'dead letter')}: {advice}", final=True)
        if not summary.remaining:
            return SUCCEEDED
        left = f"{queue} has {count(summary.remaining, 'item')} left: `guida queue show {queue}`"
        return self._cut_short() or Ending("stopped", left, final=True)

    async def _dispatch(self, context: ExecutionContext) -> Ending:
        dispatches = self._engine.dispatches
        id = await dispatches.start(
            str(self._task.dispatch), input=self._order.input, correlation_id=self._correlation_id
        )
        self._repeatable = False
        context.log(f"started the dispatch {id}")
        ended = self._engine.spawn(dispatches.wait(id))
        try:
            await asyncio.wait([ended], timeout=self._time_left)
        finally:
            # One that a shutdown cuts off is left as it is, to be carried on.
            if not (ended.done() or self._engine.stopping.is_set()):
                self._stop_dispatch(id)
        status = await ended
        failed, advice = status.failed + status.unknown, f"`guida dispatch status {id}`"
        await self._count(status.total, status.succeeded, failed)
        if status.succeeded + failed < status.total:
            return self._cut_short() or Ending("stopped", f"the dispatch is {status.state}: {advice}")
        return (
            Ending("failed", f"{failed:,} of its children did not succeed: {advice}") if failed else SUCCEEDED
        )

    def _stop_dispatch(self, id: str) -> None:
        while True:
            with suppress(StoreInterrupted):
                with suppress(UsageError):
                    dispatch_control.stop(self._engine.workspace, id)
                return

    def _cut_short(self) -> Ending | None:
        if self._engine.stopping.is_set():
            return INTERRUPTED
        return BUDGET_SPENT if time.monotonic() >= self._deadline else None

    async def _count(self, total: int, succeeded: int, failed: int) -> None:
        counts = Counts(total, succeeded, failed)
        await self._engine.committer.write(lambda tx: schedule_runs.set_counts(tx, self._run_id, counts))


def _start_attempts(tx: Tx, attempts: Sequence[tuple[int, tasks.Start]]) -> list[int]:
    ids = tasks.start(tx, [start for _, start in attempts])
    schedule_runs.note_attempts(tx, [(id, run_id) for id, (run_id, _) in zip(ids, attempts, strict=True)])
    return ids


def _ending_of(outcome: Outcome) -> Ending:
    if outcome.setup_error:
        return structs.replace(Ending.by(outcome.setup_error), final=True)
    status = outcome.task.status
    assert status != "running" and status != "deferred"
    return Ending(status, outcome.task.error, final=status == "cancelled")
