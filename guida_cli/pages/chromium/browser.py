"""The browser, as the rest of guida sees it."""

import asyncio
from collections.abc import Callable
from weakref import WeakSet

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.chromium.group import TabGroup
from guida_cli.pages.chromium.process import LaunchOptions
from guida_cli.pages.chromium.supervisor import Supervisor


class Chromium:
    """One to a guida process. Nothing starts until a tab is first needed."""

    def __init__(
        self, *, headed: bool = False, patience: float = 0, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self.supervisor = Supervisor(headed=headed, patience=patience, warn=warn)
        self._groups: WeakSet[TabGroup] = WeakSet()

    def tabs(
        self, identity: Identity, *, count: int, layout: Layout | None = None, clear: bool = False
    ) -> TabGroup:
        """Tabs that share cookies and storage. `clear` first closes pages that no worker is using."""
        if clear:
            for other in self._groups:
                other.close_strays()
        group = TabGroup(self.supervisor, identity, count=count, layout=layout, clear=clear)
        self._groups.add(group)
        return group

    async def ready(self) -> None:
        """Returns at once, unless the browser is being replaced."""
        await self.supervisor.ready()

    def absence(self, options: BrowserOptions) -> str | None:
        """Why work with these options should not start: its remote browser has dropped."""
        if options.endpoint and self.supervisor.is_reconnecting(LaunchOptions.of(options)):
            return f"reconnecting to the browser at {Endpoint(options.endpoint)}"
        return None

    async def version(self) -> str:
        return (await self.supervisor.process(LaunchOptions())).version

    async def try_out(self) -> None:
        """Opens a tab, reads it and lets Playwright at it. Raises the GuidaError that a script would get."""
        group = self.tabs(Identity(BrowserOptions()), count=1)
        try:
            await group.tab(0).wait_until_stable(10_000)
            await group.tab(0).page()
        finally:
            await group.close()

    async def close(self) -> None:
        await asyncio.shield(self.supervisor.close())
