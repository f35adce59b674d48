"""Requests without a browser."""

import asyncio
import os
import re
from http import HTTPStatus
from typing import TYPE_CHECKING

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.masking import excerpt
from guida_cli.network import redirects, urls
from guida_cli.network.connections import Client, Progress, body_of
from guida_cli.network.reply import Reply

if TYPE_CHECKING:
    import aiohttp

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Response(Struct, frozen=True, rename="camel"):
    """A server's answer. Header names are in lower case."""

    status: int
    status_text: str
    ok: bool
    url: str
    headers: dict[str, str]
    body: str


class HttpClient(Client):
    """What `g.http` sends its requests with."""

    reports_progress = True

    async def request(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, seconds: float
    ) -> Reply[Response]:
        """Sends a request and follows its redirects."""
        import aiohttp

        if self.connections.sign_in:
            await self.connections.sign_in.hear_from_pages()
        hop, progress, redirected = redirects.Request(method, url, headers, body), Progress(), False
        try:
            async with asyncio.timeout(seconds):
                for _ in range(redirects.MOST_HOPS):
                    async with await self.send(hop.method, hop.url, hop.headers, hop.body, progress) as raw:
                        if raw.status not in redirects.STATUSES or not raw.headers.get("Location"):
                            response = await _read(raw)
                            return Reply(
                                response, raw.status, response.headers.get("retry-after"), redirected
                            )
                        hop, redirected = hop.redirected(raw.status, raw.headers["Location"]), True
            raise urls.unreachable(url, "too many redirects")
        except TimeoutError:
            why = f"no {'whole answer' if progress.connected else 'connection'} within {seconds * 1000:g} ms"
        except (aiohttp.InvalidURL, UnicodeError):
            raise urls.refused(url, f"{urls.shown(hop.url)} is not a valid http(s) URL") from None
        except aiohttp.ClientError as error:
            why = _reason(error)
        return Reply(urls.unreachable(url, why), redirected=redirected, connected=progress.connected)

    async def status_of(self, url: str, seconds: float) -> int | None:
        """Returns a URL's status, or None if nothing answers. It follows no redirect and reads no body."""
        import aiohttp

        try:
            async with asyncio.timeout(seconds), await self.send("GET", url) as response:
                return response.status
        except (TimeoutError, aiohttp.ClientError):
            return None


def check_request(method: str, url: str, headers: dict[str, str]) -> None:
    """Refuses a request that cannot be sent. Once an attempt has begun, an exception counts as a possible effect."""
    from yarl import URL

    try:
        target = URL(url)
        (target.raw_host or "").encode("idna")
    except ValueError:
        raise urls.refused(url, "its host is malformed") from None
    if not _TOKEN.fullmatch(method):
        raise UsageError(f"{excerpt(method)} is not an HTTP method, such as PUT")
    for name, value in headers.items():
        if _CONTROL.search(name + value):
            raise UsageError(f"the header {excerpt(name)} holds a line break or another control character")
    if "Authorization" in headers and (target.user or target.password):
        raise UsageError("a request takes an Authorization header or a user in its URL, not both")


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
