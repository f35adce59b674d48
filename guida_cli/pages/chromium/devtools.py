"""The DevTools protocol: one connection to a browser, and a session for each target on it."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

from guida_cli.formats.jsontext import dumps, loads

Event = dict[str, Any]
Listener = Callable[[Event], None]


class ProtocolError(Exception):
    """The browser refused a command, or the target has gone."""


class DevToolsConnection:
    def __init__(self, write: Callable[[list[str]], None]) -> None:
        self.ids = itertools.count(1)
        self.sessions: dict[str, DevToolsSession] = {}
        self.browser = DevToolsSession(self, "")
        self.on_foreign: Callable[[Event, bytes], None] | None = None
        """Gets each message for a session that is not guida's, parsed and as it came."""
        self._write = write
        self._unsent: list[str] = []

    def write(self, message: str) -> None:
        """What is sent in one turn of the loop reaches the browser in one piece."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(message)

    def receive(self, raw: bytes) -> None:
        message = loads(raw)
        if session := self.sessions.get(message.get("sessionId", "")):
            session.receive(message)
        elif self.on_foreign:
            self.on_foreign(message, raw)

    def _flush(self) -> None:
        messages, self._unsent = self._unsent, []
        self._write(messages)


class DevToolsSession:
    def __init__(self, connection: DevToolsConnection, id: str) -> None:
        self.id = id
        self.closed = False
        self.on_close: Callable[[], None] | None = None
        self._connection = connection
        self._address = {"sessionId": id} if id else {}
        self._answers: dict[int, asyncio.Future[Event]] = {}
        self._listeners: dict[str, list[Listener]] = {}
        self._children: dict[str, DevToolsSession] = {}
        connection.sessions[id] = self

    def send(self, method: str, params: Event | None = None) -> asyncio.Future[Event]:
        """Commands go out in order, whether or not they are awaited. A failure is a ProtocolError."""
        answer: asyncio.Future[Event] = asyncio.get_running_loop().create_future()
        if self.closed:
            _fail(answer, "the tab has been closed")
        else:
            self._answers[number := next(self._connection.ids)] = answer
            self._connection.write(
                dumps({"id": number, "method": method, "params": params or {}, **self._address})
            )
        return answer

    def on(self, event: str, listener: Listener) -> None:
        self._listeners.setdefault(event, []).append(listener)

    def attach_to_new(
        self, kinds: tuple[str, ...], listener: Callable[["DevToolsSession", Event], None]
    ) -> None:
        """Gives the listener each target of these kinds, with its info, before the target runs."""

        def on_attached(event: Event) -> None:
            child = self._children[event["sessionId"]] = DevToolsSession(self._connection, event["sessionId"])
            if event["targetInfo"]["type"] in kinds:
                listener(child, event["targetInfo"])
                child.send("Runtime.runIfWaitingForDebugger")
            else:
                self._children.pop(child.id).close()  # Playwright's session of the browser.

        def on_detached(event: Event) -> None:
            if child := self._children.pop(event["sessionId"], None):
                child.close()

        self.on("Target.attachedToTarget", on_attached)
        self.on("Target.detachedFromTarget", on_detached)
        settings = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        self.send("Target.setAutoAttach", settings | {"filter": [{"type": kind} for kind in kinds]})

    def let_go(self, child: "DevToolsSession") -> None:
        resumed = child.send("Runtime.runIfWaitingForDebugger")
        resumed.add_done_callback(lambda _: self.send("Target.detachFromTarget", {"sessionId": child.id}))

    def receive(self, message: Event) -> None:
        if "id" not in message:
            for listener in self._listeners.get(message["method"], ()):
                listener(message["params"])
        elif (answer := self._answers.pop(message["id"], None)) and not answer.done():
            if error := message.get("error"):
                _fail(answer, error["message"])
            else:
                answer.set_result(message["result"])

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        del self._connection.sessions[self.id]
        self._listeners.clear()
        while self._children:
            self._children.popitem()[1].close()
        while self._answers:
            _fail(self._answers.popitem()[1], "the tab has been closed")
        if self.on_close:
            self.on_close()


def _fail(answer: asyncio.Future[Any], why: str) -> None:
    if not answer.done():
        answer.set_exception(ProtocolError(why))
        answer.exception()  # Nobody has to await it.
