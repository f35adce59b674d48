"""The account of a pass: what it read, what has changed, and what it left out."""

import json
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from guida_cli.operations.crawls import left_out, remarks
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.crawls.left_out import LeftOut
from guida_cli.rules.crawls.looks import DOUBTS
from guida_cli.rules.text import count
from guida_cli.rules.times import iso
from guida_cli.store.crawls import changes, looks, pages, passes
from guida_cli.store.crawls.pages import State
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

_FEWEST_FOR_AN_ALERT = 3
_IGNORING_ROBOTS = 'give --ignore-robots, or set "robots": false in `browser`'
_IGNORING_NOFOLLOW = 'If you may crawl the site, give --ignore-robots, or set "nofollow": false'


class Withheld(Struct, frozen=True):
    """What a suspect pass would have changed."""

    new: int
    changed: int
    gone: int
    sample: list[str]


class Doubted(Struct, frozen=True):
    """Pages that failed, since the site showed something else in their place."""

    reason: str
    count: int
    example: str


class PassReport(Struct, frozen=True, rename="camel"):
    """The counts are there once it has finished."""

    queue: str
    number: int
    started_at: str
    finished_at: str | None = None
    complete: bool = False
    """Only a complete pass makes a record gone."""
    pages: int = 0
    unchanged: int = 0
    """Of those pages, how many the site did not have to send again."""
    files: int = 0
    dead: int = 0
    records: int = 0
    new: int = 0
    changed: int = 0
    gone: int = 0
    unchecked: int = 0
    """Records of earlier passes that it has not seen, and cannot call gone."""
    left_out: list[LeftOut] = []
    """Links that it has not followed."""
    not_stored: list[LeftOut] = []
    """Pages that it has opened, and passed through."""
    problem: str | None = None
    """Why a crawl has found nothing."""
    shortfall: str | None = None
    """Why it has found far less than was meant. Unlike an alert, this does not make the pass suspect."""
    withheld: Withheld | None = None
    """Set if the pass is suspect. The records are then as the last good pass left them."""
    doubted: list[Doubted] = []
    notes: list[str] = []
    alerts: list[str] = []
    collections: list[str] = []

    def lines(self) -> list[str]:
        """A heading, and then the details."""
        name = f"Pass {self.number} of {self.queue}"
        if not self.finished_at or self.problem:
            return [f"{name} found nothing: {self.problem}" if self.problem else f"{name} has not finished."]
        read = count(self.pages, "page") + (f" ({self.unchanged:,} not sent again)" if self.unchanged else "")
        files = f", and links to {count(self.files, 'file')}" if self.files else ""
        unchecked = f"Kept, since this pass could not check them: {count(self.unchecked, 'earlier record')}"
        found = (
            f"{count(self.records, 'record')}: {self.new:,} new, {self.changed:,} changed, {self.gone:,} gone"
        )
        state = ", suspect" if self.withheld else "" if self.complete else ", not complete"
        return [
            f"{name}{state}: {read}{files}",
            *(self._doubts(self.withheld) if self.withheld else [found]),
            *[unchecked] * bool(self.unchecked),
            *self._doubted_pages(),
            *left_out.in_words([*self.not_stored, *self.left_out]),
            *filter(None, [self.shortfall]),
            *self.notes,
        ]

    def _doubts(self, withheld: Withheld) -> list[str]:
        would = f"{withheld.new:,} new, {withheld.changed:,} changed, {withheld.gone:,} gone"
        return [
            f"No record was changed, since {'; '.join(self.alerts)}",
            f"It would make {would}. For example:",
            *(f"  {line}" for line in withheld.sample),
            "If the site has really changed so, run the crawl with --accept",
        ]

    def _doubted_pages(self) -> list[str]:
        lines = [
            f"Not trusted: {count(one.count, 'page')}, such as {one.example}, which {one.reason}"
            for one in self.doubted
        ]
        return lines + ["If those are the real pages, run the crawl with --accept"] * bool(
            lines and not self.withheld
        )


def of(current: Pass) -> PassReport:
    if current.finished_at and current.report:
        return msgspec.json.decode(current.report, type=PassReport)
    return PassReport(current.queue, current.number, iso(current.started_at))


def failed_at_its_end(tx: Tx, queue: str) -> int:
    """How many pages of the queue's pass failed only when they were compared with each other."""
    current = passes.current(tx, queue)
    return sum(one.count for one in of(current).doubted if one.reason == DOUBTS["alike"]) if current else 0


def drawn_up(
    tx: Tx, current: Pass, plan: CrawlPlan | None, worked: int, out_of_bounds: int, *, complete: bool
) -> PassReport:
    """For a pass that ends now. `worked` pages or items have succeeded. Records `out_of_bounds` are no loss."""
    states, counted = pages.counts(tx, current.queue, current.id), changes.counts(tx, current.id)
    found = Counter[str | None]()
    for _, kind, number in counted:
        found[kind] += number
    records, unchecked = found.total() - found["gone"], changes.unseen(tx, current)
    lost, kept = found["gone"] + unchecked - out_of_bounds, records - found["new"]
    collections = list(dict.fromkeys(row[0] for row in counted))
    alerts = [text for name in collections for text in _lost_fields(tx, current, name, plan)]
    if complete and lost > kept and lost >= _FEWEST_FOR_AN_ALERT:
        alerts.append(f"this pass did not find {lost:,} of the {lost + kept:,} records that there were")
    empty = list(_empty_fields(tx, current, plan)) if plan and not alerts else []
    # After the first pass, such a field is most likely an optional one, and not worth an alert each night.
    alerts_of_fields, notes_of_fields = (empty, []) if found["new"] == records else ([], empty)
    problem = (
        _why_nothing(tx, current, plan, states)
        if plan and not (records or (worked and not plan.extractions))
        else None
    )
    notes = [*_notes(tx, current, plan, states), *notes_of_fields] if plan and not problem else []
    notes += remarks.of_pass(tx, current, plan) if plan else []
    if out_of_bounds and unchecked and not current.is_saved:
        notes.append("Records outside these options are kept. To be rid of them, run the crawl with --accept")
    return PassReport(
        queue=current.queue,
        number=current.number,
        started_at=iso(current.started_at),
        finished_at=iso(max(tx.now, current.started_at)),
        complete=complete,
        pages=worked,
        unchanged=states.get("unchanged", 0),
        files=states.get("file", 0),
        dead=passes.dead_letters(tx, current.id)[0],
        records=records,
        new=found["new"],
        changed=found["changed"],
        gone=found["gone"],
        unchecked=unchecked,
        left_out=left_out.of_pass(tx, current, plan, states) if plan else [],
        not_stored=left_out.not_stored(tx, current, states),
        problem=problem,
        shortfall=_shortfall(current, plan, states) if plan and not problem else None,
        doubted=_doubted(tx, current) if "failed" in states else [],
        notes=notes,
        alerts=alerts + alerts_of_fields,
        collections=collections,
    )


def _doubted(tx: Tx, current: Pass) -> list[Doubted]:
    keys: dict[str, list[str]] = {}
    for key, look in looks.doubted(tx, current):
        keys.setdefault(DOUBTS[look.doubt or "alike"], []).append(key)
    return [Doubted(reason, len(found), found[0]) for reason, found in keys.items()]


def _shortfall(current: Pass, plan: CrawlPlan, states: dict[State, int]) -> str | None:
    is_meant = plan.config.max_depth == 0 or {"cap", "depth"} & states.keys()
    if current.admitted > len(plan.starts) or is_meant or "nofollow" not in states:
        return None
    return f"The start page marks its links nofollow, so the crawl has only that page. {_IGNORING_NOFOLLOW}"


def _why_nothing(tx: Tx, current: Pass, plan: CrawlPlan, states: dict[State, int]) -> str:
    read = sum(states.get(state, 0) for state in pages.OPENED)
    if not read and (error := passes.first_error(tx, current.queue)):
        return error
    if not read and "robots" in states:
        url = _example(tx, current, "robots")
        return f"the site's robots.txt disallows {url}. If you may crawl it, {_IGNORING_ROBOTS}"
    if not read and "blank" in states:
        return f"{_example(tx, current, 'blank')} is blank"
    if not read:
        return (
            f"{_example(tx, current, 'file')} is a file, and no page"
            + (" with text" if plan.config.documents else f". {remarks.READING_DOCUMENTS}")
            if "file" in states
            else "it opened no page"
        )
    patterns = [source for one in plan.extractions for source in one.match.sources]
    why = f"matches {' or '.join(patterns)}" if patterns else "has any of the fields"
    reasons = [f"it read {count(read, 'page')}, and found none that {why}"]
    if error := passes.first_error(tx, current.queue):
        reasons = [f"it read {count(read, 'page')} with nothing to store, and others failed: {error}"]
    if marked := states.get("noindex"):
        verb = "is" if marked == 1 else "are"
        reasons = [
            f"of the {count(read, 'page')} that it read, {marked:,} {verb} marked noindex",
            left_out.KEEPING_NOINDEX,
        ]
    reasons += _links_not_taken(tx, current, plan, states)
    if "nofollow" in states:
        reasons.append(_IGNORING_NOFOLLOW)
    if plan.pool.browser.render == "http" and not marked:
        reasons.append("If the site needs JavaScript for its links or its content, crawl it with the browser")
    return ". ".join(reasons)


def _notes(tx: Tx, current: Pass, plan: CrawlPlan, states: dict[State, int]) -> list[str]:
    notes = []
    if current.admitted <= len(plan.starts) and not {"cap", "depth"} & states.keys():
        reasons = _links_not_taken(tx, current, plan, states)
        if not reasons and plan.pool.browser.render == "http":
            reasons = ["It has no links to other pages, unless they need JavaScript, and so the browser"]
        notes.append(". ".join(["The crawl went no further than its start", *reasons]))
    if plan.config.sitemaps and "sitemap" not in states:
        notes.append("No sitemap was read: robots.txt names none, and there is no /sitemap.xml")
    return notes


def _links_not_taken(tx: Tx, current: Pass, plan: CrawlPlan, states: dict[State, int]) -> list[str]:
    """Links that are out of scope or excluded are kept only for the start pages."""
    wider = " (--scope host takes in the whole host)" if plan.config.scope == "folder" else ""
    why: dict[State, str] = {
        "outside": f"Outside the scope{wider}",
        "excluded": "Kept out by include or exclude",
        "robots": "Disallowed by robots.txt",
        "nofollow": "Marked nofollow",
        "parameter": "With a parameter that may act",
    }
    return [
        f"{words}: {count(states[reason], 'link')}, such as {_example(tx, current, reason)}"
        for reason, words in why.items()
        if reason in states
    ]


def _example(tx: Tx, current: Pass, state: State) -> str:
    return pages.in_state(tx, current.queue, current.id, state, 1)[0].url


def _lost_fields(tx: Tx, current: Pass, collection: str, plan: CrawlPlan | None) -> list[str]:
    """For each field that most records had before the pass, and most now lack."""
    had, have, total = Counter[str](), Counter[str](), 0
    for _, data, previous, _ in changes.scan(tx, current.id, collection, "changed"):
        had.update(_filled(previous))
        have.update(_filled(data))
        total += 1
    if not had - have:
        return []
    for _, data, _, _ in changes.scan(tx, current.id, collection, None):
        had.update(fields := _filled(data))
        have.update(fields)
        total += 1
    return [
        f'{have[name]:,} of {total:,} records in {collection} have "{name}", and {had[name]:,} had it before; '
        "its selector may no longer fit the site"
        for name in had
        if have[name] < total / 2 < had[name] and (not plan or plan.may_store(collection, name))
    ]


def _empty_fields(tx: Tx, current: Pass, plan: CrawlPlan) -> Iterator[str]:
    """For each field that no record of the pass has."""
    for extraction in plan.extractions:
        empty, total = {name: extraction.config.selector_of(name) for name in extraction.config.fields}, 0
        kinds: tuple[changes.Kind | None, ...] = ("new", "changed", None)
        rows = (row for kind in kinds for row in changes.scan(tx, current.id, extraction.collection, kind))
        while empty and (row := next(rows, None)):
            total += 1
            for name in _filled(row[1]):
                empty.pop(name, None)
        for name, selector in empty.items() if total else ():
            yield f'"{name}" is empty in every record of {extraction.collection}: no text matches {selector!r}'


def _filled(data: str) -> list[str]:
    value = json.loads(data)
    return (
        [name for name, field in value.items() if field not in (None, "", [])]
        if isinstance(value, dict)
        else []
    )
