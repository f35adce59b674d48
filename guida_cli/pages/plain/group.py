"""A pool's plain tabs, and the cookies that they share."""

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.connections import Client, Connections
from guida_cli.network.robots import Robots
from guida_cli.network.session import Session
from guida_cli.pages.plain.fetch import HEADERS, IDLE_SECONDS
from guida_cli.pages.plain.tab import PlainTab


class PlainTabs:
    def __init__(self, options: BrowserOptions, sign_in: Session | None) -> None:
        self._robots = Robots(options.user_agent) if options.robots else None
        self._connections = Connections(options, sign_in, HEADERS, idle_seconds=IDLE_SECONDS)
        self._shared = None if options.is_isolated else Client(self._connections)
        self._tabs: dict[int, PlainTab] = {}

    def tab(self, index: int) -> PlainTab:
        if index not in self._tabs:
            client = self._shared or Client(self._connections)
            self._tabs[index] = PlainTab(client, self._robots, isolated=not self._shared)
        return self._tabs[index]

    async def close(self) -> None:
        await self._connections.close()
