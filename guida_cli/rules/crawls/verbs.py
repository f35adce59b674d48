"""The words by which a URL or a link's text tells a site to do something. They come in three degrees of certainty."""

import re
from collections.abc import Sequence


def any_of(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()), re.IGNORECASE)


CERTAIN = any_of(
    """delete del destroy remove erase purge wipe (un)?trash (un|dis)?approve (de|re|in)?activate (dis|en)able
    uninstall (un)?publish (un)?subscribe unfollow unlike unstar (un)?watch unlock unblock unban unarchive unpin
    unassign unmark unmute unhide unlink (un)?suspend revoke revert rollback restore reject decline dismiss discard
    terminate truncate toggle reopen resend regenerate reindex reboot restart shutdown (up|down)vote impersonate cancel
    (log|sign)(out|off) (user)?logout markread
    l(ö|oe)schen entfernen abmeld\\w+ (de)?aktivieren stornieren freigeben supprimer d[ée]connexion eliminar borrar
    excluir elimina verwijderen usuń удалить 删除 削除"""
)
LIKELY = any_of(
    """add create edit rename save reset clear empty flush prune expire close accept confirm deny lock ban mute mark
    vote join leave move clone duplicate merge assign send stop kill retry rerun pause sync pay refund void finish claim
    hide promote demote resolve rebuild refresh renew apply execute submit invite acknowledge snooze undo trigger"""
)
"""These count when they stand alone, as in `/cache/clear`, or have an object. `/clear-glass` is a page."""
POSSIBLE = any_of(
    """new update upgrade install set archive block spam flag pin star like follow copy run start drop resume import
    switch complete done customize make"""
)
"""These are often nouns, as in `/archive/2027/`. They count only beside an id, or as a script's name."""

_WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_OBJECT = any_of("all as selected now this caches? cart logs? read unread paid done default primary")
_NAMES_TOO = ("del", "watch")
"""As in "Del Monte" and "Watch the video"."""


def words_in(name: str) -> list[str]:
    """`deleteUser` and `delete_user` have two."""
    return _WORDS.findall(name)


def is_certain(word: str, among: Sequence[str]) -> bool:
    return bool(CERTAIN.fullmatch(word)) and (len(among) == 1 or word.lower() not in _NAMES_TOO)


def is_any(word: str) -> bool:
    return any(degree.fullmatch(word) for degree in (CERTAIN, LIKELY, POSSIBLE))


def has_an_object(words: Sequence[str]) -> bool:
    """As "clear cache" and "mark all read" have."""
    return (
        len(words) > 1
        and is_any(words[0])
        and words[0].lower() != "new"
        and bool(_OBJECT.fullmatch(words[1]))
    )
