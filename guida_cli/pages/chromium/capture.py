"""The answers that a script has asked to keep, from among those that its pages get."""

import asyncio

from guida_cli.network.messages import Answer
from guida_cli.network.response import Response
from guida_cli.pages.errors import PageError
from guida_cli.rules.patterns import UrlPattern

MOST_BYTES = 256 * 1024 * 1024


class Capture:
    """One item's."""

    def __init__(self) -> None:
        self.patterns: list[UrlPattern] = []
        self._answers: list[Answer] = []
        self._unclaimed: list[Answer] = []
        self._recent: set[str] = set()
        self._sent: set[str] = set()
        self._sent_earlier: set[str] = set()
        self._size = 0
        self._news = asyncio.Event()

    def start(self, pattern: UrlPattern) -> None:
        self.patterns.append(pattern)
        self.forget_unclaimed()

    def forget_unclaimed(self) -> None:
        """Makes a wait that follows take only the answers to requests that are sent from now on."""
        self._unclaimed = []
        self._recent.clear()
        self._sent_earlier |= self._sent
        self._sent.clear()

    def note_sent(self, network_id: str) -> None:
        """The page tells of a request at once. The browser may intercept it only after the next action has begun."""
        if self.patterns:
            self._sent.add(network_id)

    def note_intercepted(self, id: str, network_id: str | None) -> None:
        if network_id not in self._sent_earlier:
            self._recent.add(id)

    def wants(self, url: str) -> bool:
        return self._size <= MOST_BYTES and any(pattern.matches(url) for pattern in self.patterns)

    def add(self, id: str, answer: Answer) -> None:
        self._size += len(answer.body)
        self._answers.append(answer)
        if id in self._recent:
            self._unclaimed.append(answer)
        self._news.set()

    def responses(self, pattern: UrlPattern) -> list[Response]:
        self._check()
        return [Response.of(answer) for answer in self._answers if pattern.matches(answer.url)]

    async def next_response(self, pattern: UrlPattern, timeout: float) -> Response:
        """The earliest that matches, of those that no wait has returned."""
        try:
            return await asyncio.wait_for(self._next(pattern), timeout / 1000 or None)
        except TimeoutError:
            raise PageError(
                f"no captured response matched {pattern.source!r} within {timeout:g} ms"
            ) from None

    async def _next(self, pattern: UrlPattern) -> Response:
        while True:
            self._check()
            for number, answer in enumerate(self._unclaimed):
                if pattern.matches(answer.url):
                    return Response.of(self._unclaimed.pop(number))
            self._news.clear()
            await self._news.wait()

    def _check(self) -> None:
        if not self.patterns:
            raise PageError(
                "no responses are being kept: call g.dom.captureResponses before the navigation or action"
            )
        if self._size > MOST_BYTES:
            raise PageError(
                f"the captured responses are past the limit of {MOST_BYTES >> 20} MiB for one item"
            )
