"""Keeps a working browser at hand: launches it once, and replaces it when it dies or wears out."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from guida_cli.pages.chromium.process import BrowserProcess, LaunchOptions
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable

T = TypeVar("T")

PAGES_PER_BROWSER = 5000
LONGEST_RECONNECT_PAUSE = 10


class Supervisor:
    """There is a browser for each kind in use. A remote one that drops is awaited for `patience` seconds."""

    def __init__(
        self, *, headed: bool, patience: float = 0, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self.headed = headed
        self.warn = warn
        self._patience = patience
        self.launches = 0
        self._current: dict[LaunchOptions, BrowserProcess] = {}
        self._running: set[BrowserProcess] = set()
        self._launching: dict[LaunchOptions, asyncio.Task[BrowserProcess]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._interruptions: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def process(self, kind: LaunchOptions) -> BrowserProcess:
        process = self._current.get(kind)
        if process and not self.is_spent(process):
            return process
        if self._closed:
            raise BrowserLost("the browser has been closed")
        # An item that is cancelled must not take the launch, which others wait for, down with it.
        return await asyncio.shield(self._launch(kind))

    def is_reconnecting(self, kind: LaunchOptions) -> bool:
        return bool(kind.endpoint) and kind in self._launching and kind in self._current

    def is_spent(self, process: BrowserProcess) -> bool:
        return process.dead or process.pages_loaded >= PAGES_PER_BROWSER

    def release(self, process: BrowserProcess) -> None:
        """Closes a spent browser once its last profile has left."""
        if process.dead or (self.is_spent(process) and not process.profiles):
            self._retire(process)

    def check(self, process: BrowserProcess) -> None:
        """Holds checkouts until a browser that seems frozen has answered or been replaced."""
        self.spawn(process.answers(), holds_checkouts=True)

    def spawn(self, work: Coroutine[Any, Any, T], *, holds_checkouts: bool = False) -> asyncio.Task[T]:
        """Runs work that no item's cancellation may cut short. Its failure is for whoever awaits it."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        for tasks in [self._tasks, self._interruptions] if holds_checkouts else [self._tasks]:
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return task

    async def ready(self) -> None:
        while self._interruptions:
            await asyncio.wait(self._interruptions)

    async def close(self) -> None:
        self._closed = True
        for task in self._launching.values():
            task.cancel()
        for process in list(self._running):
            self._retire(process)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=10)
        for task in self._tasks:
            task.cancel()

    def _launch(self, kind: LaunchOptions) -> asyncio.Task[BrowserProcess]:
        if kind not in self._launching:
            # A remote browser may be away for long, and only its own items should wait for it.
            again = kind in self._current and not kind.endpoint
            self._launching[kind] = self.spawn(self._start(kind), holds_checkouts=again)
        return self._launching[kind]

    async def _start(self, kind: LaunchOptions) -> BrowserProcess:
        try:
            try:
                process = await self._start_once(kind)
            except BrowserUnavailable as error:
                # A browser that was killed while it started is not one that cannot start.
                if self._closed:
                    raise
                dropped = self.is_reconnecting(kind)
                process = await (self._reconnect(kind, error) if dropped else self._start_once(kind))
        finally:
            del self._launching[kind]
        self._current[kind] = process
        self.launches += 1
        return process

    async def _reconnect(self, kind: LaunchOptions, error: BrowserUnavailable) -> BrowserProcess:
        self.warn(f"items wait, at no cost in attempts: {error}")
        give_up_at, pause = time.monotonic() + self._patience, 0.5
        while True:
            await asyncio.sleep(pause)
            try:
                return await self._start_once(kind)
            except BrowserUnavailable:
                if self._closed or time.monotonic() >= give_up_at:
                    del self._current[kind]  # Or the next item would wait all over again.
                    raise
            pause = min(2 * pause, LONGEST_RECONNECT_PAUSE)

    async def _start_once(self, kind: LaunchOptions) -> BrowserProcess:
        process = BrowserProcess(kind, headed=self.headed, on_death=self._replace)
        self._running.add(process)
        try:
            await process.launch()
        except BaseException:
            self._retire(process)
            raise
        return process

    def _replace(self, process: BrowserProcess) -> None:
        in_use = process.profiles and self._current.get(process.kind) is process
        if in_use and not self._closed:
            self._launch(process.kind)
        self._retire(process)

    def _retire(self, process: BrowserProcess) -> None:
        if process in self._running:
            self._running.remove(process)
            self.spawn(process.close())
