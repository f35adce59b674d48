"""Runs the engine in a process that is guida's own: its event loop, signals, limits, folder and output."""

import asyncio
import os
import resource
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

import uvloop
from typer import Exit

from guida_cli.cli import watchdog
from guida_cli.config import env_file
from guida_cli.engine.engine import Engine, open_engine
from guida_cli.engine.runtime.runtime import Reporter, Runtime
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.times import span
from guida_cli.scripting.errors import Stopped
from guida_cli.scripting.python import leftovers, printing
from guida_cli.scripting.python.runner import make_task

T = TypeVar("T")

GRACE_SECONDS = 30.0
INTERRUPTED = 130
_SWITCH_SECONDS = 0.0005
"""After each statement the committer's thread waits this long for the GIL, if the loop is busy. The default is 5 ms."""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Process:
    def __init__(
        self, workspace: Workspace, reporter: Reporter, *, headed: bool = False, grace: float = GRACE_SECONDS
    ) -> None:
        self.workspace = workspace
        self.reporter = reporter
        self.interrupted = False
        """A signal asked guida to stop."""
        self.pool_error: UsageError | None = None
        """Why a pool could not go on."""
        self._headed = headed
        self._grace = grace

    def run(self, work: Callable[[Engine], Awaitable[T]]) -> T:
        """Opens the engine for `work`, and closes it afterwards. Call it from the main thread."""
        env_file.export(self.workspace.root)
        _ = self.workspace.config, self.workspace.db
        # Scripts run in the workspace's folder, wherever guida was started.
        os.chdir(self.workspace.root)
        _allow_many_files()
        sys.setswitchinterval(_SWITCH_SECONDS)
        loop = uvloop.new_event_loop()
        loop.set_task_factory(make_task)
        try:
            with printing.captured(), leftovers.failing_unawaited():
                return loop.run_until_complete(self._run(work))
        finally:
            loop.close()

    def exit(self, code: int) -> NoReturn:
        """Ends the command with that code, unless a pool's error or a signal calls for another."""
        raise self.pool_error or Exit(INTERRUPTED if self.interrupted else code)

    async def _run(self, work: Callable[[Engine], Awaitable[T]]) -> T:
        # Signals and watchdogs outlast the engine, since scripts may still be finishing while it closes.
        with ExitStack() as until_closed:
            try:
                async with open_engine(self.workspace, self.reporter, headed=self._headed) as engine:
                    runtime = engine.runtime
                    runtime.lifecycle.loop.set_exception_handler(partial(_on_stray_error, runtime))
                    until_closed.enter_context(
                        watchdog.watching(engine.executor.deadlines, runtime.housekeeper)
                    )
                    until_closed.enter_context(_handling_signals(partial(self._on_signal, engine)))
                    result = await work(engine)
            finally:
                await _cancel_leftover_tasks()
        self.pool_error = engine.pools.error
        return result

    def _on_signal(self, engine: Engine, number: int, _: object) -> None:
        """The first signal lets running work finish within the grace period. A second one cuts it off."""
        lifecycle = engine.runtime.lifecycle
        if self.interrupted:
            return lifecycle.stop(grace=0)
        self.interrupted, lifecycle.by_ctrl_c = True, number == signal.SIGINT
        self.workspace.db.stop_waiting()
        if engine.executor.deadlines.running:
            words = f"stopping: running work has {span(self._grace)} to finish; Ctrl-C again cuts it off now"
            lifecycle.loop.call_soon_threadsafe(self.reporter.warn, words)
        return lifecycle.stop(self._grace)


@contextmanager
def _handling_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    # Not the loop's own handlers, which cannot run while a script blocks the loop. Under nohup or a
    # shell's `&`, a signal comes ignored, and a hang-up stays so.
    wanted = [s for s in _STOP_SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, before in earlier.items():
            signal.signal(number, before)


def _on_stray_error(runtime: Runtime, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Logs the error of a task or callback that a script left behind."""
    error = context.get("exception")
    if error and not isinstance(error, Stopped) and not leftovers.fail_run(error):
        runtime.reporter.warn(f"{context['message']}: {error!r}")


async def _cancel_leftover_tasks() -> None:
    """A script can ignore cancellation, so the wait is short."""
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=1)


def _allow_many_files() -> None:
    """Each JavaScript worker takes five descriptors, and macOS starts a process with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(10240, hard % 2**63)), hard))
