"""Is this the page, or something that the site shows in its place?

A page is judged against how it looked when it was last trusted. Words such as "maintenance" alone prove nothing,
since manuals have pages about that. So a page that is new is doubted only if it has little else.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct, json

from guida_cli.rules.crawls.ageing import ageless

Doubt = Literal["blank", "sign-in", "challenge", "outage", "collapsed", "alike"]

SHORT = 1500
"""Most characters of a page that stands in for others."""
DOUBTS: dict[Doubt, str] = {
    "blank": "is blank",
    "sign-in": "asks for a sign-in",
    "challenge": "shows a check for robots",
    "outage": "shows a notice of an outage or an error",
    "collapsed": "has lost its heading, its links and most of its text",
    "alike": "is suddenly the same as other pages that used to differ",
}
CHALLENGE_MARKUP = (
    "#challenge-form, #challenge-running, #cf-challenge-running, .cf-browser-verification, #anubis_challenge, "
    '#px-captcha, iframe[src*="captcha-delivery"], iframe[src*="_Incapsula_"], script[src*="awswaf"]'
)

_WORTH_MASKING = 8000
_VARYING = (
    re.compile(r"\]\([^)\s]*\)"),
    re.compile(r"\d(?<!\w\d)\d?:\d\d(:\d\d)?(\.\d+)?"),
    re.compile(r"[0-9a-fA-F](?<!\w.)(?=[0-9a-fA-F-]{11})(?:(?<=\d)|(?=[\w-]*\d))[0-9a-fA-F-]{11,}\b"),
    re.compile(r"\d{5,}"),
)
"""A link's target, a time of day, and a request's id or number. Each begins with a sign that is quick to find."""
_CHALLENGE = re.compile(
    r"""just\ a\ moment\.\.\.|^just\ a\ moment|attention\ required|checking\ (your\ browser|if\ the\ site)
    |verify(ing)?\ (that\ )?you(\ are|'re)\ (a\ )?human|are\ you\ (a\ )?(human|robot)|(not|you're\ not)\ a\ (ro)?bot\b
    |enable\ javascript\ and\ cookies|unusual\ traffic|pardon\ our\ interruption|ddos\ protection
    |complete\ the\ (security\ check|captcha)|you\ have\ been\ blocked""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_OUTAGE = re.compile(
    r"""(down|closed|offline|unavailable)\ for\ (\w+\ )?maintenance|(under(going)?|performing)\ (\w+\ )?maintenance
    |be\ (right\ back|back\ (soon|shortly|online))|(site|service|wiki|shop|store)\ (is\ )?(\w+\ )?(unavailable|offline)
    |error\ establishing\ a\ database|technical\ difficulties|critical\ error\ on\ this|wartungsarbeiten
    |en\ (cours\ de\ )?maintenance|en\ mantenimiento|in\ manutenzione|em\ manutenção""",
    re.IGNORECASE | re.VERBOSE,
)
_TROUBLE = re.compile(
    r"""\W*((scheduled|site|website|system|planned|temporarily|fatal|database|server|internal\ server|application)\ )?
    (maintenance(\ mode|\ in\ progress)?|unavailable|offline|error|back\ soon|wartung\w*|bad\ gateway|gateway\ time-?out
    |too\ many\ requests|something\ went\ wrong|access\ denied|permission\ (denied|error)|forbidden|security\ check
    |captcha|(40[13]|429|50\d)\b.*)\W*""",
    re.IGNORECASE | re.VERBOSE,
)
_SIGN_IN = re.compile(
    r"""\W*(please\ )?((log|sign)[ -]?(in|on)(\ (required|to\ .*|page))?|(authentication|authori[sz]ation)\ required
    |(permission|access)\ denied|session\ (has\ )?expired|anmeld\w+(\ erforderlich)?|connexion|iniciar\ sesión)\W*""",
    re.IGNORECASE | re.VERBOSE,
)
_GONE = (
    r"not found|(does not|doesn.t|no longer) exists?( yet| any ?more| any longer)?|(not|n.t) be found"
    r"|nothing (was found|here)|nicht gefunden|existiert (noch )?nicht( mehr)?"
    r"|introuvable|non trouvée?|no encontrad[ao]|non trovat[ao]|não encontrad[ao]"
    r"|niet gevonden|не найдена?"
)
_NOT_FOUND_HEADING = re.compile(rf"\W*((error )?404( error)?|.{{0,25}}({_GONE}))\W*", re.IGNORECASE)
_NOT_FOUND_WORDS = re.compile(rf"\b404\b|(not|n.t) find|no such|oops|{_GONE}", re.IGNORECASE)
_UNWRITTEN = re.compile(r"does not exist( yet)?\W+you (can|may) create", re.IGNORECASE)
_OUTAGE_URL = re.compile(
    r"/(\w+[_-])?(maintenance|unavailable|outage|offline|challenge|captcha|50\d)(\.\w+|/)?$", re.I
)
_PARTS_OF_A_TITLE = re.compile(r"\s[-|·\u2013\u2014\u203a»]+\s|:\s")
_FEW_LINKS = 2


class Look(Struct, frozen=True, omit_defaults=True):
    """What is kept of a page, to judge its next answer by. Its texts are hashes."""

    content: str = ""
    """Of all that it stores. It is empty if the page stores nothing."""
    likeness: str = ""
    """Of its text, without what a notice may vary from request to request."""
    wording: str = ""
    """Of its words but for dates, if it may be a page of an endless calendar."""
    heading: str = ""
    size: int = 0
    links: int = 0
    has_password: bool = False
    signs_out: bool = False
    """It has a link to sign out, so it was read signed in."""
    canonical: str = ""
    leads_to: str = ""
    """Where it redirects."""
    rules: str = ""
    """A hash of how the crawl reads a page."""
    is_edited: bool = False
    """The site's own validators say so."""
    doubt: Doubt | None = None
    is_document: bool = False
    remarks: list[tuple[str, str]] = []
    """For the summary: each a kind, and its detail."""

    def packed(self) -> str:
        return json.encode(self).decode()

    @classmethod
    def unpacked(cls, text: str | None) -> "Look | None":
        return json.decode(text, type=cls) if text else None


UNKNOWN = Look(size=1)
"""Of a page that has records from before guida kept looks."""


class Sight(Struct, frozen=True):
    """A page as it is now. The fields with defaults are looked up only for a page that `needs_a_closer_look`."""

    look: Look
    headings: Sequence[str]
    text: str
    offers_sign_in: bool = False
    is_empty: bool = False
    """It has neither text nor pictures, but for the site's menus."""
    has_challenge: bool = False

    @property
    def is_short(self) -> bool:
        return self.look.size < SHORT

    def is_headed(self, pattern: re.Pattern[str]) -> bool:
        """A title often has the site's name too, as in "Not found | Acme"."""
        return any(
            pattern.fullmatch(part) for one in self.headings for part in _PARTS_OF_A_TITLE.split(one[:200])
        )


def digest(data: str | bytes) -> str:
    return sha256(data.encode(errors="replace") if isinstance(data, str) else data).hexdigest()[:16]


def without_noise(text: str) -> str:
    if len(text) >= _WORTH_MASKING:
        return text
    for pattern in _VARYING:
        text = pattern.sub("", text)
    return without_ages(text)


def without_ages(text: str) -> str:
    return ageless(text) if len(text) < _WORTH_MASKING else text


def of_redirect(target: str) -> Look:
    place = target.partition("?")[0] if _OUTAGE_URL.search(target.partition("?")[0]) else target
    return Look(likeness=digest(re.sub(r"[?&]\w+=(/|%2F|http)[^&]*", "", place)), leads_to=target)


def leads_to_an_outage(asked: str, target: str) -> bool:
    """`/maintenance/` is no outage for those who ask for `/maintenance`."""
    found = _OUTAGE_URL.search(target.partition("?")[0])
    return bool(found and not found[2].isdigit() and found[2].lower() not in asked.lower())


def needs_a_closer_look(now: Look, earlier: Look | None) -> bool:
    if earlier and (earlier.likeness, earlier.signs_out) == (now.likeness, now.signs_out):
        return False
    return now.size < SHORT or bool(earlier and earlier.heading != now.heading)


def doubt_about(now: Sight, earlier: Look | None) -> Doubt | None:
    """`earlier` is None for a page that has had no content so far."""
    look = now.look
    if not needs_a_closer_look(look, earlier):
        return None
    if now.is_empty and earlier and earlier.size:
        return "blank"
    if earlier and _is_a_sign_in(now, earlier):
        return "sign-in"
    is_replaced = _is_replaced(look, earlier)
    if not (now.is_short and is_replaced):
        return None
    words = "\n".join([*now.headings, now.text])
    if now.has_challenge or _CHALLENGE.search(words):
        return "challenge"
    is_known = earlier is not None and earlier != UNKNOWN
    if _OUTAGE.search(words) or (
        is_known and earlier and earlier.heading != look.heading and now.is_headed(_TROUBLE)
    ):
        return "outage"
    return None


def has_never_shown_anything(now: Sight, earlier: Look | None) -> bool:
    """A page that has only a title may be meant so."""
    return now.is_empty and not earlier and bool(now.look.links or not any(now.headings))


def has_collapsed(now: Look, earlier: Look | None) -> bool:
    """As when an error in an unknown language has taken the place of a page and of the site's menu."""
    if not (earlier and earlier.links and earlier.rules == now.rules):
        return False
    return not now.links and now.heading != earlier.heading and now.size < min(earlier.size / 2, SHORT)


def asks_for_a_sign_in(now: Sight) -> bool:
    """By its own words. A manual's page about signing in may do so too."""
    look = now.look
    is_a_form = look.has_password and look.size < 100
    is_worded = (look.has_password or now.offers_sign_in) and now.is_headed(_SIGN_IN)
    return now.is_short and not look.signs_out and (is_a_form or is_worded)


def says_not_found(now: Sight, earlier: Look | None) -> bool:
    """Whether a page that had content is now headed as missing, or a wiki offers to create it."""
    if now.is_short and _UNWRITTEN.search(now.text[:300]):
        return True
    is_renamed = bool(earlier and earlier != UNKNOWN and earlier.heading != now.look.heading)
    return is_renamed and now.is_short and now.is_headed(_NOT_FOUND_HEADING)


def may_be_not_found(now: Sight, earlier: Look | None) -> bool:
    """Whether it is worth comparing with what the site answers for a URL that cannot exist."""
    if not (now.is_short and needs_a_closer_look(now.look, earlier)):
        return False
    return mentions_not_found(now) or bool(earlier and earlier != UNKNOWN and _is_replaced(now.look, earlier))


def mentions_not_found(now: Sight) -> bool:
    return bool(_NOT_FOUND_WORDS.search("\n".join([*now.headings, now.text[:400]])))


def _is_replaced(now: Look, earlier: Look | None) -> bool:
    """Whether the page is another one, and not the earlier one edited. With nothing to go by, whether it is bare."""
    if not earlier or earlier == UNKNOWN:
        return now.links <= _FEW_LINKS and now.size < 400
    return now.heading != earlier.heading or now.size < earlier.size / 2 or now.links < earlier.links / 2


def _is_a_sign_in(now: Sight, earlier: Look) -> bool:
    look = now.look
    if earlier == UNKNOWN:
        return asks_for_a_sign_in(now)
    if look.signs_out and earlier.signs_out and not look.has_password:
        return False
    if look.heading != earlier.heading and now.is_headed(_SIGN_IN):
        return look.has_password or now.offers_sign_in or now.is_short
    is_new_form = look.has_password and not earlier.has_password and now.is_short
    return is_new_form and (_is_replaced(look, earlier) or asks_for_a_sign_in(now))
