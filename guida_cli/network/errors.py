"""Failures to fetch a URL, with or without a browser."""

from guida_cli.errors import GuidaError, PermanentError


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


class Disallowed(PermanentNavigationError):
    """By robots.txt."""


class NotAPage(PermanentNavigationError):
    """A download."""


class TransferFailed(Exception):
    """One hop of a request failed. The text is Chromium's name for the failure."""
