"""Telling a link that may change something on a site from one that only reads.

No crawl follows a link with a one-time token, a confirmation or a method. A signed-in crawl has the rights to do real
harm, so it also wants a reason to think that a link only reads.
"""

import re
from collections.abc import Collection, Iterator
from typing import Literal, get_args
from urllib.parse import unquote, unquote_plus

from msgspec import Struct

Action = Literal["token", "confirm", "method", "admin", "verb", "parameter"]
ACTIONS: tuple[Action, ...] = get_args(Action)


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


_VERBS = _any_of(
    """delete del destroy remove erase purge wipe (un)?trash (un|dis)?approve (de|re|in)?activate (dis|en)able
    uninstall unpublish (un)?subscribe unfollow unlike unstar (un)?watch unlock unblock unban unarchive unpin unassign
    (un)?suspend revoke revert rollback restore reject decline dismiss discard terminate truncate toggle reopen resend
    regenerate reboot restart shutdown (up|down)vote impersonate (log|sign)(out|off) (user)?logout markread
    l(ö|oe)schen entfernen abmeld\\w+ (de)?aktivieren supprimer d[ée]connexion eliminar borrar excluir elimina
    verwijderen удалить 删除 削除"""
)
_VERBS_OR_NOUNS = _any_of(
    """add new create edit update upgrade install save set reset clear empty flush cancel close accept confirm publish
    archive lock block ban spam flag mark pin star like follow vote join leave move copy clone duplicate merge assign
    send run start stop kill drop retry pause resume sync import switch pay refund complete done finish claim hide
    promote demote resolve rebuild refresh customize apply execute submit invite"""
)
"""`/archive/2027/` and `/new-york` are pages. These count only beside an id, or as a script's name."""
_READS = _any_of("view show read display list index browse detail details page article search")
_NAMES_AN_ACTION = _any_of("action act do op cmd command task mode func function method event a")
_NAMES_A_PAGE = _any_of(
    r"""(\w*[_-])?(id|ids|slug|page|uuid) [a-z]{1,12}id p pg paged pagenum pagename pageno seite offset start skip from
    until after before cursor limit per_?page page_?size (page|next|continuation)_?token title name path idx ns
    namespace t f m topic thread forum board post article doc document item product sku cat category tag tags author
    lang language locale hl year month day date q query s search sort order orderby order_by sort_by dir tab section
    chapter view post_type route r v version"""
)
_FREE_TEXT = _any_of("q query s search")
_TOKEN = _any_of(
    r".*(nonce|[cx]srf|authenticity|verificationtoken).* sectok sesskey form_?(key|token) formhash"
)
_MAY_BE_A_TOKEN = re.compile(r"(?!.*(page|next|continu|cursor))(.*token|tok|otp|hash)", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)\S{6,}|\S{16,}")
_TOKEN_IN_PATH = re.compile(r"/(form_key|[cx]srf_?token|_?nonce)/[\w-]{8,}", re.IGNORECASE)
_BACK_OFFICE = re.compile(r"/(wp-admin|administrator|typo3)(/|$)")
"""Merely to open some of their screens rewrites settings."""
_SCRIPT = re.compile(r"\.(php|aspx?|ashx|jsp|cgi|pl|do|action|cfm)$", re.IGNORECASE)
_STATIC = re.compile(r"\.(html?|md|txt)$", re.IGNORECASE)
_WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_SIGN_OUT = re.compile(r"(?<![a-z])(user)?((log|sign)[_ -]?(out|off)|abmeld\w+)(\.\w+|/)?($|[?&#])", re.I)
_ID = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{8,}", re.IGNORECASE)
_PHRASE = re.compile(
    r"(mark (all )?(as|read)|move to|add to|send to|set as|make (default|primary)|empty (the )?trash)\b"
)
_MOST_WORDS_OF_A_COMMAND = 4


class Objection(Struct, frozen=True):
    action: Action
    word: str
    """What an `include` must spell out to allow the link. If it is empty, that is the whole URL."""


def objections(url: str, *, is_signed_in: bool, known: Collection[str] = ()) -> Iterator[Objection]:
    """All that speaks against a URL. `known` are the parameters and folders that the start URLs vouch for."""
    address, _, route = url.partition("//")[2].partition("#")
    for place in filter(None, (address, route)):
        path, _, query = place.partition("?")
        if token := _TOKEN_IN_PATH.search(path):
            yield Objection("token", token[1])
        if is_signed_in and (office := _BACK_OFFICE.search(path)) and office[1] not in known:
            yield Objection("admin", office[1])
        if is_signed_in and (verb := _verb_in_path(unquote(path.partition("/")[2]))):
            yield Objection("verb", verb)
        for pair in filter(None, re.split("[&;]", query)):
            name, _, value = pair.partition("=")
            if found := _against_parameter(name, unquote_plus(value), is_signed_in, known):
                yield found


def is_a_command(text: str) -> bool:
    """Whether a link's text tells the site to do something, as "Delete" and "Mark as read" do."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    if not 0 < len(words) <= _MOST_WORDS_OF_A_COMMAND:
        return False
    joined = " ".join(words)
    # "Del Monte" and "Watch the video" are no commands.
    is_verb = _VERBS.fullmatch(words[0]) and (len(words) == 1 or words[0] not in ("del", "watch"))
    return bool(is_verb or _PHRASE.match(joined) or _SIGN_OUT.match(joined) or words[-1] == "löschen")


def signs_out(url: str) -> bool:
    return bool(_SIGN_OUT.search(url))


def _against_parameter(name: str, value: str, is_signed_in: bool, known: Collection[str]) -> Objection | None:
    name = unquote_plus(name)
    if (_TOKEN.fullmatch(name) and value) or (_MAY_BE_A_TOKEN.fullmatch(name) and _RANDOM.fullmatch(value)):
        return Objection("token", f"{name}=")
    if name.lower() == "_method" and value.upper() != "GET":
        return Objection("method", f"{name}=")
    if not is_signed_in:
        return None
    if _NAMES_AN_ACTION.fullmatch(name):
        if _READS.fullmatch(value) or value.isdigit():
            return None
        is_verb = any(_VERBS.fullmatch(word) for word in _WORDS.findall(value))
        return Objection("verb" if is_verb else "parameter", f"{name}={value}")
    if any(_VERBS.fullmatch(word) or _VERBS.fullmatch(word[:-2]) for word in _WORDS.findall(name)):
        return Objection("verb", name)
    if not _FREE_TEXT.fullmatch(name) and (verb := _verb_in_path(value.replace(":", "/"))):
        return Objection("verb", verb)
    names_a_page = _NAMES_A_PAGE.fullmatch(name) and not _VERBS_OR_NOUNS.fullmatch(
        re.sub("(?i)_?id$", "", name)
    )
    return None if names_a_page or name in known or name == "start" else Objection("parameter", name)


def _verb_in_path(path: str) -> str | None:
    """`/users/7/delete`, `/deleteUser` and `/post-new.php` have one. `/how-to-delete-a-user` has none."""
    if found := _SIGN_OUT.search(path):
        return found[2]
    segments = path.split("/")
    for place, segment in enumerate(segments):
        stem = _STATIC.sub("", _SCRIPT.sub("", segment))
        words = _WORDS.findall(stem)
        if len(words) > (1 if _STATIC.search(segment) else 3 if _SCRIPT.search(segment) else 2):
            continue
        follows_an_id = place > 1 and _ID.fullmatch(segments[place - 1]) and len(words) == 1
        is_before_an_id = _ID.fullmatch("".join(segments[place + 1 : place + 2])) and len(words) == 1
        is_script = _SCRIPT.search(segment) and not stem.startswith("edit")
        is_in_doubt = is_script or follows_an_id or (is_before_an_id and stem != "archive")
        for word in words:
            is_verb = _VERBS.fullmatch(word) and (len(words) == 1 or word.lower() not in ("del", "watch"))
            if is_verb or (is_in_doubt and _VERBS_OR_NOUNS.fullmatch(word)):
                return str(word)
    return None
