"""Lets a worker run guida's own work, such as a batch, as it would a script: with a timeout, a log and a task."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Self

from msgspec import structs

from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.runtime.lifecycle import Lifecycle
from guida_cli.errors import GuidaError, UsageError
from guida_cli.rules.work.failures import FailureCause
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError, Source
from guida_cli.scripting.runner import OnEnd, ScriptResult

Body = Callable[[ExecutionContext], Awaitable[FailureCause | None]]
"""Does the work. Returns None if it succeeded."""

INTERRUPTED = FailureCause("interrupted", "guida stopped before the work had ended", "nobody", permanent=True)
BUDGET_SPENT = FailureCause("stopped", "the time budget was spent with work left", "budget", permanent=True)


def failure_of(error: GuidaError) -> FailureCause:
    return FailureCause(
        "failed",
        str(error),
        "setup" if isinstance(error, UsageError) else "work",
        isinstance(error, SetupError),
    )


class BuiltinTask:
    """A script and its runner in one. It runs once."""

    starting = False

    def __init__(self, lifecycle: Lifecycle, root: Path, kind: str, body: Body) -> None:
        self.source = Source(root / kind, root)
        self._lifecycle = lifecycle
        self._kind = kind
        self._body = body
        self._failure: FailureCause | None = INTERRUPTED

    def new_runner(self) -> Self:
        return self

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        self._working = self._lifecycle.spawn(self._work(context))
        self._working.add_done_callback(lambda _: on_end(ScriptResult()))

    def abandon(self) -> None:
        self._working.cancel()

    def close(self) -> None:
        """Nothing is left to do, since `amend` has waited for the work."""

    async def amend(self, outcome: Outcome) -> Outcome:
        """Waits until the work has cleaned up, and puts the way that it ended into the outcome."""
        await asyncio.wait([self._working])
        if cut_off := outcome.failure:
            failure = structs.replace(
                cut_off, reason=cut_off.reason.replace("the script", f"the {self._kind}")
            )
        elif self._failure:
            failure = self._failure
        else:
            return outcome
        status = "interrupted" if failure.status == "stopped" else failure.status
        task = structs.replace(outcome.task, status=status, error=failure.reason)
        return structs.replace(outcome, task=task, failure=failure)

    async def _work(self, context: ExecutionContext) -> None:
        try:
            failure = await self._body(context)
        except GuidaError as error:
            failure = failure_of(error)
        self._failure = failure and structs.replace(failure, reason=context.clean(failure.reason))
