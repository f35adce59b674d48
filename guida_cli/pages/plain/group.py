"""A pool's plain tabs."""

from typing import Any

from guida_cli.network.identity import Identity
from guida_cli.pages.plain.readers import Readers
from guida_cli.pages.plain.tab import PlainTab


class PlainTabs:
    def __init__(self, identity: Identity, readers: Readers | None = None) -> None:
        self._readers = readers
        self._identity = identity
        self._tabs: dict[int, PlainTab] = {}

    def tab(self, index: int) -> PlainTab:
        if index not in self._tabs:
            self._tabs[index] = PlainTab(self._identity, self._readers)
        return self._tabs[index]

    async def storage(self) -> list[Any]:
        return []

    async def close(self) -> None:
        self._tabs.clear()
