"""What a redirect asks for next, by the Fetch Standard's rules, and which of a script's headers go along."""

from urllib.parse import urlsplit

from msgspec import Struct

from guida_cli.network import urls
from guida_cli.network.errors import PermanentNavigationError

STATUSES = (301, 302, 303, 307, 308)
MOST_HOPS = 20

_DEFAULT_PORTS = {"http": 80, "https": 443}
_DESCRIBE_BODY = ("Content-Type", "Content-Encoding")


class Request(Struct, frozen=True):
    """One hop of a request. Header names are in title case."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None

    def redirected(self, status: int, location: str) -> "Request":
        """Returns the next hop. Raises PermanentNavigationError if `location` is not an http(s) URL."""
        from yarl import URL

        try:
            source = URL(self.url)
            target = source.join(URL(location))
            stays = keeps_headers(str(source), urls.check_url(str(target)))
        except (ValueError, PermanentNavigationError):
            raise urls.refused(self.url, f"{urls.shown(location)} is not a valid http(s) URL") from None
        method, headers, body = self.method, self.headers, self.body
        if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
            method, body = "GET", None
            headers = {name: value for name, value in headers.items() if not name.startswith("Content-")}
        if not stays:
            headers = {name: headers[name] for name in _DESCRIBE_BODY if name in headers and body is not None}
        elif not (target.user or target.password):
            target = target.with_user(source.user).with_password(source.password)
        return Request(method, str(target), headers, body)


def keeps_headers(source: str, target: str) -> bool:
    """Whether a redirect stays with its origin, or only moves the same host from http to https."""
    here, there = _origin(source), _origin(target)
    return here == there or (here, there) == (("http", here[1], 80), ("https", here[1], 443))


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
