"""One item of a crawl: opening its page, judging what came, and taking its links and its records."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NoReturn, TypeVar

import msgspec
from msgspec import structs

from guida_cli.engine.crawls import documents, extraction, sights, sign_in_wall, sitemaps
from guida_cli.engine.crawls.history import History, latest_look, recall
from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.engine.crawls.redirects import Redirects
from guida_cli.engine.crawls.validators import conditions_from
from guida_cli.errors import GuidaError, PermanentError
from guida_cli.formats.jsontext import loads
from guida_cli.network.errors import Disallowed, NavigationError, NotAPage
from guida_cli.network.messages import Answer, Request
from guida_cli.network.reply import Reply
from guida_cli.network.robots import Robots, Rules
from guida_cli.network.urls import check_url, shown
from guida_cli.pages import messages, reading, survey
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.plain import media
from guida_cli.pages.plain.addresses import joined
from guida_cli.pages.plain.tab import PlainTab
from guida_cli.pages.records import Remark
from guida_cli.rules.crawls import links, looks, traps
from guida_cli.rules.crawls.actions import ACTIONS
from guida_cli.rules.crawls.documents import type_by_name
from guida_cli.rules.crawls.links import LeftOut, Link, Page
from guida_cli.rules.crawls.looks import Doubt, Look, Sight
from guida_cli.scripting.api.nav import send_within
from guida_cli.scripting.api.root import G
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.crawls import changes, pages, passes
from guida_cli.store.crawls.pages import Known, Memory, PageVisit, State
from guida_cli.store.results.results import Address
from guida_cli.store.transaction import Tx, indexable

T = TypeVar("T")

_LOAD_MILLISECONDS = 30_000
_KEPT_OUT = (401, 403)
_HOW_TO_SIGN_IN = 'Give --login or --session, or a "login" script or a "session" in `browser`'


class Visitor:
    """Its steps return whether there is a page for a script to read."""

    def __init__(self, judge: LinkJudge, context: ExecutionContext) -> None:
        assert context.item
        self._judge, self._plan, self._context, self._item = judge, judge.plan, context, context.item
        self._g, self._tab = G(context), context.tab()
        self._page = _page_in(context.item.checkout.data)
        self._asked = self._key = self._plan.gate.key_of(self._page.url, self._page.root)
        self._root = self._page.root
        self._family: str | None = None
        """Set if the page may be part of a trap."""
        self._past = History()
        """Of the URL that was asked for."""
        self._redirects = Redirects(self._plan.gate, self._page.url, self._page.root)
        self._is_surely_signed_in = False
        self._remarks: list[Remark] = []
        judge.robots = self._tab.identity.robots

    async def visit(self) -> bool:
        """Leaves what it has found with the item."""
        try:
            return await self._visit()
        except Disallowed:
            return self._note("robots")
        except GuidaError as error:
            if self._redirects.stopped:
                return self._after_stopping_at(*self._redirects.stopped)
            if not isinstance(error, NavigationError):
                raise
            return await self._after_failure(error)

    async def _visit(self) -> bool:
        self._catch_up()
        if self._family in self._judge.traps.closed:
            return self._note(self._judge.shape_of(self._key).trap or "facets")
        # It may have been queued before the crawl was given a sign-in.
        if self._root and (reason := self._judge.reason_against(self._page.url, self._root)) in ACTIONS:
            return self._note(reason)
        await self._obey_robots()
        if self._page.sitemap:
            return await self._read_sitemap()
        self._past = self._history_of(self._asked)
        if self._is_known_as_a_document and await self._read_document():
            return False
        try:
            return await self._read_page(
                self._past.revalidation if self._may_revalidate and not self._family else None
            )
        except NotAPage:
            is_new = self._plan.config.documents and not self._is_known_as_a_document
            return not (is_new and await self._read_document()) and self._note_file()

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
                self._judge.enter_pass(
                    current, [one.family for one in found if one.kind in ("calendar", "facets")]
                )
        if self._page.doubtful and (known := self._known()):
            self._family = known.family

    def _known(self) -> Known | None:
        checkout, key = self._item.checkout, indexable(self._key)
        return self._read(lambda tx: pages.known(tx, checkout.queue, checkout.pass_id or 0, [key])).get(key)

    def _history_of(self, key: str) -> History:
        if self._judge.is_first_pass:
            return History()
        rules = self._plan.rules if self._may_revalidate or self._plan.config.documents else None
        return self._read(partial(recall, queue=self._item.checkout.queue, key=key, rules=rules))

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
        opened = await self._open(
            self._page.url, self._redirects, remembered[1].conditions if remembered else {}
        )
        if opened.status == 304 and not (remembered and self._arrive_at(opened.url) == remembered[0]):
            opened = await self._open(self._page.url, self._redirects, {})
        if opened.status == 304 and remembered:
            memory = remembered[1]
            found = survey.Links([*memory.links], [*memory.unfollowed], memory.marks, False, None)
            return self._note("unchanged", await self._judged(found, memory.hops))
        if opened.status in (204, 205) or (self._tab.answer and not media.may_be_html(self._tab.answer)):
            raise messages.not_a_page(self._page.url)
        await self._g.dom.wait_for_dom_stable()
        final = await self._tab.current_url()
        if self._redirects.stopped:
            return self._after_stopping_at(*self._redirects.stopped)
        if self._arrive_at(final) != self._asked and not await self._is_own_to_read(final):
            return False
        return await self._take_page(Visit(final, opened.status), may_keep=final == opened.url)

    @property
    def _is_known_as_a_document(self) -> bool:
        was_one = self._past.look and self._past.look.is_document
        return self._plan.config.documents and bool(was_one or type_by_name(self._page.url))

    async def _read_document(self) -> bool:
        """Returns whether it was one. If a document's URL answers with HTML, that is judged as a page is."""
        url, is_start, remembered = self._page.url, not self._page.root, self._past.revalidation
        self._tab.client.gate = self._redirects
        conditions = (
            remembered[1].conditions if remembered and self._past.look and self._past.look.is_document else {}
        )
        answer = await documents.fetch(self._context, url, conditions, is_start=is_start)
        if (
            answer.status == 304
            and remembered
            and self._arrive_at(answer.url) == remembered[0]
            and not is_start
        ):
            found = survey.Links([*remembered[1].links], [], {}, False, None)
            return not self._note("unchanged", await self._judged(found, 0))
        if answer.status == 304:
            answer = await documents.fetch(self._context, url, {}, is_start=is_start)
        if not (kind := documents.type_of(answer, is_start=is_start)):
            return False
        if (
            self._arrive_at(answer.url) != self._asked
            and (twin := self._known())
            and twin.state in pages.TAKEN
        ):
            return not self._note("queued")
        await self._take_document(answer, kind)
        return True

    async def _take_document(self, answer: Answer, kind: str) -> None:
        wanted = [one for one in self._plan.extractions_for(self._key) if not one.config.fields]
        document, conditions = await documents.read(answer, kind, wanted), conditions_from(answer)
        base = Look(rules=self._plan.rules, is_edited=self._past.was_edited(self._plan.rules, conditions))
        look = documents.look_of(document, base, is_stored=bool(wanted))
        if not document.markdown and self._past.has_records:
            self._fail("blank", look)
        if not document.markdown:
            self._note("file", look=look)
            return
        if kind in ("feed", "JSON"):
            self._root = documents.root_for(document, self._root)
        urls = reading.pages_among(filter(None, (joined(answer.url, url) for url in document.links)))
        found = survey.Links(urls, [], {}, False, None)
        is_left_out = self._plan.obeys_noindex and survey.says_noindex(answer.header("x-robots-tag") or "")
        records = {} if is_left_out else documents.records_of(document, self._key, wanted)
        self._note("noindex" if is_left_out else "read", await self._judged(found, 0), look)
        for (collection, key), data in records.items():
            self._g.store.put(collection, key, data)
        self._remember(None if is_left_out else found, conditions, records, 0)

    async def _open(self, url: str, redirects: Redirects, conditions: dict[str, str]) -> Visit:
        def move(tab: TabBackend) -> Awaitable[Visit]:
            tab.client.gate = redirects
            if isinstance(tab, PlainTab):
                return tab.open_html(url, conditions, timeout=_LOAD_MILLISECONDS)
            return tab.navigate(url, timeout=_LOAD_MILLISECONDS, allow_error_status=False)

        return await self._tab.open(url, move, partial(send_within, self._context.requests))

    async def _take_page(self, opened: Visit, *, may_keep: bool) -> bool:
        past = self._past if self._key == self._asked else self._history_of(self._key)
        earlier = past.look or self._past.look
        conditions = conditions_from(self._tab.answer) if self._tab.answer else {}
        found = await self._survey()
        is_left_out = found.noindex and self._plan.obeys_noindex
        records, failure = ({}, None) if is_left_out else await self._extract()
        sight = await self._see(
            found, records, earlier, is_edited=past.was_edited(self._plan.rules, conditions)
        )
        if not await self._is_the_page(sight, past, earlier, failure):
            return False
        if not self._is_surely_signed_in and self._hints_at_a_sign_out(sight, earlier):
            return not await self._ask_for_sign_in(sight) and await self._read_again()
        hops = await self._hops_onward(found.followed)
        self._note("noindex" if is_left_out else "read", await self._judged(found, hops), sight.look)
        if failure:
            raise failure
        for (collection, key), data in records.items():
            self._g.store.put(collection, key, data)
        keeps = may_keep and self._may_revalidate and not (self._is_a_listing or is_left_out)
        self._remember(found if keeps else None, conditions, records, hops)
        self._context.opened = self._page.url, opened
        return not is_left_out

    async def _survey(self) -> survey.Links:
        header = (self._tab.answer and self._tab.answer.header("x-robots-tag")) or ""
        found = await self._tab.read(survey.links_to_follow, header, self._plan.gate.is_signed_in)
        if not self._plan.config.nofollow:
            found = found._replace(followed=found.followed + found.unfollowed, unfollowed=[])
        if "sid=" in "".join(found.followed):
            cookies = self._tab.client.jar.header_for(self._page.url)
            plain = dict(zip(found.followed, links.without_session_id(found.followed, cookies), strict=True))
            marks = {plain.get(url, url): mark for url, mark in found.marks.items()}
            found = found._replace(followed=[*plain.values()], marks=marks)
        return found

    async def _extract(self) -> tuple[dict[Address, Any], PermanentError | None]:
        """The records, or else why there are none. That may be because this is not the page at all."""
        records: dict[Address, Any] = {}
        runs_scripts = self._tab.runs_scripts
        wanted = self._plan.extractions_for(self._key)
        try:
            if not (runs_scripts or wanted or self._page.root):
                await extraction.refuse_an_empty_shell(self._g, self._key)
            for one in wanted:
                found = await extraction.records_of(self._g, self._tab, self._key, one, self._remarks)
                records |= {(one.collection, key): data for key, data in found.items()}
        except PermanentError as error:
            return {}, error
        return records, None

    async def _see(
        self, found: survey.Links, records: dict[Address, Any], earlier: Look | None, *, is_edited: bool
    ) -> Sight:
        canonical = self._plan.gate.key_of(found.canonical, self._root) if found.canonical else self._key
        base = Look(
            signs_out=self._plan.gate.is_signed_in and sights.has_sign_out(found),
            canonical="" if canonical == self._key else canonical,
            rules=self._plan.rules,
            is_edited=is_edited,
            remarks=[(one.kind, one.detail) for one in dict.fromkeys(self._remarks)],
        )
        sight = await sights.of_page(self._tab, found, records, self._key, base)
        if looks.needs_a_closer_look(sight.look, earlier):
            return await sights.closer(self._tab, found, sight)
        return sight

    async def _is_the_page(
        self, sight: Sight, past: History, earlier: Look | None, failure: PermanentError | None
    ) -> bool:
        """If it is not, this notes what it is. Raises for a page that is to fail."""
        doubt = "sign-in" if await self._shows_signed_out() else looks.doubt_about(sight, earlier)
        if doubt == "sign-in" or (not (earlier or self._page.root) and self._is_a_wall_at_the_start(sight)):
            return self._meet_wall(sight.look)
        if doubt == "blank" and not earlier:
            # If it needs JavaScript, its failure says so.
            return bool(failure) or self._note("blank")
        if doubt:
            self._fail(doubt, sight.look)
        if self._page.root and await self._is_not_found(sight, earlier):
            return self._note_missing(f'{shown(self._page.url)} answered with the site\'s "not found" page')
        # Nothing but its shape speaks against it, so it is believed if the next pass finds the same.
        if (
            looks.has_collapsed(sight.look, earlier)
            and sight.look.likeness != (past.latest or Look()).likeness
        ):
            self._fail("collapsed", sight.look)
        return True

    async def _shows_signed_out(self) -> bool:
        selector = getattr(self._plan.pool.browser, "signed_out", None)
        return bool(selector and await self._tab.read(survey.has, selector))

    async def _is_not_found(self, sight: Sight, earlier: Look | None) -> bool:
        return looks.says_not_found(sight, earlier) or (
            looks.may_be_not_found(sight, earlier)
            and await self._judge.not_found.is_shown(
                self._context, self._page.url, self._root, self._start.url
            )
        )

    def _fail(self, doubt: Doubt, look: Look) -> NoReturn:
        self._key = self._asked
        self._note("failed", look=structs.replace(look, doubt=doubt))
        advice = f". {_HOW_TO_SIGN_IN}" if doubt == "sign-in" else ", so what it gave is not stored"
        # A blank answer is often a passing fault, and so is tried again.
        kind = GuidaError if doubt == "blank" else PermanentError
        raise kind(f"{shown(self._page.url)} {looks.DOUBTS[doubt]}{advice}")

    @property
    def _start(self) -> Link:
        tagged = (one for one in self._plan.starts if self._plan.tag_of(one.key) == self._page.start)
        return next(tagged, self._plan.starts[0])

    def _is_a_wall_at_the_start(self, sight: Sight) -> bool:
        return looks.asks_for_a_sign_in(sight) and not links.looks_like_a_sign_in(self._asked)

    def _meet_wall(self, look: Look) -> bool:
        if not sign_in_wall.answer(self._g, self._plan.pool.browser, self._page.url):
            self._fail("sign-in", look)
        return False

    def _hints_at_a_sign_out(self, sight: Sight, earlier: Look | None) -> bool:
        """Many sites show a visitor who is signed out an ordinary page, with less on it."""
        if not self._plan.pool.browser.session_name or links.looks_like_a_sign_in(self._asked):
            return False
        return earlier.signs_out and not sight.look.signs_out if earlier else looks.asks_for_a_sign_in(sight)

    async def _ask_for_sign_in(self, sight: Sight | None = None) -> bool:
        """For a page that may or may not mean that the session has ended. Returns whether the item was given back."""
        is_signed_out = await self._is_signed_out(sight)
        return is_signed_out and sign_in_wall.answer(self._g, self._plan.pool.browser, self._page.url)

    async def _is_signed_out(self, sight: Sight | None) -> bool:
        """The start page tells, if it has a link to sign out. If not, a sign-in from before the pass is renewed."""
        session, queue, start = self._tab.identity.session, self._item.checkout.queue, self._start
        is_old = bool(session and session.signed_in_at < self._judge.pass_started_at)
        if not self._page.root:
            return is_old
        look = self._read(lambda tx: latest_look(tx, queue, start.key))
        if not (look and look.signs_out):
            is_denied = not sight or looks.asks_for_a_sign_in(sight)
            return is_denied and is_old and bool(self._plan.pool.browser.login)
        redirects = Redirects(self._plan.gate, start.url, "")
        try:
            await self._open(start.url, redirects, {})
        except NavigationError as error:
            if error.status in _KEPT_OUT:
                return True
            raise
        await self._g.dom.wait_for_dom_stable()
        return not sights.has_sign_out(await self._survey())

    async def _read_again(self) -> bool:
        self._is_surely_signed_in, self._key, self._root = True, self._asked, self._page.root
        return await self._read_page(None)

    async def _after_failure(self, error: NavigationError) -> bool:
        """A site may hide a private page behind a 404."""
        if error.status == 401 and sign_in_wall.answer(self._g, self._plan.pool.browser, self._page.url):
            return False
        is_kept_out = error.status in _KEPT_OUT or (error.is_missing and self._past.look)
        if is_kept_out and self._plan.pool.browser.session_name and await self._ask_for_sign_in():
            return False
        if not (error.is_missing and self._page.root):
            raise error
        return self._note_missing(str(error))

    def _note_missing(self, words: str) -> bool:
        self._key = self._asked
        self._note("missing")
        if self._page.recheck:
            return False
        raise PermanentError(f"{words}; the link is on {shown(self._page.source)}")

    def _arrive_at(self, url: str) -> str:
        gate = self._plan.gate
        self._root = self._page.root or self._plan.scope.root_for(self._asked, gate.key_of(url, ""))
        self._key = gate.key_of(url, self._root)
        return self._key

    def _after_stopping_at(self, target: str, reason: LeftOut) -> bool:
        """For a redirect that was not followed."""
        self._key = self._asked
        if sign_in_wall.is_redirect_to_one(self._asked, target, is_in_scope=False):
            return self._meet_redirect_to_sign_in(target)
        if reason == "file":
            return self._note_file()
        if reason in ACTIONS:
            key = self._plan.gate.key_of(target, self._root)
            return self._note("diverted", [Link(key, target, self._root, reason)])
        self._refuse_an_outage(target)
        return self._note("moved", look=looks.of_redirect(target))

    async def _is_own_to_read(self, final: str) -> bool:
        """For a page that a redirect has led to. It may be a sign-in, or another item's."""
        link = self._plan.gate.judge(final, self._root) or Link(final, final, "", "outside")
        home = self._plan.scope.root_for(self._asked, self._asked)
        is_in_scope = not link.left_out if self._page.root else self._key.startswith(home)
        if links.looks_like_a_sign_in(final):
            is_in_scope = is_in_scope and not (await self._tab.shown.read(survey.outline)).passwords
        if sign_in_wall.is_redirect_to_one(self._asked, final, is_in_scope=is_in_scope):
            return self._meet_redirect_to_sign_in(final)
        self._refuse_an_outage(final)
        if self._page.root and link.left_out in ("outside", "excluded"):
            self._key = self._asked
            return self._note("moved", look=looks.of_redirect(final))
        self._root = link.root
        twin = self._known()
        return self._note("queued") if twin and twin.state in pages.TAKEN else True

    def _refuse_an_outage(self, target: str) -> None:
        look, earlier = looks.of_redirect(target), self._past.trusted
        if earlier and earlier.likeness != look.likeness and looks.leads_to_an_outage(self._asked, target):
            self._fail("outage", look)

    def _meet_redirect_to_sign_in(self, target: str) -> bool:
        self._key = self._asked
        if sign_in_wall.answer(self._g, self._plan.pool.browser, self._page.url):
            return False
        if not self._page.root:
            place = shown(target.partition("?")[0])
            raise PermanentError(f"{shown(self._page.url)} leads to a sign-in, {place}. {_HOW_TO_SIGN_IN}")
        return self._note("sign-in")

    def _remember(
        self, found: survey.Links | None, conditions: dict[str, str], records: dict[Address, Any], hops: int
    ) -> None:
        """Without `found`, the next pass reads the page whatever the site says."""
        visit = self._item.visit
        assert visit and visit.look
        visit.memory = Memory(
            rules=self._plan.rules,
            conditions=conditions if found else {},
            records=changes.digest(records),
            links=found.followed if found else (),
            unfollowed=found.unfollowed if found else (),
            keys=[link.key for link in visit.links] if self._plan.config.max_depth is not None else (),
            hops=hops,
            marks=found.marks if found else {},
            look=visit.look.content + visit.look.likeness,
        ).packed()

    async def _judged(self, found: survey.Links, hops: int) -> list[Link]:
        judge, shape = self._judge, self._judge.shape_of(self._key)
        judged = judge.links_from(
            judge.settled.missing(found.followed),
            self._root,
            shape,
            marks=found.marks,
            is_doubtful=bool(self._family),
            hops=hops,
        )
        judged += [
            structs.replace(one, left_out=one.left_out or "nofollow")
            for one in judge.links_from(found.unfollowed, self._root, marks=found.marks)
        ]
        if self._page.root:
            return [link for link in judged if link.left_out not in ("outside", "excluded")]
        return judged + (await self._sitemaps() if self._plan.config.sitemaps else [])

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
        self._tab.client.gate = Redirects(self._plan.gate, "", "")
        async with self._judge.reading_a_sitemap:
            # The links of the one before are on their way to the disk.
            self._context.store.commit_bookkeeping(lambda _: None)
            try:
                found = await sitemaps.links_in(self._g, self._judge, self._page.url, self._root)
            except PermanentError as error:
                # Even its 404 is a failure, since it may have held the only links to pages.
                raise PermanentError(str(error)) from None
        return self._note("missing") if found is None else self._note("sitemap", found)

    def _note_file(self) -> bool:
        if self._past.has_records:
            raise GuidaError(
                f"{shown(self._page.url)} was a page, and now answers with no HTML. If that is to stay, exclude it"
            )
        return self._note("file")

    def _note(self, state: State, found: Sequence[Link] = (), look: Look | None = None) -> bool:
        config, watch, family = self._plan.config, self._judge.traps, self._family
        if family and state in ("file", "missing", "moved", "diverted", "blank", "sign-in", "queued"):
            watch.note_page(family, self._judge.shape_of(self._asked))
        trap = self._judge.shape_of(self._asked).trap or "facets" if family in watch.closed else None
        start = self._page.start or self._plan.tag_of(self._asked)
        self._item.visit = PageVisit(
            asked=self._asked,
            page=structs.replace(self._page, root=self._root, start=start),
            key=self._key,
            state=state,
            links=found,
            look=look,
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
