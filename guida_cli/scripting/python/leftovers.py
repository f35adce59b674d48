"""Work that a Python script's `main` leaves behind: tasks, threads, timers, and coroutines never awaited.

Such work can write only through the run's `g`. So if nothing holds that once `main` has returned, the run is over.
"""

import gc
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from guida_cli.errors import UsageError
from guida_cli.scripting.errors import Source, is_guida_file
from guida_cli.scripting.python.running import RUNNING, Running

_NOT_YET_RUN = (CoroutineType, GeneratorType, AsyncGeneratorType)
POLL_SECONDS = 0.002
_GRACE_SECONDS = 1.0
_RUN = "__guida_run__"
_NEVER_AWAITED = "was never awaited"


class WorkerThread(threading.Thread):
    """A thread of guida's that runs scripts."""


class Leftovers:
    """One script's view of what its runs leave behind."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._keeps_g = False
        """The script keeps `g` for no work, as in a global. Only work that can be seen is then waited for."""

    def waits(self, running: Running, returned: object) -> Iterator[None]:
        """Yields for as long as the caller should wait. Raises the error of work that failed meanwhile."""
        if returned is not None and isinstance(returned, _NOT_YET_RUN):
            raise UsageError(
                f"main returned a {type(returned).__name__}, which never ran. "
                "Await it, and make main and its decorators `async def`, with no `yield`"
            )
        context, quiet_since = running.context, None
        while not (context.closed or running.error) and running.is_g_held():
            if place := self._visible_work(running):
                quiet_since = None
            elif self._keeps_g:
                break
            elif quiet_since is None:
                # A timer of the loop or a job in an executor's queue cannot be seen, but neither can a cycle.
                quiet_since = time.monotonic()
                gc.collect(1)
                continue
            elif time.monotonic() - quiet_since > _GRACE_SECONDS:
                self._keeps_g = True
            context.unfinished = place or self._source.name
            yield
        if running.error:
            context.unfinished = self._source.name
            raise running.error
        if not context.closed:
            context.unfinished, context.returned = None, True

    def _visible_work(self, running: Running) -> str | None:
        """The place of a task or thread that is still at work."""
        if running.tasks:
            return self._source.locate(running.tasks.values())
        frames = sys._current_frames()
        for thread in threading.enumerate():
            if isinstance(thread, WorkerThread) or thread is threading.main_thread():
                continue
            if isinstance(thread, threading.Timer) and not self._keeps_g:
                return self._source.name
            frame = frames.get(thread.ident or 0)
            while frame and not self._source.owns(frame.f_code.co_filename):
                frame = frame.f_back
            if frame:
                return self._source.locate([(frame.f_code.co_filename, frame.f_lineno)])
        return None


def own_place(source: Source, coroutine: Any) -> tuple[str, int] | None:
    """For a task factory: where the script's own code is starting a task, unless that only times something."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__package__") == "asyncio":
        frame = frame.f_back
    file = frame.f_code.co_filename
    code = getattr(coroutine, "cr_code", None)
    return (file, frame.f_lineno) if source.owns(file) and code and code.co_name != "sleep" else None


def note_error(running: Running, error: Exception) -> None:
    """Marks the error of a task with its run, for `fail_run`."""
    vars(error)[_RUN] = running


def fail_run(error: BaseException) -> bool:
    """Fails the run whose task ended with an error that nobody awaited. Returns whether that run is still going."""
    running = vars(error).get(_RUN)
    if not running or running.context.closed:
        return False
    running.error = running.error or error
    return True


@contextmanager
def failing_unawaited() -> Iterator[None]:
    """Turns Python's warning about a coroutine that was never awaited into the failure of the run that made it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("always", f"coroutine .* {_NEVER_AWAITED}", RuntimeWarning)
        show = warnings.showwarning

        def on_warning(message: Any, category: Any, file: str, line: int, *rest: Any, **more: Any) -> None:
            running = RUNNING.get()
            is_ours = running and (running.source.owns(file) or is_guida_file(file))
            if running and is_ours and str(message).endswith(_NEVER_AWAITED):
                place = running.source.locate([(file, line)])
                running.error = UsageError(f"{message} ({place}), so it never ran; is an await missing?")
            else:
                show(message, category, file, line, *rest, **more)

        warnings.showwarning = on_warning  # type: ignore[assignment]
        yield
