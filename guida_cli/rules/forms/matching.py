"""Proposing a `form`: which of a page's fields each column of a file is for, and which button saves."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from msgspec import Struct

from guida_cli.rules.forms import values

_SAVES = re.compile(r"save|submit|create|add|send|ok\b|speichern|guardar|enregistrer|salva", re.IGNORECASE)
_LEAST_LIKENESS = 0.75


class PageField(Struct, frozen=True, rename="camel"):
    label: str
    name: str
    selector: str
    kind: str
    required: bool = False
    multiple: bool = False
    options: list[str] = []
    """For a combobox, those that it shows when it opens."""
    limits: dict[str, str] = {}
    has_value: bool = False
    placeholder: str | None = None
    disabled: bool = False
    form: int = -1
    """Which of the page's `form` elements it is in."""


class PageButton(Struct, frozen=True):
    label: str
    selector: str
    submits: bool = False
    form: int = -1


def main_fields(fields: Sequence[PageField]) -> list[PageField]:
    """Those of the form that has the most, which leaves out a site's search box."""
    usable = [field for field in fields if not field.disabled]
    largest = Counter(field.form for field in usable).most_common(1)
    return [field for field in usable if field.form == largest[0][0]]


def match(columns: Mapping[str, Sequence[str]], fields: Sequence[PageField]) -> dict[str, PageField]:
    """Gives each column a field, in the page's order. `columns` has some cells of each.

    A column that fits two fields equally well gets neither, nor does such a field.
    """
    scores = {
        (column, place): score
        for column, cells in columns.items()
        for place, field in enumerate(fields)
        if (score := _fit(column, cells, field)) >= _LEAST_LIKENESS
    }
    chosen: dict[int, str] = {}
    while scores:
        column, place = max(scores, key=scores.__getitem__)
        rivals = {pair: score for pair, score in scores.items() if pair[0] == column or pair[1] == place}
        if list(rivals.values()).count(scores[column, place]) == 1:
            chosen[place] = column
        scores = {pair: score for pair, score in scores.items() if pair not in rivals}
    return {chosen[place]: fields[place] for place in sorted(chosen)}


def saving_button(buttons: Sequence[PageButton], form: int) -> PageButton | None:
    def merit(button: PageButton) -> tuple[bool, ...]:
        saves = bool(_SAVES.match(button.label))
        return button.form == form, button.submits and saves, button.submits, saves, " " not in button.label

    best = max(buttons, key=merit, default=None)
    return best if best and (best.submits or _SAVES.match(best.label)) else None


def _fit(column: str, cells: Sequence[str], field: PageField) -> float:
    """By the names. A list of options also counts for or against, by whether the cells are among them."""
    # The name of a field may be nested, as issue[due_date] is.
    own_name = next(reversed(re.findall(r"[^\[\].]*[^\W\d][^\[\].]*", field.name)), "")
    by_name = max(_likeness(column, field.name), _likeness(column, own_name)) - 0.01
    score = max(_likeness(column, field.label), by_name)
    if not (cells and field.options):
        return score
    options = {option.casefold() for option in field.options}
    known = [cell for cell in cells if {cell.casefold(), *values.pieces_of(cell.casefold())} & options]
    if not known and field.kind != "combobox":
        return score - 0.04
    telling = [cell for cell in known if re.search(r"[^\W\d]", cell) and values.as_tick(cell) is None]
    return max(score, _LEAST_LIKENESS) if len(telling) >= 0.8 * len(cells) else score


def _likeness(column: str, label: str) -> float:
    ours, theirs = _words(column), _words(label)
    if not (ours and theirs):
        return 0
    if "".join(ours) == "".join(theirs):
        return 1
    if set(ours) <= set(theirs) or set(theirs) <= set(ours):
        return 0.8
    # Only a slip of the pen, since "Address 1" is much like "Address 2".
    is_near = SequenceMatcher(None, "".join(ours), "".join(theirs)).ratio() >= 0.9
    return 0.9 if is_near and re.findall(r"\d+", column) == re.findall(r"\d+", label) else 0


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    bare = "".join(sign for sign in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(sign))
    return [
        "number" if word in ("no", "nr", "num") else word for word in re.findall(r"[^\W_]+", bare.lower())
    ]
