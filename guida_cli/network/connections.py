"""Connections and cookies for requests that no browser makes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import PermanentError
from guida_cli.network import urls
from guida_cli.network.session import Session

if TYPE_CHECKING:
    import aiohttp

MAX_BODY_BYTES = 64 * 1024 * 1024


class Connections:
    """An HTTP client with a pool's proxy, user agent, locale and session. It is opened on the first request."""

    def __init__(
        self, options: BrowserOptions, sign_in: Session | None, usual_headers: Mapping[str, str] | None = None
    ) -> None:
        wishes = {"User-Agent": options.user_agent, "Accept-Language": options.locale}
        self._headers = {**(usual_headers or {}), **{name: value for name, value in wishes.items() if value}}
        self._proxy = options.proxy
        self._sign_in = sign_in
        self._client: aiohttp.ClientSession | None = None

    @property
    def client(self) -> "aiohttp.ClientSession":
        self._client = self._client or self._open()
        return self._client

    def forget_cookies(self) -> None:
        if self._client:
            self._client.cookie_jar.clear()

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _open(self) -> "aiohttp.ClientSession":
        import aiohttp

        from guida_cli.network.session_jar import SessionJar

        # aiohttp would otherwise drop the cookies of a server that is known by its address.
        sign_in = self._sign_in
        jar = SessionJar(sign_in) if sign_in else aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=jar,
            headers=self._headers,
            proxy=self._proxy,
            timeout=aiohttp.ClientTimeout(),
            max_field_size=65536,
        )


async def body_of(response: "aiohttp.ClientResponse") -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_BODY_BYTES:
            where = urls.shown(str(response.url))
            raise PermanentError(f"{where} is larger than the limit of {MAX_BODY_BYTES >> 20} MiB")
    return b"".join(chunks)
