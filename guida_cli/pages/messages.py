"""Error messages that both kinds of tab share."""

from guida_cli.network.errors import NavigationError, NotAPage
from guida_cli.network.urls import refused, unreachable
from guida_cli.pages.errors import NoSuchFrame, PageError


def no_earlier_page() -> PageError:
    return PageError("there is no page to go back to: this item opened none before the current one")


def nothing_to_reload() -> PageError:
    return PageError("there is no page to reload: navigate to a URL first")


def not_a_page(url: str) -> NavigationError:
    return refused(url, "it is a download, not a page. Save it with g.dom.download", NotAPage)


def too_slow(url: str, timeout: float) -> NavigationError:
    return unreachable(url, f"it did not load within {timeout:g} ms")


def bad_selector(selector: str) -> PageError:
    kinds = {
        "xpath": "XPath that selects nodes",
        "label": "label, such as label=Due date",
        "role": 'role, such as role=button or role=button[name="Save"]',
    }
    kind = kinds.get(selector.strip().partition("=")[0], "CSS selector")
    return PageError(f"'{selector}' is not a valid {kind}")


def no_frame(selector: str) -> NoSuchFrame:
    return NoSuchFrame(f"the page has no iframe that matches {selector!r}")


def not_in_time(selector: str, failure: str, timeout: float, why: str | None = None) -> PageError:
    return PageError(f"{selector!r} {failure} within {timeout:g} ms{f': {why}' if why else ''}")


def past_limit(url: str, what: str) -> NavigationError:
    return refused(url, f"the page is past guida's limit of {what}")
