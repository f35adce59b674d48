"""A session's cookies in aiohttp's jar."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from email.utils import formatdate, parsedate_to_datetime
from http.cookies import BaseCookie, Morsel

from aiohttp import CookieJar
from yarl import URL

from guida_cli.network.session import Copy, Session
from guida_cli.network.session_files import Cookie

_SENT_WITH: ContextVar[Copy] = ContextVar("sent_with")


class SessionJar(CookieJar):
    """Loads the session's changed cookies before each request, and reports those that a response rotates."""

    def __init__(self, session: Session) -> None:
        super().__init__(unsafe=True, quote_cookie=False)
        self._copy = Copy(session)

    def filter_cookies(self, request_url: URL = URL()) -> BaseCookie[str]:  # noqa: B008
        if self._copy.outdated:
            self.clear()
        for cookie in self._copy.take_changes():
            if "partitionKey" not in cookie:
                super().update_cookies_from_headers([_header(cookie)], _origin(cookie))
        _SENT_WITH.set(self._copy)
        return super().filter_cookies(request_url)

    def update_cookies_from_headers(self, headers: Sequence[str], response_url: URL) -> None:
        # An answer to the sign-in before this one would overwrite its cookies.
        if _SENT_WITH.get(self._copy).outdated:
            return
        answer = CookieJar(unsafe=True, quote_cookie=False)
        answer.update_cookies_from_headers(headers, response_url)
        super().update_cookies_from_headers(headers, response_url)
        self._copy.report(self._rotated(list(answer)))

    def clear(self, predicate: object = None) -> None:
        """Drops every cookie but the session's."""
        super().clear()
        self._copy = Copy(self._copy.session)

    def _rotated(self, morsels: list[Morsel[str]]) -> Iterator[Cookie]:
        for cookie in self._copy.session.cookies.values():
            for new in morsels:
                if (new.key, new["domain"], new["path"]) == (cookie["name"], _host(cookie), cookie["path"]):
                    rotated = cookie.copy()
                    rotated["value"], rotated["expires"] = new.coded_value, _expiry(new)
                    yield rotated


def _host(cookie: Cookie) -> str:
    return cookie["domain"].lstrip(".").strip("[]")


def _origin(cookie: Cookie) -> URL:
    return URL.build(scheme="https", host=_host(cookie))


def _header(cookie: Cookie) -> str:
    parts = [f"{cookie['name']}={cookie['value']}", f"Path={cookie['path']}"]
    if cookie["domain"].startswith("."):
        parts.append(f"Domain={_host(cookie)}")
    if cookie["expires"] >= 0:
        parts.append(f"Expires={formatdate(cookie['expires'], usegmt=True)}")
    if cookie["secure"]:
        parts.append("Secure")
    return "; ".join(parts)


def _expiry(morsel: Morsel[str]) -> float:
    with suppress(ValueError):
        return time.time() + int(morsel["max-age"])
    with suppress(ValueError):
        return parsedate_to_datetime(morsel["expires"]).timestamp()
    return -1
