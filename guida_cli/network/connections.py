"""Connections and cookies for requests that no browser makes."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import PermanentError
from guida_cli.network import urls
from guida_cli.network.reply import SAFE_METHODS
from guida_cli.network.session import Session

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

MAX_BODY_BYTES = 64 * 1024 * 1024
IDLE_SECONDS = 1.25
"""A POST is lost if the server closes the idle connection just then: gunicorn does at 2 s, uvicorn at 5 s."""


@dataclass(slots=True)
class Progress:
    """How far a request got."""

    connected: bool = False
    """Whether it had a connection to be written to, past any proxy's tunnel and the TLS handshake."""


class Connections:
    """Open connections with a pool's proxy, user agent and locale. Clients share them, and keep their own cookies."""

    def __init__(
        self,
        options: BrowserOptions,
        sign_in: Session | None,
        usual_headers: Mapping[str, str] | None = None,
        *,
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        wishes = {"User-Agent": options.user_agent, "Accept-Language": options.locale}
        self.sign_in = sign_in
        self._headers = {**(usual_headers or {}), **{name: value for name, value in wishes.items() if value}}
        self._proxy = options.proxy
        self._idle_seconds = idle_seconds
        self._connector: aiohttp.TCPConnector | None = None

    def open(self, jar: "aiohttp.CookieJar", *, traced: bool) -> "aiohttp.ClientSession":
        """Returns an aiohttp session that borrows the connections. Only a `traced` one reports its `Progress`."""
        import aiohttp

        self._connector = self._connector or aiohttp.TCPConnector(
            limit=0, keepalive_timeout=self._idle_seconds
        )
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            cookie_jar=jar,
            headers=self._headers,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(),
            max_field_size=65536,
            trace_configs=[_progress_trace()] if traced else [],
        )

    async def close(self) -> None:
        if self._connector:
            await self._connector.close()


class Client:
    """A cookie jar that starts with the session's cookies, and sends requests over shared connections."""

    reports_progress = False

    def __init__(self, connections: Connections) -> None:
        self.connections = connections

    async def send(
        self,
        method: str,
        url: "str | URL",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        progress: Progress | None = None,
    ) -> "aiohttp.ClientResponse":
        """Sends one request and follows no redirect. Only a safe method is sent again after a hang-up."""
        return await self._session.request(
            method,
            url,
            headers=headers,
            data=body,
            allow_redirects=False,
            middlewares=() if method in SAFE_METHODS else (_never_resend,),
            trace_request_ctx={"progress": progress or Progress()},
        )

    @cached_property
    def _session(self) -> "aiohttp.ClientSession":
        import aiohttp

        from guida_cli.network.session_jar import SessionJar

        # aiohttp would otherwise drop the cookies of a server that is known by its address.
        sign_in = self.connections.sign_in
        jar = SessionJar(sign_in) if sign_in else aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        session = self.connections.open(jar, traced=self.reports_progress)
        # It owns no connection, so there is nothing to close.
        weakref.finalize(self, session.detach)
        return session


async def _never_resend(
    request: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType"
) -> "aiohttp.ClientResponse":
    """aiohttp repeats a PUT or DELETE after these two errors, so it is shown their base class instead."""
    import aiohttp

    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error


@cache
def _progress_trace() -> "aiohttp.TraceConfig":
    import aiohttp

    async def on_connection(_session: object, context: SimpleNamespace, _details: object) -> None:
        context.trace_request_ctx["progress"].connected = True

    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(on_connection)
    trace.on_connection_reuseconn.append(on_connection)
    return trace


async def body_of(response: "aiohttp.ClientResponse") -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_BODY_BYTES:
            where = urls.shown(str(response.url))
            raise PermanentError(f"{where} is larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
    return b"".join(chunks)
