"""Sparing a page its layout and painting, a third of its cost, until something depends on them.

Chromium draws no frames for a background tab. So an item's page starts as one, and render_suppressor.js
keeps it from noticing. It is drawn as soon as it asks for a frame or the script does more than read, and
half a second after it has been parsed in any case. Only the headless shell allows this.
"""

import asyncio

from guida_cli.pages.chromium.devtools import DevToolsSession
from guida_cli.pages.chromium.supervisor import Supervisor

MOST_SECONDS = 0.5


class RenderSuppressor:
    def __init__(self, devtools: DevToolsSession, supervisor: Supervisor) -> None:
        self.down = False
        self._devtools = devtools
        self._supervisor = supervisor
        self._hung = False
        self._timer: asyncio.TimerHandle | None = None

    async def hang(self) -> None:
        """Puts the window in the background, which shows only while its focus is not emulated."""
        found = await self._devtools.send("Browser.getWindowForTarget")
        bounds = {"windowState": "minimized"}
        await self._devtools.send(
            "Browser.setWindowBounds", {"windowId": found["windowId"], "bounds": bounds}
        )
        self._hung = True
        await self._move(down=True)

    async def lower(self) -> None:
        if self._hung:
            self.stop_timer()
            await self._move(down=True)

    def start_timer(self) -> None:
        """Once the page has been parsed."""
        if self.down:
            self.stop_timer()
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(MOST_SECONDS, lambda: self._supervisor.spawn(self.lift()))

    async def lift(self) -> None:
        self.stop_timer()
        await self._move(down=False)

    def stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def _move(self, *, down: bool) -> None:
        if down != self.down:
            self.down = down
            await self._devtools.send("Emulation.setFocusEmulationEnabled", {"enabled": not down})
