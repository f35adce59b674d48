"""A signed-in session. Keeps the copies of its cookies in the jars of pools and items in step."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from guida_cli.errors import UsageError
from guida_cli.network.cookies import Cookie, CookieKey, keyed
from guida_cli.network.session_files import SavedSignIn, SessionFile

# A site may push a cookie's expiry back with every answer, which is not worth a write each time.
_SLACK_SECONDS = 60


class Session:
    """The cookies of one sign-in, shared within a process. Other cookies are ignored, so items stay isolated."""

    def __init__(
        self, file: SessionFile, warn: Callable[[str], None], *, may_be_missing: bool = False
    ) -> None:
        """One that `may_be_missing` is empty until its file appears."""
        self.expired: float | None = None
        """The time of a sign-in that a script has found to have expired."""
        self.edition = 0
        """Goes up whenever a cookie changes."""
        self.unheard: set[Callable[[], Awaitable[None]]] = set()
        """A callback for each profile whose pages may have changed a cookie since it last reported."""
        self.cookies: dict[CookieKey, Cookie] = {}
        self._file = file
        self._warn = warn
        self._unsaved: dict[CookieKey, Cookie] = {}
        self._saving: asyncio.Task[None] | None = None
        self._stamp = file.stamp()
        self._adopt(SavedSignIn([], []) if may_be_missing and not self._stamp else file.read())

    def refresh(self) -> None:
        """Loads a new sign-in, or cookies that another process has saved."""
        if (stamp := self._file.stamp()) != self._stamp:
            self._stamp = stamp
            with suppress(UsageError):  # With its file gone, the sign-in at hand is still the best there is.
                saved = self._file.read()
                if saved.signed_in_at != self.signed_in_at:
                    self._unsaved = {}
                self._adopt(saved)

    def rotate(self, cookies: dict[CookieKey, Cookie]) -> None:
        if cookies:
            self.cookies = self.cookies | cookies
            self.edition += 1
            self._unsaved |= cookies
            self._saving = self._saving or asyncio.create_task(self._save())

    async def hear_from_pages(self) -> None:
        if self.unheard:
            await asyncio.gather(*[ask() for ask in self.unheard])

    async def close(self) -> None:
        if self._saving:
            await self._saving

    def _adopt(self, saved: SavedSignIn) -> None:
        self.signed_in_at: float = saved.signed_in_at
        self.origins = saved.origins
        self.cookies = keyed(saved.cookies) | self._unsaved
        self.edition += 1

    async def _save(self) -> None:
        try:
            while batch := dict(self._unsaved):
                await asyncio.to_thread(self._file.amend, self.signed_in_at, batch)
                self._unsaved = {key: new for key, new in self._unsaved.items() if new is not batch.get(key)}
        except UsageError as error:
            self._warn(f"the session's new cookies were not saved: {error}")
        finally:
            self._saving = None


class Copy:
    """One jar's copy of a session's cookies. It reports only its own changes, so a stale copy undoes none."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._signed_in_at = session.signed_in_at
        self._edition = 0
        self._has: dict[CookieKey, Cookie] = {}

    @property
    def outdated(self) -> bool:
        return self._signed_in_at != self.session.signed_in_at

    @property
    def behind(self) -> bool:
        return self._edition != self.session.edition and not self.outdated

    def take_changes(self) -> list[Cookie]:
        """Returns the cookies that the jar must now set, and marks them as delivered."""
        if not self.behind:
            return []
        news = {key: cookie for key, cookie in self.session.cookies.items() if self._lacks(key, cookie)}
        self._edition, self._has = self.session.edition, self._has | news
        return list(news.values())

    def report(self, cookies: Iterable[Cookie]) -> None:
        if self.outdated:
            return
        changed = {
            key: cookie
            for key, cookie in keyed(cookies).items()
            if key in self._has and self._lacks(key, cookie) and not self._is_superseded(key, cookie)
        }
        self._has |= changed
        self.session.rotate(changed)

    def _lacks(self, key: CookieKey, cookie: Cookie) -> bool:
        had = self._has.get(key)
        return (
            not had or had["value"] != cookie["value"] or cookie["expires"] > had["expires"] + _SLACK_SECONDS
        )

    def _is_superseded(self, key: CookieKey, cookie: Cookie) -> bool:
        """Whether this only extends the life of a value that has been replaced elsewhere."""
        return cookie["value"] == self._has[key]["value"] != self.session.cookies.get(key, cookie)["value"]
