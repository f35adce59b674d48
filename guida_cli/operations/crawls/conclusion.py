"""The end of a pass. This is the one place that decides whether its findings may change the records."""

from itertools import islice
from json import loads

from msgspec import Struct, structs

from guida_cli.operations.crawls import pass_reports
from guida_cli.operations.crawls.changes import change_in
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.pass_reports import PassReport, Withheld
from guida_cli.rules.crawls.ageing import is_only_older
from guida_cli.rules.text import count
from guida_cli.store.crawls import changes, drafts, looks, pages, passes
from guida_cli.store.crawls.changes import Evidence, Kind
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

_SHOWN_OF_EACH_KIND = 3
_FEW_PAGES = 2


class Findings(Struct, frozen=True):
    worked: int
    """How many pages or items have succeeded."""
    evidence: Evidence | None
    """None unless the pass is complete."""


def conclude(tx: Tx, current: Pass, plan: CrawlPlan | None, findings: Findings) -> PassReport:
    """Applies the pass and draws up its report. If that has an alert, it takes all of it back."""
    tx.run("SAVEPOINT conclusion")
    report = _apply(tx, current, plan, findings)
    if current.is_accepted and report.alerts:
        accepted = [f"Accepted, though {alert}" for alert in report.alerts]
        report = structs.replace(report, alerts=[], notes=[*report.notes, *accepted])
    is_suspect = current.is_guarded and bool(report.alerts or report.problem)
    if is_suspect:
        withheld = Withheld(report.new, report.changed, report.gone, _sample(tx, current, report))
        report = structs.replace(report, new=0, changed=0, gone=0, withheld=withheld)
        tx.run("ROLLBACK TO SAVEPOINT conclusion")
        drafts.withhold(tx, current.id)
    else:
        passes.release(tx, current.id)
    tx.run("RELEASE SAVEPOINT conclusion")
    return report


def _apply(tx: Tx, current: Pass, plan: CrawlPlan | None, findings: Findings) -> PassReport:
    rebased = _take_new_base(tx, current, plan) if plan and current.is_guarded else 0
    if plan and current.is_guarded:
        _keep_what_is_only_older(tx, current, plan)
    drafts.publish(tx, current)
    shrunk = sum(page.has_shrunk for page in looks.altered(tx, current)) if current.is_guarded else 0
    looks_signed_out = bool(plan and _has_lost_sign_out(tx, current, plan))
    looks.trust_pass(tx, current)
    out_of_bounds = changes.out_of_bounds(tx, current)
    if findings.evidence:
        changes.mark_gone(tx, current, findings.evidence)
    report = pass_reports.drawn_up(
        tx, current, plan, findings.worked, out_of_bounds, complete=bool(findings.evidence)
    )
    if findings.evidence:
        pages.forget_earlier(tx, current.queue, current.id)
    note = (
        f"guida now writes Markdown differently. {count(rebased, 'record')} took the new text, as no change"
    )
    alerts = [*report.alerts]
    if looks_signed_out:
        alerts.append("the start page has lost its link to sign out, so the crawl may not be signed in")
    # Where fields are stored, the text around them may go without harm.
    if not alerts and min(shrunk, report.changed) > max(findings.worked / 2, _FEW_PAGES):
        alerts.append(f"{shrunk:,} of {findings.worked:,} pages have lost most of their text")
    return structs.replace(report, notes=report.notes + [note] * bool(rebased), alerts=alerts)


def _has_lost_sign_out(tx: Tx, current: Pass, plan: CrawlPlan) -> bool:
    for start in plan.starts:
        row = pages.remembered(tx, current.queue, start.key)
        if row.look and row.look.leads_to:
            row = pages.remembered(tx, current.queue, row.look.leads_to)
        if (
            row.look
            and row.trusted_look
            and row.trusted_look.signs_out
            and not (row.look.signs_out or row.look.doubt)
        ):
            return True
    return False


def _take_new_base(tx: Tx, current: Pass, plan: CrawlPlan) -> int:
    """For records whose Markdown an earlier guida wrote. Returns how many have only that to differ by."""
    rebased = 0
    for redraft in drafts.of_older_extractors(tx, current, plan.extractor):
        before, after = loads(redraft.before), loads(redraft.after)
        is_same_page = (
            isinstance(before, dict) and "markdown" in before and before.get("title") == after.get("title")
        )
        if redraft.collection in plan.markdown_collections and is_same_page and not redraft.is_edited:
            drafts.take_as_base(tx, redraft)
            rebased += 1
    return rebased


def _keep_what_is_only_older(tx: Tx, current: Pass, plan: CrawlPlan) -> None:
    """A page that now says "2 hours ago" for "3 minutes ago" keeps its record."""
    for redraft in drafts.differing(tx, current):
        if redraft.collection not in plan.markdown_collections:
            continue
        before, after = loads(redraft.before), loads(redraft.after)
        if not (isinstance(before, dict) and isinstance(after, dict)):
            continue
        old, new = before.pop("markdown", None), after.pop("markdown", None)
        are_texts = isinstance(old, str) and isinstance(new, str)
        if are_texts and before == after and is_only_older(old, new, tx.now - redraft.updated_at):
            drafts.keep_record(tx, redraft)


def _sample(tx: Tx, current: Pass, report: PassReport) -> list[str]:
    lines = []
    kinds: tuple[Kind, ...] = ("changed", "gone")
    for kind in kinds:
        rows = (
            row for collection in report.collections for row in changes.scan(tx, current.id, collection, kind)
        )
        for row in islice(rows, _SHOWN_OF_EACH_KIND):
            change = change_in(row, kind, loads)
            lines.append(
                f"{kind}: {change.key}" + (f": {change.in_words()[:200]}" if kind == "changed" else "")
            )
    return lines + [
        f"not found again: {key}" for key in changes.some_unseen(tx, current, _SHOWN_OF_EACH_KIND)
    ]
