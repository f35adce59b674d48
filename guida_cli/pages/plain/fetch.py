"""Sends a GET as the browser does, and gives network failures the browser's names."""

import errno
from dataclasses import dataclass

import ada_url
import aiohttp
from yarl import URL

from guida_cli.network.connections import Client, body_of
from guida_cli.network.redirects import MOST_HOPS, STATUSES
from guida_cli.network.robots import Answer
from guida_cli.network.urls import refused, unreachable

HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; guida)",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
}
IDLE_SECONDS = 15
"""A GET that meets a closed connection is sent again, so idle ones can be kept for longer than `g.http` keeps them."""

# The Fetch Standard's bad ports: a link must not be able to make guida talk to a mail or print server.
_BAD_PORTS = frozenset(
    {0, 1, 7, 9, 11, 13, 15, 17, 19, 20, 21, 22, 23, 25, 37, 42, 43, 53, 69, 77, 79, 87, 95}
    | {101, 102, 103, 104, 109, 110, 111, 113, 115, 117, 119, 123, 135, 137, 139, 143, 161, 179, 389, 427}
    | {465, 512, 513, 514, 515, 526, 530, 531, 532, 540, 548, 554, 556, 563, 587, 601, 636, 989, 990, 993}
    | {995, 1719, 1720, 1723, 2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, 6665, 6666, 6667, 6668, 6669}
    | {6679, 6697, 10080}
)
_FAILURES: dict[type[Exception], str] = {
    aiohttp.ClientProxyConnectionError: "PROXY_CONNECTION_FAILED",
    aiohttp.ClientHttpProxyError: "TUNNEL_CONNECTION_FAILED",
    aiohttp.ClientConnectorDNSError: "NAME_NOT_RESOLVED",
    aiohttp.ClientConnectorCertificateError: "CERT_INVALID",
    aiohttp.ClientSSLError: "SSL_PROTOCOL_ERROR",
    aiohttp.ServerDisconnectedError: "EMPTY_RESPONSE",
    aiohttp.ClientPayloadError: "CONTENT_LENGTH_MISMATCH",
    aiohttp.ClientResponseError: "INVALID_HTTP_RESPONSE",
}
_SOCKET_FAILURES: dict[int | None, str] = {
    errno.ECONNREFUSED: "CONNECTION_REFUSED",
    errno.ECONNRESET: "CONNECTION_RESET",
    errno.ETIMEDOUT: "CONNECTION_TIMED_OUT",
    errno.EHOSTUNREACH: "ADDRESS_UNREACHABLE",
    errno.ENETUNREACH: "ADDRESS_UNREACHABLE",
}


@dataclass(slots=True)
class Fetch:
    """`async with` follows the redirects, and gives the last answer with its body unread."""

    client: Client
    asked_for: str
    url: str = ""
    """Where the redirects led, with the fragment."""
    _response: aiohttp.ClientResponse | None = None

    async def __aenter__(self) -> aiohttp.ClientResponse:
        try:
            self.url = ada_url.normalize_url(self.asked_for)
        except ValueError:
            raise refused(self.asked_for, "net::ERR_INVALID_URL") from None
        for _ in range(MOST_HOPS):
            response = await self._get()
            if response.status not in STATUSES or not (location := response.headers.get("Location")):
                self._response = response
                return response
            response.release()
            self._follow_redirect(location)
        raise unreachable(self.asked_for, "net::ERR_TOO_MANY_REDIRECTS")

    async def __aexit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        assert self._response
        self._response.release()
        if isinstance(error, aiohttp.ClientError):
            raise unreachable(self.asked_for, _code(error)) from None

    async def _get(self) -> aiohttp.ClientResponse:
        target = URL(self.url.partition("#")[0], encoded=True)
        if target.explicit_port in _BAD_PORTS:
            raise refused(self.asked_for, "net::ERR_UNSAFE_PORT")
        try:
            return await self.client.send("GET", target)
        except (aiohttp.ClientError, UnicodeError) as error:
            raise unreachable(self.asked_for, _code(error)) from None

    def _follow_redirect(self, location: str) -> None:
        try:
            target = ada_url.join_url(self.url, location)
        except ValueError:
            raise unreachable(self.asked_for, "net::ERR_INVALID_REDIRECT") from None
        if not target.startswith(("http://", "https://")):
            raise refused(self.asked_for, "net::ERR_UNSAFE_REDIRECT")
        self.url = target if "#" in target else target + "".join(self.url.partition("#")[1:])


async def whole(client: Client, url: str) -> Answer:
    async with (fetch := Fetch(client, url)) as response:
        return Answer(
            fetch.url, response.status, response.headers.get("Retry-After"), await body_of(response)
        )


def _code(error: Exception) -> str:
    known = (name for kind, name in _FAILURES.items() if isinstance(error, kind))
    return f"net::ERR_{next(known, None) or _SOCKET_FAILURES.get(getattr(error, 'errno', None), 'FAILED')}"
