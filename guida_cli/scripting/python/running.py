"""One run of a Python script."""

import asyncio
from contextvars import ContextVar
from operator import call
from typing import Any

from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Source


class Running:
    """The Python script that is running in the current task or thread. `RUNNING` holds it."""

    def __init__(self, context: ExecutionContext, source: Source) -> None:
        self.context = context
        self.source = source
        self.tasks: dict[asyncio.Task[Any], tuple[str, int]] = {}
        """The tasks that the script has started and that have not ended, each with its file and line."""
        self.error: BaseException | None = None
        """The error of work that the script did not await."""
        self._unfinished_line = ""

    def is_g_held(self) -> bool:
        """Whether anything still refers to the run's `g`, or to one of its namespaces."""
        return any(map(call, self.context.handles))

    def print(self, text: str) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            self.context.log(line)

    def flush(self) -> None:
        if self._unfinished_line:
            self.print("\n")


RUNNING: ContextVar[Running | None] = ContextVar("running", default=None)
