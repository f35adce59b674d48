"""Beginning a crawl's pass, and bringing any pass to its end."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct, json, structs

from guida_cli.config.queues import PoolConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations.crawls import conclusion, page_review, pass_reports
from guida_cli.operations.crawls.conclusion import Findings
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.links import CrawlTarget, Link
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.crawls import changes, drafts, looks, pages, passes
from guida_cli.store.crawls.admission import Admission
from guida_cli.store.crawls.pages import State
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx
from guida_cli.store.work import enqueue, items
from guida_cli.store.work.items import Selection
from guida_cli.store.work.states import WAITING

_PAGES_A_STEP = 10_000
_MANY_RECORDS = 10
_FEW_PAGES = 3
_CUTS: tuple[State, ...] = ("depth", "calendar", "facets", "repeats", "endless")


class CrawlStart(Struct, frozen=True):
    """How a crawl is started."""

    anew: bool = False
    """It gives up a pass that has not finished."""
    accept: bool = False
    """It takes what the last pass doubted, and begins no new one."""
    is_saved: bool = True
    """It is as queues.json declares it."""
    subject: str | None = None
    """What a crawl of URLs is known by."""


AS_DECLARED = CrawlStart()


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


def go_on_or_begin(tx: Tx, plan: CrawlPlan, start: CrawlStart = AS_DECLARED) -> tuple[Pass, bool]:
    """Returns the crawl's pass, and whether that is new. One that began under other rules is given up."""
    tx.alone()
    queue = plan.pool.queue
    current = passes.current(tx, queue)
    if start.accept:
        return _accept(tx, queue, current), False
    if current:
        is_open = passes.has_work(tx, current.id) or not (current.finished_at or current.is_cut)
        if is_open and current.rules in (plan.rules, "") and not start.anew:
            return current, False
        if is_open and current.rules == plan.rules_in_format_2 and not start.anew:
            return _take_over(tx, current, plan, start), False
        enqueue.remove(tx, items.find(tx, Selection(queue), WAITING), WAITING)
        enqueue.remove(tx, items.find(tx, Selection(queue), ["superseded"]), ["superseded"])
        drafts.withhold(tx, current.id)
        drafts.drop(tx, current.id)
    return _begin(tx, plan, start), True


def begin_if_none(tx: Tx, pool: PoolConfig) -> None:
    """A crawl's first pass begins with its pool. Later ones must be asked for."""
    if not pool.crawl:
        return
    current = passes.current(tx, pool.queue)
    is_of_format_2 = current and current.extractor == 1 and passes.has_work(tx, current.id)
    if not current or is_of_format_2:
        go_on_or_begin(tx, CrawlPlan(pool))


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
    if plan:
        page_review.fail_stand_ins(tx, current)
    if not (findings := _weigh(tx, current, plan)):
        return []
    if plan and not (plan.config.copies or plan.pool.script):
        page_review.drop_copies(tx, current)
    report = conclusion.conclude(tx, passes.get(tx, current.id), plan, findings)
    if plan and findings.evidence:
        pages.mark_broken(tx, current.queue, current.id, max(_FEW_PAGES, findings.worked // 50))
        enqueue.remove(tx, passes.outdated(tx, current.queue), ["dead"])
    passes.finish(tx, current.id, json.encode(report).decode())
    said = json.decode(current.report, type=PassReport).alerts if current.report else []
    return (
        []
        if said and said == report.alerts
        else pool_alerts.note_pass(tx, current.queue, report.alerts, process_id)
    )


def _weigh(tx: Tx, current: Pass, plan: CrawlPlan | None) -> Findings | None:
    """What the pass can tell of the records that it has not seen. None if it has queued pages to find out."""
    states = pages.counts(tx, current.queue, current.id)
    worked = sum(states.get(state, 0) for state in pages.OPENED) if plan else passes.done(tx, current.id)
    is_uncut = not current.is_cut and "cap" not in states
    # A page that failed or was left out may hold the only link to others, or a record that has shifted to it.
    is_whole = not (
        passes.dead_letters(tx, current.id)[1]
        or any(state in states for state in _CUTS)
        or pages.has_lost_access(tx, current.queue, current.id)
    )
    # A page that says "back soon" has no links, and would make all that lies behind it gone.
    tally = changes.tally(tx, current)
    is_mass_loss = tally.unseen > max(tally.kept, _MANY_RECORDS) and not current.is_accepted
    trusts_links = is_whole and not (plan and is_mass_loss)
    is_in_doubt = tally.unseen >= _MANY_RECORDS or not is_whole or (tally.is_edited and not current.is_saved)
    if plan and is_uncut and (worked or "failed" in states) and (current.rechecks or is_in_doubt):
        passes.start_rechecks(tx, current.id)
        if _recheck_unreached(tx, current, plan, again=not trusts_links):
            return None
    if not (worked and is_uncut):
        return Findings(worked, None)
    # A crawl's pass that loses so much is withheld. A script's has only a second pass to go by.
    is_wiped = is_mass_loss and tally.unseen > 9 * tally.kept and not plan
    return Findings(worked, changes.Evidence(trusts_links, is_whole, is_wiped))


def _accept(tx: Tx, queue: str, current: Pass | None) -> Pass:
    """A suspect pass is taken without its failed pages. Accepting once more takes those that were only doubted."""
    if not (current and current.finished_at):
        raise UsageError(f"{queue} has no finished pass to accept; run the crawl without --accept")
    report = pass_reports.of(current)
    if report.problem:
        raise UsageError(f"pass {current.number} of {queue} has nothing to accept: {report.problem}")
    if not report.withheld:
        doubted = looks.doubted(tx, current)
        if not (doubted or report.unchecked or report.alerts):
            raise UsageError(
                f"pass {current.number} of {queue} doubted nothing, so there is nothing to accept"
            )
        looks.trust(tx, queue, doubted)
        enqueue.revive(tx, passes.dead_with_keys(tx, queue, [key for key, _ in doubted]))
    passes.accept(tx, current.id)
    return passes.get(tx, current.id)


def _begin(tx: Tx, plan: CrawlPlan, start: CrawlStart) -> Pass:
    begun = passes.begin(tx, [plan.pool.queue], plan.rules)
    passes.describe(tx, begun.id, plan.extractor, start.subject, is_saved=start.is_saved)
    _offer(tx, begun, plan, [(link, CrawlTarget(link.url)) for link in plan.starts])
    return passes.get(tx, begun.id)


def _take_over(tx: Tx, current: Pass, plan: CrawlPlan, start: CrawlStart) -> Pass:
    """Goes on with a pass that guida 0.2 began. It keeps the pages that were read, and protects the other records.

    That version queued links without a look at their elements, and so may have queued one that asks for confirmation.
    The waiting pages are therefore taken out, and the pages that linked to them are read again.
    """
    passes.take_over(tx, current, plan.rules)
    passes.describe(tx, current.id, current.extractor, start.subject, is_saved=start.is_saved)
    sources = pages.unqueue_linked(tx, current.queue, current.id)
    _offer(tx, passes.get(tx, current.id), plan, [(_link_to(page, plan), page) for page in sources])
    return passes.get(tx, current.id)


def _admit_held_back(tx: Tx, current: Pass, plan: CrawlPlan) -> int:
    """Pages for which there is room after all, or to which a shorter way has turned up."""
    config = plan.config
    room = min(config.max_pages - current.admitted, _PAGES_A_STEP) if config.max_pages else _PAGES_A_STEP
    held = pages.in_state(tx, current.queue, current.id, "depth", _PAGES_A_STEP, config.max_depth)
    held += pages.in_state(tx, current.queue, current.id, "cap", max(room, 0))
    return _offer(tx, current, plan, [(_link_to(page, plan), page) for page in held])


def _recheck_unreached(tx: Tx, current: Pass, plan: CrawlPlan, *, again: bool) -> bool:
    """Queues earlier passes' pages that no link has led to, if their site has answered. False if none is left."""
    queue, tags = current.queue, {"", *(plan.tag_of(start.key) for start in plan.starts)}
    roots = [pages.root_of(tx, queue, current.id, start.key) for start in plan.starts]
    has_answered = cache(lambda root: bool(root) and pages.has_answered_under(tx, queue, current.id, root))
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


def _link_to(page: CrawlTarget, plan: CrawlPlan) -> Link:
    """For a page that was found earlier. The crawl may have been edited since."""
    link = plan.gate.judge(page.url, page.root, page.assurance) if page.root else None
    return link or Link(plan.gate.key_of(page.url, page.root), page.url, page.root)


def _offer(tx: Tx, current: Pass, plan: CrawlPlan, offers: Sequence[tuple[Link, CrawlTarget]]) -> int:
    admission = Admission(tx, current, plan.pool.queue, plan.config.max_depth, plan.config.max_pages)
    admission.look_up(link.key for link, _ in offers)
    for link, page in offers:
        admission.offer(link, page)
    return admission.save()
