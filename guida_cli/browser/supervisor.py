"""Keeps a working browser at hand: launches it once, and replaces it when it dies or wears out."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from guida_cli.browser.errors import BrowserLost, BrowserUnavailable
from guida_cli.browser.process import BrowserProcess

T = TypeVar("T")

PAGES_PER_BROWSER = 5000


class Supervisor:
    """Images are a setting of the whole process, so there is a browser for each value in use."""

    def __init__(self, *, headed: bool) -> None:
        self.headed = headed
        self.launches = 0
        self._current: dict[bool, BrowserProcess] = {}
        self._running: set[BrowserProcess] = set()
        self._launching: dict[bool, asyncio.Task[BrowserProcess]] = {}
        self._one_launch_at_a_time = asyncio.Lock()
        self._chores: set[asyncio.Task[Any]] = set()
        self._interruptions: set[asyncio.Task[Any]] = set()
        self._closed = False

    async def process(self, *, images: bool) -> BrowserProcess:
        process = self._current.get(images)
        if process and not self.is_spent(process):
            return process
        if self._closed:
            raise BrowserLost("the browser has been closed")
        # An item that is cancelled must not take the launch, which others wait for, down with it.
        return await asyncio.shield(self._launch(images))

    def is_spent(self, process: BrowserProcess) -> bool:
        return process.dead or process.pages_loaded >= PAGES_PER_BROWSER

    def release(self, process: BrowserProcess) -> None:
        """Closes a spent browser once its last profile has left."""
        if process.dead or (self.is_spent(process) and not process.profiles):
            self._retire(process)

    def check(self, process: BrowserProcess) -> None:
        """Holds checkouts until a browser that seems frozen has answered or been replaced."""
        self.chore(process.answers(), holds_checkouts=True)

    def chore(self, work: Coroutine[Any, Any, T], *, holds_checkouts: bool = False) -> asyncio.Task[T]:
        """Runs work that no item's cancellation may cut short. Its failure is for whoever awaits it."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        for tasks in [self._chores, self._interruptions] if holds_checkouts else [self._chores]:
            tasks.add(task)
            task.add_done_callback(tasks.discard)
        return task

    async def ready(self) -> None:
        while self._interruptions:
            await asyncio.wait(self._interruptions)

    async def close(self) -> None:
        self._closed = True
        # A launch is given a moment to end: a driver that is cut off halfway cannot be told to stop.
        if self._launching:
            await asyncio.wait(self._launching.values(), timeout=3)
        for task in self._launching.values():
            task.cancel()
        for process in list(self._running):
            self._retire(process)
        if self._chores:
            await asyncio.wait(self._chores, timeout=10)
        for task in self._chores:
            task.cancel()

    def _launch(self, images: bool) -> asyncio.Task[BrowserProcess]:
        if images not in self._launching:
            again = images in self._current
            self._launching[images] = self.chore(self._start(images), holds_checkouts=again)
        return self._launching[images]

    async def _start(self, images: bool) -> BrowserProcess:
        try:
            async with self._one_launch_at_a_time:
                try:
                    process = await self._start_once(images)
                except BrowserUnavailable:
                    # A browser that was killed while it started is not one that cannot start.
                    if self._closed:
                        raise
                    process = await self._start_once(images)
        finally:
            del self._launching[images]
        self._current[images] = process
        self.launches += 1
        return process

    async def _start_once(self, images: bool) -> BrowserProcess:
        process = BrowserProcess(headed=self.headed, images=images, on_death=self._replace)
        self._running.add(process)
        try:
            await process.launch()
        except BaseException:
            self._retire(process)
            raise
        return process

    def _replace(self, process: BrowserProcess) -> None:
        in_use = process.profiles and self._current.get(process.images) is process
        if in_use and not self._closed:
            self._launch(process.images)
        self._retire(process)

    def _retire(self, process: BrowserProcess) -> None:
        if process in self._running:
            self._running.remove(process)
            self.chore(process.close())
