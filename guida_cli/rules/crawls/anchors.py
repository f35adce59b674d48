"""Judges a signed-in crawl's links by their elements: their words, their icons, and the other links of their page."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from guida_cli.rules.crawls import actions, verbs
from guida_cli.rules.crawls.actions import Mark

_MOST_WORDS_OF_A_COMMAND = 4
_FEWEST_TITLES = 3
_PHRASE = re.compile(r"(move|add|send) to\b|empty (the )?trash\b|(log|sign) (me )?(out|off)$|.* löschen$")
_ICON = re.compile(
    r"(?<![\w-])((fa|bi|mdi|glyphicon|icon|ico|btn|js|action|link)[_-]+)?(trash|del|delete|remove|destroy)"
    r"([_-](o|alt|can|fill|link|btn|button|icon))?(?![\w-])|(?<![\w-])btn-(outline-)?danger\b",
    re.IGNORECASE,
)
_NEXT = re.compile(
    r"\W*((next|older|more|load more|show more|weiter|nächste|suivante?|siguiente)( \w+){0,2})\W*"
    r"|\s*[>»\u203a→]{1,2}\s*",
    re.IGNORECASE,
)
_TURNS_A_PAGE = re.compile(
    r"[?&][^=&]*(page\w*|offset|start\w*|skip|cursor|after|before|first|seite|pg|(?<![a-z])p)=[^&]|/page/\d",
    re.I,
)
_A_FILE = re.compile(r"[^?#]*\.html?|(?!.*/\d+/)[^?#]*/")
"""A folder stands for its `index.html`, unless it has an id."""
_NUMBERS = re.compile(r"\d+")


class Anchor(Struct, frozen=True):
    url: str
    names: Sequence[str]
    """Its text, its label, its title and its picture's text."""
    classes: str = ""
    """Its own, and its icon's."""
    is_next: bool = False
    """It has rel="next"."""
    is_remote: bool = False
    """The page's script sends it, and does not open it."""


def marks_of(anchors: Sequence[Anchor], *, is_on_a_file: bool) -> dict[str, Mark]:
    """By URL. `is_on_a_file` says that the server has read the links' page from a file, as it does a manual's."""
    by_url: dict[str, list[Anchor]] = defaultdict(list)
    for anchor in anchors:
        by_url[anchor.url].append(anchor)
    commands = _commands(by_url)
    marks: dict[str, Mark] = {}
    for url, own in by_url.items():
        if is_on_a_file and _A_FILE.fullmatch(url) and not actions.signs_out(url):
            marks[url] = "static"
        elif url in commands:
            marks[url] = "verb"
        elif _TURNS_A_PAGE.search(url) and any(map(_leads_to_the_next_page, own)):
            marks[url] = "pager"
        elif all(one.is_remote for one in own):
            marks[url] = "script"
    return marks


def is_a_command(text: str, *, is_repeated: bool = False) -> bool:
    """As "Delete" and "Mark as read" are. "Close ticket" is one only if it is repeated, as a button of each row is."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    if not 0 < len(words) <= _MOST_WORDS_OF_A_COMMAND:
        return False
    return bool(
        verbs.is_certain(words[0], words)
        or (verbs.LIKELY.fullmatch(words[0]) and (is_repeated or len(words) == 1))
        or (verbs.POSSIBLE.fullmatch(words[0]) and is_repeated and len(words) == 1)
        or verbs.has_an_object(words)
        or _PHRASE.match(" ".join(words))
    )


def _commands(by_url: dict[str, list[Anchor]]) -> set[str]:
    """The URLs that no link calls by anything but a command."""
    uses = Counter(name for own in by_url.values() for name in {name for one in own for name in one.names})
    repeated = {name for name, number in uses.items() if number > 1}
    commands, others = set[str](), set[str]()
    for url, own in by_url.items():
        verdicts = {_is_a_command(one, repeated) for one in own} - {None}
        if verdicts:
            (commands if all(verdicts) and not actions.is_a_wiki_page(url) else others).add(url)
    # A ticket called "Remove old cups" stands among other tickets, and their URLs differ only in a number.
    titled, commanded = (Counter(_NUMBERS.sub("*", url) for url in urls) for urls in (others, commands))
    return {
        url
        for url in commands
        if titled[kind := _NUMBERS.sub("*", url)] < max(_FEWEST_TITLES, commanded[kind])
        or not all(_may_be_a_title(one, repeated) for one in by_url[url])
    }


def _is_a_command(anchor: Anchor, repeated: Collection[str]) -> bool | None:
    """None for a link that has neither words nor a telling icon."""
    if _ICON.search(anchor.classes) or any(
        is_a_command(one, is_repeated=one in repeated) for one in anchor.names
    ):
        return True
    return False if anchor.names else None


def _may_be_a_title(anchor: Anchor, repeated: Collection[str]) -> bool:
    return not _ICON.search(anchor.classes) and all(
        " " in one and one not in repeated for one in anchor.names
    )


def _leads_to_the_next_page(anchor: Anchor) -> bool:
    return anchor.is_next or any(map(_NEXT.fullmatch, anchor.names))
