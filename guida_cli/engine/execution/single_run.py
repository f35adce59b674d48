"""A task that runs by itself, as a scheduled run's attempt or a producer does."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextvars import copy_context
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec import structs

from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.execution.workers import WorkerGroup
from guida_cli.scripting import scripts
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Failure, SetupError, Source, Stopped
from guida_cli.scripting.python.printing import RUNNING, Running
from guida_cli.scripting.python.runner import ended_by
from guida_cli.scripting.scripts import OnEnd, Script, ScriptResult, ScriptRunner
from guida_cli.store import tasks

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine

T = TypeVar("T")

_INSIST_SECONDS = 0.05


async def run(
    engine: "Engine",
    script: Script,
    task_id: int,
    label: str,
    input: Any,
    timeout: float | None,
    settle: Callable[[tasks.End], Awaitable[tasks.End]] | None = None,
) -> Outcome:
    """The task must have been started. `settle` has the last word on its record."""
    crew = WorkerGroup(engine, script)
    try:
        with engine.pools.fed():
            outcome = await crew.workers[0].run(task_id, label, timeout=timeout, input=input)
            if settle:
                outcome = structs.replace(outcome, task=await settle(outcome.task))
            await engine.committer.submit(outcomes.land, outcome)
        return outcome
    finally:
        await crew.close()


async def finish_despite_cancel(
    engine: "Engine", work: Coroutine[Any, Any, T], task_ids: Collection[int]
) -> T:
    """If the caller is cancelled, so are these tasks, and the work still gets to record how they ended."""
    working = asyncio.create_task(work)
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        while not working.done():
            for id in engine.deadlines.running.keys() & task_ids:
                engine.deadlines.running[id].stop("cancelled")
            await asyncio.wait([working], timeout=_INSIST_SECONDS)
        raise


async def load(engine: "Engine", name: str) -> Script:
    """The script as it is now. A Python module is made anew, so that no run inherits another's globals."""
    root = engine.workspace.root
    if not (name.lower().endswith(".js") and (root / name).is_file()):
        return engine.load(name)
    facts = (root / name).stat()
    return await asyncio.to_thread(_checked, root, name, (facts.st_ctime_ns, facts.st_size))


async def load_for_one_run(engine: "Engine", name: str) -> Script:
    return (
        _LatePython(engine.workspace.root, name) if name.lower().endswith(".py") else await load(engine, name)
    )


class _LatePython:
    """It is imported as part of its run, so that its top level is under the deadline too, and prints to the log."""

    starting = False

    def __init__(self, root: Path, name: str) -> None:
        self.source = Source((root / name).resolve(), root)
        self._name = name
        self._runner: ScriptRunner | None = None

    def new_runner(self) -> Self:
        return self

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        try:
            self._runner = copy_context().run(self._import, context).new_runner()
        except SetupError as error:
            on_end(ScriptResult(failure=Failure(str(error), error=error)))
        except Stopped as stop:
            on_end(ended_by(stop, self.source))
        else:
            self._runner.run(context, on_end)

    def abandon(self) -> None:
        if self._runner:
            self._runner.abandon()

    def close(self) -> None:
        if self._runner:
            self._runner.close()

    def _import(self, context: ExecutionContext) -> Script:
        RUNNING.set(Running(context, self.source))
        return scripts.load(self.source.root, self._name)


@lru_cache(maxsize=1024)
def _checked(root: Path, name: str, version: tuple[int, int]) -> Script:
    """Checking JavaScript starts Node, so it is done once for each version of a file."""
    return scripts.load(root, name)
