"""The cookies of a pool, or of one isolated item. They are kept in step with a session and with a browser."""

from collections.abc import Iterable
from typing import Protocol
from urllib.parse import urlsplit

from guida_cli.network import cookies
from guida_cli.network.cookies import Cookie, CookieKey
from guida_cli.network.session import Copy, Session

_MOST_FOR_A_DOMAIN = 180


class Mirror(Protocol):
    """A browser's copy of a jar."""

    user_agent: str

    async def catch_up(self) -> None:
        """Puts what pages have changed into the jar."""


class Jar:
    def __init__(self, session: Session | None = None) -> None:
        self.sign_in = Copy(session) if session else None
        self.mirror: Mirror | None = None
        self.unmirrored: dict[CookieKey, Cookie] = {}
        """The changes that the mirror has yet to get."""
        self._by_domain: dict[str, dict[CookieKey, Cookie]] = {}
        self._seeded: set[str | None] = set()
        self.follow_session()

    @property
    def outdated(self) -> bool:
        """Whether someone has signed in anew since it was made."""
        return bool(self.sign_in and self.sign_in.outdated)

    def all(self) -> list[Cookie]:
        held = (cookie for domain in self._by_domain.values() for cookie in domain.values())
        return [cookie for cookie in held if not cookies.has_expired(cookie)]

    async def catch_up(self) -> None:
        """Call it before a request, so that the request carries what pages and other items were given."""
        if self.mirror:
            await self.mirror.catch_up()
        if self.sign_in:
            await self.sign_in.session.hear_from_pages()
            self.follow_session()

    def follow_session(self) -> None:
        if self.sign_in:
            self._put(self.sign_in.take_changes())

    def for_url(self, url: str) -> list[Cookie]:
        if not self._by_domain:
            return []
        parts = urlsplit(url)
        held = (self._by_domain.get(domain, {}).values() for domain in cookies.domains_for(parts))
        sent = [cookie for domain in held for cookie in domain if cookies.goes_to(cookie, parts)]
        return sorted(sent, key=lambda cookie: -len(cookie["path"]))

    def header_for(self, url: str) -> str:
        sent = self.for_url(url)
        return "; ".join([f"{one['name']}={one['value']}" if one["name"] else one["value"] for one in sent])

    def receive(self, url: str, set_cookie_headers: Iterable[str]) -> None:
        parts = urlsplit(url)
        self.update([cookie for header in set_cookie_headers if (cookie := cookies.parse(header, parts))])

    def seed(self, url: str, pairs: Iterable[str]) -> None:
        """Gives a host cookies such as `id=7`. It does so once, since the site may renew them."""
        parts = urlsplit(url)
        if parts.hostname not in self._seeded:
            self._seeded.add(parts.hostname)
            self.receive(url, [f"{pair}; Path=/" + "; Secure" * (parts.scheme == "https") for pair in pairs])

    def update(self, changes: list[Cookie], *, from_mirror: bool = False) -> None:
        """An expired cookie deletes the one that it replaces."""
        self._put(changes, from_mirror=from_mirror)
        if self.sign_in:
            self.sign_in.report(cookie for cookie in changes if not cookies.has_expired(cookie))

    def _put(self, changes: list[Cookie], *, from_mirror: bool = False) -> None:
        for key, cookie in cookies.keyed(changes).items():
            domain = self._by_domain.setdefault(cookie["domain"], {})
            domain[key] = cookie
            if cookies.has_expired(cookie):
                del domain[key]
            elif len(domain) > _MOST_FOR_A_DOMAIN:
                del domain[min(domain, key=self._is_of_session)]
            if self.mirror and not from_mirror:
                self.unmirrored[key] = cookie

    def _is_of_session(self, key: CookieKey) -> bool:
        return bool(self.sign_in and key in self.sign_in.session.cookies)
