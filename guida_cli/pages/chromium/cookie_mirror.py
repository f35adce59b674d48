"""Keeps a context's cookies in step with its jar."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from guida_cli.network.cookies import Cookie, CookieKey, expired, has_expired, keyed
from guida_cli.network.jar import Jar
from guida_cli.pages.chromium.devtools import Event, ProtocolError
from guida_cli.pages.chromium.process import ANSWER_SECONDS, BrowserProcess
from guida_cli.pages.chromium.supervisor import Supervisor

_FRESH_SECONDS = 0.2
"""A page may also change a cookie by itself, between a script's calls."""
_COPIED = ("name", "value", "domain", "path", "expires", "httpOnly", "secure", "sameSite")


class CookieMirror:
    def __init__(self, jar: Jar, process: BrowserProcess, context_id: str, supervisor: Supervisor) -> None:
        self.user_agent = process.user_agent
        self._jar = jar
        self._devtools = process.devtools
        self._context = {"browserContextId": context_id}
        self._supervisor = supervisor
        self._known: dict[CookieKey, Cookie] = {}
        self._exchanging = asyncio.Lock()
        self._is_taking = False
        self._latest: asyncio.Task[None] | None = None
        self._fresh_until = 0.0
        jar.mirror, jar.unmirrored = self, keyed(jar.all())

    @property
    def is_behind(self) -> bool:
        """Whether the jar or its session has cookies that the context lacks."""
        sign_in = self._jar.sign_in
        return bool(self._jar.unmirrored or (sign_in and sign_in.behind) or self._is_taking)

    def note_use(self) -> None:
        self._fresh_until = 0
        if self._jar.sign_in and self._jar.mirror is self:
            self._jar.sign_in.session.unheard.add(self.exchange)

    async def catch_up(self) -> None:
        if time.monotonic() > self._fresh_until:
            self._fresh_until = time.monotonic() + _FRESH_SECONDS
            self._latest = self._supervisor.spawn(self.exchange())
        if self._latest and not self._latest.done():
            await asyncio.shield(self._latest)

    async def exchange(self) -> None:
        """Tells the jar what pages have changed, and takes what has changed elsewhere."""
        self._mark_heard()
        await asyncio.shield(self._supervisor.spawn(self._exchange()))

    def detach(self) -> None:
        self._mark_heard()
        if self._jar.mirror is self:
            self._jar.mirror, self._jar.unmirrored = None, {}

    def _mark_heard(self) -> None:
        if self._jar.sign_in:
            self._jar.sign_in.session.unheard.discard(self.exchange)

    async def _exchange(self) -> None:
        # One at a time, or a cookie that has yet to be replaced would be reported as new.
        async with self._exchanging:
            with suppress(
                ProtocolError, TimeoutError
            ):  # A browser's death is noticed and reported elsewhere.
                async with asyncio.timeout(ANSWER_SECONDS):
                    held = await self._read()
                    if self._jar.mirror is self:
                        self._report(held)
                        self._jar.follow_session()
                        self._is_taking = bool(self._jar.unmirrored)
                        await self._take_changes()
            self._is_taking = False

    async def _read(self) -> dict[CookieKey, Cookie]:
        return keyed(
            map(_from_devtools, (await self._devtools.send("Storage.getCookies", self._context))["cookies"])
        )

    def _report(self, held: dict[CookieKey, Cookie]) -> None:
        changed = {key: cookie for key, cookie in held.items() if self._known.get(key) != cookie}
        changed |= {key: expired(cookie) for key, cookie in self._known.items() if key not in held}
        self._known = held
        self._jar.update(
            [one for key, one in changed.items() if key not in self._jar.unmirrored], from_mirror=True
        )

    async def _take_changes(self) -> None:
        changes, self._jar.unmirrored = self._jar.unmirrored, {}
        # One by one, since a cookie that the browser will not take must not cost the rest.
        sent = [
            self._devtools.send("Storage.setCookies", self._context | {"cookies": [_for_devtools(cookie)]})
            for cookie in changes.values()
        ]
        for (key, cookie), answer in zip(changes.items(), sent, strict=True):
            with suppress(ProtocolError):
                await answer
                self._known[key] = cookie
                if has_expired(cookie):
                    del self._known[key]


def _from_devtools(cookie: Event) -> Cookie:
    copied: Any = {name: cookie[name] for name in _COPIED if name in cookie}
    if partition := cookie.get("partitionKey"):
        copied["partitionKey"] = partition["topLevelSite"]
    own: Cookie = copied
    return own


def _for_devtools(cookie: Cookie) -> Event:
    given: Event = {name: value for name, value in cookie.items() if name in _COPIED}
    if site := cookie.get("partitionKey"):
        is_foreign = not cookie["domain"].endswith(site.partition("//")[2])
        given["partitionKey"] = {"topLevelSite": site, "hasCrossSiteAncestor": is_foreign}
    return given
