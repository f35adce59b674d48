"""Opening a page, judging whether it is the page, and taking its links and its records."""

from typing import Any

from msgspec import Struct, structs

from guida_cli.engine.crawls import arrival, extraction, onward, sights, sign_in_wall
from guida_cli.engine.crawls.history import PageHistory
from guida_cli.engine.crawls.trip import Trip
from guida_cli.engine.crawls.validators import conditions_from
from guida_cli.errors import PermanentError
from guida_cli.network.urls import shown
from guida_cli.pages import messages, signed_out, survey
from guida_cli.pages.backend import Visit
from guida_cli.pages.plain import media
from guida_cli.pages.records import Remark
from guida_cli.rules.crawls import links, looks, traps
from guida_cli.rules.crawls.looks import Look, Sight
from guida_cli.store.results.results import Address


class _Reading(Struct):
    """What the open page has given. None of it is believed yet."""

    links: survey.Links
    conditions: dict[str, str]
    is_noindex: bool
    records: dict[Address, Any] = {}
    remarks: list[Remark] = []
    failure: PermanentError | None = None
    """Why it has no records. That may be because it is not the page at all."""


async def visit(trip: Trip, *, is_surely_signed_in: bool = False) -> None:
    """Raises NotAPage for a file."""
    if not (opened := await _open(trip, may_revalidate=trip.may_revalidate and not is_surely_signed_in)):
        return
    await trip.g.dom.wait_for_dom_stable()
    final = await trip.tab.current_url()
    if trip.redirects.stopped:
        await arrival.stop_before(trip, *trip.redirects.stopped)
        return
    if trip.arrive_at(final) != trip.asked and not await arrival.is_to_be_read(trip, final):
        return
    past = trip.past if trip.key == trip.asked else trip.history_of(trip.key)
    earlier, reading = past.look or trip.past.look, await _read(trip)
    sight = await _see(trip, reading, past, earlier)
    if not await _is_the_page(trip, sight, past, earlier):
        return
    if is_surely_signed_in or not sign_in_wall.is_hinted_at(trip, sight, earlier):
        await _take(trip, reading, sight, earlier, Visit(final, opened.status), may_keep=final == opened.url)
    elif not await sign_in_wall.renew_if_ended(trip):
        await visit(trip, is_surely_signed_in=True)


async def _open(trip: Trip, *, may_revalidate: bool) -> Visit | None:
    """None if the site says that the page is unchanged, which this then notes."""
    url, tab = trip.page.url, trip.tab
    key, memory = (may_revalidate and not trip.family and trip.past.revalidation) or ("", None)
    opened = await trip.open(url, trip.redirects, memory.conditions if memory else {})
    if opened.status == 304 and memory and trip.arrive_at(opened.url) == key:
        found = survey.Links([*memory.links], [*memory.unfollowed], memory.marks, False, None)
        trip.note("unchanged", await onward.links(trip, found, memory.hops))
        return None
    if opened.status == 304:
        opened = await trip.open(url, trip.redirects, {})
    if opened.status in (204, 205) or (tab.answer and not media.may_be_html(tab.answer)):
        raise messages.not_a_page(url)
    return opened


async def _read(trip: Trip) -> _Reading:
    conditions, found = (
        conditions_from(trip.tab.answer) if trip.tab.answer else {},
        await trip.links_of_page(),
    )
    reading = _Reading(found, conditions, found.noindex and trip.plan.obeys_noindex)
    if reading.is_noindex:
        return reading
    wanted = trip.plan.extractions_for(trip.key)
    try:
        if trip.is_start and not (trip.tab.runs_scripts or wanted):
            await extraction.refuse_an_empty_shell(trip.g, trip.key)
        for one in wanted:
            records = await extraction.records_of(trip.g, trip.tab, trip.key, one, reading.remarks)
            reading.records |= {(one.collection, key): data for key, data in records.items()}
    except PermanentError as error:
        reading.records, reading.failure = {}, error
    return reading


async def _see(trip: Trip, reading: _Reading, past: PageHistory, earlier: Look | None) -> Sight:
    plan, found = trip.plan, reading.links
    canonical = plan.gate.key_of(found.canonical, trip.root) if found.canonical else trip.key
    signs_out = plan.gate.is_signed_in and await sights.has_sign_out(trip.tab, found)
    remarks: list[tuple[str, str]] = [(one.kind, one.detail) for one in dict.fromkeys(reading.remarks)]
    if trip.is_start and plan.gate.is_signed_in and not signs_out and sights.offers_sign_in(found):
        remarks.append(("signed out", ""))
    base = Look(
        signs_out=signs_out,
        canonical="" if canonical == trip.key else canonical,
        rules=plan.reading,
        is_edited=past.was_edited(plan.rules, reading.conditions),
        remarks=remarks,
    )
    sight = await sights.of_page(trip.tab, found, reading.records, trip.key, base)
    if trip.family and any(not one.config.fields for one in plan.extractions_for(trip.key)):
        wording = looks.digest(traps.words_besides_dates(sight.text))
        sight = structs.replace(sight, look=structs.replace(sight.look, wording=wording))
    return (
        await sights.closer(trip.tab, found, sight)
        if looks.needs_a_closer_look(sight.look, earlier)
        else sight
    )


async def _is_the_page(trip: Trip, sight: Sight, past: PageHistory, earlier: Look | None) -> bool:
    """If it is not, this notes what it is. Raises for a page that is to fail."""
    is_walled_off = trip.is_start and not (earlier or links.looks_like_a_sign_in(trip.asked))
    if await signed_out.is_signed_out(trip.tab) or (is_walled_off and looks.asks_for_a_sign_in(sight)):
        doubt: looks.Doubt | None = "sign-in"
    else:
        doubt = looks.doubt_about(sight, earlier)
    if doubt == "sign-in" and sign_in_wall.sign_in_again(trip):
        return False
    if doubt:
        trip.fail(doubt, sight.look)
    if not trip.is_start and await _is_not_found(trip, sight, earlier):
        if not (earlier and await sign_in_wall.renew_if_ended(trip)):
            trip.note_missing(f'{shown(trip.page.url)} answered with the site\'s "not found" page')
        return False
    # Nothing but its shape speaks against it, so it is believed if the next pass finds the same.
    if looks.has_collapsed(sight.look, earlier) and sight.look.likeness != (past.latest or Look()).likeness:
        trip.fail("collapsed", sight.look)
    return True


async def _is_not_found(trip: Trip, sight: Sight, earlier: Look | None) -> bool:
    return looks.says_not_found(sight, earlier) or (
        looks.may_be_not_found(sight, earlier)
        and await trip.judge.not_found.is_shown(
            trip.context, trip.page.url, trip.root, trip.start.url, says_so=looks.mentions_not_found(sight)
        )
    )


async def _take(
    trip: Trip, reading: _Reading, sight: Sight, earlier: Look | None, opened: Visit, *, may_keep: bool
) -> None:
    hops = await onward.hops(trip, reading.links.followed)
    found = await onward.links(trip, reading.links, hops)
    # If it is blank for want of JavaScript, its failure says so.
    is_told_otherwise = reading.failure or reading.is_noindex or trip.plan.pool.script
    if looks.has_never_shown_anything(sight, earlier) and not is_told_otherwise:
        trip.note("blank", found)
        return
    trip.note("noindex" if reading.is_noindex else "read", found, sight.look)
    if reading.failure:
        raise reading.failure
    for (collection, key), data in reading.records.items():
        trip.g.store.put(collection, key, data)
    keeps = may_keep and trip.may_revalidate and not (reading.is_noindex or _is_a_listing(trip))
    trip.remember(reading.links if keeps else None, reading.conditions, reading.records, hops)
    if not reading.is_noindex:
        trip.context.opened = trip.page.url, opened


def _is_a_listing(trip: Trip) -> bool:
    """Whether it has rows with keys of their own. Another page may have them too, so it is read in every pass."""
    return any(one.config.each and one.config.key for one in trip.plan.extractions_for(trip.key))
