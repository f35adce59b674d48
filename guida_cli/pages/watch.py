"""Which of a page's own requests count as a script's effects, and the record that they are noted in."""

from typing import Any, Protocol

from guida_cli.errors import GuidaError
from guida_cli.network.cookies import is_same_site
from guida_cli.network.messages import SAFE_METHODS, Answer, Request
from guida_cli.network.reply import Reply
from guida_cli.pages.errors import PageError

SOCKET_MESSAGE = "MESSAGE"
"""Stands for the method of what a page sends over a WebSocket."""


class EffectRecord(Protocol):
    """See `Effects`."""

    async def begin_for_page(self, request: Request) -> int | Answer | None: ...
    def finish(self, ticket: int, reply: Reply[Any] | None = None) -> None: ...


class PageWatch:
    """One execution's watch over what its pages send. It has none until it acts on a page, unless it is a dry run."""

    has_acted = False
    has_acted_in_a_frame = False
    holds_reads = False
    """In a dry run, the script has clicked or the like. A link may act too, so not even a GET leaves."""
    error: GuidaError | None = None
    """Why a request that the page wanted to send was kept from leaving."""

    def __init__(self, effects: EffectRecord, *, is_dry: bool = False, may_repeat: bool = False) -> None:
        """With `may_repeat`, it does no harm if the browser sends a request twice."""
        self.effects = effects
        self.is_dry = is_dry
        self.may_repeat = may_repeat

    def counts(self, request: Request, page_url: str, *, opens_the_page: bool = False) -> bool:
        """Whether a request is the page's own doing, and not another site's analytics or advertising."""
        if request.method in SAFE_METHODS and not self.holds_reads:
            return False
        if opens_the_page or not page_url.startswith("http") or is_same_site(request.url, page_url):
            return True
        if self.has_acted_in_a_frame and is_same_site(request.url, request.headers.get("Origin", "")):
            return True
        # An application's API may be on another site. Analytics neither sign in nor use these methods.
        return "Authorization" in request.headers or request.method in ("PUT", "PATCH", "DELETE")

    async def begin(self, request: Request) -> int | Answer | None:
        """Returns a ticket if the request may leave, a dry run's answer, or None if the request is to fail."""
        try:
            return await self.effects.begin_for_page(request)
        except GuidaError as error:
            self.error = error
        except Exception as error:
            self.error = PageError(f"the page's request was not sent: {error}")
        return None
