"""Which cookies a server may set, and which go with a request: RFC 6265, as Chromium applies it."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict
from urllib.parse import SplitResult, urlsplit

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

SameSite = Literal["Strict", "Lax", "None"]

_SAME_SITES: dict[str, SameSite] = {"strict": "Strict", "lax": "Lax", "none": "None"}
_MOST_BYTES = 4096
_LONGEST_LIFE = 400 * 24 * 3600
_ADDRESS = re.compile(r"[\d.]+|\[.*")
_LOOPBACK = re.compile(r"127(\.\d+){3}|\[::1\]|(.*\.)?localhost")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Cookie(TypedDict):
    """A cookie in Playwright's form. A domain with no leading dot means that host alone, and -1 no expiry."""

    name: str
    value: str
    domain: str
    path: str
    expires: float
    httpOnly: bool
    secure: bool
    sameSite: NotRequired[SameSite]
    partitionKey: NotRequired[str]


CookieKey = tuple[str, str, str, str | None]


def key_of(cookie: Cookie) -> CookieKey:
    return cookie["name"], cookie["domain"], cookie["path"], cookie.get("partitionKey")


def keyed(cookies: Iterable[Cookie]) -> dict[CookieKey, Cookie]:
    return {key_of(cookie): cookie for cookie in cookies}


def has_expired(cookie: Cookie) -> bool:
    return 0 <= cookie["expires"] <= time.time()


def expired(cookie: Cookie) -> Cookie:
    """A copy that deletes the cookie wherever it is set."""
    gone = cookie.copy()
    gone["expires"] = 1
    return gone


def parse(header: str, url: SplitResult) -> Cookie | None:
    """Reads a Set-Cookie header. None if a browser would refuse it."""
    pair, *rest = header.split(";")
    name, value = (part.strip(" \t") for part in (pair if "=" in pair else f"={pair}").split("=", 1))
    given = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    domain = _domain(given.get("domain", "").removeprefix(".").lower(), _host(url))
    if not (domain and 0 < len(name + value) <= _MOST_BYTES) or _CONTROL.search(name + value):
        return None
    path = given.get("path", "")
    cookie = Cookie(
        name=name,
        value=value,
        domain=domain,
        path=path if path.startswith("/") else url.path.rpartition("/")[0] or "/",
        expires=_expiry(given),
        httpOnly="httponly" in given,
        secure="secure" in given,
    )
    if same_site := _SAME_SITES.get(given.get("samesite", "").lower()):
        cookie["sameSite"] = same_site
    if name.lower().startswith("__host-") and ("domain" in given or path != "/"):
        return None
    needs_secure = same_site == "None" or name.lower().startswith(("__host-", "__secure-"))
    return cookie if (_is_secure(url) if cookie["secure"] else not needs_secure) else None


def domains_for(url: SplitResult) -> Iterator[str]:
    """The values of `domain` whose cookies may go to this URL."""
    host = _host(url)
    yield host
    while host:
        yield f".{host}"
        host = host.partition(".")[2]


def goes_to(cookie: Cookie, url: SplitResult) -> bool:
    """For a cookie of one of the URL's domains."""
    path = cookie["path"]
    if url.path != path and not url.path.startswith(path if path.endswith("/") else f"{path}/"):
        return False
    if (site := cookie.get("partitionKey")) and f".{site.partition('//')[2]}" not in domains_for(url):
        return False
    return not has_expired(cookie) and (not cookie["secure"] or _is_secure(url))


def is_same_site(url: str, other: str) -> bool:
    hosts = [_host(urlsplit(one)) for one in (url, other)]
    if hosts[0] == hosts[1] or any(map(_ADDRESS.fullmatch, hosts)):
        return hosts[0] == hosts[1]
    return len({_public_suffixes().privatesuffix(host) or host for host in hosts}) == 1


def _host(url: SplitResult) -> str:
    host = url.hostname or ""
    return f"[{host}]" if ":" in host else host


def _is_secure(url: SplitResult) -> bool:
    return url.scheme == "https" or bool(_LOOPBACK.fullmatch(_host(url)))


def _domain(wanted: str, host: str) -> str | None:
    if not wanted:
        return host
    if _ADDRESS.fullmatch(host) or _public_suffixes().is_public(wanted):
        return host if wanted == host else None
    return f".{wanted}" if f".{host}".endswith(f".{wanted}") else None


def _expiry(given: dict[str, str]) -> float:
    now = time.time()
    with suppress(KeyError, ValueError):
        seconds = int(given["max-age"])
        return now + min(seconds, _LONGEST_LIFE) if seconds > 0 else 1
    with suppress(KeyError, ValueError, OverflowError):
        if date := parsedate_tz(given["expires"].strip('"')):
            return max(min(mktime_tz(date), now + _LONGEST_LIFE), 1)
    return -1


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
