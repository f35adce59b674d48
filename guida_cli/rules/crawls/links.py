"""When two URLs name one page, and what a crawl knows of a page before it opens it."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from guida_cli.rules.crawls.actions import Action, Assurance

Trap = Literal["calendar", "facets", "sorted", "repeats", "endless"]
LeftOut = Literal[
    Trap,
    Action,
    "file",
    "robots",
    "nofollow",
    "sign-in",
    "excluded",
    "outside",
    "depth",
    "cap",
    "sample",
]

_PARTS = re.compile(r"(https?://)(?:[^/]*@)?([^?#]*)(?:\?([^#]*))?(#[/!].*)?", re.DOTALL)
_TRACKING = re.compile(
    r"""(utm_(source\w*|medium|campaign\w*|term|content|id|name|cid|reader|referrer|social\S*?|creative\w*|marketing\w*)
    |[gdy]clid|[gw]braid|gad_source|fbclid|msclkid|ttclid|twclid|igshid|srsltid|mc_[ce]id|_ga|_gl
    |_hsenc|_hsmi|mkt_tok|phpsessid|jsessionid|oscsid|zenid|cftoken|replytocom)(=.*)? | redirect=no""",
    re.IGNORECASE | re.VERBOSE,
)
_SID = re.compile(r"(?<=[?&])sid=([0-9a-f]{32})(&|$)")
_LINKS_THAT_SHOW_A_SESSION = 3
_DOTTED_NAME = re.compile(r"/[a-z]+(\.(?!tar\.)[a-z]+){2,}$", re.IGNORECASE)
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/]*", re.IGNORECASE)
_ESCAPE = re.compile(r"%([0-9A-Fa-f]{2})")
_NEEDS_NO_ESCAPE = re.compile(r"[A-Za-z0-9_.~-]")
_FILE = re.compile(
    r"""/[^/:]*\.(pdf|zip|[tg]?gz|bz2|xz|zst|7z|rar|tar|whl|deb|rpm|exe|msi|dmg|iso|apk|epub|docx?|xlsx?|pptx?|od[tsp]
    |png|jpe?g|gif|webp|avif|svg|ico|bmp|tiff?|mp[34]|m4[av]|wav|ogg|flac|mov|avi|mkv|webm|woff2?|ttf)$""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGN_IN = re.compile(
    r"(?<![a-z])((log|sign)[_-]?(in|on)|sso|o?auth\d?|authori[sz]e|anmeld\w+|userlogin)(?![a-z])", re.I
)
_SIGN_IN_BY_QUERY = re.compile(r"(^|&)\w+=(\w+(:|%3A))?(user)?(log|sign)[_-]?in(&|$)", re.IGNORECASE)


class CrawlTarget(Struct, frozen=True, omit_defaults=True, rename={"source": "from"}):
    """The data of a crawl's item."""

    url: str
    depth: int = 0
    source: str = ""
    """The page that links to it."""
    root: str = ""
    """The folder that its links may lead into. Empty for a start URL, whose redirect has yet to decide that."""
    hops: int = 0
    """How many pages in a row, alike but for a number, led here."""
    doubtful: bool = False
    """It was found as part of what may be a trap."""
    sitemap: bool = False
    start: str = ""
    """A hash of the start URL that it was reached from."""
    recheck: bool = False
    """No link from a start led here in this pass. It is opened to learn whether it is gone."""
    assurance: Assurance | None = None
    """Why its link was followed, though its URL alone would be left out."""


class Link(Struct, frozen=True, gc=False):
    """A link, and what a crawl has decided about it."""

    key: str
    url: str
    root: str
    left_out: LeftOut | None = None
    family: str | None = None
    """The pattern of the trap that it is, or may be, part of."""
    hops: int = 0
    sitemap: bool = False
    assurance: Assurance | None = None


def normalised(url: str, *, routes: bool = True) -> tuple[str, str] | None:
    """Returns a URL as it is fetched, and its key. It must be as a browser spells it. None unless it is http(s).

    Only the key has its parameters sorted and its escapes in one spelling, since a signature may cover them.
    """
    if not (parts := _PARTS.match(url)):
        return None
    scheme, path, query, route = parts.groups("")
    path = scheme + (_SESSION_IN_PATH.sub("", path) if ";" in path else path)
    route = route if routes and route != "#/" else ""
    url = key = path + route
    if query and (pairs := _naming_pairs(query)):
        url = f"{path}?{'&'.join(pairs)}{route}"
        key = f"{path}?{'&'.join(sorted(pairs, key=lambda pair: pair.partition('=')[0]))}{route}"
    return url, _ESCAPE.sub(_one_spelling, key) if "%" in key else key


def is_file(url: str) -> bool:
    """Whether its name leaves no doubt. `Node.js`, `File:Map.png` and `linq.enumerable.zip` may be pages."""
    name = url.rfind("/")
    return "?" not in url and bool(_FILE.match(url, name)) and not _DOTTED_NAME.match(url, name)


def without_session_id(urls: Sequence[str], cookies: str) -> Sequence[str]:
    """A page's links. A forum puts one `sid` on them all, but elsewhere `sid` names a story."""
    ids = [found[1] for url in urls if "sid=" in url and (found := _SID.search(url))]
    if len(set(ids)) != 1 or (len(ids) < _LINKS_THAT_SHOW_A_SESSION and ids[0] not in cookies):
        return urls
    return [_SID.sub("", url) for url in urls]


def looks_like_a_sign_in(url: str) -> bool:
    path, _, query = url.partition("?")
    return bool(_SIGN_IN.search(path) or _SIGN_IN_BY_QUERY.search(query))


def origin_of(url: str) -> str:
    return url[: url.index("/", url.index("//") + 2)]


def _naming_pairs(query: str) -> list[str]:
    """ColdFusion's session is `cfid` and `cftoken` together. Alone, `cfid` is someone's id."""
    pairs = [pair for pair in query.split("&") if pair and not _TRACKING.fullmatch(pair)]
    return (
        [pair for pair in pairs if not pair.lower().startswith("cfid=")]
        if "cftoken=" in query.lower()
        else pairs
    )


def _one_spelling(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if _NEEDS_NO_ESCAPE.match(character) else escape[0].upper()
