"""Error messages that both kinds of tab share."""

from guida_cli.network.errors import NavigationError
from guida_cli.network.urls import refused, unreachable
from guida_cli.pages.errors import PageError


def no_earlier_page() -> PageError:
    return PageError("there is no page to go back to: this item opened none before the current one")


def nothing_to_reload() -> PageError:
    return PageError("there is no page to reload: navigate to a URL first")


def not_a_page(url: str) -> NavigationError:
    return refused(url, "it is a download, not a page. Save it with g.dom.download")


def too_slow(url: str, timeout: float) -> NavigationError:
    return unreachable(url, f"it did not load within {timeout:g} ms")


def bad_selector(selector: str) -> PageError:
    return PageError(f"'{selector}' is not a valid CSS selector")


def not_in_time(selector: str, failure: str, timeout: float) -> PageError:
    return PageError(f"{selector!r} {failure} within {timeout:g} ms")
