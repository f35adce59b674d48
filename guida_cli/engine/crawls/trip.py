"""One item of a crawl on its way: where it is, what earlier passes know of it, and what it leaves for the store."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import NoReturn, TypeVar

import msgspec
from msgspec import structs

from guida_cli.engine.crawls.history import PageHistory, recall
from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.engine.crawls.redirects import Redirects
from guida_cli.errors import GuidaError, PermanentError
from guida_cli.formats.jsontext import loads
from guida_cli.network.urls import check_url, shown
from guida_cli.pages import survey
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.plain.tab import LOAD_MILLISECONDS, PlainTab
from guida_cli.rules.crawls import links, looks
from guida_cli.rules.crawls.links import CrawlTarget, Link
from guida_cli.rules.crawls.looks import Doubt, Look
from guida_cli.scripting.api.nav import send_within
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.crawls import changes, pages
from guida_cli.store.crawls.pages import Known, PageMemory, PageVisit, State
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Tx, indexable

T = TypeVar("T")

HOW_TO_SIGN_IN = 'Give --login or --session, or a "login" script or a "session" in `browser`'
_SHOWS_NOTHING_NEW: tuple[State, ...] = ("file", "missing", "moved", "diverted", "blank", "sign-in", "queued")


class Trip:
    def __init__(self, judge: LinkJudge, context: ExecutionContext) -> None:
        assert context.item
        self.judge, self.plan, self.context, self.item = judge, judge.plan, context, context.item
        self.g, self.tab, self.queue = G(context), context.tab(), context.item.checkout.queue
        self.page = _page_in(context.item.checkout.data)
        self.asked = self.plan.gate.key_of(self.page.url, self.page.root)
        self.key, self.root = self.asked, self.page.root
        """The key and the root of the page that it has arrived at."""
        self.family: str | None = None
        """Set if the page may be part of a trap."""
        self.past = PageHistory()
        """What earlier passes know of the URL that was asked for."""
        self.redirects = Redirects(self.plan.gate, self.page.url, self.page.root)

    @property
    def is_start(self) -> bool:
        return not self.page.root

    @property
    def start(self) -> Link:
        """The start URL that led here."""
        tagged = (one for one in self.plan.starts if self.plan.tag_of(one.key) == self.page.start)
        return next(tagged, self.plan.starts[0])

    @property
    def may_revalidate(self) -> bool:
        """A page's JavaScript, or the pool's script, may depend on more than the HTML."""
        return not (self.tab.runs_scripts or self.plan.pool.script or self.context.intercept)

    def read(self, read: Callable[[Tx], T]) -> T:
        """Reads the store. A database server is asked off the loop, so that other items go on meanwhile."""
        store, workspace = self.context.store, self.context.workspace
        return store.run(partial(store.read, read)) if workspace.database_url else store.read(read)

    def known(self) -> Known | None:
        """What this pass has made of the page so far."""
        pass_id, key = self.item.checkout.pass_id or 0, indexable(self.key)
        return self.read(lambda tx: pages.known(tx, self.queue, pass_id, [key])).get(key)

    def is_another_item_s(self) -> bool:
        twin = self.known() if self.key != self.asked else None
        return bool(twin and twin.state in pages.TAKEN)

    def history_of(self, key: str) -> PageHistory:
        if self.judge.is_first_pass:
            return PageHistory()
        rules = self.plan.rules if self.may_revalidate or self.plan.config.documents else None
        return self.read(partial(recall, queue=self.queue, key=key, rules=rules))

    async def open(self, url: str, redirects: Redirects, conditions: dict[str, str]) -> Visit:
        def move(tab: TabBackend) -> Awaitable[Visit]:
            tab.client.gate = redirects
            if isinstance(tab, PlainTab):
                return tab.open_html(url, conditions, timeout=LOAD_MILLISECONDS)
            return tab.navigate(url, timeout=LOAD_MILLISECONDS, allow_error_status=False)

        return await self.tab.open(url, move, partial(send_within, self.context.requests))

    def arrive_at(self, url: str) -> str:
        """Returns the URL's key. A start URL's folder is that of the place where it ends."""
        gate = self.plan.gate
        self.root = self.page.root or self.plan.scope.root_for(self.asked, gate.key_of(url, ""))
        self.key = gate.key_of(url, self.root)
        return self.key

    async def links_of_page(self) -> survey.Links:
        header = (self.tab.answer and self.tab.answer.header("x-robots-tag")) or ""
        found = await self.tab.read(
            survey.links_to_follow,
            header,
            self.plan.gate.is_signed_in,
            survey.is_from_a_file(self.tab.answer),
        )
        if not self.plan.config.nofollow:
            found = found._replace(followed=found.followed + found.unfollowed, unfollowed=[])
        if "sid=" in "".join(found.followed):
            cookies = self.tab.client.jar.header_for(self.page.url)
            plain = dict(zip(found.followed, links.without_session_id(found.followed, cookies), strict=True))
            marks = {plain.get(url, url): mark for url, mark in found.marks.items()}
            found = found._replace(followed=[*plain.values()], marks=marks)
        return found

    def note(self, state: State, found: Sequence[Link] = (), look: Look | None = None) -> None:
        """Leaves the page's state and links with the item, to be saved with its verdict."""
        config, watch, family = self.plan.config, self.judge.traps, self.family
        if family and state in _SHOWS_NOTHING_NEW:
            watch.note_page(family, self.judge.shape_of(self.asked))
        trap = self.judge.shape_of(self.asked).trap or "facets" if family in watch.closed else None
        start = self.page.start or self.plan.tag_of(self.asked)
        self.item.visit = PageVisit(
            asked=self.asked,
            page=structs.replace(self.page, root=self.root, start=start),
            key=self.key,
            state=state,
            links=found,
            look=look,
            closes=(trap, family) if trap and family else None,
            max_depth=config.max_depth,
            max_pages=config.max_pages,
            has_script=bool(self.plan.pool.script),
            on_saved=self.judge.settling(found),
        )

    def note_of_asked(self, state: State, found: Sequence[Link] = (), look: Look | None = None) -> None:
        """As `note`, for the URL that was asked for, wherever that has led."""
        self.key = self.asked
        self.note(state, found, look)

    def note_file(self) -> None:
        if self.past.has_records:
            raise GuidaError(
                f"{shown(self.page.url)} was a page, and now answers with no HTML. If that is to stay, exclude it"
            )
        self.note("file")

    def note_missing(self, words: str) -> None:
        """A broken link is a dead letter. A page that was opened only to learn whether it is gone is none."""
        self.note_of_asked("missing")
        if not self.page.recheck:
            raise PermanentError(f"{words}; the link is on {shown(self.page.source)}")

    def fail(self, doubt: Doubt, look: Look) -> NoReturn:
        """For something that the site shows in place of the page."""
        self.note_of_asked("failed", look=structs.replace(look, doubt=doubt))
        advice = f". {HOW_TO_SIGN_IN}" if doubt == "sign-in" else ", so what it gave is not stored"
        # A blank answer is often a passing fault, and so is tried again.
        kind = GuidaError if doubt == "blank" else PermanentError
        raise kind(f"{shown(self.page.url)} {looks.DOUBTS[doubt]}{advice}")

    def remember(
        self, found: survey.Links | None, conditions: dict[str, str], records: Iterable[Address], hops: int
    ) -> None:
        """Call it after `note`. Without `found`, the next pass reads the page whatever the site says."""
        visit = self.item.visit
        assert visit and visit.look
        visit.memory = PageMemory(
            rules=self.plan.rules,
            conditions=conditions if found else {},
            records=changes.digest(records),
            links=found.followed if found else (),
            unfollowed=found.unfollowed if found else (),
            keys=[link.key for link in visit.links] if self.plan.config.max_depth is not None else (),
            hops=hops,
            marks=found.marks if found else {},
            look=visit.look.content + visit.look.likeness,
        ).packed()


def _page_in(data: str) -> CrawlTarget:
    value = loads(data)
    try:
        page = msgspec.convert({"url": value} if isinstance(value, str) else value, CrawlTarget)
    except msgspec.ValidationError as error:
        raise PermanentError(f'an item of a crawl is a URL, or an object with a "url": {error}') from None
    return structs.replace(page, url=check_url(page.url))
