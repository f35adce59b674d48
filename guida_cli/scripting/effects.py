"""What one execution may have done to the world outside guida.

Whether a record is `unknown`, whether a request is sent again, and whether an item may run again at no cost all
follow from this. Every route by which an effect can leave passes `Effects.begin`.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct

from guida_cli import masking
from guida_cli.network import urls
from guida_cli.network.messages import SAFE_METHODS, Answer, Request
from guida_cli.network.reply import Reply
from guida_cli.scripting.errors import Stopped

T = TypeVar("T")

MOST_LISTED = 20
_NO_TICKET = 0
_USER_QUERY_AND_FRAGMENT = re.compile(r"(?<=//)[^/?#]*@|[?#].*", re.DOTALL)


class Effect(Struct, frozen=True):
    what: str
    """Such as "POST https://example.com/charges". It has no query, body or secret."""
    keyed: bool = False
    """Whether it carried the execution's `g.idempotencyKey`, so that the target can tell a repeat."""


class _InFlight(Struct, frozen=True):
    effect: Effect
    refusals: Collection[int]


class Effects:
    counts_actions = False
    """Whether a click or a key press is an effect even if the page sends nothing, as in a dispatch child."""
    has_acted = False
    """Whether it has acted on a page, which may yet send something."""
    reached_out = False
    """It has had an effect, or a request, even a GET, may have reached its target. A pause no longer holds it."""
    before_each: Callable[[Effect], Awaitable[None]] | None = None
    """Awaited at the last moment before each possible effect. An exception from it prevents the effect."""
    before_first: Callable[[], Awaitable[None]] | None = None
    """Awaited before the first step that may lead to an effect. An exception from it prevents that step."""
    hold_back: Callable[[Request], Answer] | None = None
    """A dry run is given each request that could have an effect. It makes an answer up, or raises."""
    _keys: Collection[str] = ()
    _made_unkeyed = False
    _has_gone_on = False
    """After a possible effect, it has sent another request or acted on a page again."""
    _tickets = _last_made = _NO_TICKET
    _succeeded: bool | None = None
    _closed: asyncio.Event | None = None

    def __init__(self, refusals_at: Callable[[str], Collection[int]] = lambda _: ()) -> None:
        """`refusals_at` gives the `refusals` that a URL's server is declared with."""
        self._refusals_at = refusals_at
        self._made: list[Effect] = []
        self._in_flight: dict[int, _InFlight] = {}

    @property
    def possible(self) -> bool:
        """Whether it may have had an effect. A request counts from when it is sent until it is turned away."""
        return bool(self._made or self._in_flight)

    @property
    def sent(self) -> list[Effect]:
        """The first of its possible effects, each named once."""
        in_flight = [one.effect for one in self._in_flight.values()]
        return list(dict.fromkeys([*self._made, *in_flight]))[:MOST_LISTED]

    @property
    def all_keyed(self) -> bool:
        """Whether every possible effect carried the idempotency key. True if there is none."""
        return not self._made_unkeyed and all(one.effect.keyed for one in self._in_flight.values())

    @property
    def moment(self) -> int:
        """For `possible_since`."""
        return self._tickets

    def possible_since(self, moment: int) -> bool:
        """Whether something that began after that moment may have had an effect."""
        return self._last_made > moment or any(ticket > moment for ticket in self._in_flight)

    def note_key(self, key: str) -> None:
        """Notes an idempotency key that the script has been given, to be looked for in its requests."""
        self._keys = {*self._keys, key}

    def effect_of(self, request: Request) -> Effect:
        place = urls.shown(masking.mask(_USER_QUERY_AND_FRAGMENT.sub("", request.url)))
        return Effect(f"{request.method} {place}", any(_carries(request, key) for key in self._keys))

    async def prepare(self) -> None:
        """Call it before anything that may lead to an effect."""
        if self.before_first and not self._made:
            await self.before_first()

    async def begin(self, effect: Effect, refusals: Collection[int] = ()) -> int:
        """Call it just before a possible effect leaves. It counts until `finish` says that it was turned away."""
        if self.before_each:
            await self.before_each(effect)
        if self._succeeded is not None:
            raise Stopped
        self._tickets += 1
        self._in_flight[self._tickets] = _InFlight(effect, refusals)
        return self._tickets

    def finish(self, ticket: int, reply: Reply[Any] | None = None) -> None:
        """Says how what `begin` announced has gone. Without a reply, nobody knows."""
        sent = self._in_flight.pop(ticket, None)
        if sent and not (reply and reply.was_turned_away(sent.refusals)):
            effect = sent.effect
            self._has_gone_on |= bool(self._made)
            self.reached_out, self._last_made = True, max(self._last_made, ticket)
            self._made_unkeyed |= not effect.keyed
            if len(self._made) < MOST_LISTED and effect not in self._made:
                self._made.append(effect)

    async def begin_request(self, request: Request) -> int | Answer | None:
        """For a request that guida does not send itself, such as JavaScript's `fetch`.

        Returns None if it only reads, or else a ticket for `finish`. In a dry run it returns the answer to use in
        place of sending it. If it raises, the request must not be sent.
        """
        if request.method in SAFE_METHODS:
            self.reached_out = True
            return None
        if self.hold_back:
            return self.hold_back(request)
        await self.prepare()
        return await self.begin(self.effect_of(request), self._refusals_at(request.url))

    async def begin_for_page(self, request: Request) -> int | Answer | None:
        """As `begin_request`, but None keeps the request from leaving.

        A page may send something after its script has ended. That goes ahead if the script has succeeded. If it
        has not, the record is being settled without this effect, and may well be run again.
        """
        with suppress(Stopped):
            if self.hold_back:
                return None if self._succeeded is not None else self.hold_back(request)
            if self._succeeded is None:
                return await self.begin_request(request)
        if self._succeeded is None and not self.hold_back:
            self._closed = self._closed or asyncio.Event()
            await self._closed.wait()
        return _NO_TICKET if self._succeeded and not self.hold_back else None

    def close(self, *, succeeded: bool) -> None:
        """Call it as soon as the execution's outcome is known."""
        self._succeeded = succeeded
        if self._closed:
            self._closed.set()

    async def send(self, request: Request, attempt: Callable[[], Awaitable[Reply[T]]]) -> Reply[T]:
        """Sends a request whose method may have an effect, and notes whether it was turned away."""
        ticket, reply = await self.begin(self.effect_of(request), self._refusals_at(request.url)), None
        try:
            reply = await attempt()
            return reply
        finally:
            self.finish(ticket, reply)

    async def make(self, what: str) -> None:
        """Call it just before an effect that gets no answer, such as taking a server's instance."""
        self.finish(await self.begin(Effect(what)))

    def note_step(self) -> None:
        """Call it before the script sends a request, or acts on a page."""
        self._has_gone_on |= bool(self._made)

    def disclaim_last_step(self) -> None:
        """Takes a script's word that its last step met a sign-in page. An effect before that step still counts."""
        if not self._has_gone_on:
            self.disclaim()

    def disclaim(self) -> None:
        """Takes a script's word that what it has done so far had no effect. Requests still in flight go on counting."""
        self._made, self._last_made = [], 0
        self._made_unkeyed = self._has_gone_on = False


def _carries(request: Request, key: str) -> bool:
    in_head = key in request.url or any(key in value for value in request.headers.values())
    return in_head or key.encode() in (request.body or b"")
