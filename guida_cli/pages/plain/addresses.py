"""Making a page's addresses absolute, quickly. Most of them were on the page before too."""

import re
from functools import lru_cache

import ada_url

_PLAIN_PATH = re.compile(r"((?:\.\./)*+)((?:[\w-][\w.-]*+/)*+(?:[\w-][\w.-]*+)?)", re.ASCII)
_NAMES_A_PATH = re.compile(r"[\w./-]++(?!:)|https?://")
_PLAIN_SECTION = re.compile(r"[\w.:()/,=+%$*@!~-]*", re.ASCII)
_PAGE_IN_A_FOLDER = re.compile(r"(https?://[^?#]+/)[\w-][\w.-]*")
_MOST_REMEMBERED = 2000


class UrlResolver:
    def __init__(self, base: str) -> None:
        self._base = base
        self._folder = _folder_of(base) or base
        self._shared = _resolved_in(self._folder) if base.startswith("http") else {}
        """The addresses that lead to the same place from every page of the folder."""

    def absolute(self, href: str) -> str | None:
        if url := self._shared.get(href):
            return url
        if not self._base.startswith("http"):
            return joined(self._base, href)
        page, has_section, section = href.partition("#")
        if has_section and _PLAIN_SECTION.fullmatch(section) and not page[-1:].isspace():
            url = self._shared.get(page) or self.absolute(page)
            return url and f"{url}#{section}"
        if not _NAMES_A_PATH.match(href):
            return joined(self._base, href)
        if url := self._plain(href) or joined(self._folder, href):
            if len(self._shared) >= _MOST_REMEMBERED:
                self._shared.clear()
            self._shared[href] = url
        return url

    def _plain(self, href: str) -> str | None:
        """For one such as `../io/File.html`, which needs no escapes."""
        if not (parts := _PLAIN_PATH.fullmatch(href)):
            return None
        steps_up = len(parts[1]) // 3
        if self._folder.count("/") - steps_up < 3:
            return None
        return f"{self._folder.rsplit('/', steps_up + 1)[0]}/{parts[2]}"


def _folder_of(url: str) -> str | None:
    if not url.startswith("http"):
        return None
    # Pages of one folder then ask the same question, and the answer is remembered.
    return joined(found[1] if (found := _PAGE_IN_A_FOLDER.fullmatch(url)) else url, ".")


@lru_cache(maxsize=16)
def _resolved_in(folder: str) -> dict[str, str]:
    return {}


@lru_cache(maxsize=4096)
def joined(base: str, href: str) -> str | None:
    try:
        return ada_url.join_url(base, href)
    except ValueError:
        return None
