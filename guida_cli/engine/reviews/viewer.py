"""A reviewer's browser windows. Each shows one item's page, and is used again for a later item."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from guida_cli.errors import GuidaError
from guida_cli.pages.chromium.tab import Tab
from guida_cli.pages.chromium.window import Window

_LOAD_MILLISECONDS = 30_000
_READY_SECONDS = 20
_WORLD = "guida-review"


class Owner(Protocol):
    def window_opened(self) -> None: ...
    def page_loaded(self) -> None: ...
    def key_pressed(self, viewer: "Viewer", key: str) -> None: ...


class Viewer:
    def __init__(self, tab: Tab, owner: Owner) -> None:
        self.tab = tab
        self.loading = False
        self.trouble: str | None = None
        self._owner = owner
        self._visiting = False
        self._listening: Window | None = None
        self._work: asyncio.Task[None] | None = None

    def show(self, url: str | None) -> None:
        """Returns at once. With no URL the window goes blank, so that it shows no other item's page."""
        # Only a visit is cut short. A window that was interrupted while going blank would be replaced.
        if self._work and self._visiting:
            self._work.cancel()
        self.loading, self.trouble = url is not None, None
        self._work = asyncio.create_task(self._load(url, self._work))

    async def loaded(self) -> None:
        while self._work and not self._work.done():
            await asyncio.wait([self._work])

    async def raise_window(self) -> None:
        if (window := self.tab.window) and window.usable:
            with suppress(GuidaError):
                async with window.guard():
                    await window.devtools.send("Page.bringToFront")

    async def _load(self, url: str | None, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await asyncio.wait([earlier])
        trouble = None
        try:
            await self._get_ready(needs_window=url is not None)
            if url and self._is_latest():
                trouble = await self._visit(url)
        except GuidaError as error:
            trouble = str(error)
        if self._is_latest():
            self.loading, self.trouble = False, trouble
            self._owner.page_loaded()

    async def _get_ready(self, *, needs_window: bool) -> None:
        """Readies the window for a page. One that hangs is replaced, once, since later items wait behind it."""
        for discard in (False, True):
            with suppress(TimeoutError):
                async with asyncio.timeout(_READY_SECONDS):
                    await self.tab.finish(discard=discard)
                    if needs_window or self.tab.window:
                        await self._blank()
                    return
        raise GuidaError("the browser does not answer")

    def _is_latest(self) -> bool:
        return self._work is asyncio.current_task()

    async def _visit(self, url: str) -> str | None:
        self._visiting = True
        try:
            visit = await self.tab.navigate(url, timeout=_LOAD_MILLISECONDS, allow_error_status=True)
        finally:
            self._visiting = False
        return f"it answered {visit.status}" if visit.status >= 400 else None

    async def _blank(self) -> None:
        """Clears the window, which would otherwise show the previous item until a slow page arrives."""
        async with self.tab.showing() as window:
            if window is not self._listening:
                await self._listen(window)
                self._listening = window
                self._owner.window_opened()

    async def _listen(self, window: Window) -> None:
        """Makes the shortcuts work in the window too, since it takes the keyboard when it comes to the front."""
        source = Path(__file__).with_name("keys.js").read_text(encoding="utf-8")
        send = window.devtools.send
        await send("Runtime.enable")
        await send("Runtime.addBinding", {"name": "guidaKey", "executionContextName": _WORLD})
        await send(
            "Page.addScriptToEvaluateOnNewDocument",
            {"source": source, "worldName": _WORLD, "runImmediately": True},
        )
        window.devtools.on("Runtime.bindingCalled", self._on_binding)

    def _on_binding(self, call: dict[str, str]) -> None:
        if call["name"] == "guidaKey":
            self._owner.key_pressed(self, call["payload"])
