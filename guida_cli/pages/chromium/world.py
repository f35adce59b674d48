"""guida's isolated world in a frame. It shares the page's DOM, and none of the page's variables."""

import asyncio
import json

from guida_cli.formats.jsontext import dumps
from guida_cli.pages.chromium import sources
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.errors import PageError

NAME = "guida"

_BARE = -1
_DOCUMENT_WENT = (
    "navigated or closed",
    "context was destroyed",
    "Cannot find ",
    "No frame ",
    "does not belong",
)


class DocumentGone(PageError):
    """The page navigated while a script ran in it."""


class World:
    def __init__(self, session: DevToolsSession, frame_id: str, library: str | None = None) -> None:
        """With a `library`, the world is one that starts bare, and gets it with its first call."""
        self._library = library
        self.session = session
        self.frame_id = frame_id
        self._context: asyncio.Future[Event] | None = None
        self._has_forms: asyncio.Future[Event] | None = None
        """The context that has been given `sources.form_library`."""

    def forget(self) -> None:
        """The frame has a new document."""
        self._context = None

    async def call(self, name: str, *arguments: object) -> Event:
        """Calls a function of `sources.library`. See `call` in scripts/read.js for what comes back."""
        if name.startswith("forms.") and not (self._context and self._has_forms is self._context):
            await self._run(sources.form_library(), by_value=True)
            self._has_forms = self._context
        called = await self._run(f"guida.call(guida.{name}, {_values(arguments)})", by_value=True)
        outcome: Event = called["value"]
        return outcome

    async def handle(self, name: str, *arguments: object) -> Event:
        """As `call`, for a function that returns a node."""
        return await self._run(f"guida.{name}(...{_values(arguments)})", by_value=False)

    async def _run(self, expression: str, *, by_value: bool) -> Event:
        world = {"frameId": self.frame_id, "worldName": NAME}
        is_bare = self._library and not self._context
        context = self._context = self._context or self.session.send("Page.createIsolatedWorld", world)
        try:
            id = (context.result() if context.done() else await asyncio.shield(context))["executionContextId"]
            settings = {"contextId": id, "returnByValue": by_value}
            asked = (
                f"{self._library}, {expression}"
                if is_bare
                else f"globalThis.guida?.call ? {expression} : {_BARE}"
            )
            result = await evaluate(self.session, asked, settings)
            # A frame that has taken over the window of its first blank page has not been given the library.
            if result.get("value") == _BARE and self._context is context:
                result = await evaluate(
                    self.session, f"{self._library or sources.library()}, {expression}", settings
                )
        except (ProtocolError, DocumentGone) as error:
            if not (isinstance(error, DocumentGone) or _went(error)):
                raise
            if self._context is context:
                self._context = None
        # In a new process, the old world's id may be that of another world.
        if self._context is not context:
            raise DocumentGone("the page navigated while it was being read")
        return result


async def evaluate(session: DevToolsSession, expression: str, settings: Event | None = None) -> Event:
    """Returns DevTools' description of the awaited result. By default it runs in the page's own world."""
    request = {"expression": expression, "awaitPromise": True, "returnByValue": True, **(settings or {})}
    try:
        answer = await session.send("Runtime.evaluate", request)
    except ProtocolError as error:
        if _went(error):
            raise DocumentGone("the page navigated while the script was running in it") from None
        raise
    if thrown := answer.get("exceptionDetails"):
        exception = thrown.get("exception", {})
        text = exception.get("description") or str(exception.get("value", thrown["text"]))
        raise PageError(text.partition("\n")[0])
    result: Event = answer["result"]
    return result


def _values(arguments: tuple[object, ...]) -> str:
    return f"JSON.parse({json.dumps(dumps(arguments))})"


def _went(error: Exception) -> bool:
    return isinstance(error, ProtocolError) and any(sign in str(error) for sign in _DOCUMENT_WENT)
