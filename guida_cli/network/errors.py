"""Failures to fetch a URL, with or without a browser."""

from guida_cli.errors import GuidaError, PermanentError
from guida_cli.rules.work.answers import is_missing

NAME_NOT_RESOLVED = "net::ERR_NAME_NOT_RESOLVED"
_UNREACHABLE = frozenset(
    {
        NAME_NOT_RESOLVED,
        "net::ERR_CONNECTION_REFUSED",
        "net::ERR_CONNECTION_TIMED_OUT",
        "net::ERR_ADDRESS_UNREACHABLE",
        "net::ERR_INTERNET_DISCONNECTED",
    }
)
PASSING_FAILURES = _UNREACHABLE | {
    "net::ERR_CONNECTION_RESET",
    "net::ERR_CONNECTION_CLOSED",
    "net::ERR_EMPTY_RESPONSE",
}
"""How a server that is down or restarting fails."""


def never_connected(failure: str | None) -> bool:
    """Whether Chromium's name for a failure says that nothing reached the server."""
    return failure in _UNREACHABLE or (failure or "").startswith("net::ERR_CERT_")


class NavigationError(GuidaError):
    """A network failure, which has no status, or a status of 400 or more."""

    def __init__(
        self,
        message: str,
        *,
        url: str,
        status: int | None = None,
        retry_after: str | None = None,
        failure: str | None = None,
    ) -> None:
        super().__init__(message)
        self.url = url
        self.status = status
        self.retry_after = retry_after
        self.failure = failure
        """Chromium's name for a network failure, such as "net::ERR_CONNECTION_REFUSED"."""

    @property
    def is_missing(self) -> bool:
        """Whether the answer was a 404 or a 410."""
        return is_missing(self.status)


class PermanentNavigationError(NavigationError, PermanentError):
    """A URL that is gone, malformed, not http(s), disallowed by robots.txt, or a download."""


class Disallowed(PermanentNavigationError):
    """By robots.txt."""


class KeptOut(PermanentNavigationError):
    """By a crawl's gate, as the target of a redirect."""


class NotAPage(PermanentNavigationError):
    """A download."""


class TransferFailed(Exception):
    """One hop of a request failed. The text is Chromium's name for the failure."""
