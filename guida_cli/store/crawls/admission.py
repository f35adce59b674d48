"""Saves what a crawl's items have found, and queues each new link once. The statements do not grow with the links."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from msgspec import json, structs

from guida_cli.rules.crawls import looks
from guida_cli.rules.crawls.links import CrawlTarget, Link, Trap
from guida_cli.store.crawls import pages
from guida_cli.store.crawls.pages import Known, PageMemory, PageVisit, State, Update
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx, chunks, indexable
from guida_cli.store.work import enqueue, states
from guida_cli.store.work.states import NewItem

_AT_A_TIME = 10_000
"""How many links are held in memory. A sitemap has 50,000."""
_COUNTED = pages.TAKEN | {"failed"}
_MAY_YET_ENTER = frozenset(
    {
        "calendar",
        "facets",
        "repeats",
        "endless",
        "nofollow",
        "outside",
        "depth",
        "cap",
        "unsure",
        "method",
        "sorted",
        "script",
        "verb",
        "parameter",
    }
)
"""Another link to the same page may fare better."""


def save_visits(tx: Tx, current: Pass, queue: str, visits: Sequence[PageVisit]) -> list[bool]:
    """Returns whether each one's results stand. They do not if it was redirected to a page that another item has."""
    admission = Admission(tx, current, queue, visits[0].max_depth, visits[0].max_pages)
    own = (key for visit in visits for key in (visit.asked, visit.key))
    admission.look_up(islice(chain(own, (link.key for visit in visits for link in visit.links)), _AT_A_TIME))
    stand = [admission.note_visit(visit) for visit in visits]
    admission.save()
    for trap, family in {visit.closes for visit in visits if visit.closes}:
        _close(tx, current, queue, trap, family)
    return stand


class Admission:
    """Changes to a pass's pages, made in memory and saved together."""

    def __init__(
        self,
        tx: Tx,
        current: Pass,
        queue: str,
        max_depth: int | None,
        max_pages: int | None,
    ) -> None:
        self._tx, self._pass, self._queue = tx, current, queue
        self._max_depth, self._max_pages = max_depth, max_pages
        self._known: dict[str, Known] = {}
        self._looked_up: set[str] = set()
        self._admitted = self._admitted_before = current.admitted
        self._updates: dict[str, Update] = {}
        self._entries: dict[int, list[NewItem]] = {0: [], -1: []}
        """By priority."""
        self._nearer: dict[str, int] = {}

    def look_up(self, keys: Iterable[str]) -> None:
        """Must come before an offer of these keys."""
        new = set(map(indexable, keys)) - self._looked_up
        self._known |= pages.known(self._tx, self._queue, self._pass.id, new)
        self._looked_up |= new

    def note_visit(self, visit: PageVisit) -> bool:
        self.look_up([visit.asked, visit.key])
        asked, key, page = indexable(visit.asked), indexable(visit.key), visit.page
        own, twin = self._known.get(asked), self._known.get(key)
        depth, family = (own.depth, own.family) if own else (page.depth, None)
        if key != asked:
            self._set(asked, Known("moved", depth, family), page)
            self._updates[asked].memory = PageMemory(moved_to=visit.key, keys=[visit.key]).packed()
            self._updates[asked].look = looks.of_redirect(visit.key)
            if twin and twin.state in pages.TAKEN:
                self._note_depth(key, twin, depth)
                return False
            if visit.state == "queued":
                # The other item has failed meanwhile.
                return False
            page = structs.replace(page, url=visit.key)
        self._set(key, Known(visit.state, depth, family), page)
        self._updates[key].memory, self._updates[key].look = visit.memory, visit.look
        onward = CrawlTarget("", depth + 1, visit.key, start=page.start, recheck=page.recheck)
        for links in chunks(visit.links, _AT_A_TIME):
            if len(self._looked_up) > _AT_A_TIME:
                self.save()
            self.look_up(link.key for link in links)
            for link in links:
                self.offer(link, onward if not link.sitemap else structs.replace(onward, depth=depth))
        self._tx.on_commit += filter(None, [visit.on_saved])
        return True

    def offer(self, link: Link, way: CrawlTarget) -> None:
        """`way` tells how the link was reached: its depth, source, start and recheck."""
        key, depth = indexable(link.key), way.depth
        if (known := self._known.get(key)) is not None:
            if depth < known.depth:
                self._note_depth(key, known, depth)
            if known.state == "queued" and known.family and not (link.family or link.left_out):
                known.family = None
                self._updates.setdefault(key, Update())
            if known.state not in _MAY_YET_ENTER or (link.left_out and known.state != "unsure"):
                return
            depth = min(depth, known.depth)
        state = self._state_of(link, depth)
        if known and known.state == state:
            return
        page = CrawlTarget(
            link.url,
            depth,
            way.source,
            link.root,
            link.hops,
            bool(link.family),
            link.sitemap,
            way.start,
            way.recheck,
            link.assurance,
        )
        self._set(key, Known(state, depth, link.family), page)
        if state in ("queued", "sitemap"):
            # Ordinary pages go first, so that a cap is spent on them.
            self._entries[-bool(link.family)].append(NewItem(self._updates[key].item, link.key))

    def save(self) -> int:
        """Returns how many items it has queued."""
        tx = self._tx
        self._write()
        while self._nearer:
            self._pass_depths_on()
        if self._admitted != self._admitted_before:
            tx.run("UPDATE passes SET admitted = ? WHERE id = ?", self._admitted, self._pass.id)
        queued = sum(
            enqueue.add(tx, self._queue, entries, enqueue.Options(priority))
            for priority, entries in self._entries.items()
            if entries
        )
        self._admitted_before, self._known, self._looked_up = self._admitted, {}, set()
        self._entries = {0: [], -1: []}
        return queued

    def _state_of(self, link: Link, depth: int) -> State:
        if link.left_out or link.sitemap:
            return link.left_out or "sitemap"
        if self._max_depth is not None and depth > self._max_depth:
            return "depth"
        is_full = self._max_pages and self._admitted >= self._max_pages
        return "cap" if is_full else "queued"

    def _set(self, key: str, new: Known, page: CrawlTarget) -> None:
        old = self._known.get(key)
        self._admitted += (new.state in _COUNTED) - bool(old and old.state in _COUNTED)
        self._known[key] = new
        self._updates.setdefault(key, Update()).item = json.encode(page).decode()

    def _note_depth(self, key: str, known: Known, depth: int) -> None:
        """Workers race, so the first way to a page need not be the shortest."""
        if self._max_depth is not None and depth < known.depth:
            known.depth = depth
            self._updates.setdefault(key, Update())
            if known.state in (*pages.OPENED, "failed", "moved"):
                self._nearer[key] = depth + (known.state != "moved")

    def _pass_depths_on(self) -> None:
        key, depth = self._nearer.popitem()
        memory = pages.remembered(self._tx, self._queue, key).memory
        linked = pages.known(
            self._tx, self._queue, self._pass.id, map(indexable, memory.keys if memory else ())
        )
        self._known |= linked
        for link, known in linked.items():
            self._note_depth(link, known, depth)
        self._write()

    def _write(self) -> None:
        rows = [(key, self._known[key], update) for key, update in self._updates.items()]
        pages.write(self._tx, self._queue, self._pass.id, rows)
        self._updates.clear()


def _close(tx: Tx, current: Pass, queue: str, trap: Trap, family: str) -> None:
    """Takes a trap's waiting pages out of the queue again."""
    tx.alone()
    waiting = tx.rows(
        """SELECT i.id, i.key FROM pages p JOIN items i ON i.queue = p.queue AND i.key = p.key
           WHERE p.queue = ? AND p.family = ? AND p.pass_id + 0 = ? AND i.state IN ('ready', 'delayed')""",
        queue,
        family,
        current.id,
    )
    states.delete(tx, [id for id, _ in waiting], states.WAITING)
    tx.run_many(
        "UPDATE pages SET state = ? WHERE queue = ? AND key = ?", [(trap, queue, key) for _, key in waiting]
    )
    tx.run("UPDATE passes SET admitted = admitted - ? WHERE id = ?", len(waiting), current.id)
