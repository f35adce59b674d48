"""May a crawl request this URL? Links, redirects, sitemaps, earlier passes and `enqueueLinks` all ask here."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus

from guida_cli.config.browser import BrowserOptions
from guida_cli.rules.crawls import actions, documents, links
from guida_cli.rules.crawls.actions import Mark, Objection
from guida_cli.rules.crawls.links import LeftOut, Link, origin_of
from guida_cli.rules.crawls.scope import Scope

_PARAMETER_NAMES = re.compile(r"(?<=[?&])[^=&#]+")
_NUMBERS = re.compile(r"(?<!%)(?<!%\w)\d+(?!\w)")
_PLAIN_HEADER = re.compile(r"accept.*|user-agent|referer|from|dnt|cache-control|sec-.*", re.IGNORECASE)


def is_signed_in(browser: BrowserOptions) -> bool:
    """Any header but the plain ones may be a key."""
    return bool(browser.session_name) or not all(map(_PLAIN_HEADER.fullmatch, browser.headers))


class Gate:
    def __init__(
        self,
        scope: Scope,
        starts: Iterable[str] = (),
        *,
        is_signed_in: bool,
        routes: bool,
        reads_documents: bool = False,
    ) -> None:
        """With `routes`, URLs that differ in a route such as `#/cart` are different pages."""
        self._scope, self.is_signed_in, self._routes = scope, is_signed_in, routes
        self._reads_documents = reads_documents
        self._known = {
            found[0]
            for start in starts
            for names in (_PARAMETER_NAMES, actions.BACK_OFFICE)
            for found in names.finditer(start)
        }

    def judge(self, found: str, root: str, mark: Mark | None = None) -> Link | None:
        """`mark` is what the link's element shows. None unless the URL is http(s)."""
        if not (both := links.normalised(found, routes=self._routes)):
            return None
        url, key = both
        if not (place := self._scope.place(key, root) or _beside(key, root)):
            return Link(key, url, root, "outside")
        root, key = place
        if mark not in ("pager", "static"):
            return Link(key, url, root, self._reason_against(url, key, mark))
        if (reason := self._reason_against(url, key, None)) and not self._reason_against(url, key, mark):
            return Link(key, url, root, assurance=mark)
        return Link(key, url, root, reason)

    def judge_redirect(self, target: str, root: str) -> LeftOut | None:
        """With no root, it is the redirect of a start URL or a sitemap, which may lead to any host."""
        if not root:
            return "verb" if any(one.action == "verb" for one in self._objections(target, target)) else None
        link = self.judge(target, root)
        return link.left_out if link else None

    def key_of(self, url: str, root: str) -> str:
        _, key = links.normalised(url, routes=self._routes) or (url, url)
        place = self._scope.place(key, root)
        return place[1] if place else key

    def include_for(self, key: str, *, any_name: bool = False) -> str:
        """The pattern that would allow a link that may act, and others of its kind.

        With `any_name`, it has * for the name of the link's page too, as in `/wiki/*/edit`.
        """
        place = key.removeprefix(origin_of(key))
        if not (found := self._objections(key, key)):
            return place
        if all(one.action == "admin" for one in found):
            return f"{place.partition(found[0].word)[0]}{found[0].word}*"
        path, _, query = place.partition("?")
        pairs = [_open_value(pair, found) for pair in query.split("&") if pair]
        path = re.sub(r"(?<=/)(?=[\w-]*\d)[\w-]{16,}", "*", _NUMBERS.sub("*", path))
        path = _without_its_name(path, found) if any_name else path
        return f"{path}?{'&'.join(pairs)}" if pairs else path

    def _reason_against(self, url: str, key: str, mark: Mark | None) -> LeftOut | None:
        if self._scope.excludes(url, key):
            return "excluded"
        if links.is_file(url) and not (self._reads_documents and documents.type_by_name(url)):
            return "file"
        found = (one.action for one in self._objections(url, key, mark))
        return min(found, key=actions.ACTIONS.index, default=None)

    def _objections(self, url: str, key: str, mark: Mark | None = None) -> list[Objection]:
        """Those that no `include` overrides."""
        found = list(actions.objections(key, is_signed_in=self.is_signed_in, known=self._known))
        found = [one for one in found if not one.is_met_by(mark)]
        if mark in actions.ACTIONS and not found:
            found = [Objection(mark, "")]
        return [one for one in found if not self._is_spelled_out(one, url, key)]

    def _is_spelled_out(self, objection: Objection, url: str, key: str) -> bool:
        """`/admin/*` takes in a folder, and does not ask for its delete links. `/admin/*/delete` does."""
        patterns = self._scope.includes_of(url, key)
        if objection.word:
            return any(objection.word.lower() in unquote_plus(pattern).lower() for pattern in patterns)
        ends = {unquote(one.removeprefix(origin_of(one))) for one in (url, key)}
        return any(unquote(pattern).endswith(tuple(ends)) for pattern in patterns)


def _beside(key: str, root: str) -> tuple[str, str] | None:
    """A site keeps its documents apart from its pages, as in `/uploads/`. So they count anywhere on the host."""
    is_own = root and links.is_file(key) and documents.type_by_name(key) and origin_of(key) == origin_of(root)
    return (root, key) if is_own else None


def _without_its_name(path: str, found: list[Objection]) -> str:
    """Puts * for the last segment that is not objected to."""
    segments = path.split("/")
    for place in reversed(range(1, len(segments))):
        if segments[place] and not any(one.word.lower() in unquote(segments[place]).lower() for one in found):
            return "/".join([*segments[:place], "*", *segments[place + 1 :]])
    return path


def _open_value(pair: str, found: list[Objection]) -> str:
    """A parameter with * for its value, unless the value is what speaks against the link."""
    name, _, value = unquote_plus(pair).partition("=")
    is_kept = any(
        one.word == f"{name}={value}" or (one.action == "verb" and one.word in value) for one in found
    )
    return pair if is_kept or not value else f"{pair.partition('=')[0]}=*"
