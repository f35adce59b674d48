"""The requests of a page that the script has acted on, if they may have an effect.

Each is noted before it leaves. Chromium would send it a second time if a connection that it has used before closed
with no answer, and nothing turns that off. So guida's own client sends it, and the page is given the answer.
"""

import asyncio
import re
from base64 import b64decode
from collections.abc import Callable

from guida_cli.errors import GuidaError
from guida_cli.network.bodies import InMemory
from guida_cli.network.cookies import is_same_site
from guida_cli.network.errors import TransferFailed
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer, Progress, Request
from guida_cli.network.reply import Reply
from guida_cli.network.urls import origin_of
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.chromium.fulfilling import as_reply, reply_to
from guida_cli.pages.watch import PageWatch

_ANSWER_SECONDS = 600
_BROWSERS_SIGN_IN = re.compile(r"basic|digest|ntlm|negotiate", re.IGNORECASE)
_UNREACHABLE = ("ConnectionRefused", "NameNotResolved", "AddressUnreachable", "InternetDisconnected")


class Post:
    """A request that the browser has paused."""

    def __init__(
        self,
        watch: PageWatch,
        session: DevToolsSession,
        event: Event,
        headers: dict[str, str],
        *,
        opens_the_page: bool,
    ) -> None:
        """`headers` are those that it is to have, but for cookies."""
        asked = event["request"]
        parts = asked.get("postDataEntries", ())
        body = b"".join(b64decode(part.get("bytes", "")) for part in parts)
        self.request = Request(asked["method"].upper(), asked["url"], headers, body or None)
        self.opens_the_page = opens_the_page
        self._is_whole = all("bytes" in part for part in parts) and bool(
            parts or not asked.get("hasPostData")
        )
        """The browser does not show a file that it will read from disk, nor a stream."""
        self._watch = watch
        self._session = session
        self._event = event
        self._progress = Progress()
        self._ticket = 0
        self._found_no_server = False

    @property
    def has_left(self) -> bool:
        return self._progress.connected

    async def send(self, identity: Identity | None, by_browser: Callable[[], None]) -> Answer | None:
        """Returns the answer if it was guida that gave it to the page. Without an identity, the browser sends it."""
        begun = None
        try:
            begun = await self._watch.begin(self.request)
        finally:
            if not isinstance(begun, int):
                self._answer_with(begun and self._readable(begun))
        if not isinstance(begun, int):
            return begun
        self._ticket = begun
        if identity and self._can_be_relayed:
            answer = await self._relay(identity)
            if self._progress.connected and not (answer and _wants_a_browser(answer)):
                self.finish(answer)
                self._answer_with(answer)
                return answer
            self._found_no_server = not answer
        by_browser()
        return None

    def finish(self, answer: Answer | None, failure: str | None = None) -> None:
        """`failure` is the browser's. By itself it proves nothing, since it may be that of a second try."""
        if answer:
            reply = Reply(None, answer.status, answer.retry_after)
        else:
            reply = Reply(None, connected=not (self._found_no_server and failure in _UNREACHABLE))
        self._watch.effects.finish(self._ticket, reply)

    def _answer_with(self, answer: Answer | None) -> None:
        reply_to(self._session, self._event, as_reply(answer) if answer else None)

    @property
    def _can_be_relayed(self) -> bool:
        """A page is given a relayed answer in one piece, which would never do for a stream."""
        headers = self.request.headers
        is_a_stream = "event-stream" in headers.get("Accept", "") or "grpc" in headers.get("Content-Type", "")
        return self._is_whole and not (is_a_stream or self._watch.may_repeat)

    async def _relay(self, identity: Identity) -> Answer | None:
        request, body = self.request, InMemory()
        headers = self._added_by_the_browser(identity) | request.headers
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                answer = await identity.transport.send(
                    Request(request.method, request.url, headers, request.body), body.open, self._progress
                )
        except (TransferFailed, TimeoutError):
            return None
        except GuidaError as error:
            self._watch.error = error
            return None
        answer.body = body.content
        return answer

    def _added_by_the_browser(self, identity: Identity) -> dict[str, str]:
        """The headers that it adds after the pause. Servers guard against forged requests by some of them."""
        url, origin = self.request.url, self.request.headers.get("Origin", "")
        source = origin if origin.startswith("http") else self.request.headers.get("Referer", url)
        site = "same-site" if is_same_site(url, source) else "cross-site"
        is_a_form = self._event["resourceType"] == "Document"
        added = {
            "Sec-Fetch-Site": "same-origin" if origin_of(source) == origin_of(url) else site,
            "Sec-Fetch-Mode": "navigate" if is_a_form else "cors",
            "Sec-Fetch-Dest": "document" if self.opens_the_page else "iframe" if is_a_form else "empty",
        }
        if identity.options.locale:
            added["Accept-Language"] = identity.options.locale
        asked = self._event["request"]["headers"]
        return added | {name.title(): value for name, value in asked.items() if name.lower() == "cookie"}

    def _readable(self, made_up: Answer) -> Answer:
        """Lets a page on another origin read a dry run's answer."""
        made_up.headers["access-control-allow-origin"] = [self.request.headers.get("Origin", "*")]
        made_up.headers["access-control-allow-credentials"] = ["true"]
        return made_up


def _wants_a_browser(answer: Answer) -> bool:
    """Whether the request was turned away for lack of a password that the browser may have, or by a check for bots."""
    if answer.status == 401:
        return bool(_BROWSERS_SIGN_IN.match(answer.header("www-authenticate") or ""))
    return answer.status == 403 and not answer.headers.keys().isdisjoint(("cf-mitigated", "x-datadome"))
