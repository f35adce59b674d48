"""The browser, as the rest of guida sees it."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from weakref import WeakSet

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.network.session import Session
from guida_cli.network.session_files import SessionFile
from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.chromium.group import TabGroup
from guida_cli.pages.chromium.process import Kind
from guida_cli.pages.chromium.supervisor import Supervisor


class Chromium:
    """One to a guida process. Nothing starts until a tab is first needed."""

    def __init__(
        self,
        *,
        headed: bool = False,
        session_folder: Path = Path(),
        patience: float = 0,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.supervisor = Supervisor(headed=headed, patience=patience, warn=warn)
        self._session_folder = session_folder
        self._sessions: dict[str, Session] = {}
        self._groups: WeakSet[TabGroup] = WeakSet()

    def tabs(
        self, options: BrowserOptions, *, count: int, layout: Layout | None = None, clear: bool = False
    ) -> TabGroup:
        """Tabs that share cookies and storage. `clear` first closes pages that no worker is using."""
        session = self.session(options)
        if clear:
            for other in self._groups:
                other.close_strays()
        group = TabGroup(self.supervisor, options, session, count=count, layout=layout, clear=clear)
        self._groups.add(group)
        return group

    def session(self, options: BrowserOptions) -> Session | None:
        """The sign-in that the options name. Raises UsageError if it has not been saved."""
        if not (name := options.session):
            return None
        file = SessionFile(self._session_folder, name)
        if name not in self._sessions or not file.path.exists():
            self._sessions[name] = Session(file, self.supervisor.warn)
        self._sessions[name].refresh()
        return self._sessions[name]

    async def ready(self) -> None:
        """Returns at once, unless the browser is being replaced."""
        await self.supervisor.ready()

    def absence(self, options: BrowserOptions) -> str | None:
        """Why work with these options should not start: its remote browser has dropped."""
        if options.endpoint and self.supervisor.is_reconnecting(Kind.of(options)):
            return f"reconnecting to the browser at {Endpoint(options.endpoint)}"
        return None

    async def version(self) -> str:
        return (await self.supervisor.process(Kind())).browser.version

    async def close(self) -> None:
        await asyncio.shield(self.supervisor.close())
        for session in self._sessions.values():
            await session.close()
