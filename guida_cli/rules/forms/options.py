"""Which of a list's options a text names."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches

from msgspec import Struct

from guida_cli.masking import excerpt
from guida_cli.rules.forms import values

_MOST_LISTED = 5


class Choice(Struct, frozen=True, forbid_unknown_fields=True):
    """An option, by the label that it shows or by the value that it sends."""

    label: str | None = None
    value: str | None = None

    def __post_init__(self) -> None:
        if (self.label is None) == (self.value is None):
            raise ValueError("an option is named by either label or value")


class Option(Struct, frozen=True):
    label: str
    value: str | None = None
    heading: str | None = None
    """The first line, if it has several."""
    selected: bool = False
    disabled: bool = False


class UnclearOption(Exception):
    """The text names several options, or one that cannot be chosen."""


def text_of(wanted: str | Choice) -> str:
    return wanted if isinstance(wanted, str) else wanted.label or wanted.value or ""


def place_of(wanted: str | Choice, options: Sequence[Option]) -> int | None:
    """The place of the one option that fits, or None. Letter case matters only where it tells options apart."""
    text = text_of(wanted)
    words = " ".join(text.split())

    def having(fits: Callable[[Option], bool]) -> list[int]:
        found = [place for place, option in enumerate(options) if fits(option)]
        return [place for place in found if not options[place].disabled] or found

    by_label = by_value = list[int]()
    if isinstance(wanted, str) or wanted.value is not None:
        by_value = having(lambda option: option.value == text)
    if isinstance(wanted, str) or wanted.label is not None:
        by_label = having(lambda option: option.label == words)
        if not (by_label or by_value):
            by_label = having(lambda option: option.label.casefold() == words.casefold())
            by_label = by_label or having(lambda option: option.heading == words)
            if not by_label and (answer := _yes_or_no(words)) is not None and _asks_yes_or_no(options):
                by_label = having(lambda option: _yes_or_no(option.label) == answer)
    if by_label and by_value and not set(by_label) & set(by_value):
        raise UnclearOption(
            f"{excerpt(text)} is the label of one option, and the value of the one that shows "
            f"{excerpt(options[by_value[0]].label)}. Say which is meant: {{label: …}} or {{value: …}} in a script, "
            'or "by" in a form\'s field'
        )
    places = by_label or by_value
    # A list may repeat an option, as among its favourites.
    sent = {options[place].value for place in places}
    if len(places) > 1 and (len(sent) > 1 or None in sent):
        raise UnclearOption(f"{len(places)} options show {excerpt(text)}")
    if places and options[places[0]].disabled:
        raise UnclearOption(f"the option {excerpt(text)} is disabled")
    return places[0] if places else None


def _yes_or_no(text: str) -> bool | None:
    return None if text.isdecimal() else values.as_tick(text)


def _asks_yes_or_no(options: Sequence[Option]) -> bool:
    """It has a yes, a no, and at most one more, such as "Unknown"."""
    return len(options) <= 3 and {_yes_or_no(option.label) for option in options} >= {True, False}


def missing(wanted: str | Choice, options: Sequence[Option]) -> str:
    """Says that there is no such option, and lists the nearest."""
    text, by_value = text_of(wanted), isinstance(wanted, Choice) and wanted.value is not None
    names = {
        (name or "").lower(): name
        for one in options
        if not one.disabled and (name := one.value if by_value else one.label)
    }
    nearest = get_close_matches(text.lower(), names, _MOST_LISTED, cutoff=0)
    listed = ", ".join(excerpt(names[name], 50) for name in nearest)
    which = "The nearest are" if len(names) > _MOST_LISTED else "It has"
    return f"it has no option {excerpt(text)}" + (f". {which} {listed}" if listed else "")
