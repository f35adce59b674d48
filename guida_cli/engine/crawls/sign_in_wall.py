"""Noticing that a crawl is signed out. What a site then shows is neither a page, nor a sign that the page is gone."""

import re
import shlex

from guida_cli.engine.crawls import sights
from guida_cli.engine.crawls.history import latest_look
from guida_cli.engine.crawls.redirects import Redirects
from guida_cli.engine.crawls.trip import HOW_TO_SIGN_IN, Trip
from guida_cli.errors import PermanentError
from guida_cli.network.errors import NavigationError
from guida_cli.network.urls import shown
from guida_cli.pages import survey
from guida_cli.rules.crawls import looks
from guida_cli.rules.crawls.links import looks_like_a_sign_in
from guida_cli.rules.crawls.looks import Look, Sight

KEPT_OUT = (401, 403)
_WAY_BACK = re.compile(r"[?&]\w+=(/|%2F|https?(:|%3A))|[?&]returnto=", re.IGNORECASE)


def sign_in_again(trip: Trip) -> bool:
    """Gives the item back, to run after a new sign-in. False if the pool has no way to sign in."""
    browser = trip.plan.pool.browser
    if browser.login:
        trip.g.worker.sign_in_again()
    elif browser.session:
        trip.g.worker.hold_pool(
            f"signed out: run guida login {shlex.join([browser.session, shown(trip.page.url)])}"
        )
    return bool(browser.session_name)


def is_redirect_to_one(asked: str, target: str, *, is_in_scope: bool) -> bool:
    """A manual's page about signing in has such a URL too, but lies in scope, and names no way back."""
    is_a_sign_in = looks_like_a_sign_in(target) and not looks_like_a_sign_in(asked)
    return is_a_sign_in and (not is_in_scope or bool(_WAY_BACK.search(target)))


def meet_redirect(trip: Trip, target: str) -> None:
    if sign_in_again(trip):
        return
    if trip.is_start:
        place = shown(target.partition("?")[0])
        raise PermanentError(f"{shown(trip.page.url)} leads to a sign-in, {place}. {HOW_TO_SIGN_IN}")
    trip.note_of_asked("sign-in")


def is_hinted_at(trip: Trip, sight: Sight, earlier: Look | None) -> bool:
    """Many sites show a visitor who is signed out an ordinary page, with less on it."""
    if not trip.plan.pool.browser.session_name or looks_like_a_sign_in(trip.asked):
        return False
    # Nothing shows that the session of an earlier day still holds, so a script renews it before anything is stored.
    if trip.is_start and trip.plan.pool.browser.login and not sight.look.signs_out and _is_old(trip):
        return True
    return earlier.signs_out and not sight.look.signs_out if earlier else looks.asks_for_a_sign_in(sight)


async def renew_if_ended(trip: Trip) -> bool:
    """For an answer that may or may not mean that the session has ended. Returns whether the item was given back.

    It may open another page in the tab.
    """
    return bool(trip.plan.pool.browser.session_name) and await _has_ended(trip) and sign_in_again(trip)


async def _has_ended(trip: Trip) -> bool:
    """The start page is asked. If that cannot tell, a script renews a sign-in from before the pass, to be sure."""
    is_old = _is_old(trip)
    if trip.is_start:
        return is_old
    before = trip.read(lambda tx: latest_look(tx, trip.queue, trip.start.key)) or Look()
    if await _start_has_changed_from(trip, before):
        return True
    return is_old and not before.signs_out and bool(trip.plan.pool.browser.login)


def _is_old(trip: Trip) -> bool:
    session = trip.tab.identity.session
    return bool(session and session.signed_in_at < trip.judge.pass_started_at)


async def _start_has_changed_from(trip: Trip, before: Look) -> bool:
    url = trip.start.url
    try:
        await trip.open(url, Redirects(trip.plan.gate, url, ""), {})
    except NavigationError as error:
        if error.status in KEPT_OUT:
            return True
        raise
    await trip.g.dom.wait_for_dom_stable()
    if before.signs_out:
        return not await sights.has_sign_out(trip.tab, await trip.links_of_page())
    has_password = (await trip.tab.shown.read(survey.outline)).passwords
    return bool(has_password and not before.has_password) or is_redirect_to_one(
        url, await trip.tab.current_url(), is_in_scope=True
    )
