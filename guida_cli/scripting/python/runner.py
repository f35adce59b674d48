"""Python scripts: `async def main` runs on guida's event loop, and a plain `def` on a thread."""

import asyncio
import atexit
import gc
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType
from typing import Any

from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError, Source, Stopped, describe
from guida_cli.scripting.python.printing import RUNNING, Running
from guida_cli.scripting.scripts import OnEnd, ScriptResult, ScriptRunner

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
            ended = ScriptResult(await self._main(G(context)))
        except BaseException as error:
            ended = ended_by(error, self._source)
        running.flush()
        on_end(ended)


def ended_by(error: BaseException, source: Source) -> ScriptResult:
    if isinstance(error, Stopped):
        sys.settrace(None)
    if isinstance(error, SystemExit) and not error.code:
        return ScriptResult()
    return ScriptResult(failure=describe(error, source))


def stop_at(frame: FrameType | None, source: Source) -> None:
    """From a signal handler: raises in a script that is holding the event loop, if that is safe here."""
    if not (own := source.frame_in_charge(frame)):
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
