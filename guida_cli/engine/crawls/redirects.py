"""Judges each place that a page redirects to, by its status, its markup or its script, before a request goes there.

In a signed-in crawl it also holds back what the page's scripts would write.
"""

from guida_cli.network.errors import KeptOut
from guida_cli.network.urls import refused, shown
from guida_cli.rules.crawls import links, page_posts
from guida_cli.rules.crawls.gate import Gate
from guida_cli.rules.crawls.links import LeftOut


class Redirects:
    """The gate of the client that opens one URL."""

    def __init__(self, gate: Gate, url: str, root: str) -> None:
        self._gate, self._url, self._root = gate, url, root
        self.stopped: tuple[str, LeftOut] | None = None
        """The target that it has refused, and why."""

    def check_hop(self, target: str) -> None:
        if target.partition("#")[0] == self._url.partition("#")[0]:
            return
        reason = self._gate.judge_redirect(target, self._root)
        if reason and not self._may_renew_a_session(target, reason):
            self.stopped = target, reason
            raise refused(self._url, f"it redirects to {shown(target)}, where the crawl may not go", KeptOut)

    def holds_back(self, method: str, url: str, body: bytes) -> bool:
        return self._gate.is_signed_in and page_posts.may_write(method, url, body)

    def _may_renew_a_session(self, target: str, reason: LeftOut) -> bool:
        """A site's sign-in page sends a visitor straight back, if it remembers them."""
        is_harmless = reason in ("outside", "parameter") and not self._gate.judge_redirect(target, "")
        is_own_site = links.origin_of(target) == links.origin_of(self._url)
        return self._gate.is_signed_in and is_harmless and is_own_site and links.looks_like_a_sign_in(target)
