"""Decides about each link that a crawl meets."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from msgspec import structs

from guida_cli.engine.crawls.hash_set import HashSet
from guida_cli.network.robots import Robots
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls import links, traps
from guida_cli.rules.crawls.links import LeftOut, Link
from guida_cli.rules.crawls.trap_watch import TrapWatch
from guida_cli.rules.crawls.traps import Shape
from guida_cli.store.crawls.passes import Pass

_LINKS_REMEMBERED = 10_000
_ORDINARY = Shape("", "")


class LinkJudge:
    """One for a pool."""

    def __init__(self, plan: CrawlPlan) -> None:
        self.plan = plan
        self.robots: Robots | None = None
        self.pass_id: int | None = None
        self.is_first_pass = True
        self.traps = TrapWatch()
        self.settled = HashSet()
        """The links that this pass has taken in. To meet one again changes nothing."""
        self.reading_a_sitemap = asyncio.Lock()
        """One at a time, since each may take much memory."""
        self._routes = plan.pool.browser.render != "http"
        # Most of a page's links are on many other pages too.
        self._by_itself = lru_cache(_LINKS_REMEMBERED)(self._judge_by_itself)

    def enter_pass(self, current: Pass, closed: Iterable[str]) -> None:
        self.pass_id, self.is_first_pass, self.traps = current.id, current.number == 1, TrapWatch(closed)
        self.settled = HashSet()
        self._by_itself.cache_clear()

    def settling(self, found: Sequence[Link]) -> Callable[[], None] | None:
        """Returns what to call once the links are saved. Under maxDepth, a known link may yet be a shorter way."""
        taken = [link.url for link in found if not (link.left_out or link.family or link.sitemap)]
        return partial(self.settled.add_all, taken) if self.plan.config.max_depth is None else None

    def key_of(self, url: str, root: str) -> str:
        _, key = links.normalised(url, routes=self._routes) or (url, url)
        place = self.plan.scope.place(key, root)
        return place[1] if place else key

    def shape_of(self, key: str) -> Shape:
        return traps.shape_of(key) if self.plan.config.traps else _ORDINARY

    def links_from(
        self,
        urls: Iterable[str],
        root: str,
        page: Shape = _ORDINARY,
        *,
        is_doubtful: bool = False,
        hops: int = 0,
    ) -> list[Link]:
        """`hops` is what a link to the next of a chain of numbered pages gets."""
        found = []
        for link, shape in filter(None, (self._by_itself(url, root) for url in urls)):
            if link.left_out:
                found.append(link)
            elif family := self._doubt(shape, page, is_doubtful):
                left_out = shape.trap or "facets" if family in self.traps.closed else None
                found.append(structs.replace(link, left_out=left_out, family=family))
            elif hops and shape.pattern == page.pattern:
                is_endless = hops > traps.MOST_HOPS
                endless = structs.replace(link, left_out="endless", family=shape.pattern)
                found.append(endless if is_endless else structs.replace(link, hops=hops))
            else:
                found.append(link)
        return found

    def _doubt(self, link: Shape, page: Shape, page_is_doubtful: bool) -> str | None:
        """Returns the family of the trap that a link may be part of."""
        if link.family and traps.is_doubtful(link, page, page_is_doubtful=page_is_doubtful):
            return self.traps.family_of(link.family)
        return self.traps.family_of_path(link.key, page.key) if page.key else None

    def _judge_by_itself(self, found: str, own_root: str) -> tuple[Link, Shape] | None:
        if not (both := links.normalised(found, routes=self._routes)):
            return None
        url, key = both
        if not (place := self.plan.scope.place(key, own_root)):
            return Link(key, url, own_root, "outside"), _ORDINARY
        root, key = place
        shape = self.shape_of(key)
        left_out = self._reason_against(url, key) or ("repeats" if shape.trap == "repeats" else None)
        return Link(key, url, root, left_out, shape.family if left_out == "repeats" else None), shape

    def _reason_against(self, url: str, key: str) -> LeftOut | None:
        if self.plan.scope.excludes(url, key) or (self.plan.is_signed_in and links.signs_out(url)):
            return "excluded"
        if links.is_file(url):
            return "file"
        rules = self.robots.at_hand(url) if self.robots else None
        return "robots" if rules and not rules.allows(url) else None
