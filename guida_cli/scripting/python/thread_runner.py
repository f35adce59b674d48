"""Python scripts with a plain `def main`: each worker has a thread, and `g` blocks where it would await."""

import asyncio
import ctypes
import inspect
import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from guida_cli.errors import UsageError
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Source, Stopped
from guida_cli.scripting.python.importing import Main
from guida_cli.scripting.python.leftovers import POLL_SECONDS, Leftovers, WorkerThread
from guida_cli.scripting.python.runner import result_of
from guida_cli.scripting.python.running import RUNNING, Running
from guida_cli.scripting.runner import OnEnd, ScriptResult

_INTERRUPT_SECONDS = 0.1


class ThreadRunner:
    starting = False

    def __init__(self, main: Main, source: Source, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        self._main = main
        self._source = source
        self._thread: _ScriptThread | None = None

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        if self._thread is None:
            self._thread = _ScriptThread(self._main, self._source, self._leftovers)
            self._thread.start()
        self._thread.work.put((context, on_end))

    def abandon(self) -> None:
        if thread := self._thread:
            self.close()
            thread.interrupt()

    def close(self) -> None:
        if self._thread:
            self._thread.work.put(None)
            self._thread = None


class _ScriptThread(WorkerThread):
    def __init__(self, main: Main, source: Source, leftovers: Leftovers) -> None:
        super().__init__(name=source.name, daemon=True)
        self._leftovers = leftovers
        self.work: SimpleQueue[tuple[ExecutionContext, OnEnd] | None] = SimpleQueue()
        self._main = main
        self._source = source
        self._loop = asyncio.get_running_loop()
        self._awaited: set[Future[Any]] = set()

    def run(self) -> None:
        # The loop may have closed while an abandoned script was still blocked.
        with suppress(Stopped, RuntimeError):
            while work := self.work.get():
                context, on_end = work
                self._loop.call_soon_threadsafe(on_end, self._execute(context))

    def interrupt(self) -> None:
        """Raises `Stopped` in the thread until it ends. One that is blocked in a system call gets it on return."""
        for awaited in list(self._awaited):
            awaited.cancel()
        if not (self.is_alive() and self.ident):
            return
        if self._source.own_frame(sys._current_frames().get(self.ident)):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident), ctypes.py_object(Stopped))
        self._loop.call_later(_INTERRUPT_SECONDS, self.interrupt)

    def wait_for(self, coroutine: Any) -> Any:
        awaited = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        self._awaited.add(awaited)
        try:
            return awaited.result()
        finally:
            self._awaited.discard(awaited)

    def _execute(self, context: ExecutionContext) -> ScriptResult:
        running = Running(context, self._source)
        RUNNING.set(running)
        try:
            value = self._main(_Blocking(G(context), self))
            for _ in self._leftovers.waits(running, value):
                time.sleep(POLL_SECONDS)
            return ScriptResult(value)
        except BaseException as error:
            return result_of(error, self._source)
        finally:
            running.flush()


class _Blocking:
    """A namespace of `g` whose coroutines run on the event loop while the thread waits."""

    def __init__(self, namespace: object, thread: _ScriptThread) -> None:
        self._namespace = namespace
        self._thread = thread

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._namespace, name)
        if name == "page":
            raise UsageError("g.page() needs `async def main(g)`")
        if name in vars(self._namespace):
            return _Blocking(member, self._thread)
        if inspect.iscoroutinefunction(member):
            return lambda *values, **options: self._thread.wait_for(member(*values, **options))
        return member
