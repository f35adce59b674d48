"""What a page declares for machines, in JSON-LD or microdata."""

import html
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from turbohtml import Document, Element

from guida_cli.formats.jsontext import loads
from guida_cli.pages import text
from guida_cli.pages.plain import markup
from guida_cli.pages.plain.addresses import UrlResolver

JSON_LD = 'script[type="application/ld+json" i]'

_CDATA = re.compile(r"^[/*\s]*<!\[CDATA\[[/*\s]*|[/*\s]*\]\]>[/*\s]*$")
_ENTITY = re.compile(r"&#?\w+;")
_ADDRESSES = {"a": "href", "link": "href", "area": "href", "img": "src", "source": "src", "iframe": "src"}
_VALUES = {"time": "datetime", "data": "value", "meter": "value"}

Thing = dict[str, Any]


class Shown(str):
    """A value that is the page's own text, and so is written for readers of its language."""


def json_ld(sources: Iterable[str]) -> list[Any]:
    """What is not JSON is left out."""
    found = []
    for source in sources:
        with suppress(ValueError, RecursionError):
            # Sites leave line breaks in strings, where JSON allows none.
            data = loads(re.sub(r"[\n\r\t]", " ", _CDATA.sub("", source)))
            found += data if isinstance(data, list) else [data]
    return found


class Declarations:
    def __init__(self, tree: Document | Element, base: str) -> None:
        self._things = list(
            _outer_first([*json_ld(one.text for one in tree.select(JSON_LD)), *_microdata(tree, base)])
        )
        self._by_id = {
            one["@id"]: one for _, one in self._things if isinstance(one.get("@id"), str) and len(one) > 1
        }

    def of_type(self, kind: str) -> list[Thing]:
        """Those nearest the top. A product's accessories are products too, but are not what the page is about."""
        found = [(depth, one) for depth, one in self._things if kind.lower() in _types_of(one)]
        return [one for depth, one in found if depth == found[0][0]]

    def values(self, path: str) -> list[Any]:
        """For `Product.offers.price`, each price of each product. An object stands for its name."""
        kind, *steps = path.split(".")
        found: list[Any] = self.of_type(kind)
        for step in steps:
            if step.isdecimal():
                found = found[int(step) : int(step) + 1]
                continue
            things = [self._whole(one) for one in found if isinstance(one, dict)]
            found = [one for thing in things for one in _listed(thing.get(step))]
        values = [_plain(self._whole(one) if isinstance(one, dict) else one) for one in found]
        return [one for one in values if one not in (None, "")]

    def first(self, name: str) -> Any:
        return next((one[name] for _, one in self._things if name in one), None)

    def _whole(self, thing: Thing) -> Thing:
        name = thing.get("@id")
        return self._by_id.get(name, thing) if len(thing) == 1 and isinstance(name, str) else thing


def _outer_first(tops: list[Any]) -> Iterator[tuple[int, Thing]]:
    waiting = deque((0, one) for one in tops)
    while waiting:
        depth, one = waiting.popleft()
        if isinstance(one, dict):
            yield depth, one
            waiting.extendleft((depth, member) for member in reversed(_listed(one.get("@graph"))))
            inner = (member for name, value in one.items() if name != "@graph" for member in _listed(value))
            waiting.extend((depth + 1, member) for member in inner)


def _types_of(thing: Thing) -> list[str]:
    return [
        re.split(r"[/:#]", one)[-1].lower() for one in _listed(thing.get("@type")) if isinstance(one, str)
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        named = (one for name in ("@value", "name", "url", "@id") for one in _listed(value.get(name)))
        value = next(named, None)
    if type(value) is str:
        return _ENTITY.sub(lambda found: html.unescape(found[0]), value).strip()
    return None if isinstance(value, dict | list) else value


def _microdata(tree: Document | Element, base: str) -> list[Thing]:
    """In the shape of JSON-LD."""
    things: dict[Element, Thing] = {
        scope: {"@type": (scope.attr("itemtype") or "").split()} for scope in tree.select("[itemscope]")
    }
    owned, resolver = set(), UrlResolver(base)
    for holder in tree.select("[itemprop]") if things else ():
        if holder.parent and (scope := holder.parent.closest("[itemscope]")):
            owned.add(holder)
            for name in (holder.attr("itemprop") or "").split():
                things[scope].setdefault(name, []).append(things.get(holder) or _value_of(holder, resolver))
    return [thing for scope, thing in things.items() if scope not in owned]


def _value_of(holder: Element, resolver: UrlResolver) -> str | None:
    for name in ("content", _VALUES.get(holder.tag, "content")):
        if (given := holder.attr(name)) is not None:
            return given
    if address := holder.attr(_ADDRESSES.get(holder.tag, "content")):
        return resolver.absolute(address)
    return Shown(text.readable(markup.marked_text(holder)))
