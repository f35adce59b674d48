"""Reading a page's answer to a submit, for a form whose `saved` or `rejected` is "auto".

A wrong "saved" loses a row, and a wrong "rejected" gets it entered twice. So each needs clear signs, and
anything else leaves the row unknown.
"""

import re
from collections.abc import Collection
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

Tone = Literal["success", "error", "warning", "plain"]

_SAVED_WORDS = re.compile(
    r"\b(success(ful(ly)?)?|saved|created|added|updated|inserted|submitted|stored|thank you"
    r"|erfolgreich|gespeichert|angelegt|erstellt|guardad[oa]|cread[oa]|éxito|enregistrée?|créée?|succès)\b"
)
_DOUBTING_WORDS = re.compile(
    r"\b(not|cannot|never|nothing|unable|fail(ed|ure)?|errors?|invalid|already|must|required|will be|to be|draft"
    r"|nicht|fehler|bereits|entwurf|no se|no ha|pas|erreur|déjà)\b|n['\u2019]t\b|^no\b|(?<![\w.,-])0 "
)
_CONFLICT_WORDS = re.compile(r"\b(another|someone|exists?|duplicate|conflict|locked|expired|again|please)\b")
"""As in "updated by another user". They count only where the markup does not call the message a success."""
_STATUS_LINE = re.compile(r"\b(last|zuletzt|auto-?saved)\b|\bago\b")
"""As in "Last updated 12:01", which a page may show whether or not it has saved. The same holds for these."""
_DIGITS = re.compile(r"\d+")
_UNFINISHED_ADDRESS = re.compile(
    r"(?<![a-z])(confirm|p?review|verify|step\d*|wizard|checkout|error|failed|denied|login|signin)(?![a-z])"
)


class PageNotice(Struct, frozen=True, rename="camel"):
    """A message on the page, such as a banner, a toast, or the complaint under a field."""

    tone: Tone
    """As its markup says."""
    words: str
    selector: str
    is_of_field: bool = False


class ShownPage(Struct, frozen=True, rename="camel"):
    """What the page shows. The row's "text" is the first that was typed into the form."""

    url: str = ""
    heading: str = ""
    notices: list[PageNotice] = []
    is_new_page: bool = False
    """The browser has loaded a page since the press."""
    was_redirected: bool = False
    shows_button: bool = False
    """The button that was pressed, or its like, is on show."""
    holds_text: bool = False
    """A field still has the row's text."""
    shows_text: bool = False
    """The row's text is on the page, outside any field."""
    asks_to_confirm: bool = False


def news(before: ShownPage, after: ShownPage) -> list[PageNotice]:
    """An unmarked notice in which only a number has changed, as a clock's does, is not new."""
    standing = {notice.words for notice in before.notices}
    patterns = {_DIGITS.sub("0", notice.words) for notice in before.notices if notice.tone == "plain"}
    return [
        notice
        for notice in after.notices
        if notice.words not in standing
        and not (notice.tone == "plain" and _DIGITS.sub("0", notice.words) in patterns)
    ]


def says_saved(before: ShownPage, after: ShownPage, typed: Collection[str]) -> bool:
    """Whether a new notice reports success, and none an error."""
    fresh = news(before, after)
    good = [notice for notice in fresh if _reports_success(notice, typed)]
    # A warning may come with a save, but it outweighs a message that only its words make a success.
    bad = ("error",) if any(notice.tone == "success" for notice in good) else ("error", "warning")
    return (
        bool(good) and not any(notice.tone in bad for notice in fresh) and not _asks_for_more(before, after)
    )


def shows_record(before: ShownPage, after: ShownPage, typed: Collection[str]) -> bool:
    """Whether the page has moved on to one that shows the row, with no complaint. Ask only if it has sent something."""
    old, new = urlsplit(before.url), urlsplit(after.url)
    has_moved = old.path != new.path or (before.url != after.url and not after.shows_button)
    return (
        has_moved
        and (after.was_redirected or not after.is_new_page)
        and after.shows_text
        and not _asks_for_more(before, after)
        and not any(_is_complaint(notice, typed) for notice in news(before, after))
    )


def complaints(before: ShownPage, after: ShownPage, typed: Collection[str]) -> list[str]:
    """The new complaints of a page that has given the form back. A page that has moved on may have saved."""
    fresh = news(before, after)
    has_moved = (after.was_redirected or not after.is_new_page) and _path(before) != _path(after)
    if has_moved or not after.shows_button or any(_reports_success(notice, typed) for notice in fresh):
        return []
    errors = [notice.words for notice in fresh if notice.tone == "error"]
    if after.holds_text and not after.was_redirected:
        return errors or [notice.words for notice in fresh if _is_complaint(notice, typed)]
    # A form that has saved and emptied itself may at once call its fields required.
    return errors if after.is_new_page else []


def field_errors(answer: ShownPage) -> list[str]:
    """New or not. They explain a form that would not send anything."""
    return [notice.words for notice in answer.notices if notice.tone == "error" and notice.is_of_field]


def _reports_success(notice: PageNotice, typed: Collection[str]) -> bool:
    words = _own_words(notice, typed)
    if notice.tone in ("error", "warning") or notice.is_of_field or _DOUBTING_WORDS.search(words):
        return False
    is_about_more = _CONFLICT_WORDS.search(words) or _STATUS_LINE.search(words)
    return notice.tone == "success" or bool(_SAVED_WORDS.search(words) and not is_about_more)


def _is_complaint(notice: PageNotice, typed: Collection[str]) -> bool:
    return notice.tone in ("error", "warning") or (
        notice.tone == "plain" and bool(_DOUBTING_WORDS.search(_own_words(notice, typed)))
    )


def _own_words(notice: PageNotice, typed: Collection[str]) -> str:
    """Without the row's texts, since a ticket may be called "Cannot print"."""
    words = notice.words
    for text in sorted(typed, key=len, reverse=True):
        words = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "…", words)
    return words.lower()


def _asks_for_more(before: ShownPage, after: ShownPage) -> bool:
    """As a preview does, or the next step of a wizard."""
    old, new = (set(_UNFINISHED_ADDRESS.findall(one.url.lower())) for one in (before, after))
    return bool(new - old) or (after.asks_to_confirm and not before.asks_to_confirm)


def _path(answer: ShownPage) -> str:
    return urlsplit(answer.url).path
