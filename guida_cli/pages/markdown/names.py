"""What the words in an element's class and id say that it is."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["navigation", "notice", "frame", "comments", "trimming"]

_WORDS: dict[Kind, str] = {
    "navigation": """nav navbar navigation navheader navfooter navpath topnav subnav sidenav breadcrumb breadcrumbs menu
        mainmenu submenu skip pagination pager toc""",
    "notice": """cookie cookies consent gdpr newsletter subscribe signup modal popup advert advertisement ad ads
        sponsored survey feedback respond commentform share sharing sharedaddy social""",
    "frame": "sidebar footer masthead related promo outbrain taboola",
    "comments": "comment comments disqus",
    "trimming": """sr visually btn button buttons disclaimer actions signature filter filters facet facets author
        byline bio popover tooltip copyright recommended recommendations reviews review rating badge tags meta cta
        banner widget dropdown search login cart drawer announcement toolbar credit postprofile categories
        latest popular trending upsell date timestamp print subscription""",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_RANKS = {word: rank for rank, word in enumerate(_KINDS)}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Utility classes, and those that tell what an element is about or has beside it: `tag-social`, `has-sidebar`.
_SAYS_NOTHING = re.compile(r"(?<!\S)(?:[^\s:\[(]*+[:\[(]|(?:tag|category|has|with|no|is)-)\S*")


@lru_cache(maxsize=8192)
def meaning(names: str) -> tuple[Kind, str] | None:
    """The kind, and the word that tells it."""
    words = [
        word for word in map(str.lower, _WORD.findall(_SAYS_NOTHING.sub("", names[:500]))) if word in _KINDS
    ]
    word = min(words, key=_RANKS.__getitem__, default=None)
    return (_KINDS[word], word) if word else None
