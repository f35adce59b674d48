"""Browser errors, each with a one-line message."""

import re

from guida_cli.errors import GuidaError, UsageError


class BrowserUnavailable(UsageError):
    """No browser was found, or it cannot start."""


class BrowserLost(GuidaError):
    """The browser, its driver or the tab's renderer died under an item."""


class PageError(GuidaError):
    """A call on the page failed: a bad selector, an element that never came, a script that threw."""


def reason(error: BaseException) -> str:
    """The first line of a Playwright error, without the name of the call."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^(\w+\.\w+: )?(Error: )?", "", line) or type(error).__name__
