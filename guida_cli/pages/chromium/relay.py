"""Lets Playwright into a browser that guida owns, through the DevTools protocol alone.

Playwright gets a session of its own on guida's connection, and sees only the contexts that it is shown. When it asks
for a new context, it may be given one that guida has open, and so treats that as fully its own.
"""

import asyncio
import itertools
import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Protocol

from guida_cli.formats.jsontext import dumps, loads
from guida_cli.pages.chromium.devtools import DevToolsConnection, Event
from guida_cli.pages.chromium.socket_link import SocketLink

if TYPE_CHECKING:
    from websockets.asyncio.server import Server, ServerConnection
    from websockets.http11 import Request, Response

_FIRST_OWN_ID = 1_000_000_000


class Watcher(Protocol):
    """What guida must know, or decide, of Playwright's dealings with one of its pages."""

    def leaves_dialogs(self) -> bool: ...
    def note_routing(self) -> None: ...
    def note_extra_headers(self, headers: dict[str, str]) -> None: ...


class Relay:
    def __init__(self, connection: DevToolsConnection, on_close: Callable[[], None]) -> None:
        self.offered: str | None = None
        """The context that Playwright gets when it next asks for a new one."""
        self.shown: set[str] = set()
        self.kept: set[str] = set()
        """Contexts that Playwright may close for itself, and that stay open."""
        self.watchers: dict[str, Watcher] = {}
        """By target."""
        self._connection = connection
        self._on_close = on_close
        self._path = f"/{secrets.token_urlsafe(32)}"
        self._server: Server | None = None
        self._link: SocketLink | None = None
        self._root = ""
        self._targets: dict[str, str] = {}
        """The page that each of Playwright's sessions belongs to."""
        self._creating: set[int] = set()
        self._own_ids = itertools.count(_FIRST_OWN_ID)

    async def listen(self) -> str:
        """Returns the URL to connect to. It is good for one connection, after which the port closes."""
        from websockets.asyncio.server import serve

        self._root = (await self._connection.browser.send("Target.attachToBrowserTarget"))["sessionId"]
        self._connection.on_foreign = self._from_browser
        self._server = await serve(
            self._serve,
            "127.0.0.1",
            0,
            process_request=self._admit,
            compression=None,
            max_size=None,
            ping_interval=None,
            close_timeout=0,
        )
        return f"ws://127.0.0.1:{next(iter(self._server.sockets)).getsockname()[1]}{self._path}"

    def show(self, target_id: str) -> None:
        """Attaches Playwright to a page that was open before its context was shown."""
        if target_id not in self._targets.values():
            self._command("Target.attachToTarget", {"targetId": target_id, "flatten": True})

    async def close(self) -> None:
        if self._link:
            await self._link.close()
        if self._server:
            self._server.close()
            await asyncio.wait([asyncio.ensure_future(self._server.wait_closed())], timeout=1)

    def _admit(self, socket: "ServerConnection", request: "Request") -> "Response | None":
        is_expected = not self._link and secrets.compare_digest(request.path.encode(), self._path.encode())
        return None if is_expected else socket.respond(HTTPStatus.NOT_FOUND, "")

    async def _serve(self, socket: "ServerConnection") -> None:
        assert self._server
        self._link = SocketLink(socket)
        self._server.server.close()
        try:
            await self._link.run(self._from_playwright)
        finally:
            # Or each new page would wait for Playwright to let it run.
            self._connection.browser.send("Target.detachFromTarget", {"sessionId": self._root})
            self._on_close()

    def _from_playwright(self, raw: bytes) -> None:
        command = loads(raw)
        method, params, session = command["method"], command.get("params") or {}, command.get("sessionId")
        if session:
            if method == "Network.setExtraHTTPHeaders" and (watcher := self._watcher_of(session)):
                watcher.note_extra_headers(params["headers"])
            if method == "Fetch.enable" and (watcher := self._watcher_of(session)):
                watcher.note_routing()
            if method == "Browser.setWindowBounds" and self._watcher_of(session):
                return self._answer(command, {})
            return self._connection.write(raw.decode())
        if method == "Target.createBrowserContext" and self.offered:
            self.shown.add(context_id := self.offered)
            self.offered = None
            return self._answer(command, {"browserContextId": context_id})
        if method == "Target.createBrowserContext":
            self._creating.add(command["id"])
        elif method == "Target.disposeBrowserContext":
            self.shown.discard(params["browserContextId"])
            if params["browserContextId"] in self.kept:
                return self._answer(command, {})
        return self._connection.write(dumps(command | {"sessionId": self._root}))

    def _from_browser(self, message: Event, raw: bytes) -> None:
        if not (self._link and self._is_for_playwright(message)):
            return
        if message["sessionId"] != self._root:
            self._link.write([raw])
            return
        if message.get("id") in self._creating:
            self._creating.remove(message["id"])
            self.shown.add(message.get("result", {}).get("browserContextId", ""))
        del message["sessionId"]
        self._link.write([dumps(message)])

    def _is_for_playwright(self, message: Event) -> bool:
        session = message["sessionId"]
        match message.get("method"):
            case "Target.attachedToTarget":
                return self._admits_target(session, message["params"])
            case "Target.detachedFromTarget":
                return self._targets.pop(message["params"]["sessionId"], None) is not None
            case "Page.javascriptDialogOpening":
                watcher = self._watcher_of(session)
                return not watcher or watcher.leaves_dialogs()
        return bool(message.get("id", 0) < _FIRST_OWN_ID)

    def _admits_target(self, parent: str, event: Event) -> bool:
        info, session = event["targetInfo"], event["sessionId"]
        if parent != self._root or info["type"] == "browser":
            self._targets[session] = self._targets.get(parent, "")
        elif info.get("browserContextId") in self.shown:
            self._targets[session] = info["targetId"]
        else:
            self._command("Runtime.runIfWaitingForDebugger", {}, session)
            self._command("Target.detachFromTarget", {"sessionId": session})
        return session in self._targets

    def _watcher_of(self, session: str) -> Watcher | None:
        return self.watchers.get(self._targets.get(session, ""))

    def _answer(self, command: Event, result: Event) -> None:
        assert self._link
        address = {key: command[key] for key in ("id", "sessionId") if key in command}
        self._link.write([dumps(address | {"result": result})])

    def _command(self, method: str, params: Event, session: str = "") -> None:
        command = {
            "id": next(self._own_ids),
            "method": method,
            "params": params,
            "sessionId": session or self._root,
        }
        self._connection.write(dumps(command))
