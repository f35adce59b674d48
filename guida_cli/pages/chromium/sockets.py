"""The socket messages of a page that the script has acted on. The page holds each back until guida has noted it.

`scripts/watch_channels.js` has the page's side.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any
from weakref import WeakSet

from guida_cli.network.messages import Request
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.watch import SOCKET_MESSAGE

_BINDING = "__guidaAsks"
_DRY_RUN_FLAG = "__guidaIsDry"


class SocketGate:
    is_dry = False

    def __init__(
        self,
        may_leave: Callable[[Request], Coroutine[Any, Any, bool]],
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._may_leave = may_leave
        self._spawn = spawn
        self._known: WeakSet[DevToolsSession] = WeakSet()
        self._in_turn = asyncio.Lock()
        self._held = 0

    @property
    def is_holding(self) -> bool:
        return self._held > 0

    def close_on(self, session: DevToolsSession) -> asyncio.Future[Event]:
        """For the documents that the session has now. To cover later ones would take the Runtime domain."""
        if session not in self._known:
            self._known.add(session)
            session.on("Runtime.bindingCalled", lambda event: self._on_call(session, event))
        if self.is_dry:
            _bind(session, _DRY_RUN_FLAG)
        return _bind(session, _BINDING)

    def _on_call(self, session: DevToolsSession, event: Event) -> None:
        if event["name"] == _BINDING:
            self._held += 1
            self._spawn(self._decide(session, event))

    async def _decide(self, session: DevToolsSession, event: Event) -> None:
        may_leave = False
        async with self._in_turn:
            try:
                url, _, text = event["payload"].partition(" ")
                may_leave = await self._may_leave(
                    Request(SOCKET_MESSAGE, url, {}, text.encode(errors="replace"))
                )
            finally:
                self._held -= 1
                release = f"__guidaRelease({'true' if may_leave else 'false'})"
                session.send(
                    "Runtime.evaluate", {"expression": release, "contextId": event["executionContextId"]}
                )


def _bind(session: DevToolsSession, name: str) -> asyncio.Future[Event]:
    """The browser ignores a name that it has been given before."""
    session.send("Runtime.removeBinding", {"name": name})
    return session.send("Runtime.addBinding", {"name": name})
