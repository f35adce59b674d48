"""Work of guida's own, such as a batch, which the runner takes for a script: it gets a deadline, a log and a task."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal, Self

from msgspec import Struct, structs

from guida_cli.errors import GuidaError, UsageError
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError, Source
from guida_cli.scripting.scripts import OnEnd, ScriptResult
from guida_cli.store import tasks

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine


class Ending(Struct, frozen=True):
    """How an attempt ended."""

    status: Literal["succeeded", "failed", "timeout", "stopped", "cancelled", "interrupted"]
    """`stopped` is with work left."""
    reason: str | None = None
    final: bool = False
    """Another attempt would do no good, or would do harm."""
    misuse: bool = False
    """The config, a script's text or an input file is to blame."""
    out_of_time: bool = False

    @classmethod
    def by(cls, error: GuidaError) -> Self:
        return cls(
            "failed", str(error), final=isinstance(error, SetupError), misuse=isinstance(error, UsageError)
        )


SUCCEEDED = Ending("succeeded")
INTERRUPTED = Ending("interrupted", "guida stopped before the work had ended", final=True)
BUDGET_SPENT = Ending("stopped", "the time budget was spent with work left", final=True, out_of_time=True)


class BuiltinTask:
    """It is its own host, and runs once."""

    starting = False

    def __init__(
        self, engine: "Engine", noun: str, body: Callable[[ExecutionContext], Awaitable[Ending]]
    ) -> None:
        self.source = Source(engine.workspace.root / noun, engine.workspace.root)
        self.ending: Ending | None = None
        """None if it was cut off."""
        self._engine = engine
        self._noun = noun
        self._body = body

    def new_runner(self) -> Self:
        return self

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        self._working = self._engine.spawn(self._work(context))
        self._working.add_done_callback(lambda _: on_end(ScriptResult()))

    def abandon(self) -> None:
        self._working.cancel()

    def close(self) -> None:
        """`settle` has seen to that."""

    async def settle(self, task: tasks.End) -> tasks.End:
        """Waits until it has tidied up, and puts its own ending on its task's record."""
        await asyncio.wait([self._working])
        if task.status != "succeeded":
            self.ending = None
            return structs.replace(task, error=str(task.error).replace("the script", f"the {self._noun}"))
        ending = self.ending = self.ending or INTERRUPTED
        status = "interrupted" if ending.status == "stopped" else ending.status
        return structs.replace(task, status=status, error=ending.reason)

    async def _work(self, context: ExecutionContext) -> None:
        try:
            ending = await self._body(context)
        except GuidaError as error:
            ending = Ending.by(error)
        self.ending = structs.replace(ending, reason=ending.reason and context.clean(ending.reason))
