"""What becomes of an item whose URL redirects."""

from guida_cli.engine.crawls import sign_in_wall
from guida_cli.engine.crawls.trip import Trip
from guida_cli.pages import survey
from guida_cli.rules.crawls import links, looks
from guida_cli.rules.crawls.actions import ACTIONS
from guida_cli.rules.crawls.links import LeftOut, Link


async def stop_before(trip: Trip, target: str, reason: LeftOut) -> None:
    """For a redirect that the gate has refused."""
    trip.key = trip.asked
    if sign_in_wall.is_redirect_to_one(trip.asked, target, is_in_scope=False):
        sign_in_wall.meet_redirect(trip, target)
    elif reason == "file":
        trip.note_file()
    elif reason in ACTIONS:
        trip.note("diverted", [Link(trip.plan.gate.key_of(target, trip.root), target, trip.root, reason)])
    elif await _has_moved(trip, target):
        trip.note("moved", look=looks.of_redirect(target))


async def is_to_be_read(trip: Trip, final: str) -> bool:
    """For a redirect that was followed. If the page is a sign-in or another item's, this notes that."""
    link = trip.plan.gate.judge(final, trip.root) or Link(final, final, "", "outside")
    home = trip.plan.scope.root_for(trip.asked, trip.asked)
    is_in_scope = trip.key.startswith(home) if trip.is_start else not link.left_out
    if is_in_scope and links.looks_like_a_sign_in(final):
        is_in_scope = not (await trip.tab.shown.read(survey.outline)).passwords
    if sign_in_wall.is_redirect_to_one(trip.asked, final, is_in_scope=is_in_scope):
        sign_in_wall.meet_redirect(trip, final)
        return False
    # A page can change its URL without a request, and so without the gate.
    is_outside = not trip.is_start and link.left_out in ("outside", "excluded")
    trip.root = link.root or trip.root
    if not (is_outside or trip.is_another_item_s()):
        _refuse_an_outage(trip, final)
        return True
    if await _has_moved(trip, final):
        trip.note_of_asked("moved", look=looks.of_redirect(final)) if is_outside else trip.note("queued")
    return False


async def _has_moved(trip: Trip, target: str) -> bool:
    """False if the item was given back. A site may send those who are signed out to its front page."""
    _refuse_an_outage(trip, target)
    return not (trip.past.look and await sign_in_wall.renew_if_ended(trip))


def _refuse_an_outage(trip: Trip, target: str) -> None:
    look, earlier = looks.of_redirect(target), trip.past.trusted
    if earlier and earlier.likeness != look.likeness and looks.leads_to_an_outage(trip.asked, target):
        trip.fail("outage", look)
