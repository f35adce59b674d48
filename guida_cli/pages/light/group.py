"""A pool's Lightpanda processes. An item borrows one, so there are only as many as have been busy at once."""

import asyncio
from typing import Any

from guida_cli.network.identity import Identity
from guida_cli.network.jar import Jar
from guida_cli.pages.light.page import LightPage
from guida_cli.pages.light.requests import ScriptCache

_LOADS_A_PROCESS = 1000
_IDLE_SECONDS = 10


class LightPages:
    def __init__(self, identity: Identity) -> None:
        self._options = identity.options
        self._scripts = ScriptCache()
        self._idle: dict[LightPage, asyncio.TimerHandle] = {}
        self._all: set[LightPage] = set()
        self._closing: set[asyncio.Task[Any]] = set()

    async def borrow(self, jar: Jar) -> LightPage:
        """Raises BrowserUnavailable."""
        while self._idle:
            page, timer = self._idle.popitem()
            timer.cancel()
            # Its local storage belongs with its cookies.
            if page.jar is jar and not page.is_lost:
                return page
            self.discard(page)
        page = LightPage(
            self._options.locale, jar, ScriptCache() if self._options.is_isolated else self._scripts
        )
        self._all.add(page)
        try:
            await page.open()
        except BaseException:
            self.discard(page)
            raise
        return page

    def give_back(self, page: LightPage) -> None:
        page.leave()
        if page.loads >= _LOADS_A_PROCESS or self._options.is_isolated:
            self.discard(page)
        else:
            self._idle[page] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.discard, page)

    def discard(self, page: LightPage) -> None:
        page.leave()
        self._all.discard(page)
        if timer := self._idle.pop(page, None):
            timer.cancel()
        closing = asyncio.create_task(page.process.kill())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for page in list(self._all):
            self.discard(page)
        await asyncio.gather(*self._closing)
