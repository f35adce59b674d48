"""A task's `steps`. Each is a run of another task, on demand, by the runner that runs every task."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct, field, structs

from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.schedules.builtin_task import BUDGET_SPENT, INTERRUPTED
from guida_cli.rules.schedules.jobs import Job, Order
from guida_cli.rules.schedules.run_status import Part
from guida_cli.rules.work.failures import FailureCause
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.schedules import schedule_runs
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.transaction import Tx


class Bounds(Struct):
    """What a run's parent may do to it."""

    deadline: float = float("inf")
    """The end of its budget, on the monotonic clock."""
    cut_off: asyncio.Event = field(default_factory=asyncio.Event)
    task_ids: set[int] = set()
    """Those of the steps' attempts."""


class StepEnd(Struct, frozen=True):
    run: ScheduleRun
    failure: FailureCause | None
    parts: Sequence[Part]


RunStep = Callable[[Job, Order, Bounds], Awaitable[StepEnd]]


class StepRunner:
    def __init__(
        self, executor: Executor, run_step: RunStep, job: Job, order: Order, deadline: float
    ) -> None:
        """`order` is what each step gets. It names their parent, and the run that the parent resumes."""
        self.parts: dict[str, Sequence[Part]] = {}
        self._executor = executor
        self._run_step = run_step
        self._job = job
        self._order = order
        self._bounds = Bounds(deadline)

    async def run(self, context: ExecutionContext) -> FailureCause | None:
        """Leaves out the steps that have succeeded in an earlier attempt, or in a run that this one resumes."""
        bounds = self._bounds
        return await single_run.finish_despite_cancel(
            self._executor.deadlines, self._in_order(context), bounds.task_ids, bounds.cut_off.set
        )

    async def _in_order(self, context: ExecutionContext) -> FailureCause | None:
        runtime = self._executor.runtime
        earlier = await runtime.watcher.read(self._earlier_runs)
        for stage in self._job.task.stages:
            if runtime.lifecycle.is_stopping or self._bounds.cut_off.is_set():
                return INTERRUPTED
            if time.monotonic() >= self._bounds.deadline:
                return BUDGET_SPENT
            failures = await asyncio.gather(*(self._one(context, name, earlier.get(name)) for name in stage))
            if failed := list(filter(None, failures)):
                first = min(failed, key=lambda failure: failure.status == "stopped")
                reason, is_final = (
                    "; ".join(one.reason for one in failed),
                    any(one.permanent for one in failed),
                )
                return structs.replace(first, reason=reason, permanent=is_final)
        return None

    async def _one(
        self, context: ExecutionContext, name: str, earlier: ScheduleRun | None
    ) -> FailureCause | None:
        if earlier and earlier.status == "succeeded":
            context.log(f"step {name} has succeeded already, in run {earlier.id}")
            return None
        order = structs.replace(self._order, resumes=earlier.id if earlier else None, waits=True)
        ended = await self._run_step(self._job.steps[name], order, self._bounds)
        self.parts[name] = ended.parts
        context.log(f"step {name}: {ended.run.summary}", echo=False)
        if ended.run.status == "succeeded":
            return None
        failure = ended.failure or FailureCause("failed", str(ended.run.reason), permanent=True)
        return structs.replace(failure, reason=f"step {name}: {failure.reason}")

    def _earlier_runs(self, tx: Tx) -> dict[str, ScheduleRun]:
        """The latest of each step."""
        parents = reversed(schedule_runs.with_those_resumed(tx, self._order.parent))
        return {
            step.name: step
            for run in parents
            for step in schedule_runs.steps_of(tx, run.id)
            if step.started_at
        }
