"""A pool's plain tabs, and the cookies that they share."""

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.connections import Connections
from guida_cli.network.robots import Robots
from guida_cli.network.session import Session
from guida_cli.pages.plain.fetch import HEADERS
from guida_cli.pages.plain.tab import PlainTab


class PlainTabs:
    def __init__(self, options: BrowserOptions, sign_in: Session | None) -> None:
        self._options = options
        self._sign_in = sign_in
        self._robots = Robots(options.user_agent) if options.robots else None
        self._shared = self._connect() if options.isolation == "shared" else None
        self._tabs: dict[int, PlainTab] = {}

    def tab(self, index: int) -> PlainTab:
        if index not in self._tabs:
            connections = self._shared or self._connect()
            self._tabs[index] = PlainTab(connections, self._robots, isolated=not self._shared)
        return self._tabs[index]

    async def close(self) -> None:
        for connections in {tab.connections for tab in self._tabs.values()}:
            await connections.close()

    def _connect(self) -> Connections:
        return Connections(self._options, self._sign_in, HEADERS)
