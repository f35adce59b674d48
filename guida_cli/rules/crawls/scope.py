"""Where a crawl may go."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from guida_cli.errors import UsageError
from guida_cli.rules.crawls.links import origin_of
from guida_cli.rules.patterns import UrlPattern

_REGULAR_EXPRESSION = re.compile(r"^\^|\$$|\\|\.\+|\((?!.*\))|\(.*\|.*\)|\{.*,.*\}|\[(?!.*[\]*])|\[\w-\w.*\]")
_NAMES_A_PLACE = re.compile(r"(https?://[^/*]+)?/(?!\*.)")
"""`/blog/*` takes the crawl out of its folder. `*.html` and `/*/print` only choose among the pages in it."""


class Patterns:
    """URL patterns as people write them: with letters that a URL escapes, and `?sort=` for any place in the query."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.sources = list(patterns)
        self._patterns = [UrlPattern(one) for pattern in self.sources for one in _spellings(pattern)]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def match(self, url: str) -> bool:
        return any(pattern.matches(url) for pattern in self._patterns) or (
            "#" in url and self.match(url.replace("#", "%23"))
        )


class Scope:
    def __init__(
        self, starts: Sequence[str], include: Patterns, exclude: Patterns, *, whole_host: bool
    ) -> None:
        self._include, self._exclude, self._whole_host = include, exclude, whole_host
        self._each_include = [Patterns([source]) for source in include.sources]
        self._widening = Patterns(filter(_NAMES_A_PLACE.match, include.sources))
        self._roots: dict[str, list[str]] = {}
        self._twins: dict[str, str] = {}
        """A site's pages link home as `index.html`, though people begin at its folder, or the other way round."""
        for start in starts:
            if start.endswith(("/", "/index.html")) and "?" not in start:
                self._twins[
                    f"{start}index.html" if start.endswith("/") else start.removesuffix("index.html")
                ] = start
            # `/guide` may yet prove to be the folder `/guide/`.
            if whole_host or re.search(r"/(|[^/]*\.[^/]*)$", _without_query(start)):
                self._roots.setdefault(_host_of(start), []).append(self.root_for(start, start))
        for start in starts:
            self._twins.pop(start, None)

    def root_for(self, start: str, final: str) -> str:
        """The folder that a start URL opens up, given where it has led."""
        if self._whole_host:
            return f"{origin_of(final)}/"
        path = _without_query(start).removeprefix(origin_of(start))
        if final.startswith(folder := origin_of(final) + path.removesuffix("/") + "/"):
            return folder
        return _without_query(final).rpartition("/")[0] + "/"

    def place(self, key: str, own_root: str) -> tuple[str, str] | None:
        """A link's root, and its key with that root's scheme. None if it lies under no root."""
        key = self._twins.get(key, key)
        if key.startswith(own_root):
            return own_root, key
        address = key.partition(":")[2]
        for root in (own_root, *self._roots.get(_host_of(key), ())):
            scheme, _, folder = root.partition(":")
            if address.startswith(folder) or address == folder[:-1]:
                return root, f"{scheme}:{address}"
            if self._widening and _host_of(key) == _host_of(root) and self._widening.match(key):
                return root, f"{scheme}:{address}"
        return None

    def includes_of(self, url: str, key: str) -> list[str]:
        """The patterns of `include` that a link matches."""
        return [one.sources[0] for one in self._each_include if one.match(url) or one.match(key)]

    def excludes(self, url: str, key: str) -> bool:
        """A pattern may have its parameters in the link's order, or in the key's."""
        if any(map(self._exclude.match, {url, key})):
            return True
        return bool(self._include and not any(map(self._include.match, {url, key})))


def _spellings(pattern: str) -> set[str]:
    if _REGULAR_EXPRESSION.search(pattern):
        raise UsageError(
            f'{pattern!r:.200} is no URL pattern: the only special sign is *, for any text, as in "/cart/*"'
        )
    if pattern and not pattern.strip():
        raise UsageError("a URL pattern cannot be blank")
    escaped = re.sub(r"[^!-~]+", lambda found: quote(found[0], errors="replace"), pattern).replace("#", "%23")
    return {escaped, escaped.replace("?", "?*&", 1)}


def _without_query(url: str) -> str:
    return url.partition("#")[0].partition("?")[0]


def _host_of(url: str) -> str:
    return origin_of(url).partition("//")[2]
