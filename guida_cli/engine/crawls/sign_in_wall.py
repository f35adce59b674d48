"""A page that sends the crawl to a sign-in. It is neither the page's content, nor a sign that the page is gone."""

import re
import shlex

from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import PermanentError
from guida_cli.network.urls import shown
from guida_cli.rules.crawls.links import looks_like_a_sign_in
from guida_cli.scripting.api.root import G

_WAY_BACK = re.compile(r"[?&]\w+=(/|%2F|https?(:|%3A))", re.IGNORECASE)


async def is_met(g: G, asked: str, final: str, *, is_in_scope: bool) -> bool:
    """A manual's page about signing in has such a URL too, but no more than that."""
    return (
        looks_like_a_sign_in(final)
        and not looks_like_a_sign_in(asked)
        and bool(
            not is_in_scope
            or _WAY_BACK.search(final)
            or await g.dom.extract_all("input[type=password]", attribute="type")
        )
    )


def answer(g: G, browser: BrowserOptions, asked: str, final: str, *, is_start: bool) -> bool:
    """Returns whether it has given the item back, to run after a new sign-in."""
    if browser.login:
        g.worker.sign_in_again()
    elif browser.session:
        g.worker.hold_pool(f"signed out: run guida login {shlex.join([browser.session, shown(asked)])}")
    elif is_start:
        raise PermanentError(
            f"{shown(asked)} leads to a sign-in, {shown(final.partition('?')[0])}. "
            'Give the pool a "login" script or a "session" in `browser`'
        )
    return bool(browser.login or browser.session)
