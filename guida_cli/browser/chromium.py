"""The browser, as the rest of guida sees it."""

import asyncio
from weakref import WeakSet

from guida_cli.browser.group import TabGroup
from guida_cli.browser.supervisor import Supervisor
from guida_cli.config.browser import BrowserOptions, Layout


class Chromium:
    """One to a guida process. Nothing starts until a tab is first needed."""

    def __init__(self, *, headed: bool = False) -> None:
        self.supervisor = Supervisor(headed=headed)
        self._groups: WeakSet[TabGroup] = WeakSet()

    def tabs(
        self, options: BrowserOptions, *, count: int, layout: Layout | None = None, clear: bool = False
    ) -> TabGroup:
        """Tabs that share cookies and storage. `clear` first closes pages that no worker is using."""
        if clear:
            for other in self._groups:
                other.close_strays()
        group = TabGroup(self.supervisor, options, count=count, layout=layout)
        self._groups.add(group)
        return group

    async def ready(self) -> None:
        """Returns at once, unless the browser is being replaced."""
        await self.supervisor.ready()

    async def version(self) -> str:
        return (await self.supervisor.process(images=True)).browser.version

    async def close(self) -> None:
        await asyncio.shield(self.supervisor.close())
