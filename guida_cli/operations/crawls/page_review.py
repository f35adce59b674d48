"""Compares a pass's pages with each other, and takes back the records of stand-ins and copies."""

from collections import Counter
from json import loads

from guida_cli.network.urls import shown
from guida_cli.rules.crawls import comparing
from guida_cli.rules.crawls.comparing import Altered
from guida_cli.rules.crawls.looks import DOUBTS, SHORT
from guida_cli.store.alerts import pool_alerts
from guida_cli.store.crawls import drafts, looks, pages, passes
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

_MANY_MONTHS = 3


def fail_stand_ins(tx: Tx, current: Pass) -> None:
    """Makes a dead letter of each page that is suddenly the same as many."""
    altered = [page for page in looks.altered(tx, current) if not _has_really_moved(tx, current, page)]
    plain = (
        look for _, look in looks.doubted(tx, current) if look.doubt in ("challenge", "outage", "sign-in")
    )
    known = looks.stand_ins(tx, current.queue) | {look.likeness for look in plain if look.size}
    likenesses = comparing.stand_ins(altered, known)
    looks.note_stand_ins(tx, current.queue, likenesses | known)
    alike = [page for page in altered if page.now.likeness in likenesses]
    targets = {page.now.leads_to for page in alike}
    alike += [page for page in altered if page.key in targets and not page.earlier and page not in alike]
    drafts.discard(tx, current, [page.key for page in alike])
    # Pages that have always been closed to the crawl are no failures.
    pages.set_state(tx, current.queue, [page.key for page in alike if page.is_a_new_form], "sign-in")
    alike = [page for page in alike if not page.is_a_new_form]
    looks.mark_alike(tx, current.queue, alike)
    errors = {
        page.key: f"{shown(page.key)} {DOUBTS['alike']}, so what it gave is not stored" for page in alike
    }
    pool_alerts.note_dead_letters(tx, passes.fail_done(tx, current.queue, errors))


def drop_copies(tx: Tx, current: Pass) -> None:
    _drop_empty_months(tx, current)
    copies: list[str] = []
    for twins in looks.twins(tx, current):
        original = comparing.original_among(twins)
        copies += [twin.key for twin in twins if twin.key != original]
    _drop(tx, current, copies)
    naming = dict(looks.with_another_canonical(tx, current))
    stored = pages.known(tx, current.queue, current.id, set(naming.values()) - naming.keys())
    near = (
        key for key, canonical in naming.items() if canonical in stored and stored[canonical].state != "copy"
    )
    _drop(tx, current, [key for key in near if _is_a_near_copy(tx, current, key, naming[key])])


def _drop_empty_months(tx: Tx, current: Pass) -> None:
    """The pages that it took to prove a calendar endless differ only in their dates."""
    for trap in pages.traps(tx, current.queue, current.id):
        if trap.kind == "calendar":
            opened = [
                (key, look.wording) for key, look in looks.of_family(tx, current, trap.family) if look.wording
            ]
            uses = Counter(wording for _, wording in opened)
            _drop(tx, current, [key for key, wording in opened if uses[wording] >= _MANY_MONTHS])


def _drop(tx: Tx, current: Pass, copies: list[str]) -> None:
    drafts.discard(tx, current, copies)
    looks.mark_copies(tx, current.queue, copies)


def _is_a_near_copy(tx: Tx, current: Pass, key: str, canonical: str) -> bool:
    own, original = (_markdown_of(tx, current, page) for page in (key, canonical))
    return bool(own and original and comparing.only_adds_a_note(own, original))


def _markdown_of(tx: Tx, current: Pass, key: str) -> str | None:
    records = [loads(data) for data in drafts.data_of_page(tx, current, key)]
    markdown = records[0].get("markdown") if len(records) == 1 and isinstance(records[0], dict) else None
    return markdown.replace(f"{key}#", "#") if isinstance(markdown, str) else None


def _has_really_moved(tx: Tx, current: Pass, page: Altered) -> bool:
    """Whether it redirects to a front page, or to a page that is known or has much to show."""
    if not (target := page.now.leads_to):
        return False
    row = pages.remembered(tx, current.queue, target)
    is_front_page = target.partition("//")[2].partition("/")[2] == ""
    return bool(is_front_page or row.trusted_look or (row.look and row.look.size >= SHORT))
