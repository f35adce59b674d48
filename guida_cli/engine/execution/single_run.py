"""Running a script once, by itself: for `guida run`, a scheduled task or a producer."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from guida_cli.config.browser import BrowserOptions
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.deadlines import Deadlines
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.engine.runtime.committer import Committer
from guida_cli.rules.work.policies import DRY_RUN, SINGLE_RUN, Policy
from guida_cli.scripting.runner import Script

if TYPE_CHECKING:
    from guida_cli.scripting.dry_run import DryRun

T = TypeVar("T")

_CANCEL_AGAIN_SECONDS = 0.05


async def load(executor: Executor, name: str) -> Script:
    """Loads a script for one run. A Python file is imported only then, under the run's timeout."""
    if not name.lower().endswith(".py"):
        return await executor.load_soon(name)
    from guida_cli.scripting.python.late_import import LateImport

    return LateImport(executor.resources.workspace.root, name)


async def run(
    executor: Executor,
    committer: Committer,
    script: Script,
    task_id: int,
    label: str,
    input: Any,
    timeout: float | None,
    *,
    options: BrowserOptions = BrowserOptions(),  # noqa: B008
    identity: str = "",
    origin: str | None = None,
    amend: Callable[[Outcome], Awaitable[Outcome]] | None = None,
    policy: Policy = SINGLE_RUN,
    dry_run: "DryRun | None" = None,
) -> Outcome:
    """Runs the script as a task that has been started, and saves the outcome, which `amend` may first change."""
    group = WorkerGroup(executor, script, DRY_RUN if dry_run else policy, 1, options, origin=origin)
    group.workers[0].intercept = dry_run.intercept if dry_run else None
    try:
        with executor.keeping_drains_open():
            outcome = await group.workers[0].run(
                task_id, label, timeout=timeout, input=input, identity=identity
            )
            if amend:
                outcome = await amend(outcome)
            await committer.submit(outcomes.save, outcome)
        return outcome
    finally:
        await group.close()


async def finish_despite_cancel(
    deadlines: Deadlines,
    work: Coroutine[Any, Any, T],
    task_ids: Collection[int],
    on_cancel: Callable[[], object] = lambda: None,
) -> T:
    """Awaits `work`. If the caller is cancelled, these executions are too, but `work` still records their ends."""
    working = asyncio.create_task(work)
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        on_cancel()
        while not working.done():
            for id in deadlines.running.keys() & task_ids:
                deadlines.running[id].stop("cancelled")
            await asyncio.wait([working], timeout=_CANCEL_AGAIN_SECONDS)
        raise
