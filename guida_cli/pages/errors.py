"""Browser errors, each with a one-line message."""

import re

from guida_cli.errors import GuidaError, PermanentError, UsageError


class BrowserUnavailable(UsageError):
    """No browser was found, or it cannot start."""


class BrowserLost(GuidaError):
    """The browser, its driver or the tab's renderer died under an item."""


class PageError(GuidaError):
    """A call on the page failed: a bad selector, an element that never came, a script that threw."""


class ValueNotTaken(PageError):
    """A field did not keep its value, has no such option, or could take the value in two ways."""


class UnreadableField(PageError, PermanentError):
    """A record's field has text that is not of its type."""


class NoSuchFrame(PageError):
    """The `frame` option names no iframe. A wait goes on, since one may yet come."""


def reason(error: BaseException) -> str:
    """The first line of an error, without the name of the call."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^(\w+\.\w+: )?(Error: )?", "", line) or type(error).__name__
