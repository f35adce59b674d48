"""The runtime's background tasks, and its shutdown."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class Lifecycle:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.is_stopping = False
        """Once true, no new work starts."""
        self.stopping = asyncio.Event()
        """Set soon after `is_stopping`, for tasks to wait on."""
        self.cut_off_at = float("inf")
        """When work that is still running is interrupted, on the monotonic clock."""
        self.by_ctrl_c = False
        self.failure: BaseException | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def stop(self, grace: float = float("inf")) -> None:
        """Gives running work `grace` seconds to finish. Safe from any thread, and from a signal handler."""
        self.is_stopping = True
        self.cut_off_at = min(self.cut_off_at, time.monotonic() + grace)
        self.loop.call_soon_threadsafe(self.stopping.set)

    def fail(self, error: BaseException) -> None:
        """Stops at once, because guida itself cannot go on. Safe from any thread."""
        self.failure = self.failure or error
        self.stop(grace=0)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs part of guida in the background. If it raises, the runtime fails."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(self.fail_on_error)
        return task

    def fail_on_error(self, finished: asyncio.Future[Any]) -> None:
        """A callback for a future that nobody awaits."""
        if not finished.cancelled() and (error := finished.exception()):
            self.fail(error)

    async def sleep(self, seconds: float) -> bool:
        """Sleeps, but not past a stop. Returns whether work may go on."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopping.wait(), seconds)
        return not self.is_stopping

    async def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
