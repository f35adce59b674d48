"""Python scripts: `async def main` runs on guida's event loop, and a plain `def` on a thread."""

import asyncio
import inspect
import sys
from collections.abc import Awaitable
from functools import partial
from types import FrameType
from typing import Any

from guida_cli.scripting import suspend
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Source, Stopped, describe
from guida_cli.scripting.python import leftovers
from guida_cli.scripting.python.importing import Main, import_main
from guida_cli.scripting.python.leftovers import Leftovers
from guida_cli.scripting.python.running import RUNNING, Running
from guida_cli.scripting.runner import OnEnd, ScriptResult, ScriptRunner


class PythonScript:
    def __init__(self, source: Source, code: bytes) -> None:
        self.source = source
        self._main = import_main(source, code)
        self._leftovers = Leftovers(source)

    def new_runner(self) -> ScriptRunner:
        if inspect.iscoroutinefunction(self._main):
            return LoopRunner(self._main, self.source, self._leftovers)
        from guida_cli.scripting.python.thread_runner import ThreadRunner

        return ThreadRunner(self._main, self.source, self._leftovers)


class LoopRunner:
    """Runs an `async def main` as a task of the event loop."""

    starting = False

    def __init__(self, main: Main, source: Source, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        self._main = main
        self._source = source
        self._task: asyncio.Task[None] | None = None

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        # Past the task factory, which is for the tasks that scripts start.
        self._task = asyncio.Task(self._run(context, on_end))

    def abandon(self) -> None:
        if self._task:
            self._task.cancel()

    def close(self) -> None:
        self.abandon()

    async def _run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        running = Running(context, self._source)
        RUNNING.set(running)
        try:
            result = ScriptResult(await suspend.call(partial(suspend.await_, self._main(G(context)))))
            for _ in self._leftovers.waits(running, result.value):
                await asyncio.sleep(leftovers.POLL_SECONDS)
        except BaseException as error:
            result = result_of(error, self._source)
        running.flush()
        on_end(result)


def make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """A task factory under which the tasks that a script starts can suspend in `g`, as its `main` can."""
    if (running := RUNNING.get()) is None:
        return asyncio.Task(coroutine, loop=loop, **options)
    place = leftovers.own_place(running.source, coroutine)
    task = asyncio.Task(
        _as_own_task(running, coroutine) if place else _suspendable(coroutine), loop=loop, **options
    )
    if place:
        running.tasks[task] = place
        task.add_done_callback(running.tasks.pop)
    # A task that is cancelled before it starts would leave the coroutine unawaited, with a warning.
    task.add_done_callback(lambda _: coroutine.close())
    return task


async def _as_own_task(running: Running, coroutine: Awaitable[Any]) -> Any:
    try:
        return await _suspendable(coroutine)
    except Exception as error:
        leftovers.note_error(running, error)
        raise


async def _suspendable(coroutine: Awaitable[Any]) -> Any:
    return await suspend.call(partial(suspend.await_, coroutine))


def result_of(error: BaseException, source: Source) -> ScriptResult:
    if isinstance(error, Stopped):
        sys.settrace(None)
    if isinstance(error, SystemExit) and not error.code:
        return ScriptResult()
    return ScriptResult(error=describe(error, source))


def interrupt(frame: FrameType | None, source: Source) -> None:
    """Raises `Stopped` in a script that is blocking the event loop. Call it from a signal handler.

    It does nothing while the script is inside guida's own code, where an exception would not be safe.
    """
    if not (own := source.own_frame(frame)):
        return

    def raise_again(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise Stopped
        return raise_again

    # A bare `except:` would swallow the first, so the next line that the script reaches raises a second.
    own.f_trace = raise_again
    sys.settrace(lambda *_: None)
    raise Stopped
