"""An item's first navigation in a reused window, while the previous item's page is still running."""

import asyncio

from guida_cli.pages.chromium.devtools import ProtocolError
from guida_cli.pages.chromium.frame import INTERRUPTED
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.world import evaluate
from guida_cli.pages.errors import PageError

STUCK_SECONDS = 1.5

_CAME_BACK = "performance.getEntriesByType('navigation')[0]?.type === 'back_forward'"


class Interference(PageError):
    """The previous item's page may have had a hand in this one. A fresh window is free of it."""


class Handover:
    """Stops the old page if it will not let go, and then puts it out of reach of going back."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._navigations = window.frame.navigations
        self._timer: asyncio.TimerHandle | None = None
        self._stopping = False

    async def __aenter__(self) -> None:
        if self._window.inherited:
            self._watch()

    async def __aexit__(self, _kind: object, failure: BaseException | None, _traceback: object) -> None:
        if not self._timer:
            return
        self._timer.cancel()
        self._timer = None
        interfered = INTERRUPTED in str(failure)
        if not failure:
            interfered = self._stopping or not await self._forget_old_page()
        if interfered:
            raise Interference("the previous item's page got in the way")

    def _watch(self) -> None:
        supervisor = self._window.supervisor
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(STUCK_SECONDS, lambda: supervisor.spawn(self._stop_old_script()))

    async def _stop_old_script(self) -> None:
        """A slow server looks the same from here, and then this does nothing."""
        if self._window.frame.navigations == self._navigations:
            self._stopping = True
            await self._window.devtools.send("Runtime.terminateExecution")
            # If the new page arrived meanwhile, the script that was stopped may have been its own.
            if self._timer and self._window.frame.navigations == self._navigations:
                self._stopping = False
                self._watch()

    async def _forget_old_page(self) -> bool:
        """False if the new page went back to it first."""
        window = self._window
        try:
            await window.forget_earlier_items()
            if window.frame.navigations <= self._navigations + 1:
                return True
            return not (await evaluate(window.devtools, _CAME_BACK))["value"]
        except (ProtocolError, PageError):
            return False
