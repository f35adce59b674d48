"""A sign-in in place of a page. It is neither the page's content, nor a sign that the page is gone."""

import re
import shlex

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.urls import shown
from guida_cli.rules.crawls.links import looks_like_a_sign_in
from guida_cli.scripting.api.root import G

_WAY_BACK = re.compile(r"[?&]\w+=(/|%2F|https?(:|%3A))|[?&]returnto=", re.IGNORECASE)


def is_redirect_to_one(asked: str, target: str, *, is_in_scope: bool) -> bool:
    """A manual's page about signing in has such a URL too, but lies in scope, and names no way back."""
    is_a_sign_in = looks_like_a_sign_in(target) and not looks_like_a_sign_in(asked)
    return is_a_sign_in and (not is_in_scope or bool(_WAY_BACK.search(target)))


def answer(g: G, browser: BrowserOptions, url: str) -> bool:
    """Gives the item back, to run after a new sign-in. False if the pool has no way to sign in."""
    if browser.login:
        g.worker.sign_in_again()
    elif browser.session:
        g.worker.hold_pool(f"signed out: run guida login {shlex.join([browser.session, shown(url)])}")
    return bool(browser.login or browser.session)
