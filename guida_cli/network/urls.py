"""Which URLs may be opened, and how a failure to open one is worded."""

import re
from functools import lru_cache
from http.client import responses
from urllib.parse import urlsplit

import ada_url

from guida_cli.network.errors import NavigationError, PermanentNavigationError
from guida_cli.rules.work.answers import is_missing

_LONGEST_SHOWN = 300
_PLAIN_URL = re.compile(r"(https?://[\w.:-]++/)(?:[\w~-][\w.~-]*+/?)*+", re.ASCII)
"""One whose path needs no escapes and has no `..`, so that only its origin is in question."""
_NEVER_OPENS = (
    "ERR_UNSAFE_PORT",
    "ERR_UNSAFE_REDIRECT",
    "ERR_INVALID_URL",
    "ERR_BLOCKED_BY_CLIENT",
    "invalid URL",
)


def check_url(url: object) -> str:
    """Returns the URL as a browser would send it. Raises PermanentNavigationError unless it is a whole http(s) URL."""
    if not isinstance(url, str):
        raise refused(repr(url), "a URL must be text")
    if (plain := _PLAIN_URL.fullmatch(url)) and _normalised(plain[1]) == plain[1]:
        return url
    return _normalised(url.strip())


@lru_cache(maxsize=256)
def _normalised(url: str) -> str:
    """A request's URL is checked at more than one step."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        raise refused(url, "its host or port is malformed") from None
    if parts.scheme not in ("http", "https"):
        raise refused(url, "only URLs that start with http:// or https:// open")
    if not host or re.search(r"[\x00-\x20<>^|]", host):
        raise refused(url, "its host is missing or malformed")
    try:
        return ada_url.normalize_url(url)
    except ValueError:
        raise refused(url, "its host or port is malformed") from None


def shown(url: str) -> str:
    """The URL as a message may hold it: one short line, with no password."""
    url = re.sub(r"(//[^/?#:]*):[^/?#]*@", r"\1:***@", url)
    url = re.sub(r"[\x00-\x1f\x7f]", " ", url)
    return url if len(url) <= _LONGEST_SHOWN else f"{url[:_LONGEST_SHOWN]}…"


def refused(
    url: str, why: str, kind: type[PermanentNavigationError] = PermanentNavigationError
) -> PermanentNavigationError:
    return kind(f"cannot open {shown(url) or 'an empty URL'}: {why}", url=url)


def unreachable(url: str, why: str) -> NavigationError:
    return NavigationError(f"cannot open {shown(url)}: {why}", url=url)


def failed(url: str, why: str) -> NavigationError:
    """The error for a failure that Chromium has a name for."""
    name = found[0] if (found := re.search(r"net::ERR_\w+", why)) else None
    if "ERR_CERT_" in why:
        why += " (if a private CA signed its certificate, name the CA's file in browser.ca)"
    error = (refused if any(sign in why for sign in _NEVER_OPENS) else unreachable)(url, why)
    error.failure = name
    return error


def bad_status(url: str, status: int, retry_after: str | None = None) -> NavigationError:
    kind = PermanentNavigationError if is_missing(status) else NavigationError
    message = f"{shown(url)} answered {status} {responses.get(status, '')}".rstrip()
    return kind(message, url=url, status=status, retry_after=retry_after)


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def names_host(text: str, url: str) -> bool:
    """Whether a text has the URL's host in it, with or without `www.`, in either spelling of a name with accents."""
    host, text = (urlsplit(url).hostname or "").removeprefix("www."), text.lower()
    return host in text or ada_url.idna.decode(host) in text
