"""Keeps the watch over one window's page, from the script's first action until it opens another page."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from guida_cli.network.client import has_bad_port
from guida_cli.network.cookies import is_same_site
from guida_cli.network.identity import Identity
from guida_cli.network.messages import SAFE_METHODS, Answer, Request
from guida_cli.network.urls import origin_of
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.chromium.frame import MainFrame
from guida_cli.pages.chromium.fulfilling import reply_to
from guida_cli.pages.chromium.posts import Post
from guida_cli.pages.chromium.sockets import SocketGate
from guida_cli.pages.watch import PageWatch

_MAY_ACT = ("Document", "XHR", "Fetch", "Other")
"""Not beacons, which are `Ping`."""
_POLL_SECONDS = 0.002


class WatchedPage:
    watch: PageWatch | None = None
    """It outlasts its item, since the page that is left over may yet send something."""
    is_acted_on = False
    is_left_over = False
    is_relayed: Callable[[], bool]
    """Whether guida's client may send the page's posts in the browser's place."""

    def __init__(
        self, identity: Identity, frame: MainFrame, spawn: Callable[[Coroutine[Any, Any, None]], object]
    ) -> None:
        self.sockets = SocketGate(self._may_send, spawn)
        self._identity = identity
        self._frame = frame
        self._spawn = spawn
        self._leaving: set[Post] = set()
        self._unanswered: dict[str, Post] = {}
        """Those that the browser has sent, by their ids."""

    def on_new_page(self) -> None:
        """The script has opened one."""
        self.is_acted_on = False
        self._unanswered.clear()
        if self.is_left_over:
            self.watch, self.is_left_over = None, False
        elif self.watch:
            self.watch.holds_reads = False

    def takes(
        self,
        session: DevToolsSession,
        event: Event,
        headers: dict[str, str],
        let_go: Callable[[], None],
        on_answer: Callable[[Answer], None],
    ) -> bool:
        """Whether it takes charge of a paused request. It then calls `let_go`, or answers it and calls `on_answer`."""
        watch, kind, load = self.watch, event["resourceType"], self._frame.load
        if not watch or (event["request"]["method"] in SAFE_METHODS and not watch.holds_reads):
            return False
        opens_the_page = kind == "Document" and event["frameId"] == self._frame.id
        post = Post(watch, session, event, headers, opens_the_page=opens_the_page)
        is_safe, is_the_scripts = post.request.method in SAFE_METHODS, bool(opens_the_page and load)
        if is_safe and (is_the_scripts or post.request.method == "OPTIONS"):
            return False
        # Going back or reloading may send an earlier form again.
        is_watched = kind in _MAY_ACT and (self.is_acted_on or watch.is_dry or is_the_scripts)
        if is_watched and watch.counts(post.request, self._frame.url, opens_the_page=opens_the_page):
            self._leaving.add(post)
            self._spawn(self._send(post, event["requestId"], let_go, on_answer))
        elif watch.is_dry and not is_safe:
            reply_to(session, event, None)
        else:
            return False
        return True

    def on_response(self, id: str, answer: Answer | None, failure: str | None = None) -> None:
        if post := self._unanswered.pop(id, None):
            post.finish(answer, failure)

    async def until_sent(self) -> None:
        """Waits for the requests that guida is holding up, since to leave the page would call them off."""
        while self.sockets.is_holding or not all(post.has_left for post in self._leaving):
            await asyncio.sleep(_POLL_SECONDS)

    async def _send(
        self, post: Post, id: str, let_go: Callable[[], None], on_answer: Callable[[Answer], None]
    ) -> None:
        def by_browser() -> None:
            self._unanswered[id] = post
            let_go()

        try:
            if answer := await post.send(self._identity if self._relays(post) else None, by_browser):
                on_answer(answer)
        finally:
            self._leaving.discard(post)

    def _relays(self, post: Post) -> bool:
        """A remote browser is on another network. And only the browser knows where plain HTTP may not go."""
        url, page = post.request.url, self._frame.url
        is_plainly_allowed = (
            url.startswith("https:")
            or origin_of(url) == origin_of(page)
            or (page.startswith("http:") and is_same_site(url, page) and not has_bad_port(url))
        )
        return is_plainly_allowed and self.is_relayed() and not self._identity.options.endpoint

    async def _may_send(self, message: Request) -> bool:
        watch = self.watch
        if not (watch and self.is_acted_on and watch.counts(message, self._frame.url)):
            return True
        if isinstance(ticket := await watch.begin(message), int):
            watch.effects.finish(ticket)
        return isinstance(ticket, int)
