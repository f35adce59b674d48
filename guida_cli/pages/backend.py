"""The interface that both kinds of tab implement: a browser tab, and a plain one that only fetches HTML."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple

from msgspec import Struct

from guida_cli import masking
from guida_cli.errors import GuidaError
from guida_cli.network.client import Client
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer
from guida_cli.pages import downloads
from guida_cli.pages.queries import Query, Target
from guida_cli.pages.steps import Steps
from guida_cli.pages.watch import PageWatch

Ts = TypeVarTuple("Ts")
T = TypeVar("T")
ElementState = Literal["attached", "detached", "visible", "hidden"]
DialogAnswer = Literal["accept", "dismiss"]

_ids = itertools.count(1)


class Visit(Struct, frozen=True, rename="camel"):
    """The page that opened: its URL after redirects, and its HTTP status."""

    url: str
    status: int


class Snapshot(Struct, frozen=True):
    url: str
    html: str
    screenshot: bytes | None

    def masked(self) -> "Snapshot":
        return Snapshot(masking.mask(self.url), masking.mask(self.html), self.screenshot)


class TabBackend(ABC):
    """A worker's tab. It shows each item only the pages that the item opened. Timeouts are in milliseconds."""

    can_act: bool
    """If not, `need_browser` raises, before an action has done anything."""
    runs_scripts = True
    used = False
    """Whether the current item has used the tab."""
    answer: Answer | None = None
    """The head of the latest page. The rate limit needs it even if the script allows an error status."""
    sent_at = 0.0
    """When the latest request was sent, which excludes the time taken to open the tab."""
    home: str | None = None
    """The URL that the current item names."""
    watch: PageWatch | None = None
    """The current item's, once it has acted on a page."""

    def __init__(self, identity: Identity) -> None:
        self.id = f"tab-{next(_ids)}"
        self.identity = identity
        self.steps = Steps()
        """The current item's."""
        self._client: Client | None = None

    @property
    def client(self) -> Client:
        """The current item's HTTP client, whose cookies are the tab's."""
        if not self._client:
            self._client = Client(self.identity, self.home)
        return self._client

    @property
    def shown(self) -> "TabBackend":
        """The tab that has the page, if this one only stands for others."""
        return self

    def share_client(self, client: Client) -> None:
        self._client = client

    def before_lasting(self, call: str) -> None:  # noqa: B027
        """Call it before the item does what could not be taken back or safely done again. It may raise."""

    async def before_action(self, watch: PageWatch) -> None:
        """From now on, `watch` is told of what the page sends."""
        self.watch = watch

    async def after_action(self) -> None:  # noqa: B027
        """Returns once what the page has asked to send has left. Raises if that was not allowed."""

    def open(self, url: str, move: "Move", send: "Send") -> Awaitable[Visit]:
        """Opens a page, as `move` does, within the limits that `send` keeps."""
        return send(url, self, move)

    def end_requests(self) -> None:
        """Gives the next item its own client, since a request that was left running may yet bring cookies."""
        self._client = self.home = self.answer = self.watch = None

    @property
    @abstractmethod
    def url(self) -> str: ...

    @property
    def is_opening(self) -> bool:
        """That time does not count against the script's timeout."""
        return False

    @property
    @abstractmethod
    def trouble(self) -> GuidaError | None:
        """The error that kept the tab from serving the current item, even if the script caught it."""

    @property
    def unseen_error(self) -> GuidaError | None:
        """What the item's last action ran into, if no call has told the script of it."""
        return None

    @abstractmethod
    def need_browser(self, call: str) -> None:
        """Raises BrowserUnavailable if the tab is not a browser's."""

    @abstractmethod
    async def navigate(self, url: str, *, timeout: float, allow_error_status: bool) -> Visit: ...
    @abstractmethod
    async def back(self, *, timeout: float) -> Visit: ...
    @abstractmethod
    async def reload(self, *, timeout: float) -> Visit: ...
    @abstractmethod
    async def current_url(self) -> str: ...
    @abstractmethod
    async def query(self, query: Query) -> list[list[Any]]: ...
    @abstractmethod
    async def wait_until_stable(self, timeout: float) -> bool: ...

    @abstractmethod
    async def wait_for(self, query: Query, holds: Callable[[list[list[Any]]], bool], timeout: float) -> bool:
        """Waits until the query's result holds. False if it does not in time."""

    def read(self, function: Callable[["TabBackend", *Ts], Awaitable[T]], *arguments: *Ts) -> Awaitable[T]:
        """Makes one whole read or wait. A tab may run it in another process, or keep it to try on another tab."""
        return function(self, *arguments)

    async def download_url(self, url: str, path: Path, timeout: float) -> Answer:
        return await downloads.save_url(self.client, url, path, timeout)

    @abstractmethod
    async def download_by_click(
        self, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
    ) -> Answer: ...
    @abstractmethod
    async def snapshot(self) -> Snapshot | None: ...

    @abstractmethod
    async def finish(self, *, discard: bool = False) -> None:
        """Ends the current item's use of the tab. `discard` replaces a tab that may be stuck."""


Move = Callable[[TabBackend], Awaitable[Visit]]
Send = Callable[[str, TabBackend, Move], Awaitable[Visit]]


class TabSet(Protocol):
    """A pool's tabs."""

    def tab(self, index: int) -> TabBackend: ...

    async def storage(self) -> list[Any]:
        """The local storage and IndexedDB that the tabs share, as the `origins` of a session."""

    async def close(self) -> None: ...
