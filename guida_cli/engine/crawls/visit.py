"""One item of a crawl, from its checkout to what it leaves for the store. It is a page, a document or a sitemap."""

from guida_cli.engine.crawls import arrival, document_visit, onward, page_visit, sign_in_wall, sitemaps
from guida_cli.engine.crawls.judge import LinkJudge
from guida_cli.engine.crawls.redirects import Redirects
from guida_cli.engine.crawls.trip import Trip
from guida_cli.errors import GuidaError, PermanentError
from guida_cli.network.errors import Disallowed, NavigationError, NotAPage
from guida_cli.rules.crawls.actions import ACTIONS
from guida_cli.scripting.context import ExecutionContext
from guida_cli.store.crawls import pages, passes


async def visit(judge: LinkJudge, context: ExecutionContext) -> bool:
    """Returns whether there is a page for a script to read."""
    trip = Trip(judge, context)
    judge.robots = trip.tab.identity.robots
    try:
        await _visit(trip)
    except Disallowed:
        trip.note("robots")
    except GuidaError as error:
        if trip.redirects.stopped and not trip.item.visit:
            await arrival.stop_before(trip, *trip.redirects.stopped)
        elif isinstance(error, NavigationError):
            await _after_failure(trip, error)
        else:
            raise
    return bool(context.opened)


async def _visit(trip: Trip) -> None:
    page, judge = trip.page, trip.judge
    _catch_up(trip)
    if trip.family in judge.traps.closed:
        return trip.note(judge.shape_of(trip.key).trap or "facets")
    # It may have been queued before the crawl was given a sign-in.
    if page.root and (reason := judge.reason_against(page)) in ACTIONS:
        return trip.note(reason)
    if judge.robots and (delay := (await onward.rules_of(trip, judge.robots, page.url)).crawl_delay):
        trip.context.requests.keep_apart(page.url, delay)
    if page.sitemap:
        return await _read_sitemap(trip)
    trip.past = trip.history_of(trip.asked)
    return await _read_page_or_document(trip)


def _catch_up(trip: Trip) -> None:
    """Reads what the pass knows of traps. An ordinary page needs none of it."""
    judge, pass_id = trip.judge, trip.item.checkout.pass_id
    if pass_id and pass_id != judge.pass_id:
        found, current = trip.context.store.read(
            lambda tx: (pages.traps(tx, trip.queue, pass_id), passes.get(tx, pass_id))
        )
        if pass_id != judge.pass_id:
            judge.enter_pass(current, [one.family for one in found if one.kind in ("calendar", "facets")])
    if trip.page.doubtful and (known := trip.known()):
        trip.family = known.family


async def _read_page_or_document(trip: Trip) -> None:
    is_expected = document_visit.is_expected(trip)
    if is_expected and await document_visit.visit(trip):
        return
    try:
        await page_visit.visit(trip)
    except NotAPage:
        if is_expected or not (trip.plan.config.documents and await document_visit.visit(trip)):
            trip.note_file()


async def _read_sitemap(trip: Trip) -> None:
    trip.key = trip.asked = trip.page.url
    trip.tab.client.gate = Redirects(trip.plan.gate, "", "")
    async with trip.judge.reading_a_sitemap:
        # The links of the one before are on their way to the disk.
        trip.context.store.commit_bookkeeping(lambda _: None)
        try:
            found = await sitemaps.links_in(trip.g, trip.judge, trip.page.url, trip.root)
        except PermanentError as error:
            # Even its 404 is a failure, since it may have held the only links to pages.
            raise PermanentError(str(error)) from None
    trip.note("missing" if found is None else "sitemap", found or ())


async def _after_failure(trip: Trip, error: NavigationError) -> None:
    """A site may hide a private page behind a 404."""
    # Some URLs, such as an API's, answer 401 to everyone. A new sign-in would be in vain, and would hold the pool.
    if error.status == 401 and (trip.is_start or trip.past.look) and sign_in_wall.sign_in_again(trip):
        return
    may_be_hidden = error.status in sign_in_wall.KEPT_OUT or (error.is_missing and trip.past.look)
    if may_be_hidden and await sign_in_wall.renew_if_ended(trip):
        return
    if trip.is_start or not error.is_missing:
        raise error
    trip.note_missing(str(error))
