"""Runs a script that is part of guida, such as a form's."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from guida_cli.errors import GuidaError
from guida_cli.scripting import suspend
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import ScriptError, Source, describe
from guida_cli.scripting.runner import OnEnd, ScriptResult

Main = Callable[[ExecutionContext], Awaitable[Any]]


class BuiltInRunner:
    starting = False

    def __init__(self, main: Main, source: Source) -> None:
        self._main = main
        self._source = source
        self._running: asyncio.Task[None] | None = None

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        self._running = asyncio.Task(self._run(context, on_end))

    def abandon(self) -> None:
        if self._running:
            self._running.cancel()

    def close(self) -> None:
        self.abandon()

    async def _run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        try:
            result = ScriptResult(await suspend.call(partial(suspend.await_, self._main(context))))
        except GuidaError as error:
            result = ScriptResult(error=ScriptError(str(error), exception=error))
        except BaseException as error:
            result = ScriptResult(error=describe(error, self._source))
        on_end(result)
