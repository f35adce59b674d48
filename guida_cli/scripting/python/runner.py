"""Python scripts: `async def main` runs on guida's event loop, and a plain `def` on a thread."""

import asyncio
import atexit
import gc
import inspect
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType
from typing import Any

from guida_cli.scripting import suspend
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError, Source, Stopped, describe
from guida_cli.scripting.python.printing import RUNNING, Running
from guida_cli.scripting.runner import OnEnd, ScriptResult, ScriptRunner

Main = Callable[[Any], Any]


class PythonScript:
    def __init__(self, source: Source, code: bytes) -> None:
        self.source = source
        self._main = _main_of(_import(source, code), source)

    def new_runner(self) -> ScriptRunner:
        if inspect.iscoroutinefunction(self._main):
            return LoopRunner(self._main, self.source)
        from guida_cli.scripting.python.thread_runner import ThreadRunner

        return ThreadRunner(self._main, self.source)


class LoopRunner:
    """Runs an `async def main` as a task of the event loop."""

    starting = False

    def __init__(self, main: Main, source: Source) -> None:
        self._main = main
        self._source = source
        self._task: asyncio.Task[None] | None = None

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        self._task = asyncio.create_task(self._run(context, on_end))

    def abandon(self) -> None:
        if self._task:
            self._task.cancel()

    def close(self) -> None:
        self.abandon()

    async def _run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        running = Running(context, self._source)
        RUNNING.set(running)
        try:
            result = ScriptResult(await _suspendable(self._main(G(context))))
        except BaseException as error:
            result = result_of(error, self._source)
        running.flush()
        on_end(result)


def make_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """A task factory under which the tasks that a script starts can suspend in `g`, as its `main` can."""
    if RUNNING.get() is None:
        return asyncio.Task(coroutine, loop=loop, **options)
    task = asyncio.Task(_suspendable(coroutine), loop=loop, **options)
    # A task that is cancelled before it starts would leave the coroutine unawaited, with a warning.
    task.add_done_callback(lambda _: coroutine.close())
    return task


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


def _import(source: Source, code: bytes) -> ModuleType:
    atexit.unregister(gc.freeze)  # A script's files must be flushed at exit, even those in a cycle.
    # Last on the path, so that a script called queue.py cannot hide the standard library's.
    sys.path += [str(folder) for folder in (source.path.parent, source.root) if str(folder) not in sys.path]
    name = f"guida_script:{source.name}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(source.path)
    try:
        exec(SourceFileLoader(name, module.__file__).source_to_code(code, module.__file__), vars(module))
    except (Exception, SystemExit) as error:
        raise SetupError(describe(error, source).message) from None
    return module


def _main_of(module: ModuleType, source: Source) -> Main:
    main: Main = getattr(module, "main", None)  # type: ignore[assignment]
    try:
        inspect.signature(main).bind(None)
    except (TypeError, ValueError):
        raise SetupError(f"{source.name}: a script needs `async def main(g)` or `def main(g)`") from None
    return main
