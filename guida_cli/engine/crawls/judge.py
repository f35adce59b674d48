"""Decides about each link that a crawl meets: by its gate, then by robots.txt and the traps of its pass."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial

from msgspec import structs

from guida_cli.config.crawls import SampledCrawl
from guida_cli.engine.crawls.hash_set import HashSet
from guida_cli.engine.crawls.not_found import NotFoundPages
from guida_cli.network.robots import Robots
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls import traps
from guida_cli.rules.crawls.actions import Mark
from guida_cli.rules.crawls.links import CrawlTarget, LeftOut, Link
from guida_cli.rules.crawls.page_kinds import pattern_of
from guida_cli.rules.crawls.trap_watch import TrapWatch
from guida_cli.rules.crawls.traps import Shape
from guida_cli.store.crawls.passes import Pass

_SAMPLES_OF_A_KIND = 3
_LINKS_REMEMBERED = 10_000
_NO_MARKS: Mapping[str, Mark] = {}
_ORDINARY = Shape("", "")


class LinkJudge:
    """A pool has one. It remembers what the current pass has learned of links and traps."""

    def __init__(self, plan: CrawlPlan) -> None:
        self.plan = plan
        self.robots: Robots | None = None
        self.pass_id: int | None = None
        self.pass_started_at = 0.0
        self.is_first_pass = True
        self.not_found = NotFoundPages(plan.gate)
        self.traps = TrapWatch()
        self.settled = HashSet()
        """The links that this pass has taken in. To meet one again changes nothing."""
        self.reading_a_sitemap = asyncio.Lock()
        """One at a time, since each may take much memory."""
        self._samples: dict[str, set[str]] | None = {} if isinstance(plan.config, SampledCrawl) else None
        """In a preview, the pages of each kind that are opened."""
        # Most of a page's links are on many other pages too.
        self._by_itself = lru_cache(_LINKS_REMEMBERED)(self._judge_by_itself)

    def enter_pass(self, current: Pass, closed: Iterable[str]) -> None:
        self.pass_id, self.is_first_pass, self.traps = current.id, current.number == 1, TrapWatch(closed)
        self.pass_started_at, self.settled = current.started_at, HashSet()
        self.not_found = NotFoundPages(self.plan.gate)
        self._by_itself.cache_clear()

    def settling(self, found: Sequence[Link]) -> Callable[[], None] | None:
        """Returns what to call once the links are saved. Under maxDepth, a known link may yet be a shorter way."""
        taken = [link.url for link in found if not (link.left_out or link.family or link.sitemap)]
        return partial(self.settled.add_all, taken) if self.plan.config.max_depth is None else None

    def reason_against(self, page: CrawlTarget) -> LeftOut | None:
        judged = self._by_itself(page.url, page.root, page.assurance)
        return judged[0].left_out if judged else None

    def shape_of(self, key: str) -> Shape:
        return traps.shape_of(key) if self.plan.config.traps else _ORDINARY

    def links_from(
        self,
        urls: Iterable[str],
        root: str,
        page: Shape = _ORDINARY,
        *,
        marks: Mapping[str, Mark] = _NO_MARKS,
        is_doubtful: bool = False,
        hops: int = 0,
    ) -> list[Link]:
        """`hops` is what a link to the next of a chain of numbered pages gets."""
        found = []
        for link, shape in filter(None, (self._by_itself(url, root, marks.get(url)) for url in urls)):
            if link.left_out:
                found.append(link)
            elif "?" in link.key and (family := traps.sorting_family(link.key, page.key)):
                found.append(structs.replace(link, left_out="sorted", family=family))
            elif family := self._doubt(shape, page, is_doubtful):
                left_out = shape.trap or "facets" if family in self.traps.closed else None
                found.append(structs.replace(link, left_out=left_out, family=family))
            elif hops and shape.pattern == page.pattern:
                is_endless = hops > traps.MOST_HOPS
                endless = structs.replace(link, left_out="endless", family=shape.pattern)
                found.append(endless if is_endless else structs.replace(link, hops=hops))
            else:
                found.append(link)
        return found if self._samples is None else [self._sampled(link, self._samples) for link in found]

    def _sampled(self, link: Link, samples: dict[str, set[str]]) -> Link:
        if link.left_out:
            return link
        taken = samples.setdefault(pattern_of(link.key), set())
        if len(taken) < _SAMPLES_OF_A_KIND:
            taken.add(link.key)
        return link if link.key in taken else structs.replace(link, left_out="sample")

    def _doubt(self, link: Shape, page: Shape, page_is_doubtful: bool) -> str | None:
        """Returns the family of the trap that a link may be part of."""
        if link.family and traps.is_doubtful(link, page, page_is_doubtful=page_is_doubtful):
            return self.traps.family_of(link.family)
        return self.traps.family_of_path(link.key, page.key) if page.key else None

    def _judge_by_itself(self, found: str, root: str, mark: Mark | None) -> tuple[Link, Shape] | None:
        if not (link := self.plan.gate.judge(found, root, mark)):
            return None
        if link.left_out:
            return link, _ORDINARY
        rules, shape = self.robots.at_hand(link.url) if self.robots else None, self.shape_of(link.key)
        if rules and not rules.allows(link.url):
            return structs.replace(link, left_out="robots"), shape
        if shape.trap == "repeats":
            return structs.replace(link, left_out="repeats", family=shape.family), shape
        return link, shape
