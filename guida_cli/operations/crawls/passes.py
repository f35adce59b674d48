"""Beginning a crawl's pass, and bringing any pass to its end."""

from collections.abc import Sequence
from functools import cache

from msgspec import json, structs

from guida_cli.config.queues import PoolConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls import links
from guida_cli.rules.crawls.links import Link, Page
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.crawls import changes, pages, passes
from guida_cli.store.crawls.admission import Admission
from guida_cli.store.crawls.pages import State
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx
from guida_cli.store.work import enqueue, items
from guida_cli.store.work.items import Selection
from guida_cli.store.work.states import WAITING

_PAGES_A_STEP = 10_000
_MANY_RECORDS = 10
_CUTS: tuple[State, ...] = ("depth", "calendar", "facets", "repeats", "endless")


def declared_crawl(workspace: Workspace, name: str) -> PoolConfig:
    crawls = {pool.queue: pool for pool in workspace.config.pools if pool.crawl}
    if name not in crawls:
        hint = suggest(name, crawls) or '; give a pool a "crawl", or use `guida crawl URL --save NAME`'
        raise UsageError(f'queues.json declares no crawl "{name}"{hint}')
    return crawls[name]


def latest_report(workspace: Workspace, queue: str) -> PassReport | None:
    with workspace.db.read() as tx:
        current = passes.current(tx, queue)
    return pass_reports.of(current) if current else None


def go_on_or_begin(tx: Tx, plan: CrawlPlan, *, anew: bool = False) -> tuple[Pass, bool]:
    """Returns the crawl's pass, and whether that is new. One that began under other rules is given up."""
    tx.alone()
    queue = plan.pool.queue
    if current := passes.current(tx, queue):
        is_open = passes.has_work(tx, current.id) or not (current.finished_at or current.is_cut)
        if is_open and current.rules in (plan.rules, "") and not anew:
            return current, False
        enqueue.remove(tx, items.find(tx, Selection(queue), WAITING), WAITING)
        enqueue.remove(tx, items.find(tx, Selection(queue), ["superseded"]), ["superseded"])
    return _begin(tx, plan), True


def begin_if_none(tx: Tx, pool: PoolConfig) -> None:
    """A crawl's first pass begins with its pool. Later ones must be asked for."""
    if pool.crawl and not passes.current(tx, pool.queue):
        tx.alone()
        _begin(tx, CrawlPlan(pool))


def is_due(tx: Tx, queue: str) -> bool:
    """Whether the queue's pass has run out of work, and has yet to be taken further by `advance`."""
    current = passes.current(tx, queue)
    return bool(current and not current.finished_at and not passes.has_work(tx, current.id))


def advance(tx: Tx, pool: PoolConfig, process_id: str) -> list[Alert]:
    """Queues what a pass still has to look at, or else ends it. Returns the alerts that this process is to log."""
    tx.alone()
    if not (is_due(tx, pool.queue) and (current := passes.current(tx, pool.queue))):
        return []
    tx.take_long()
    plan = CrawlPlan(pool) if pool.crawl else None
    if plan and not current.is_cut and _admit_held_back(tx, current, plan):
        return []
    states = pages.counts(tx, current.queue, current.id)
    worked = states.get("read", 0) + states.get("unchanged", 0) if plan else passes.done(tx, current.id)
    complete = bool(worked) and not current.is_cut and "cap" not in states
    # A page that failed or was left out may hold the only link to others, or a record that has shifted to it.
    is_whole = not (
        passes.dead_letters(tx, current.id)[1]
        or any(state in states for state in _CUTS)
        or pages.has_lost_access(tx, current.queue, current.id)
    )
    # A page that says "back soon" has no links, and would make all that lies behind it gone.
    unseen, kept = changes.unseen(tx, current), _kept(tx, current)
    is_mass_loss = unseen > max(kept, _MANY_RECORDS)
    trusts_links = is_whole and not (plan and is_mass_loss)
    if complete and plan and (current.rechecks or unseen >= _MANY_RECORDS or not is_whole):
        passes.start_rechecks(tx, current.id)
        if _recheck_unreached(tx, current, plan, again=not trusts_links):
            return []
    if complete:
        # As when every page leads to a sign-in.
        all_lead_away = is_mass_loss and states.get("moved", 0) + states.get("outside", 0) > 2 * worked
        is_wiped = is_mass_loss and unseen > 9 * kept
        changes.mark_gone(tx, current, changes.Evidence(trusts_links, not all_lead_away, is_whole, is_wiped))
        pages.forget_earlier(tx, current.queue, current.id)
    if complete and plan:
        enqueue.remove(tx, passes.outdated(tx, current.queue), ["dead"])
    report = pass_reports.drawn_up(tx, passes.get(tx, current.id), plan, worked, complete=complete)
    passes.finish(tx, current.id, json.encode(report).decode())
    said = json.decode(current.report, type=PassReport).alerts if current.report else []
    return (
        []
        if said and said == report.alerts
        else pool_alerts.note_pass(tx, current.queue, report.alerts, process_id)
    )


def _begin(tx: Tx, plan: CrawlPlan) -> Pass:
    current = passes.begin(tx, [plan.pool.queue], plan.rules)
    _offer(tx, current, plan, [(start, Page(start.url)) for start in plan.starts])
    return current


def _admit_held_back(tx: Tx, current: Pass, plan: CrawlPlan) -> int:
    """Pages for which there is room after all, or to which a shorter way has turned up."""
    config = plan.config
    room = min(config.max_pages - current.admitted, _PAGES_A_STEP) if config.max_pages else _PAGES_A_STEP
    held = pages.in_state(tx, current.queue, current.id, "depth", _PAGES_A_STEP, config.max_depth)
    held += pages.in_state(tx, current.queue, current.id, "cap", max(room, 0))
    return _offer(tx, current, plan, [(_link_to(page, plan), page) for page in held])


def _kept(tx: Tx, current: Pass) -> int:
    return sum(number for _, kind, number in changes.counts(tx, current.id) if kind in (None, "changed"))


def _recheck_unreached(tx: Tx, current: Pass, plan: CrawlPlan, *, again: bool) -> bool:
    """Queues earlier passes' pages that no link has led to, if their site has answered. False if none is left."""
    queue, tags = current.queue, {"", *(plan.tag_of(start.key) for start in plan.starts)}
    roots = [pages.root_of(tx, queue, current.id, start.key) for start in plan.starts]
    has_answered = cache(lambda root: bool(root) and pages.has_read_under(tx, queue, current.id, root))
    while (unreached := pages.take_unreached(tx, queue, current.id, _PAGES_A_STEP, again=again)) is not None:
        offers = []
        for page in unreached:
            link = _link_to(page, plan)
            # An edit has taken its start away, and no other start covers it.
            if page.start not in tags and not link.key.startswith(tuple(roots)):
                offers.append((structs.replace(link, left_out="excluded"), page))
            elif has_answered(page.root):
                offers.append((link, structs.replace(page, recheck=True)))
        if _offer(tx, passes.get(tx, current.id), plan, offers):
            return True
    return False


def _link_to(page: Page, plan: CrawlPlan) -> Link:
    _, key = links.normalised(page.url) or ("", page.url)
    _, key = plan.scope.place(key, page.root) or ("", key)
    is_excluded = page.root and plan.scope.excludes(page.url, key)
    return Link(key, page.url, page.root, "excluded" if is_excluded else None)


def _offer(tx: Tx, current: Pass, plan: CrawlPlan, offers: Sequence[tuple[Link, Page]]) -> int:
    admission = Admission(tx, current, plan.pool.queue, plan.config.max_depth, plan.config.max_pages)
    admission.look_up(link.key for link, _ in offers)
    for link, page in offers:
        admission.offer(link, page)
    return admission.save()
