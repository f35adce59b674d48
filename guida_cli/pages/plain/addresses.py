"""Making a page's addresses absolute, quickly. Most of them were on the page before too."""

import re
from functools import lru_cache

import ada_url

_NAMES_A_PATH = re.compile(r"[\w./-]++(?!:)|https?://")
_PLAIN_SECTION = re.compile(r"[\w.:()/,=+%$*@!~-]*", re.ASCII)


class Resolver:
    def __init__(self, base: str) -> None:
        self._base = base
        self._folder = (base.startswith("http") and joined(base, ".")) or base
        """In place of the base, it lets a folder's pages share what has been resolved."""

    def absolute(self, href: str) -> str | None:
        page, has_section, section = href.partition("#")
        if has_section and _PLAIN_SECTION.fullmatch(section) and not page[-1:].isspace():
            url = self.absolute(page)
            return url and f"{url}#{section}"
        return joined(self._folder if _NAMES_A_PATH.match(href) else self._base, href)


@lru_cache(maxsize=16_384)
def joined(base: str, href: str) -> str | None:
    try:
        return ada_url.join_url(base, href)
    except ValueError:
        return None
