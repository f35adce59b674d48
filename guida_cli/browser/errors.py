"""What can go wrong in the browser, each said in one line."""

import re

from guida_cli.errors import GuidaError, PermanentError, UsageError


class BrowserUnavailable(UsageError):
    """No browser was found, or it cannot start."""


class BrowserLost(GuidaError):
    """The browser, its driver or the tab's renderer died under an item."""


class PageError(GuidaError):
    """A call on the page failed: a bad selector, an element that never came, a script that threw."""


class NavigationError(GuidaError):
    """A network failure, which has no status, or a status of 400 or more."""

    def __init__(
        self, message: str, *, url: str, status: int | None = None, retry_after: str | None = None
    ) -> None:
        super().__init__(message)
        self.url = url
        self.status = status
        self.retry_after = retry_after


class PermanentNavigationError(NavigationError, PermanentError):
    """A URL that is gone, malformed, not http(s), disallowed by robots.txt, or a download."""


def reason(error: BaseException) -> str:
    """The first line of a Playwright error, without the name of the call."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^(\w+\.\w+: )?(Error: )?", "", line) or type(error).__name__
