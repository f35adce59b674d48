"""Where a crawl goes from a page: its links, as the judge finds them, and from a start page the sitemaps."""

from collections.abc import Sequence

from msgspec import structs

from guida_cli.engine.crawls import sitemaps
from guida_cli.engine.crawls.trip import Trip
from guida_cli.network.errors import NavigationError
from guida_cli.network.messages import Request
from guida_cli.network.reply import Reply
from guida_cli.network.robots import Robots, Rules
from guida_cli.pages import survey
from guida_cli.rules.crawls import traps
from guida_cli.rules.crawls.links import Link


async def links(trip: Trip, found: survey.Links, hops: int = 0) -> list[Link]:
    """Links that are out of bounds are kept only for a start page, to explain a crawl that goes nowhere."""
    judge = trip.judge
    judged = judge.links_from(
        judge.settled.missing(found.followed),
        trip.root,
        judge.shape_of(trip.key),
        marks=found.marks,
        is_doubtful=bool(trip.family),
        hops=hops,
    )
    judged += [
        structs.replace(one, left_out=one.left_out or "nofollow")
        for one in judge.links_from(found.unfollowed, trip.root, marks=found.marks)
    ]
    if not trip.is_start:
        return [link for link in judged if link.left_out not in ("outside", "excluded")]
    return judged + (await _sitemaps(trip) if trip.plan.config.sitemaps else [])


async def hops(trip: Trip, followed: Sequence[str]) -> int:
    """What a link to the next of a chain of numbered pages gets. A page with something new starts the count over."""
    shape, watch = trip.judge.shape_of(trip.key), trip.judge.traps
    counted = trip.page.hops + 1 if "*" in shape.pattern else 0
    if not trip.family and counted <= traps.HOPS_UNREAD:
        return counted
    text = await trip.g.dom.extract_content("body") or ""
    found = trip.judge.links_from(followed, trip.root, shape, is_doubtful=True, hops=1)
    is_new = (
        watch.note_page(trip.family, shape, text, found)
        if trip.family
        else watch.shows_something_new(shape.pattern, text, found)
    )
    return min(counted, traps.HOPS_UNREAD) if is_new else counted


async def rules_of(trip: Trip, robots: Robots, url: str) -> Rules:
    """Those of a URL's site. They are fetched within the site's limits."""
    client = trip.tab.client

    async def attempt() -> Reply[Rules]:
        try:
            return Reply(await robots.rules_for(url, client.fetch_robots), 200)
        except NavigationError as error:
            return Reply(error, error.status, error.retry_after)

    client.home = client.home or trip.page.url
    return robots.at_hand(url) or await trip.context.requests.send(Request("GET", url), attempt)


async def _sitemaps(trip: Trip) -> list[Link]:
    robots = trip.tab.identity.robots or Robots(trip.tab.identity.options.user_agent)
    return sitemaps.first_links((await rules_of(trip, robots, trip.root)).sitemaps, trip.root)
