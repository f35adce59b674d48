"""Telling from a page that a session has expired, or that a sign-in has been refused."""

import re
from contextlib import suppress

from guida_cli.errors import PermanentError
from guida_cli.masking import excerpt
from guida_cli.network.errors import NavigationError
from guida_cli.pages import reading
from guida_cli.pages.backend import TabBackend
from guida_cli.pages.queries import Field, Query, Target

PASSWORD_FIELD = "input[type=password]"
_IS_PASSWORD = "input[@type='password']"
_OTHER_FIELDS = (
    ".//select | .//textarea | .//input[not(@type) or @type='text' or @type='email' or @type='tel']"
)
_NEW_PASSWORDS = f"xpath=//form[count(.//{_IS_PASSWORD}) > 1 or count({_OTHER_FIELDS}) > 4]//{_IS_PASSWORD}"
"""A form that asks for a password twice, or for much else, sets one. A page that adds a user is no sign-in page."""
_COMPLAINTS = (
    "[role=alert], [class*=error i], [id*=error i], [class*=danger i], [class*=warning i], [class*=invalid i]"
)
_LOCKOUT = re.compile(
    r"\btoo many\b.{0,30}\b(attempts|tries|log-?ins|sign-?ins)\b"
    r"|\byour account (is|has been) (temporarily )?(locked|blocked|disabled)\b",
    re.IGNORECASE,
)
_REFUSED = "the site has refused the sign-in"
_REST_MILLISECONDS = 2000
_LONGEST_COMPLAINT = 300


async def is_signed_out(tab: TabBackend) -> bool:
    """Whether the page shows `browser.signedOut`. With no browser, a match counts even if it is hidden."""
    options = tab.identity.options
    if not (options.signed_out and tab.url.startswith("http")) or tab.unseen_error:
        return False
    with suppress(NavigationError):
        types = await _types_of(tab, options.signed_out)
        if set(types) == {"password"}:
            return len(types) > len(await _types_of(tab, _NEW_PASSWORDS))
        return bool(types)
    return False


async def _types_of(tab: TabBackend, selector: str) -> list[str | None]:
    """The `type` attribute of each match that is on show."""
    fields = [Field("attribute", "type"), *[Field("visible")] * (tab.identity.options.render == "browser")]
    rows = await tab.read(reading.rows, Query(Target.of(selector), fields))
    return [type for type, *is_visible in rows if all(is_visible)]


async def was_turned_away(tab: TabBackend) -> bool:
    """As `is_signed_out`, for a page that came with an error status, and so cannot be read."""
    from turbohtml import parse

    from guida_cli.pages.plain.finding import Finder

    selector, shot = Target.of(str(tab.identity.options.signed_out)).selector, await tab.snapshot()
    return bool(shot and Finder(parse(shot.html)).find(selector, first=True))


async def refusal_of_password(tab: TabBackend) -> PermanentError | None:
    """For a login script that has sent a password. The page must ask for it anew, or tell of a lockout."""
    if not (tab.steps.passwords and tab.identity.options.render == "browser"):
        return None
    with suppress(NavigationError):
        if not await tab.wait_until_stable(_REST_MILLISECONDS):
            return None
        said = [" ".join(text.split()) for text in await _shown(tab, _COMPLAINTS, Field("raw"))]
        complaints = [text for text in said if 0 < len(text) < _LONGEST_COMPLAINT]
        if lockout := next(filter(_LOCKOUT.search, complaints), None):
            return PermanentError(f"{_REFUSED}: it says {excerpt(lockout, _LONGEST_COMPLAINT)}")
        if not await is_signed_out(tab):
            return None
        typed = await _shown(tab, PASSWORD_FIELD, Field("value"))
        if complaints or (typed and not any(typed)):
            words = f", and says {excerpt(complaints[0], _LONGEST_COMPLAINT)}" if complaints else ""
            return PermanentError(f"{_REFUSED}: it still asks for the password{words}")
    return None


async def _shown(tab: TabBackend, selector: str, field: Field) -> list[str]:
    rows = await tab.query(Query(Target.of(selector), [Field("visible"), field]))
    return [value for is_visible, value in rows if is_visible]
