"""Fetching a document, and taking its links and its record."""

from guida_cli.engine.crawls import documents, onward
from guida_cli.engine.crawls.trip import Trip
from guida_cli.engine.crawls.validators import conditions_from
from guida_cli.network.messages import Answer
from guida_cli.pages import reading, survey
from guida_cli.pages.plain.addresses import joined
from guida_cli.rules.crawls.documents import type_by_name
from guida_cli.rules.crawls.looks import Look


def is_expected(trip: Trip) -> bool:
    """By its name, or by what an earlier pass found there."""
    was_one = trip.past.look and trip.past.look.is_document
    return trip.plan.config.documents and bool(was_one or type_by_name(trip.page.url))


async def visit(trip: Trip) -> bool:
    """Returns whether it was one. If a document's URL answers with HTML, that is to be judged as a page is."""
    url, is_start, was_one = trip.page.url, trip.is_start, trip.past.look and trip.past.look.is_document
    key, memory = (was_one and trip.past.revalidation) or ("", None)
    trip.tab.client.gate = trip.redirects
    answer = await documents.fetch(trip.context, url, memory.conditions if memory else {}, is_start=is_start)
    if answer.status == 304 and memory and trip.arrive_at(answer.url) == key and not is_start:
        trip.note("unchanged", await onward.links(trip, survey.Links([*memory.links], [], {}, False, None)))
        return True
    if answer.status == 304:
        answer = await documents.fetch(trip.context, url, {}, is_start=is_start)
    if not (kind := documents.type_of(answer, is_start=is_start)):
        return False
    trip.arrive_at(answer.url)
    if trip.is_another_item_s():
        trip.note("queued")
    else:
        await _take(trip, answer, kind)
    return True


async def _take(trip: Trip, answer: Answer, kind: str) -> None:
    plan = trip.plan
    wanted = [one for one in plan.extractions_for(trip.key) if not one.config.fields]
    document, conditions = await documents.read(answer, kind, wanted), conditions_from(answer)
    base = Look(rules=plan.reading, is_edited=trip.past.was_edited(plan.rules, conditions))
    look = documents.look_of(document, base, is_stored=bool(wanted))
    if not document.markdown and trip.past.has_records:
        trip.fail("blank", look)
    if not document.markdown:
        trip.note("file", look=look)
        return
    if kind in ("feed", "JSON"):
        trip.root = documents.root_for(document, trip.root)
    urls = reading.pages_among(filter(None, (joined(answer.url, url) for url in document.links)))
    found = survey.Links(urls, [], {}, False, None)
    is_noindex = plan.obeys_noindex and survey.says_noindex(answer.header("x-robots-tag") or "")
    records = {} if is_noindex else documents.records_of(document, trip.key, wanted)
    trip.note("noindex" if is_noindex else "read", await onward.links(trip, found), look)
    for (collection, key), data in records.items():
        trip.g.store.put(collection, key, data)
    trip.remember(None if is_noindex else found, conditions, records, 0)
