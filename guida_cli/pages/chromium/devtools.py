"""A page's DevTools session: straight through the driver's tap where there is one, else through Playwright."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from guida_cli.formats.jsontext import dumps, loads

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Page

Listener = Callable[[dict[str, Any]], None]

_CLOSED = "Target page, context or browser has been closed"


class DevTools(Protocol):
    def send(self, method: str, params: dict[str, Any] | None = None) -> asyncio.Future[dict[str, Any]]:
        """Commands go out in order, whether or not they are awaited. A failure is a Playwright Error."""

    def on(self, event: str, listener: Listener) -> None: ...


class Relayed:
    """For a remote browser."""

    def __init__(self, session: "CDPSession") -> None:
        self._session = session

    def send(self, method: str, params: dict[str, Any] | None = None) -> asyncio.Future[dict[str, Any]]:
        answer = asyncio.ensure_future(self._session.send(method, params))
        answer.add_done_callback(lambda _: answer.cancelled() or answer.exception())
        return answer

    def on(self, event: str, listener: Listener) -> None:
        self._session.on(event, listener)


class Line:
    """The socket to tap.js, which all of a browser's direct sessions share."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.sessions: dict[str, Direct] = {}
        # Negative, so that Playwright cannot take an answer to a closed session for one of its own.
        self.ids = itertools.count(-10_000, -1)
        self._writer = writer
        self._unsent: list[str] = []

    async def divert(self, session: "CDPSession", page: "Page") -> "Direct":
        id = (await session.send("guida.divert"))["sessionId"]
        direct = self.sessions[id] = Direct(self, id)
        page.on("close", lambda _: direct.close())
        if page.is_closed():
            direct.close()
        return direct

    def write(self, text: str) -> None:
        """What is sent in one turn of the loop reaches the browser in one piece."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent.append(f"{text}\0")

    async def listen(self, reader: asyncio.StreamReader) -> None:
        """Until the driver ends."""
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                while True:
                    message = loads((await reader.readuntil(b"\0"))[:-1])
                    if session := self.sessions.get(message["sessionId"]):
                        session.receive(message)
        finally:
            for session in list(self.sessions.values()):
                session.close()

    def _flush(self) -> None:
        texts, self._unsent = self._unsent, []
        if not self._writer.is_closing():
            self._writer.write("".join(texts).encode())


class Direct:
    def __init__(self, line: Line, id: str) -> None:
        self._line = line
        self._id = id
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._listeners: dict[str, Listener] = {}

    def send(self, method: str, params: dict[str, Any] | None = None) -> asyncio.Future[dict[str, Any]]:
        answer: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        if self._id not in self._line.sessions:
            _fail(answer, _CLOSED)
        else:
            self._answers[number := next(self._line.ids)] = answer
            self._line.write(
                dumps({"id": number, "method": method, "params": params or {}, "sessionId": self._id})
            )
        return answer

    def on(self, event: str, listener: Listener) -> None:
        self._listeners[event] = listener
        self._line.write(event)

    def receive(self, message: dict[str, Any]) -> None:
        if "id" not in message:
            if listener := self._listeners.get(message["method"]):
                listener(message["params"])
        elif (answer := self._answers.pop(message["id"], None)) and not answer.done():
            if error := message.get("error"):
                _fail(answer, error["message"])
            else:
                answer.set_result(message["result"])

    def close(self) -> None:
        self._line.sessions.pop(self._id, None)
        while self._answers:
            _fail(self._answers.popitem()[1], _CLOSED)


def _fail(answer: asyncio.Future[Any], why: str) -> None:
    from playwright.async_api import Error

    if not answer.done():
        answer.set_exception(Error(why))
        answer.exception()  # Nobody has to await it.
