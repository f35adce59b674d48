"""Requests without a browser."""

import asyncio
import os
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from guida_cli.network import urls
from guida_cli.network.connections import Connections, body_of
from guida_cli.network.reply import Reply

if TYPE_CHECKING:
    import aiohttp

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Response(Struct, frozen=True, rename="camel"):
    """A server's answer. Header names are in lower case."""

    status: int
    status_text: str
    ok: bool
    url: str
    headers: dict[str, str]
    body: str


class HttpClient(Connections):
    """What `g.http` sends its requests with."""

    async def request(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> Reply[Response]:
        import aiohttp

        if self._sign_in:
            await self._sign_in.hear_from_pages()
        hops, connected = 0, True

        def count_hop(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Any:
            nonlocal hops
            hops += 1
            return send(request)

        try:
            async with (
                asyncio.timeout(seconds),
                self.client.request(method, url, headers=headers, data=body, middlewares=[count_hop]) as raw,
            ):
                response = await _read(raw)
            return Reply(response, response.status, response.headers.get("retry-after"), hops > 1)
        except TimeoutError:
            why = f"no whole answer within {seconds * 1000:g} ms"
        except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError) as error:
            raise urls.refused(url, f"{urls.shown(str(error))} is not a valid http(s) URL") from None
        except aiohttp.TooManyRedirects:
            raise urls.unreachable(url, "too many redirects") from None
        except aiohttp.ClientError as error:
            why, connected = _reason(error), not isinstance(error, aiohttp.ClientConnectorError)
        return Reply(urls.unreachable(url, why), redirected=hops > 1, connected=connected)

    async def status_of(self, url: str, seconds: float) -> int | None:
        """Returns a URL's status, or None if nothing answers. It follows no redirect and reads no body."""
        import aiohttp

        try:
            async with asyncio.timeout(seconds), self.client.get(url, allow_redirects=False) as response:
                return response.status
        except (TimeoutError, aiohttp.ClientError):
            return None


async def _read(response: "aiohttp.ClientResponse") -> Response:
    from w3lib.encoding import resolve_encoding

    body = await body_of(response)
    headers: dict[str, str] = {}
    for name, value in response.headers.items():
        name = name.lower()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return Response(
        status=response.status,
        status_text=response.reason or _PHRASES.get(response.status, ""),
        ok=200 <= response.status < 300,
        url=str(response.url),
        headers=headers,
        body=body.decode(resolve_encoding(response.charset or "") or "utf-8", "replace"),
    )


def _reason(error: Exception) -> str:
    import aiohttp

    if isinstance(error, aiohttp.ClientResponseError):
        return f"{error.status} {error.message}"
    if type(error) is aiohttp.ClientConnectorError and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0)
    return str(error) or type(error).__name__
