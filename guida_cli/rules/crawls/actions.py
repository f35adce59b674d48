"""Tells a URL that may change something on a site from one that only reads.

No crawl follows a link with a one-time token, a confirmation or a method. A signed-in crawl has the rights to do real
harm, so it also wants a reason to think that a link only reads. anchors.py judges what a link's element shows.
"""

import re
from collections.abc import Collection, Iterator
from typing import Literal, get_args
from urllib.parse import unquote, unquote_plus

from msgspec import Struct

from guida_cli.rules.crawls import verbs
from guida_cli.rules.crawls.verbs import any_of

Action = Literal["token", "confirm", "method", "script", "admin", "verb", "parameter"]
ACTIONS: tuple[Action, ...] = get_args(Action)
Assurance = Literal["pager", "static"]
"""A reason to think that a link only reads. It turns a list's page, or leads from one file to another."""
Mark = Literal[Action, Assurance]
"""What a link's element and its page show, against it or for it."""

_READS = re.compile(r"(view|show|display|list|browse|search)[\w-]*|read|index|details?|page|article", re.I)
NAMES_AN_ACTION = any_of("action act do op cmd command task mode func function method event a")
_NAMES_A_THING_TOO = any_of("task event a")
_NAMES_A_PAGE = any_of(
    r"""(\w*[_-])?(id|ids|slug|page|uuid) (?!(un|pre)?paid|a?void|(in)?valid|forbid|oldid)[a-z]{1,12}id
    p pg paged pagenum pagename pageno seite offset start skip from
    until after before cursor limit per_?page page_?size (page|next|continuation)_?token title name path idx ns
    namespace t f m u (show|view)?(topic|thread|forum) board post article doc document item product sku cat category tag
    tags author project space_?key lang language locale hl year month day date q query s search sort order orderby
    order_by sort_by dir tab section chapter view post_type route r controller module option v version"""
)
_FREE_TEXT = any_of("q query s search")
_TOKEN = any_of(
    r".*(nonce|[cx]srf|authenticity|verificationtoken).* sectok sesskey form_?(key|token) formhash"
)
_TOKEN_AS_A_NAME = re.compile(r"[0-9a-f]{32}=1")
"""Joomla's."""
_MAY_BE_A_TOKEN = re.compile(r"(?!.*(page|next|continu|cursor))(.*token|tok|otp|hash)", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)\S{6,}|\S{16,}")
_TOKEN_IN_PATH = re.compile(r"/(form_key|[cx]srf_?token|_?nonce)/[\w-]{8,}", re.IGNORECASE)
BACK_OFFICE = re.compile(
    r"(?<=/)(wp-admin|administrator|typo3)(?=[/?]|$)"
    r"|((?<=/)|(?<=title=))(Special|Spezial|Sp%C3%A9cial|Especial)(?=(:|%3A)(?!UserLog|All|Categor|Kategor))"
)
"""WordPress's, Joomla's, TYPO3's and MediaWiki's. Merely to open some of their screens rewrites settings."""
_WIKI_TITLE = re.compile(
    r"((?<=/wiki/)|(?<=index\.php\?title=)|(?<=/index\.php/)(?=\w+_))(?!.*%3A)[A-Z][^/:?&#]*$"
    r"|((?<=/doku\.php\?id=)|(?<=/doku\.php/))[^?&#]+$"
)
_SCRIPT = re.compile(r"\.(php|aspx?|ashx|jsp|cgi|pl|do|action|cfm)$", re.IGNORECASE)
_STATIC = re.compile(r"\.(html?|md|txt)$", re.IGNORECASE)
_SIGN_OUT = re.compile(r"(?<![a-z])(user)?((log|sign)[_ -]?(out|off)|abmeld\w+)(\.\w+|/)?($|[?&#])", re.I)
_ID = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{8,}", re.IGNORECASE)
_ID_IN_QUERY = re.compile(r"(^|&)\w*id=", re.IGNORECASE)
_MOST_WORDS_BESIDE_AN_ID = 3


class Objection(Struct, frozen=True):
    action: Action
    word: str
    """What an `include` must spell out to allow the link. If it is empty, that is the whole URL."""

    def is_met_by(self, mark: Mark | None) -> bool:
        """A list's next page has the list's filters, whatever they are called. A file's name does nothing."""
        if mark == "pager":
            return self.action == "parameter" and "=" not in self.word
        return mark == "static" and self.action == "verb"


def objections(url: str, *, is_signed_in: bool, known: Collection[str] = ()) -> Iterator[Objection]:
    """All that speaks against a URL. `known` are the parameters and folders that the start URLs vouch for."""
    address, _, route = (_WIKI_TITLE.sub("", url) if is_signed_in else url).partition("//")[2].partition("#")
    for place in filter(None, (address, route)):
        path, _, query = place.partition("?")
        if token := _TOKEN_IN_PATH.search(path):
            yield Objection("token", token[1])
        if is_signed_in and (office := BACK_OFFICE.search(place)) and office[0] not in known:
            yield Objection("admin", office[0])
        if is_signed_in and (verb := _verb_in_path(unquote(path.partition("/")[2]), query)):
            yield Objection("verb", verb)
        for pair in filter(None, re.split("[&;]", query)):
            name, _, value = map(unquote_plus, pair.partition("="))
            if is_a_token(name, value):
                yield Objection("token", f"{name}=")
            elif name.lower() == "_method" and value.upper() != "GET":
                yield Objection("method", f"{name}=")
            elif is_signed_in and (found := _against_parameter(name, value, known)):
                yield found


def is_a_token(name: str, value: str) -> bool:
    return bool(
        (_TOKEN.fullmatch(name) and value)
        or (_MAY_BE_A_TOKEN.fullmatch(name) and _RANDOM.fullmatch(value))
        or _TOKEN_AS_A_NAME.fullmatch(f"{name}={value}")
    )


def is_a_wiki_page(url: str) -> bool:
    """Its name is a title that someone chose, such as `/wiki/Restore_backup`."""
    return bool(_WIKI_TITLE.search(url))


def signs_out(url: str) -> bool:
    return bool(_SIGN_OUT.search(url))


def _against_parameter(name: str, value: str, known: Collection[str]) -> Objection | None:
    # Roundup writes `@action`, and others `_action`.
    bare = name.lstrip("@_:$")
    if NAMES_AN_ACTION.fullmatch(bare):
        is_verb = any(verbs.CERTAIN.fullmatch(word) for word in verbs.words_in(value))
        is_harmless = _READS.fullmatch(value) or (value.isdigit() and _NAMES_A_THING_TOO.fullmatch(bare))
        # WordPress saves `mode=list` as the user's choice of layout.
        if is_harmless and not is_verb and (bare, value) != ("mode", "list"):
            return None
        return Objection("verb" if is_verb else "parameter", f"{name}={value}")
    words = verbs.words_in(bare)
    # `deleteid` is one word.
    if any(verbs.CERTAIN.fullmatch(word) or verbs.CERTAIN.fullmatch(word[:-2]) for word in words):
        return Objection("verb", name)
    if not _FREE_TEXT.fullmatch(bare) and (verb := _verb_in_path(value.replace(":", "/"), "")):
        return Objection("verb", verb)
    if name in known or bare == "start":
        return None
    stem = re.sub("(?i)_?id$", "", bare)
    if verbs.LIKELY.fullmatch(stem):
        return Objection("verb", name)
    return None if _NAMES_A_PAGE.fullmatch(bare) and not verbs.is_any(stem) else Objection("parameter", name)


def _verb_in_path(path: str, query: str) -> str | None:
    """`/users/7/delete`, `/deleteUser` and `/post-new.php` have one. `/how-to-delete-a-user` has none."""
    if found := _SIGN_OUT.search(path):
        return found[2]
    segments = path.removesuffix("/").split("/")
    for place, segment in enumerate(segments):
        is_last, after = place == len(segments) - 1, "".join(segments[place + 1 : place + 2])
        has_an_id = (
            (place > 1 and _ID.fullmatch(segments[place - 1]))
            or (_ID.fullmatch(after) and segment != "archive")
            or (is_last and _ID_IN_QUERY.search(query))
        )
        # `/issues/new` is a form, and `/new` may be the news.
        if is_last and place and segment == "new":
            return segment
        if verb := _verb_in_segment(segment, is_last=is_last, has_an_id=bool(has_an_id)):
            return verb
    return None


def _verb_in_segment(segment: str, *, is_last: bool, has_an_id: bool) -> str | None:
    words = verbs.words_in(_STATIC.sub("", _SCRIPT.sub("", segment)))
    if not words:
        return None
    first, is_alone = words[0], len(words) == 1
    if _SCRIPT.search(segment) and len(words) <= _MOST_WORDS_BESIDE_AN_ID:
        # WordPress lists its posts at `edit.php`.
        is_a_list = first == "edit"
        return next(
            (one for one in words if verbs.is_certain(one, words) or (not is_a_list and _is_doubtful(one))),
            None,
        )
    if _STATIC.search(segment) and not has_an_id:
        return first if is_alone and verbs.CERTAIN.fullmatch(first) else None
    if len(words) <= 2 and (certain := next((one for one in words if verbs.is_certain(one, words)), None)):
        return certain
    if is_alone:
        is_verb = (is_last and verbs.LIKELY.fullmatch(first)) or (has_an_id and verbs.is_any(first))
        return first if is_verb else None
    leads = verbs.is_certain(first, words) or verbs.LIKELY.fullmatch(first)
    is_a_command = verbs.has_an_object(words) or (leads and has_an_id)
    return first if is_a_command and len(words) <= _MOST_WORDS_BESIDE_AN_ID else None


def _is_doubtful(word: str) -> bool:
    return bool(verbs.LIKELY.fullmatch(word) or verbs.POSSIBLE.fullmatch(word))
