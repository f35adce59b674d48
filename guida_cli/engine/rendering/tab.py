"""The tab of an `auto` pool's worker. It stands for a plain tab, Lightpanda's or Chromium's, as each item needs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar, TypeVarTuple

from guida_cli.engine.rendering.learner import Learner, Watched
from guida_cli.engine.rendering.steps import Answers, Open, Read, Settle, Step, is_lasting, markup_of
from guida_cli.errors import GuidaError
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.network.messages import Answer
from guida_cli.pages import reading
from guida_cli.pages.backend import DialogAnswer, Move, Send, Snapshot, TabBackend, TabSet, Visit
from guida_cli.pages.errors import BrowserUnavailable, PageError
from guida_cli.pages.light.group import LightPages
from guida_cli.pages.light.tab import LightTab
from guida_cli.pages.plain.readers import Readers
from guida_cli.pages.plain.tab import Fetched, NeedsBrowser, PlainTab
from guida_cli.pages.queries import Query, Target
from guida_cli.pages.watch import PageWatch
from guida_cli.rules.crawls.page_kinds import Way

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

CHECKS = "to check the cheaper ways"
_REFUSALS = (401, 403, 406)
_MOST_DOUBTS = 3
_PAUSE_SECONDS = 0.1


class MovesUp(BrowserUnavailable):
    """Ends a run that has had no effect. The item begins again at once, in a better tab."""

    def __init__(self) -> None:
        super().__init__("this page needs more than a plain fetch, so the item starts again")


@dataclass
class EarlierRuns:
    """What earlier runs of one attempt have shown."""

    doubts: list[str] = field(default_factory=list)
    """The reads that came back empty."""
    is_check: bool = False
    needs_browser: str | None = None
    first_page: tuple[str, Fetched] | None = None


@dataclass
class AutoRun:
    earlier: EarlierRuns = field(default_factory=EarlierRuns)
    way: Way | None = None
    why: str = ""
    watched: Watched | None = None
    check: asyncio.Event | None = None
    steps: list[Step] = field(default_factory=list)
    trial: Answers = field(default_factory=Answers)
    """Only a check keeps its answers."""
    needs_browser: str | None = None
    """What it has done that no other way could."""
    has_moved: bool = False
    was_cut_off: bool = False
    idle_since: float = 0.0

    @property
    def is_on_trust(self) -> bool:
        return self.way in ("http", "light")


class AutoTabs:
    def __init__(
        self, identity: Identity, learner: Learner, browser: TabSet, readers: Readers | None
    ) -> None:
        self.identity, self.learner, self.readers = identity, learner, readers
        self.light_pages = LightPages(identity)
        self._browser = browser
        self._idle: list[TabBackend] = []
        self._opened = 0

    def tab(self, index: int) -> "AutoTab":
        return AutoTab(self)

    def borrow(self) -> TabBackend:
        """Chromium has only as many tabs as have been needed at once."""
        if self._idle:
            return self._idle.pop()
        self._opened += 1
        return self._browser.tab(self._opened - 1)

    def give_back(self, tab: TabBackend) -> None:
        self._idle.append(tab)

    async def storage(self) -> list[Any]:
        return await self._browser.storage()

    async def close(self) -> None:
        await asyncio.gather(self.light_pages.close(), self._browser.close())


class AutoTab(TabBackend):
    can_act = True

    def __init__(self, tabs: AutoTabs) -> None:
        super().__init__(tabs.identity)
        self.run = AutoRun()
        self.cut_off: Callable[[], None] = lambda: None
        """Stops the execution that is using it."""
        self._tabs, self._learner = tabs, tabs.learner
        self._plain = PlainTab(tabs.identity, tabs.readers)
        self._light = LightTab(tabs.identity, tabs.light_pages)
        self._browser: TabBackend | None = None
        self._shown: TabBackend = self._plain
        self._is_waiting = False

    @property
    def shown(self) -> TabBackend:
        return self._shown

    @property
    def url(self) -> str:
        return self._shown.url

    @property
    def is_opening(self) -> bool:
        return self._is_waiting or self._shown.is_opening

    @property
    def trouble(self) -> GuidaError | None:
        return MovesUp() if self.run.has_moved else self._shown.trouble

    @property
    def unseen_error(self) -> GuidaError | None:
        return self._shown.unseen_error

    def switch_to(self, way: Way) -> TabBackend:
        if way == "browser":
            self._shown = self._browser = self._browser or self._tabs.borrow()
        else:
            self._shown = self._plain if way == "http" else self._light
        self._shown.share_client(self.client)
        self.used = True
        return self._shown

    def need_browser(self, call: str) -> None:
        self.before_lasting(call)
        self.switch_to("browser")

    def before_lasting(self, call: str) -> None:
        run = self.run
        run.needs_browser = run.needs_browser or f"the script needs it for {call}"
        if run.is_on_trust and not run.has_moved:
            run.earlier.needs_browser = run.needs_browser
        if run.is_on_trust or run.has_moved:
            self._move_up()

    async def before_action(self, watch: PageWatch) -> None:
        self.watch = watch
        await self._in_browser("an action").before_action(watch)

    async def after_action(self) -> None:
        await self._shown.after_action()

    async def open(self, url: str, move: Move, send: Send) -> Visit:
        try:
            return await self._noting(
                Open(url, move), self._open_next if self.run.way else self._open_first, url, move, send
            )
        finally:
            self.answer = self._shown.answer

    async def read(self, function: Callable[[TabBackend, *Ts], Awaitable[T]], *arguments: *Ts) -> T:
        run, step = self.run, Read(function, arguments)
        if run.has_moved or not (run.is_on_trust and run.watched):
            return await self._noting(step, self._shown.read, function, *arguments)
        if (had_values := run.watched.kind.questions.get(question := step.question)) is None:
            self._check_instead()
        try:
            answer = await self._noting(step, self._shown.read, function, *arguments)
        except NeedsBrowser as error:
            self.before_lasting(error.call)
            raise
        except PageError:
            self._doubt(question, had_values)
            raise
        self._doubt(question, had_values - step.values_in(answer))
        return answer

    async def wait_until_stable(self, timeout: float) -> bool:
        is_stable = await self._noting(Settle(timeout), self._shown.wait_until_stable, timeout)
        if self.run.is_on_trust and not is_stable:
            self._check_instead()
        return is_stable

    async def current_url(self) -> str:
        return await self.read(_current_url)

    async def query(self, query: Query) -> list[list[Any]]:
        return await self.read(reading.rows, query)

    async def wait_for(self, query: Query, holds: Callable[[list[list[Any]]], bool], timeout: float) -> bool:
        return await self._in_browser("a wait").wait_for(query, holds, timeout)

    async def navigate(self, url: str, *, timeout: float, allow_error_status: bool) -> Visit:
        """Only a URL that cannot be opened comes this way."""
        return await self._shown.navigate(url, timeout=timeout, allow_error_status=allow_error_status)

    async def back(self, *, timeout: float) -> Visit:
        return await self._in_browser("g.nav.back").back(timeout=timeout)

    async def reload(self, *, timeout: float) -> Visit:
        return await self._in_browser("g.nav.reload").reload(timeout=timeout)

    async def download_by_click(
        self, target: Target, path: Path, timeout: float, dialog: DialogAnswer | None
    ) -> Answer:
        return await self._in_browser("g.dom.download").download_by_click(target, path, timeout, dialog)

    async def snapshot(self) -> Snapshot | None:
        return None if self.run.is_on_trust or self.run.has_moved else await self._shown.snapshot()

    async def finish(self, *, discard: bool = False) -> None:
        browser, self._browser, self._shown = self._browser, None, self._plain
        await self._plain.finish(discard=discard)
        await self._light.finish(discard=discard)
        if browser:
            await browser.finish(discard=discard)
            self._tabs.give_back(browser)
        self.used = False
        self.end_requests()

    async def _noting(self, step: Step, call: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T:
        run = self.run
        if run.has_moved:
            self._move_up()
        if not (run.way or isinstance(step, Open)):
            return await call(*arguments)
        if not run.way:
            run.steps, run.trial = [], Answers()  # An earlier page did not open.
        if run.steps and (pause := time.monotonic() - run.idle_since) > _PAUSE_SECONDS:
            # The script has slept, perhaps for the page's sake.
            run.steps.append(Settle(pause * 1000))
            run.trial.answers.append(None)
        # A script may have several calls under way, and the answers must stay with their steps.
        place, run.idle_since = len(run.steps), float("inf")
        run.steps.append(step)
        run.trial.answers.append(asyncio.CancelledError())
        try:
            answer = await call(*arguments)
        except GuidaError as error:
            run.trial.answers[place] = error
            raise
        finally:
            run.idle_since = time.monotonic()
        run.trial.answers[place] = answer if run.check else None
        return answer

    async def _open_first(self, url: str, move: Move, send: Send) -> Visit:
        run, earlier = self.run, self.run.earlier
        if (
            why := earlier.needs_browser
            or run.needs_browser
            or self._learner.why_straight_to_the_browser(url)
        ):
            return await send(url, self._go("browser", why), move)
        if not (visit := await self._fetch(url, move, send)):
            return await send(url, self._go("browser", "the site refuses a plain fetch"), move)
        page = await self._plain.fingerprint()
        watched = run.watched = self._learner.watched(url, page, earlier.doubts)
        self._is_waiting = True
        try:
            chosen = None if earlier.is_check else await self._learner.way_for(watched, page.markup)
        finally:
            self._is_waiting = False
        if run.needs_browser:
            chosen = "browser", run.needs_browser
        if not chosen:
            run.check = self._learner.begin_check(watched)
        tab = self._go(*chosen or ("browser", CHECKS))
        if tab is self._light:
            return await self._light.show(self._plain.fetched)
        return visit if tab is self._plain else await send(url, tab, move)

    async def _fetch(self, url: str, move: Move, send: Send) -> Visit | None:
        """None if the site may treat a browser otherwise."""
        earlier, _ = self.run.earlier, self.switch_to("http")
        if earlier.first_page and earlier.first_page[0] == url and not self.identity.options.is_isolated:
            return await self._plain.show(earlier.first_page[1])
        try:
            visit = await send(url, self._plain, move)
        except NavigationError as error:
            if not is_lasting(error) or error.is_missing:
                raise
            return None
        earlier.first_page = url, self._plain.fetched
        return None if visit.status in _REFUSALS else visit

    async def _open_next(self, url: str, move: Move, send: Send) -> Visit:
        run = self.run
        try:
            visit = await send(url, self._shown, move)
        except NavigationError as error:
            if run.is_on_trust and error.status in _REFUSALS:
                self._check_instead()
            raise
        if run.way == "http" and run.watched and not await markup_of(self._plain) <= run.watched.site.markup:
            self._check_instead()
        return visit

    def _go(self, way: Way, why: str) -> TabBackend:
        self.run.way, self.run.why = way, why
        return self.switch_to(way)

    def _in_browser(self, call: str) -> TabBackend:
        self.need_browser(call)
        return self._shown

    def _doubt(self, question: str, empty: set[str]) -> None:
        """Moves the item up if a read has come back empty where its kind has had a value."""
        run, doubt = self.run, f"{question} {' '.join(sorted(empty))}"
        if not (empty and run.watched and run.watched.kind.has_scripts):
            return
        if doubt in run.earlier.doubts or len(run.earlier.doubts) == _MOST_DOUBTS:
            run.earlier.needs_browser = "a read came back empty in Lightpanda"
        run.earlier.doubts.append(doubt)
        self._move_up()

    def _check_instead(self) -> NoReturn:
        self.run.earlier.is_check = True
        self._move_up()

    def _move_up(self) -> NoReturn:
        if self.run.has_moved:
            # The script has caught it, and goes on.
            self.run.was_cut_off = True
            self.cut_off()
        self.run.has_moved = True
        raise MovesUp


def _current_url(tab: TabBackend) -> Awaitable[str]:
    return tab.current_url()
