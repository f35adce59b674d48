"""One item of a crawl: opening its page, and taking its links and its records."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import msgspec
from msgspec import structs

from guida_cli.engine.crawls import extraction, sign_in_wall, sitemaps
from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.engine.crawls.validators import conditions_from
from guida_cli.errors import GuidaError, PermanentError
from guida_cli.formats.jsontext import loads
from guida_cli.network.errors import Disallowed, NavigationError, NotAPage
from guida_cli.network.messages import Request
from guida_cli.network.reply import Reply
from guida_cli.network.robots import Robots, Rules
from guida_cli.network.urls import check_url, shown
from guida_cli.pages import reading
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.plain import media
from guida_cli.pages.plain.tab import PlainTab
from guida_cli.rules.crawls import traps
from guida_cli.rules.crawls.links import Link, Page
from guida_cli.scripting.api.nav import send_within
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.crawls import changes, pages, passes
from guida_cli.store.crawls.pages import Known, Memory, PageVisit, State
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Tx, indexable

T = TypeVar("T")

_LOAD_MILLISECONDS = 30_000


class Visitor:
    def __init__(self, judge: LinkJudge, context: ExecutionContext) -> None:
        assert context.item
        self._judge, self._plan, self._context, self._item = judge, judge.plan, context, context.item
        self._g, self._tab = G(context), context.tab()
        self._page = _page_in(context.item.checkout.data)
        self._asked = self._key = judge.key_of(self._page.url, self._page.root)
        self._root = self._page.root
        self._family: str | None = None
        """Set if the page is a doubtful one."""
        judge.robots = self._tab.identity.robots

    async def visit(self) -> bool:
        """Leaves what it has found with the item. Returns whether there is a page for a script to read."""
        try:
            self._catch_up()
            if self._family in self._judge.traps.closed:
                return self._note(self._judge.shape_of(self._key).trap or "facets")
            await self._obey_robots()
            if self._page.sitemap:
                async with self._judge.reading_a_sitemap:
                    # The links of the one before are on their way to the disk.
                    self._context.store.commit_bookkeeping(lambda _: None)
                    return await self._read_sitemap()
            asks_first = self._may_revalidate and not (self._family or self._judge.is_first_pass)
            return await self._read_page(self._read(self._recall) if asks_first else None)
        except Disallowed:
            return self._note("robots")
        except NotAPage:
            return self._note_file()
        except NavigationError as error:
            if error.status not in (404, 410) or not self._page.root:
                raise
            self._note("missing")
            if self._page.recheck:
                return False
            raise PermanentError(f"{error}; the link is on {shown(self._page.source)}") from None

    def _read(self, read: Callable[[Tx], T]) -> T:
        """A database server is asked off the loop, so that other items go on meanwhile."""
        store, workspace = self._context.store, self._context.workspace
        return store.run(partial(store.read, read)) if workspace.database_url else store.read(read)

    def _catch_up(self) -> None:
        """Reads what the pass knows of traps. An ordinary page needs none of it."""
        queue, pass_id = self._item.checkout.queue, self._item.checkout.pass_id
        if pass_id and pass_id != self._judge.pass_id:
            found, current = self._context.store.read(
                lambda tx: (pages.traps(tx, queue, pass_id), passes.get(tx, pass_id))
            )
            if pass_id != self._judge.pass_id:
                self._judge.enter_pass(current, [row[1] for row in found if row[0] in ("calendar", "facets")])
        if self._page.doubtful and (known := self._known()):
            self._family = known.family

    def _known(self) -> Known | None:
        checkout, key = self._item.checkout, indexable(self._key)
        return self._read(lambda tx: pages.known(tx, checkout.queue, checkout.pass_id or 0, [key])).get(key)

    def _recall(self, tx: Tx) -> tuple[str, Memory] | None:
        """Returns the page that this URL led to last time, if a 304 would prove its records and links right."""
        queue = self._item.checkout.queue
        key, memory = self._key, pages.memory_of(tx, queue, self._key)
        if memory and memory.moved_to:
            key, memory = memory.moved_to, pages.memory_of(tx, queue, memory.moved_to)
        if not (memory and memory.conditions and memory.rules == self._plan.rules):
            return None
        return (
            (key, memory)
            if memory.records == changes.digest(changes.records_of_page(tx, queue, key))
            else None
        )

    @property
    def _may_revalidate(self) -> bool:
        """A page's JavaScript, or the pool's script, may depend on more than the HTML."""
        return not (self._tab.runs_scripts or self._plan.pool.script or self._context.intercept)

    @property
    def _is_a_listing(self) -> bool:
        """Another page may have the same records, and which one's stand must not depend on which was read."""
        return any(one.config.each and one.config.key for one in self._plan.extractions_for(self._key))

    async def _obey_robots(self) -> None:
        robots = self._tab.identity.robots
        if robots and (delay := (await self._rules_of(robots, self._page.url)).crawl_delay):
            self._context.requests.keep_apart(self._page.url, delay)

    async def _rules_of(self, robots: Robots, url: str) -> Rules:
        async def attempt() -> Reply[Rules]:
            try:
                return Reply(await robots.rules_for(url, self._tab.client.fetch_robots), 200)
            except NavigationError as error:
                return Reply(error, error.status, error.retry_after)

        self._tab.client.home = self._tab.client.home or self._page.url
        return robots.at_hand(url) or await self._context.requests.send(Request("GET", url), attempt)

    async def _read_page(self, remembered: tuple[str, Memory] | None) -> bool:
        opened = await self._open(remembered[1].conditions if remembered else {})
        if opened.status == 304 and not (remembered and self._arrive_at(opened.url) == remembered[0]):
            opened = await self._open({})
        if opened.status == 304 and remembered:
            memory = remembered[1]
            return self._note("unchanged", await self._judged(memory.links, memory.unfollowed, memory.hops))
        if opened.status in (204, 205) or (self._tab.answer and not media.may_be_html(self._tab.answer)):
            return self._note_file()
        await self._g.dom.wait_for_dom_stable()
        final = await self._tab.current_url()
        if self._arrive_at(final) != self._asked and not await self._is_own_to_read(final):
            return False
        followed, unfollowed = await self._tab.read(reading.links_to_follow)
        if not self._plan.config.nofollow:
            followed, unfollowed = followed + unfollowed, []
        hops = await self._hops_onward(followed)
        self._note("read", await self._judged(followed, unfollowed, hops))
        stored = await self._extract()
        assert self._item.visit and self._tab.answer
        keeps = self._may_revalidate and final == opened.url and not self._is_a_listing
        self._item.visit.memory = Memory(
            self._plan.rules,
            conditions_from(self._tab.answer) if keeps else {},
            changes.digest(stored),
            followed if keeps else (),
            unfollowed if keeps else (),
            [link.key for link in self._item.visit.links] if self._plan.config.max_depth is not None else (),
            hops,
        ).packed()
        self._context.opened = self._page.url, Visit(final, opened.status)
        return True

    async def _open(self, conditions: dict[str, str]) -> Visit:
        url = self._page.url

        def move(tab: TabBackend) -> Awaitable[Visit]:
            if isinstance(tab, PlainTab):
                return tab.open_html(url, conditions, timeout=_LOAD_MILLISECONDS)
            return tab.navigate(url, timeout=_LOAD_MILLISECONDS, allow_error_status=False)

        return await self._tab.open(url, move, partial(send_within, self._context.requests))

    def _arrive_at(self, url: str) -> str:
        self._root = self._page.root or self._plan.scope.root_for(self._asked, self._judge.key_of(url, ""))
        self._key = self._judge.key_of(url, self._root)
        return self._key

    async def _is_own_to_read(self, final: str) -> bool:
        """For a page that a redirect has led to. It may be out of bounds, or another item's."""
        [link] = self._judge.links_from([final], self._root) or [Link(final, final, "", "outside")]
        is_start, home = not self._page.root, self._plan.scope.root_for(self._asked, self._asked)
        is_in_scope = self._key.startswith(home) if is_start else link.left_out != "outside"
        if await sign_in_wall.is_met(self._g, self._asked, final, is_in_scope=is_in_scope):
            self._key, browser = self._asked, self._plan.pool.browser
            is_given_back = sign_in_wall.answer(self._g, browser, self._page.url, final, is_start=is_start)
            return not is_given_back and self._note("sign-in")
        if not is_start and link.left_out in ("outside", "excluded"):
            self._key = self._asked
            return self._note("outside")
        self._root = link.root
        twin = self._known()
        return self._note("queued") if twin and twin.state in pages.TAKEN else True

    async def _extract(self) -> list[Address]:
        stored, runs_scripts = [], self._tab.runs_scripts
        wanted = self._plan.extractions_for(self._key)
        if not (runs_scripts or wanted or self._page.root):
            await extraction.refuse_an_empty_shell(self._g, self._key)
        for one in wanted:
            for key, data in (
                await extraction.records_of(self._g, self._key, one, runs_scripts=runs_scripts)
            ).items():
                self._g.store.put(one.collection, key, data)
                stored.append((one.collection, key))
        return stored

    async def _judged(self, followed: Sequence[str], unfollowed: Sequence[str], hops: int) -> list[Link]:
        judge, page, shape = self._judge, self._page, self._judge.shape_of(self._key)
        found = judge.links_from(
            judge.settled.missing(followed), self._root, shape, is_doubtful=bool(self._family), hops=hops
        )
        found += [
            structs.replace(one, left_out=one.left_out or "nofollow")
            for one in judge.links_from(unfollowed, self._root)
        ]
        if page.root:
            return [link for link in found if link.left_out not in ("outside", "excluded")]
        return found + (await self._sitemaps() if self._plan.config.sitemaps else [])

    async def _hops_onward(self, followed: Sequence[str]) -> int:
        """Tells the trap watch whether the page shows anything new. If it does, a chain through it starts over."""
        shape, watch = self._judge.shape_of(self._key), self._judge.traps
        hops = self._page.hops + 1 if "*" in shape.pattern else 0
        if not self._family and hops <= traps.HOPS_UNREAD:
            return hops
        text = await self._g.dom.extract_content("body") or ""
        found = self._judge.links_from(followed, self._root, shape, is_doubtful=True, hops=1)
        is_new = (
            watch.note_page(self._family, shape, text, found)
            if self._family
            else watch.shows_something_new(shape.pattern, text, found)
        )
        return min(hops, traps.HOPS_UNREAD) if is_new else hops

    async def _sitemaps(self) -> list[Link]:
        robots = self._tab.identity.robots or Robots(self._tab.identity.options.user_agent)
        return sitemaps.first_links((await self._rules_of(robots, self._root)).sitemaps, self._root)

    async def _read_sitemap(self) -> bool:
        self._key = self._asked = self._page.url
        try:
            found = await sitemaps.links_in(self._g, self._judge, self._page.url, self._root)
        except PermanentError as error:
            # Even its 404 is a failure, since it may have held the only links to pages.
            raise PermanentError(str(error)) from None
        return self._note("missing") if found is None else self._note("sitemap", found)

    def _note_file(self) -> bool:
        queue = self._item.checkout.queue
        if not self._judge.is_first_pass and self._read(
            lambda tx: changes.records_of_page(tx, queue, self._key)
        ):
            raise GuidaError(
                f"{shown(self._page.url)} was a page, and now answers with no HTML. If that is to stay, exclude it"
            )
        return self._note("file")

    def _note(self, state: State, found: Sequence[Link] = ()) -> bool:
        config, watch, family = self._plan.config, self._judge.traps, self._family
        if family and state in ("file", "missing", "outside", "sign-in", "queued"):
            watch.note_page(family, self._judge.shape_of(self._asked))
        trap = self._judge.shape_of(self._asked).trap or "facets" if family in watch.closed else None
        start = self._page.start or self._plan.tag_of(self._asked)
        self._item.visit = PageVisit(
            asked=self._asked,
            page=structs.replace(self._page, root=self._root, start=start),
            key=self._key,
            state=state,
            links=found,
            closes=(trap, family) if trap and family else None,
            max_depth=config.max_depth,
            max_pages=config.max_pages,
            has_script=bool(self._plan.pool.script),
            on_saved=self._judge.settling(found),
        )
        return False


def _page_in(data: str) -> Page:
    value = loads(data)
    try:
        page = msgspec.convert({"url": value} if isinstance(value, str) else value, Page)
    except msgspec.ValidationError as error:
        raise PermanentError(f'an item of a crawl is a URL, or an object with a "url": {error}') from None
    return structs.replace(page, url=check_url(page.url))
