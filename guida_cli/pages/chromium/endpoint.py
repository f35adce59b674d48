"""A Chromium that runs elsewhere, and is not guida's to end."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Callable
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from guida_cli.config.browser import BrowserOptions
from guida_cli.formats.jsontext import loads
from guida_cli.network.client import Client
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Request
from guida_cli.pages.chromium.devtools import DevToolsConnection, DevToolsSession
from guida_cli.pages.chromium.socket_link import SocketLink
from guida_cli.pages.errors import BrowserUnavailable, reason

CONNECT_SECONDS = 20
_SECRET_NAME = re.compile("token|key|secret|pass|auth", re.IGNORECASE)
_LIKE_A_TOKEN = 16
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Endpoint:
    pid = None

    def __init__(self, url: str) -> None:
        self._socket: SocketLink | None = None
        self._parts = urlsplit(url)
        self._credentials, _, self._host = self._parts.netloc.rpartition("@")

    def __str__(self) -> str:
        return f"{self._parts.scheme}://{self._host}"

    @property
    def secrets(self) -> set[str]:
        """Not every value: masking that of `headless=true` would garble the log."""
        parts = self._parts
        found = {parts.password or parts.username or ""}
        found |= {step for step in parts.path.split("/") if len(step) >= _LIKE_A_TOKEN}
        for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
            if _SECRET_NAME.search(name) or len(value) >= _LIKE_A_TOKEN:
                found.add(value)
        return (found | set(map(unquote, found))) - {""}

    async def connect(self, on_close: Callable[[], None]) -> DevToolsConnection:
        from websockets.asyncio.client import connect

        headers = {}
        if self._credentials:
            pair = self._credentials if ":" in self._credentials else f"{self._credentials}:"
            headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(pair)).decode()}"
        async with asyncio.timeout(CONNECT_SECONDS):
            url = await self._socket_url(headers)
            socket = await connect(
                url,
                additional_headers=headers,
                proxy=None if self._parts.hostname in _LOOPBACK else True,
                max_size=None,
                open_timeout=None,
                ping_interval=None,
                close_timeout=1,
            )
        self._socket = SocketLink(socket)
        connection = DevToolsConnection(self._socket.write)
        self._listening = asyncio.create_task(self._socket.run(connection.receive))
        self._listening.add_done_callback(lambda _: on_close())
        return connection

    async def close(self) -> None:
        """The browser drops guida's profiles with the connection."""
        if self._socket:
            await self._socket.close()

    async def _socket_url(self, headers: dict[str, str]) -> str:
        parts = self._parts._replace(netloc=self._host)
        if parts.scheme.startswith("ws"):
            return parts.geturl()
        identity, url = (
            Identity(BrowserOptions()),
            parts._replace(path=f"{parts.path.rstrip('/')}/json/version"),
        )
        try:
            answer = await Client(identity).fetch(
                Request("GET", url.geturl(), headers), is_script_request=True
            )
        finally:
            await identity.close()
        if answer.status != 200:
            raise ConnectionError(f"it answered {answer.status}")
        return str(loads(answer.body)["webSocketDebuggerUrl"])

    def unavailable(self, error: Exception) -> BrowserUnavailable:
        why = re.sub(r"\b(http|ws)s?://\S+", "it", reason(error)).rstrip(". ")
        return BrowserUnavailable(
            f"cannot connect to the browser at {self}: {why}. Check that it runs, and check browser.endpoint."
        )


async def close_existing_tabs(devtools: DevToolsSession) -> None:
    """Only in the browser's own profile: the others belong to pools, perhaps on other machines."""
    targets = (await devtools.send("Target.getTargets"))["targetInfos"]
    blank = (await devtools.send("Target.createTarget", {"url": "about:blank"}))["targetId"]
    # That tab stays, since a browser may end with its last one.
    own = (await devtools.send("Target.getTargetInfo", {"targetId": blank}))["targetInfo"]["browserContextId"]
    for target in targets:
        if target["type"] == "page" and target["browserContextId"] == own:
            await devtools.send("Target.closeTarget", {"targetId": target["targetId"]})
