"""What only a comparison of a pass's pages can show: which stand in for others, and which are copies."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from guida_cli.rules.crawls.looks import SHORT, UNKNOWN, Look

_MANY = 3
_MOST_ADDED_BY_A_COPY = 300


class Altered(Struct, frozen=True):
    """A page that does not look as it did when it was last trusted."""

    key: str
    now: Look
    earlier: Look | None


class Twin(Struct, frozen=True):
    """One of the pages that have the same content."""

    key: str
    canonical: str
    is_stored: bool


def stand_ins(pages: Iterable[Altered], known: Collection[str]) -> set[str]:
    """The likenesses that many pages suddenly share. `known` ones have stood in before, and need no company."""
    groups: dict[str, list[Altered]] = defaultdict(list)
    for page in pages:
        groups[page.now.likeness].append(page)
    return {likeness for likeness, group in groups.items() if likeness in known or _is_sudden(group)}


def original_among(twins: Sequence[Twin]) -> str:
    """The one that they name as canonical. Else one that is stored already, so that no file moves for nothing."""
    named = {twin.canonical for twin in twins}
    return min(twins, key=lambda one: (one.key not in named, not one.is_stored, len(one.key), one.key)).key


def only_adds_a_note(copy: str, original: str) -> bool:
    """For the Markdown of a page and of its canonical one. A wiki adds "Redirected from", for example."""
    own, other = set(copy.splitlines()), set(original.splitlines())
    added = own - other
    return other <= own and len(added) <= 2 and sum(map(len, added)) <= _MOST_ADDED_BY_A_COPY


def _is_sudden(group: Sequence[Altered]) -> bool:
    pairs = [(page.key, page.now, page.earlier) for page in group if page.earlier]
    if not pairs:
        # Pages that are new, and all show one sign-in form.
        return len(group) >= _MANY and all(one.now.has_password and one.now.size < SHORT for one in group)
    # After an edit of the crawl, pages may be alike because it now reads less of them.
    before = {earlier.likeness for _, now, earlier in pairs if earlier.rules == now.rules or now.leads_to}
    renamed = {
        earlier.likeness or key
        for key, now, earlier in pairs
        if (not now.links if earlier == UNKNOWN else earlier.heading != now.heading) and not now.leads_to
    }
    return len(before - {""}) >= _MANY or len(renamed) >= 2
