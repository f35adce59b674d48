"""The one question that every read asks of a tab: for each match of a selector, take these fields."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from guida_cli.pages.selectors import Selector, parse, parse_frame

_SPACE_AND_SECTION = re.compile(r"#(?<=\s#)")

MOST_ELEMENTS = 1_000_000
ALL_LINKS = "a[href]"
FOLLOWED_LINKS = "a[href]:not([rel~=nofollow i])"

FrameOption = str | list[str] | None
Take = Literal["text", "raw", "html", "shown html", "base", "value", "attribute", "url", "links", "visible"]
"""text: marked text, for `text.readable`. raw: `textContent`. html: `outerHTML`.
shown html: the same, with shadow roots and slots in their places. A plain tab gives a copy of the tree for it.
base: the document's base URL.
value: a field's value, or False for another element. url: an attribute, made absolute.
links: the URL of the element, or of each page that a link in it leads to.
 visible: whether it takes up room.
"""


class Target(Struct, frozen=True):
    selector: Selector
    frames: tuple[Selector, ...] = ()
    """The iframes that it lies in, outermost first."""

    @classmethod
    def of(cls, selector: str, frame: FrameOption = None) -> "Target":
        return cls(parse(selector), frames_of(frame))

    def __str__(self) -> str:
        return self.selector.source


class Field(Struct, frozen=True):
    take: Take
    attribute: str | None = None
    selector: Selector | None = None
    """Takes it from the first match of this inside the row, and not from the row itself."""
    among: str = ALL_LINKS
    """Which of the links in it count, as CSS."""
    most: int = 0
    """If set, the value is a list, from so many matches."""


class Query(Struct, frozen=True):
    target: Target
    fields: Sequence[Field]
    first: bool = False


class Queryable(Protocol):
    async def query(self, query: Query) -> list[list[Any]]: ...


def without_section(url: str) -> str:
    """A fragment goes, unless it is a route such as `#/cart`."""
    page, _, fragment = url.partition("#")
    return url if fragment.startswith(("/", "!")) or page[-1:].isspace() else page


def without_sections(urls: list[str]) -> list[str]:
    """`without_section` for many, of which none is usually a route or has a space."""
    joined = "\0".join(urls)
    if "#" not in joined:
        return urls
    if "#/" in joined or "#!" in joined or _SPACE_AND_SECTION.search(joined):
        return [without_section(url) for url in urls]
    return [url.partition("#")[0] for url in urls]


def frames_of(frame: FrameOption) -> tuple[Selector, ...]:
    return tuple(map(parse_frame, [frame] if isinstance(frame, str) else frame)) if frame else ()
