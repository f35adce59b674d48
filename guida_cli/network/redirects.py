"""What a redirect asks for next, by the Fetch Standard's rules, and which of a script's headers go along."""

import re
from urllib.parse import quote, urlsplit

import ada_url

from guida_cli.network.errors import TransferFailed
from guida_cli.network.messages import Answer, Request

MOST_HOPS = 20

_STATUSES = (301, 302, 303, 307, 308)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_DESCRIBE_BODY = ("Content-Type", "Content-Encoding")


def location_of(answer: Answer) -> str | None:
    return answer.header("location") if answer.status in _STATUSES else None


def next_hop(request: Request, status: int, location: str) -> Request:
    # Old servers send raw bytes, in any encoding. Browsers escape them as they are.
    location = re.sub(r"[^\x00-\x7f]+", lambda raw: quote(raw[0], errors="surrogateescape"), location)
    try:
        target = ada_url.URL(ada_url.join_url(request.url, location))
    except ValueError:
        raise TransferFailed("net::ERR_INVALID_REDIRECT") from None
    source = ada_url.URL(request.url)
    if target.protocol not in ("http:", "https:"):
        raise TransferFailed("net::ERR_UNSAFE_REDIRECT")
    method, headers, body = request.method, request.headers, request.body
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
        headers = {name: value for name, value in headers.items() if not name.startswith("Content-")}
    if not keeps_headers(source.href, target.href):
        headers = {name: headers[name] for name in _DESCRIBE_BODY if name in headers and body is not None}
    elif not (target.username or target.password):
        target.username, target.password = source.username, source.password
    return Request(method, target.href if "#" in location else target.href + source.hash, headers, body)


def keeps_headers(source: str, target: str) -> bool:
    """Whether a redirect stays with its origin, or only moves the same host from http to https."""
    here, there = _origin(source), _origin(target)
    return here == there or (here, there) == (("http", here[1], 80), ("https", here[1], 443))


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
